"""Ranks of true answers, computed without sorting and in blocks of queries."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.errors import InputError
from kgstore.kernels import open_thread_pool
from kgstore.learning.embeddings.table import require_finite_scores
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.parameters import format_parameter

type Scorer = Callable[[Ints, Ints], Floats]
"""Maps anchors and directed relations to a new array of scores, of shape (queries, entities)."""

_TIE_WEIGHTS = {"mean": 0.5, "best": 0.0, "worst": 1.0}
_SCORES_PER_BLOCK = 2**22
_MAX_BLOCK_SIZE = 256
_MIN_BLOCK_SIZE = 32  # with fewer rows, a matrix product is memory-bound


@dataclass(frozen=True)
class RankCounts:
    """For each query, the number of candidates that score above its answer, and equal to it."""

    higher: Ints
    equal: Ints

    def resolve_ties(self, ties: str) -> Floats:
        """Return the ranks under the tie policy `ties`: "mean", "best" or "worst"."""
        return 1.0 + self.higher + get_tie_weight(ties) * self.equal


def get_tie_weight(ties: str) -> float:
    """Return the fraction of the tied candidates that the policy `ties` ranks above an answer."""
    if ties not in _TIE_WEIGHTS:
        raise InputError(
            f"{format_parameter('ties')} must be one of {', '.join(_TIE_WEIGHTS)}, got {ties!r}"
        )
    return _TIE_WEIGHTS[ties]


def rank_answers(
    scorer: Scorer,
    queries: Ints,
    entity_count: int,
    known_answers: KnownAnswers,
    excluded: Bools | None = None,
) -> RankCounts:
    """Rank each query's answer in the filtered setting.

    Args:
        scorer: Scores all entities for a block of queries.
        queries: Rows of (anchor, directed relation, answer).
        entity_count: The number of entities that `scorer` scores.
        known_answers: The other true answers, which are not candidates.
        excluded: A mask of the entities that are never candidates, of shape (entities,).
    """

    def rank_block(block: Ints) -> Ints:
        starts_query = (np.diff(block[:, :2], axis=0, prepend=-1) != 0).any(axis=1)
        anchors, relations, _ = block[starts_query].T
        score_rows, answers = np.cumsum(starts_query) - 1, block[:, 2]
        with np.errstate(all="ignore"):
            scores = scorer(anchors, relations)
        answer_scores = scores[score_rows, answers]
        if excluded is not None:
            scores[:, excluded] = 0  # These scores need not be finite.
        require_finite_scores(answer_scores)
        require_finite_scores(scores)
        scores[known_answers.find_answers(anchors, relations)] = -np.inf
        if excluded is not None:
            scores[:, excluded] = -np.inf
        counts = np.array(
            [
                (np.count_nonzero(scores[row] > score), np.count_nonzero(scores[row] == score))
                for row, score in zip(score_rows, answer_scores, strict=True)
            ]
        )
        # An answer that was not filtered out has tied with itself.
        counts[scores[score_rows, answers] == answer_scores, 1] -= 1
        return counts

    # Sorting makes equal queries adjacent, so that one with several answers is scored once.
    order = np.lexsort((queries[:, 0], queries[:, 1]))
    counts = np.empty((len(queries), 2), int)
    if len(queries):
        counts[order] = np.concatenate(map_blocks(rank_block, queries[order], entity_count))
    return RankCounts(higher=counts[:, 0], equal=counts[:, 1])


def split_into_blocks(queries: Ints, entity_count: int = 1) -> list[Ints]:
    """Split the rows of `queries` into views whose scores for `entity_count` entities are small."""
    block_size = min(_MAX_BLOCK_SIZE, max(_MIN_BLOCK_SIZE, _SCORES_PER_BLOCK // entity_count))
    return [queries[start : start + block_size] for start in range(0, len(queries), block_size)]


def map_blocks[Result](
    function: Callable[[Ints], Result], queries: Ints, entity_count: int = 1
) -> list[Result]:
    """Apply `function` to each block of `queries`, in parallel if there are several."""
    blocks = split_into_blocks(queries, entity_count)
    if len(blocks) < 2:
        return list(map(function, blocks))
    with open_thread_pool() as pool:
        return list(pool.map(function, blocks))


def compute_mrr(ranks: Floats) -> float:
    """Return the mean reciprocal rank."""
    return float(np.mean(1 / ranks))


def compute_hits_at_k(ranks: Floats, k: int) -> float:
    """Return the fraction of `ranks` that are at most `k`."""
    if k < 1:
        raise InputError(f"k must be >= 1, got {k}")
    return float(np.mean(ranks <= k))
