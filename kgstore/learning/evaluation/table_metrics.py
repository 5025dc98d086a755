"""Ranks and metrics of an `EmbeddingTable`, on entity and relation indices.

By default ranks are raw and optimistic: pass `known` for the filtered setting, and `ties` to count
equal scores. The true answer is ranked even if `candidates` omits it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kgstore.arrays import Floats, Ints, build_queries
from kgstore.errors import InputError
from kgstore.learning.embeddings.table import EmbeddingTable
from kgstore.learning.evaluation.ranks import compute_hits_at_k, compute_mrr, rank_answers
from kgstore.learning.graph.known_answers import KnownAnswers

type Triples = Iterable[Sequence[int]]


def rank_tail(
    table: EmbeddingTable,
    h: int,
    r: int,
    true_t: int,
    candidates: Iterable[int],
    known: Triples | Iterable[int] = (),
    *,
    ties: str = "best",
) -> float:
    """Rank `true_t` among the candidate answers to (h, r, ?).

    Args:
        table: The vectors and their scoring function.
        h: The head's entity index.
        r: The relation index.
        true_t: The entity index of the tail to rank.
        candidates: The entity indices to rank it among.
        known: True triples, or other true tails of this query, to filter out.
        ties: How to rank among equal scores: "best", "mean" or "worst".

    Returns:
        The rank, starting at 1. It is an `int` unless ties make it fractional.

    Raises:
        BadIndexError: If an index is not an integer or is out of range.
        InputError: If `candidates` is empty, a triple does not have three
            indices, `ties` is invalid, or a score is not finite.

    Example:
        >>> from kgstore import EmbeddingTable, TransE, rank_tail
        >>> table = EmbeddingTable.zeros(TransE(), dim=1, entities=3, relations=1)
        >>> table.entities[:] = [[0], [1], [3]]
        >>> table.relations[0] = 1
        >>> rank_tail(table, 0, 0, 2, range(3))
        3
        >>> rank_tail(table, 0, 0, 2, range(3), known=[1])
        2
    """
    known_triples: list[Any] = [item if np.ndim(item) else (h, r, item) for item in known]
    [rank] = _compute_ranks(table, [(h, r, true_t)], candidates, known_triples, ties, "tail")
    return _to_python_number(rank)


def rank_head(
    table: EmbeddingTable,
    true_h: int,
    r: int,
    t: int,
    candidates: Iterable[int],
    known: Triples | Iterable[int] = (),
    *,
    ties: str = "best",
) -> float:
    """Rank `true_h` among the candidate answers to (?, r, t).

    Args:
        table: The vectors and their scoring function.
        true_h: The entity index of the head to rank.
        r: The relation index.
        t: The tail's entity index.
        candidates: The entity indices to rank it among.
        known: True triples, or other true heads of this query, to filter out.
        ties: How to rank among equal scores: "best", "mean" or "worst".

    Returns:
        The rank, starting at 1. It is an `int` unless ties make it fractional.

    Raises:
        BadIndexError: If an index is not an integer or is out of range.
        InputError: If `candidates` is empty, a triple does not have three
            indices, `ties` is invalid, or a score is not finite.

    Example:
        >>> from kgstore import EmbeddingTable, TransE, rank_head
        >>> table = EmbeddingTable.zeros(TransE(), dim=1, entities=3, relations=1)
        >>> table.entities[:] = [[0], [1], [3]]
        >>> table.relations[0] = 1
        >>> rank_head(table, 0, 0, 2, range(3))
        3
    """
    known_triples: list[Any] = [item if np.ndim(item) else (item, r, t) for item in known]
    [rank] = _compute_ranks(table, [(true_h, r, t)], candidates, known_triples, ties, "head")
    return _to_python_number(rank)


def mean_rank(
    table: EmbeddingTable,
    triples: Triples,
    candidates: Iterable[int],
    known: Triples = (),
    *,
    ties: str = "best",
) -> float:
    """Compute the mean rank of the triples' tails.

    Args:
        table: The vectors and their scoring function.
        triples: The (head, relation, tail) indices to evaluate.
        candidates: The entity indices to rank each tail among.
        known: True triples to filter out.
        ties: How to rank among equal scores: "best", "mean" or "worst".

    Returns:
        The mean rank; 1 is best.

    Raises:
        BadIndexError: If an index is not an integer or is out of range.
        InputError: If `triples` or `candidates` is empty, a triple does not have three
            indices, `ties` is invalid, or a score is not finite.

    Example:
        >>> from kgstore import EmbeddingTable, TransE, mean_rank
        >>> table = EmbeddingTable.zeros(TransE(), dim=1, entities=3, relations=1)
        >>> table.entities[:] = [[0], [1], [3]]
        >>> table.relations[0] = 1
        >>> mean_rank(table, [(0, 0, 1), (0, 0, 2)], range(3))
        2.0
    """
    return float(_compute_ranks(table, triples, candidates, known, ties, "tail").mean())


def mean_reciprocal_rank(
    table: EmbeddingTable,
    triples: Triples,
    candidates: Iterable[int],
    known: Triples = (),
    *,
    ties: str = "best",
) -> float:
    """Compute the mean reciprocal rank (MRR) of the triples' tails.

    Args:
        table: The vectors and their scoring function.
        triples: The (head, relation, tail) indices to evaluate.
        candidates: The entity indices to rank each tail among.
        known: True triples to filter out.
        ties: How to rank among equal scores: "best", "mean" or "worst".

    Returns:
        The mean of 1 / rank; 1 is best.

    Raises:
        BadIndexError: If an index is not an integer or is out of range.
        InputError: If `triples` or `candidates` is empty, a triple does not have three
            indices, `ties` is invalid, or a score is not finite.

    Example:
        >>> from kgstore import EmbeddingTable, TransE, mean_reciprocal_rank
        >>> table = EmbeddingTable.zeros(TransE(), dim=1, entities=3, relations=1)
        >>> table.entities[:] = [[0], [1], [3]]
        >>> table.relations[0] = 1
        >>> mean_reciprocal_rank(table, [(0, 0, 1), (0, 0, 2)], range(3))
        0.6666666666666666
    """
    return compute_mrr(_compute_ranks(table, triples, candidates, known, ties, "tail"))


def hits_at_k(
    table: EmbeddingTable,
    triples: Triples,
    candidates: Iterable[int],
    k: int,
    known: Triples = (),
    *,
    ties: str = "best",
) -> float:
    """Compute the fraction of the triples whose tail ranks in the top `k`.

    Args:
        table: The vectors and their scoring function.
        triples: The (head, relation, tail) indices to evaluate.
        candidates: The entity indices to rank each tail among.
        k: The highest rank that counts as a hit.
        known: True triples to filter out.
        ties: How to rank among equal scores: "best", "mean" or "worst".

    Returns:
        A fraction from 0 to 1.

    Raises:
        BadIndexError: If an index is not an integer or is out of range.
        InputError: If `k` < 1, `triples` or `candidates` is empty, a triple does not have three
            indices, `ties` is invalid, or a score is not finite.

    Example:
        >>> from kgstore import EmbeddingTable, TransE, hits_at_k
        >>> table = EmbeddingTable.zeros(TransE(), dim=1, entities=3, relations=1)
        >>> table.entities[:] = [[0], [1], [3]]
        >>> table.relations[0] = 1
        >>> hits_at_k(table, [(0, 0, 1), (0, 0, 2)], range(3), k=1)
        0.5
    """
    return compute_hits_at_k(_compute_ranks(table, triples, candidates, known, ties, "tail"), k)


def _compute_ranks(
    table: EmbeddingTable,
    triples: Triples,
    candidates: Iterable[int],
    known: Triples,
    ties: str,
    side: str,
) -> Floats:
    """Validate the arguments, and rank the `side` of each triple."""
    entity_count, relation_count = len(table.entities), len(table.relations)
    queries = build_queries(_validate_triples(table, triples, "triples"), relation_count, side)
    if not len(queries):
        raise InputError("triples must not be empty")
    excluded = np.ones(entity_count, bool)
    excluded[table.entity_indices(list(candidates))] = False
    if excluded.all():
        raise InputError("candidates must not be empty")
    known_answers = KnownAnswers(_validate_triples(table, known, "known"), relation_count)
    counts = rank_answers(table.score_all, queries, entity_count, known_answers, excluded)
    return counts.resolve_ties(ties)


def _validate_triples(table: EmbeddingTable, triples: Triples, parameter: str) -> Ints:
    """Return `triples`, the value of `parameter`, as an array of shape (triples, 3)."""
    rows = list(triples)
    for row in rows:
        if np.shape(row) != (3,):
            raise InputError(
                f"each item of {parameter} must be three indices (head, relation, tail), "
                f"got {row!r}"
            )
    heads, relations, tails = np.array(rows).reshape(-1, 3).T
    return np.column_stack(
        [
            table.entity_indices(heads),
            table.relation_indices(relations),
            table.entity_indices(tails),
        ]
    )


def _to_python_number(rank: float) -> float:
    return int(rank) if rank == int(rank) else float(rank)
