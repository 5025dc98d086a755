"""Summaries of ranks, for link prediction and entity typing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.learning.evaluation.ranks import compute_hits_at_k, compute_mrr
from kgstore.records import Metrics, RelationMetrics


class TypeMetrics(NamedTuple):
    """Recall at 1 and at 5, and the mean reciprocal rank, of the entities' true types."""

    r_at_1: float
    r_at_5: float
    mrr: float


def summarize_ranks(ranks: Floats) -> Metrics:
    """Return the mean rank, MRR and hits at 1, 3 and 10 of `ranks`, of shape (queries,)."""
    hits = (compute_hits_at_k(ranks, k) for k in (1, 3, 10))
    return Metrics(len(ranks), float(ranks.mean()), compute_mrr(ranks), *hits)


def summarize_ranks_by_relation(
    ranks: Floats, relations: Ints, relation_names: Sequence[str]
) -> list[RelationMetrics]:
    """Return the metrics of each relation that has a query. Both arrays have shape (queries,)."""
    return [
        RelationMetrics(**vars(summarize_ranks(ranks[relations == index])), relation=name)
        for index, name in enumerate(relation_names)
        if index in relations
    ]


def append_chance_ranks(ranks: Floats, query_count: int, candidate_count: int) -> Floats:
    """Append the expected rank of a random ordering, for `query_count` unrankable queries."""
    return np.append(ranks, np.full(query_count, (candidate_count + 1) / 2))


def compute_chance_mrr(candidate_count: int) -> float:
    """Return the expected MRR of a random ordering of `candidate_count` entities."""
    return compute_mrr(np.arange(1.0, candidate_count + 1))


def rank_true_types(probabilities: Floats, is_true: Bools) -> Floats:
    """Rank each entity's most probable true type among its false types; ties count against it.

    Both arguments have shape (entities, types). An entity with no true type has rank infinity.
    """
    best_true = np.where(is_true, probabilities, -1).max(axis=1, keepdims=True)
    outranking_counts = ((probabilities >= best_true) & ~is_true).sum(axis=1)
    return np.where(is_true.any(axis=1), 1 + outranking_counts, np.inf)


def summarize_type_ranks(ranks: Floats) -> TypeMetrics:
    """Summarize the result of `rank_true_types`."""
    return TypeMetrics(compute_hits_at_k(ranks, 1), compute_hits_at_k(ranks, 5), compute_mrr(ranks))
