"""Scoring the answers of queries with rules alone."""

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, find_sorted_indices
from kgstore.kernels import compile_kernel, to_int64
from kgstore.learning.graph.adjacency import Adjacency, get_edge_range
from kgstore.learning.graph.walk import (
    PathBuffer,
    allocate_path_buffer,
    enumerate_paths,
    merge_parallel_paths,
)
from kgstore.learning.rules.constants import ConstantRules
from kgstore.learning.rules.paths import (
    PathIndex,
    PathRules,
    get_multiplicity_bucket,
    select_rules,
)
from kgstore.learning.rules.syntax import MIN_CONFIDENCE

_BEST = 0
_SECOND_BEST = 1
_SECOND_BEST_WEIGHT = 0.1


class RuleScorer:
    """Scores each entity by the confidence of its best rule, plus a fraction of its second best."""

    def __init__(
        self, graph: Adjacency, path_index: PathIndex, constant_rules: ConstantRules
    ) -> None:
        self._graph = graph
        self._path_index = path_index
        # The rules number queries as the mined graph did, which may differ from `graph`.
        queries = find_sorted_indices(graph.query_keys, constant_rules.query_key)
        heads, bodies = queries[constant_rules.heads], queries[constant_rules.body]
        confidence = constant_rules.confidence
        is_usable = (heads >= 0) & (bodies >= 0) & (confidence >= MIN_CONFIDENCE)
        heads, bodies, confidence = heads[is_usable], bodies[is_usable], confidence[is_usable]
        self._rules_by_head = heads, bodies, confidence
        keys = bodies * graph.directed_count + graph.relation[heads]
        order = np.argsort(keys)
        self._rules_by_body = keys[order], graph.anchor[heads[order]], confidence[order]

    def score_all(self, anchors: Ints, relations: Ints) -> Floats:
        """Return scores of shape (queries, entities) for the queries (`anchors`, `relations`)."""
        graph = self._graph
        anchors, relations = anchors.astype(np.int64), relations.astype(np.int64)
        top_two = np.zeros((2, len(anchors), graph.entity_count), np.float32)
        node_states, rule_by_node = self._path_index.allocate_selection()
        _apply_path_rules(
            graph,
            self._path_index,
            anchors,
            relations,
            allocate_path_buffer(),
            node_states,
            rule_by_node,
            np.ones(graph.entity_count, bool),
            top_two,
        )
        queries = graph.find_queries(anchors, relations)
        _apply_anchor_constant_rules(graph, queries, *self._rules_by_head, top_two)
        _apply_answer_constant_rules(graph, anchors, relations, *self._rules_by_body, top_two)
        scores: Floats = top_two[_BEST] + _SECOND_BEST_WEIGHT * top_two[_SECOND_BEST]
        return scores


def score_missing_answers(
    graph: Adjacency, rules: PathRules, queries: Ints, min_confidence: float
) -> Floats:
    """Return, for each query, the highest confidence of a rule that derives a new answer, or 0.

    `queries` has shape (queries, 2): an anchor and a directed relation. Grouping them by relation
    is fastest. Rules below `min_confidence` are ignored.
    """
    confident_rules = rules.select_rows(rules.confidence >= min_confidence)
    index = PathIndex.from_rules(confident_rules, graph.directed_count)
    scores = np.zeros(len(queries), np.float32)
    anchors, relations = np.array(queries.T, np.int64, order="C")
    node_states, rule_by_node = index.allocate_selection()
    _score_missing_answers(
        graph,
        index,
        anchors,
        relations,
        graph.find_queries(anchors, relations),
        allocate_path_buffer(),
        node_states,
        rule_by_node,
        np.ones(graph.entity_count, bool),
        scores,
    )
    return scores


@compile_kernel
def _score_missing_answers(
    graph: Adjacency,
    index: PathIndex,
    anchors: Ints,
    relations: Ints,
    queries: Ints,
    paths: PathBuffer,
    node_states: Ints,
    rule_by_node: Ints,
    is_missing: Bools,
    scores: Floats,
) -> None:
    """Fill `scores`. `is_missing`, of shape (entities,), is scratch space that starts all true."""
    for row in range(len(anchors)):
        if row == 0 or relations[row] != relations[row - 1]:
            select_rules(index, relations[row], node_states, rule_by_node)
        query = queries[row]
        known_answers = graph.target[graph.edge_offsets[query] : graph.edge_offsets[query + 1]]
        for answer in known_answers:
            is_missing[answer] = False
        path_count = enumerate_paths(
            graph, index.trie, node_states, to_int64(0), anchors[row], is_missing, paths
        )
        for path in range(1, path_count):
            rule = rule_by_node[paths.body[path]]
            if rule >= 0 and is_missing[paths.end[path]]:
                scores[row] = max(scores[row], index.confidence[rule])
        for answer in known_answers:
            is_missing[answer] = True


@compile_kernel
def _record_confidence(top_two: Floats, row: int, entity: np.int32, confidence: np.float32) -> None:
    """Insert `confidence` into `top_two`, of shape (2, queries, entities)."""
    if confidence > top_two[_SECOND_BEST, row, entity]:
        top_two[_SECOND_BEST, row, entity] = min(confidence, top_two[_BEST, row, entity])
        top_two[_BEST, row, entity] = max(confidence, top_two[_BEST, row, entity])


@compile_kernel
def _bisect_left(sorted_values: Ints, value: int) -> int:
    low, high = 0, len(sorted_values)
    while low < high:
        middle = (low + high) // 2
        if sorted_values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@compile_kernel
def _apply_path_rules(
    graph: Adjacency,
    index: PathIndex,
    anchors: Ints,
    relations: Ints,
    paths: PathBuffer,
    node_states: Ints,
    rule_by_node: Ints,
    all_entities: Bools,
    top_two: Floats,
) -> None:
    """Record in `top_two` the path rules that lead from each anchor to each entity."""
    for row in range(len(anchors)):
        if row == 0 or relations[row] != relations[row - 1]:
            select_rules(index, relations[row], node_states, rule_by_node)
        path_count = enumerate_paths(
            graph, index.trie, node_states, to_int64(0), anchors[row], all_entities, paths
        )
        merge_parallel_paths(paths, path_count, all_entities)
        for path in range(1, path_count):
            rule = rule_by_node[paths.body[path]]
            if paths.multiplicity[path] and rule >= 0:
                bucket = get_multiplicity_bucket(paths.multiplicity[path])
                confidence = index.bucket_confidence[rule, bucket]
                _record_confidence(top_two, row, paths.end[path], confidence)


@compile_kernel
def _apply_anchor_constant_rules(
    graph: Adjacency, queries: Ints, heads: Ints, bodies: Ints, confidence: Floats, top_two: Floats
) -> None:
    """Record the rules whose head's constant is the anchor. They are sorted by `heads`."""
    for row in range(len(queries)):
        query = queries[row]
        for rule in range(_bisect_left(heads, query), _bisect_left(heads, query + 1)):
            body = bodies[rule]
            for edge in range(graph.edge_offsets[body], graph.edge_offsets[body + 1]):
                _record_confidence(top_two, row, graph.target[edge], confidence[rule])


@compile_kernel
def _apply_answer_constant_rules(
    graph: Adjacency,
    anchors: Ints,
    relations: Ints,
    keys: Ints,
    constants: Ints,
    confidence: Floats,
    top_two: Floats,
) -> None:
    """Record the rules whose head's constant is the answer.

    They are sorted by `keys`, which pack the body query and the head's directed relation.
    """
    for row in range(len(anchors)):
        reverse = (relations[row] + graph.directed_count // 2) % graph.directed_count
        start, stop = get_edge_range(graph, anchors[row])
        for body in graph.reverse_query[start:stop]:
            key = to_int64(body) * graph.directed_count + reverse
            for rule in range(_bisect_left(keys, key), _bisect_left(keys, key + 1)):
                _record_confidence(top_two, row, constants[rule], confidence[rule])
