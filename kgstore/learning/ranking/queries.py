"""The queries that `infer` evaluates, and weighted samples of them."""

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, find_sorted_indices
from kgstore.learning.ranking.base_model import build_incidence_matrix
from kgstore.learning.ranking.features import Featurizer
from kgstore.learning.rules.scoring import score_missing_answers

_MIN_COOCCURRENCE = 0.3
_MAX_SCREENED_QUERIES = 400_000
_CONFIDENCE_THRESHOLDS = (0.2, 0.5, 0.8)
_STRATA_PER_RELATION = 40  # exceeds the confidence buckets plus the bits of an answer count
_PRIOR_POSITIVE_COUNT = 0.1
_UNIFORM_PRIORITY_FRACTION = 0.25  # of the mean positive rate, added to every stratum's priority
_HIGH_POSITIVE_RATE = 0.15


def list_inference_queries(featurizer: Featurizer) -> Ints:
    """Return rows of (subject, relation), sorted by relation.

    A query is included if the subject has the relation, or has one that often co-occurs with it.
    """
    from scipy.sparse import csr_array

    graph, statistics = featurizer.graph, featurizer.index.statistics
    is_frequent = (statistics.cooccurrence_probabilities >= _MIN_COOCCURRENCE).astype(np.int32)
    cooccurrences = csr_array(
        (is_frequent, statistics.cooccurring_relations, statistics.cooccurrence_offsets),
        (graph.directed_count, graph.directed_count),
        copy=True,
    )
    cooccurrences.eliminate_zeros()
    incidence = build_incidence_matrix(graph, np.int32)
    is_included = cooccurrences @ incidence + incidence
    relations, subjects = is_included[: graph.directed_count // 2].nonzero()
    order = np.lexsort((subjects, relations))
    return np.column_stack([subjects, relations])[order].astype(np.int64)


def encode_query_keys(queries: Ints, entity_count: int) -> Ints:
    """Map rows that start with (anchor, directed relation) to integers that sort by relation."""
    return queries[:, 1].astype(np.int64) * entity_count + queries[:, 0]


def decode_query_keys(keys: Ints, entity_count: int) -> Ints:
    """Invert `encode_query_keys`, to rows of (anchor, directed relation)."""
    relations, anchors = np.divmod(keys, entity_count)
    return np.column_stack([anchors, relations])


def sample_queries(
    featurizer: Featurizer,
    held_out_queries: Ints,
    max_positive: int,
    negative_budget: int,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """Sample positive queries, which have a held-out answer, and negative queries of `infer`.

    Args:
        featurizer: The base model and the graph, which excludes the held-out facts.
        held_out_queries: Rows of (anchor, directed relation, held-out answer).
        max_positive: The maximum number of positive queries.
        negative_budget: The approximate number of negative queries.
        rng: The random generator.

    Returns:
        Rows of (anchor, directed relation), sorted by relation, and their importance weights.
        A positive query has weight 1 if `infer` evaluates it, and otherwise 0.
    """
    entity_count = len(featurizer.graph.degrees)
    positive_keys = np.unique(encode_query_keys(held_out_queries, entity_count))
    sampled_keys = rng.permutation(positive_keys)[:max_positive]
    positive_fraction = len(sampled_keys) / len(positive_keys) if len(positive_keys) else 1.0

    queries = list_inference_queries(featurizer)
    is_inferred = find_sorted_indices(encode_query_keys(queries, entity_count), sampled_keys) >= 0
    screened_fraction = min(1.0, _MAX_SCREENED_QUERIES / max(1, len(queries)))
    queries = queries[rng.random(len(queries)) < screened_fraction]
    query_keys = encode_query_keys(queries, entity_count)
    is_negative = find_sorted_indices(positive_keys, query_keys) < 0
    probabilities = _compute_sampling_probabilities(
        featurizer, queries, is_negative, negative_budget, positive_fraction
    )
    is_sampled = rng.random(len(probabilities)) < probabilities

    keys = np.concatenate([sampled_keys, query_keys[is_negative][is_sampled]])
    negative_weights = positive_fraction / screened_fraction / probabilities[is_sampled]
    weights = np.append(is_inferred, negative_weights)
    order = np.argsort(keys)
    return decode_query_keys(keys[order], entity_count), weights[order]


def _compute_sampling_probabilities(
    featurizer: Featurizer, queries: Ints, is_negative: Bools, budget: int, positive_fraction: float
) -> Floats:
    """Return the sampling probability of each negative query.

    High predictions occur in the strata with many positive queries, so those are oversampled.
    Where positives are frequent and a rule applies, negatives are sampled at least at their rate.
    """
    graph = featurizer.graph
    answer_counts = np.append(graph.answer_counts, 0)[graph.find_queries(*queries.T)]
    confidences = score_missing_answers(
        graph, featurizer.path_rules, queries, _CONFIDENCE_THRESHOLDS[0]
    )
    has_rule = confidences > 0
    confidence_buckets = np.digitize(confidences, _CONFIDENCE_THRESHOLDS) - 1
    size_buckets = len(_CONFIDENCE_THRESHOLDS) + np.ceil(np.log2(answer_counts + 1)).astype(int)
    buckets = np.where(has_rule, confidence_buckets, size_buckets)
    strata = queries[:, 1] * _STRATA_PER_RELATION + buckets
    positive_counts = np.bincount(strata, ~is_negative) + _PRIOR_POSITIVE_COUNT
    positive_rates = (positive_counts / (np.bincount(strata) + 1))[strata[is_negative]]
    mean_rate = positive_rates.sum() / max(1, len(positive_rates))
    priorities = positive_rates + mean_rate * _UNIFORM_PRIORITY_FRACTION
    is_high_rate = (positive_rates >= _HIGH_POSITIVE_RATE) & has_rule[is_negative]
    min_probabilities = np.where(is_high_rate, positive_fraction, 0)
    probabilities: Floats = (budget * priorities / priorities.sum()).clip(min_probabilities, 1)
    return probabilities


def find_answer_indices(
    queries: Ints, candidates: Ints, held_out_queries: Ints, entity_count: int
) -> Ints:
    """Return the row of `held_out_queries` that each candidate equals, or -1.

    The result has the shape of `candidates`: (queries, candidates).
    """
    held_out_keys = encode_query_keys(held_out_queries, entity_count) * entity_count
    held_out_keys += held_out_queries[:, 2]
    candidate_keys = encode_query_keys(queries, entity_count)[:, None] * entity_count + candidates
    order = np.argsort(held_out_keys)
    sorted_indices = find_sorted_indices(held_out_keys[order], candidate_keys)
    rows: Ints = np.append(order, -1)[np.where(candidates >= 0, sorted_indices, -1)]
    return rows
