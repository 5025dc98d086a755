"""Refining a rule with the conditions, negated or not, that best separate hits from misses."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import xlogy

from kgstore.arrays import Bools, Floats, Ints, expand_ranges, find_sorted_indices
from kgstore.learning.graph.path_finder import PathEndpoints, PathFinder
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.paths import decode_bodies
from kgstore.learning.rules.syntax import OBJECT, SUBJECT, Condition, LogicRule

_MAX_CONDITIONS = 2
_MAX_PAIRS = 20_000
_MAX_SAMPLING_PATHS = 20 * _MAX_PAIRS
# In nats; far above what the best of a million irrelevant conditions reaches.
_MIN_LOG_LIKELIHOOD_RATIO = 25.0
_MIN_RETAINED_HIT_FRACTION = 0.5
_MIN_CONFIDENCE_GAIN = 0.1


class _FeatureGroup(NamedTuple):
    """Candidate conditions of one form."""

    matrix: Any
    """Sparse, of shape (pairs, conditions): whether each pair satisfies each condition."""
    build_condition: Callable[[int], Condition]
    """Converts a column of `matrix` to its condition."""


def select_conditions(features: Any, is_hit: Bools) -> Iterator[tuple[int, bool]]:
    """Greedily yield the columns of `features` to add to a rule, and whether each is negated.

    `features` is a sparse indicator matrix of shape (cases, conditions), and `is_hit` has shape
    (cases,). Columns are ranked by the likelihood ratio of the split that they make.
    """
    column_count = features.shape[1]
    if not column_count:
        return
    is_active = np.ones(len(is_hit), bool)
    for _ in range(_MAX_CONDITIONS):
        is_active_hit = is_active & is_hit
        case_count, hit_count = is_active.sum(), is_active_hit.sum()
        column_cases = is_active.astype(float) @ features
        column_hits = is_active_hit.astype(float) @ features
        # The candidates are all columns, followed by all their negations.
        kept_cases = np.append(column_cases, case_count - column_cases)
        kept_hits = np.append(column_hits, hit_count - column_hits)
        log_ratios = (
            _compute_log_likelihood(kept_hits, kept_cases)
            + _compute_log_likelihood(hit_count - kept_hits, case_count - kept_cases)
            - _compute_log_likelihood(np.array(hit_count), np.array(case_count))
        )
        gains = kept_hits / kept_cases.clip(1) - hit_count / max(1, case_count)
        loses_too_many_hits = kept_hits < _MIN_RETAINED_HIT_FRACTION * hit_count
        log_ratios[loses_too_many_hits | (gains < _MIN_CONFIDENCE_GAIN)] = 0
        if log_ratios.max() < _MIN_LOG_LIKELIHOOD_RATIO:
            return
        negated, column = divmod(int(log_ratios.argmax()), column_count)
        yield column, bool(negated)
        is_active &= (get_dense_column(features, column) > 0) != negated


def get_dense_column(matrix: Any, column: int) -> Floats:
    """Return one column of a sparse `matrix` as a vector."""
    values: Floats = matrix[:, [column]].toarray()[:, 0]
    return values


def refine_rule(
    graph: NamedGraph, rule: LogicRule, depth: int, budget: float, rng: np.random.Generator
) -> LogicRule:
    """Add to the path rule `rule` the conditions that raise its confidence, if there are any.

    The candidates are the other paths of at most `depth` steps between its ends, and the relations
    and types of either end. `budget` is in paths.
    """
    head, body = graph.encode_steps(rule.head.steps), graph.encode_steps(rule.body[0].steps)
    assert head is not None
    assert body is not None
    starts, start_rows, objects = _sample_pairs(graph, body, budget, rng)
    finder = PathFinder(graph.adjacency, depth, budget)
    other_paths = finder.find_paths(starts)
    # Pairs whose subject was beyond the budget would appear to have no other path.
    pair_count = np.searchsorted(start_rows, finder.visited_start_count)
    start_rows, objects = start_rows[:pair_count], objects[:pair_count]
    subjects = starts[start_rows]

    groups = [
        _build_path_features(graph, head[0], depth, other_paths, start_rows, objects),
        *_build_end_features(graph, head[0], SUBJECT, subjects),
        *_build_end_features(graph, head[0], OBJECT, objects),
    ]
    features = hstack([group.matrix for group in groups]).tocsr()
    group_offsets = np.cumsum([0, *(group.matrix.shape[1] for group in groups)])
    is_hit = graph.evaluate_condition(rule.head, subjects, objects)
    conditions = []
    for column, negated in select_conditions(features, is_hit):
        group_index = int(np.searchsorted(group_offsets, column, side="right")) - 1
        condition = groups[group_index].build_condition(column - group_offsets[group_index])
        conditions.append(condition._replace(negated=negated))
    return rule._replace(body=(*rule.body, *conditions))


def _compute_log_likelihood(hits: Floats, cases: Floats) -> Floats:
    """Return the Bernoulli log-likelihood of `hits` in `cases`, at its maximum."""
    misses = cases - hits
    return np.asarray(xlogy(hits, hits) + xlogy(misses, misses) - xlogy(cases, cases))


def _sample_pairs(
    graph: NamedGraph, body: Ints, budget: float, rng: np.random.Generator
) -> tuple[Ints, Ints, Ints]:
    """Sample pairs that `body` connects.

    Return their distinct subjects; and for each pair, an ascending index into those and its object.
    """
    starts = rng.permutation(graph.find_anchors(body[0]))
    finder = PathFinder(graph.adjacency, body[None], min(budget, _MAX_SAMPLING_PATHS))
    paths = finder.find_paths(starts)
    used_rows, start_rows = np.unique(paths.start_row[:_MAX_PAIRS], return_inverse=True)
    return starts[used_rows], start_rows, paths.end[:_MAX_PAIRS]


def _build_path_features(
    graph: NamedGraph, head: int, depth: int, paths: PathEndpoints, start_rows: Ints, objects: Ints
) -> _FeatureGroup:
    """Build a column for each body of `paths`, other than the head, that connects some pair."""
    entity_count = len(graph.entities)
    pair_keys = start_rows * entity_count + objects
    order = np.argsort(pair_keys)
    positions = find_sorted_indices(pair_keys[order], paths.start_row * entity_count + paths.end)
    is_relevant = (positions >= 0) & (paths.body != head + 1)
    codes, columns = np.unique(paths.body[is_relevant], return_inverse=True)
    bodies = decode_bodies(codes, depth, graph.adjacency.directed_count)
    return _FeatureGroup(
        _build_indicator_matrix(order[positions[is_relevant]], columns, (len(objects), len(codes))),
        lambda column: Condition(graph.decode_steps(bodies[column]), joins=True),
    )


def _build_end_features(
    graph: NamedGraph, head: int, side: int, entities: Ints
) -> tuple[_FeatureGroup, _FeatureGroup]:
    """Build columns for the relations, and for the types, of the `entities` on one `side`."""
    adjacency = graph.adjacency
    offsets = adjacency.query_offsets
    rows, queries = expand_ranges(offsets[entities], offsets[entities + 1])
    relations = adjacency.relation[queries]
    # Having the head's own relation follows from the head, so it would leak the label.
    directed_head = head if side == SUBJECT else head + len(graph.relations)
    is_allowed = relations != directed_head
    shape = len(entities), adjacency.directed_count
    relation_features = _FeatureGroup(
        _build_indicator_matrix(rows[is_allowed], relations[is_allowed], shape),
        lambda column: Condition(graph.decode_steps([column]), start=side),
    )
    type_features = _FeatureGroup(
        graph.type_matrix[entities], lambda column: Condition(type=graph.types[column], start=side)
    )
    return relation_features, type_features


def _build_indicator_matrix(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape)
