"""Mining rules with constants: r(X, c) <- s(X, d), with either relation in either direction.

The head and the body are both queries, (?, r, c) and (?, s, d). The rule claims that an entity
which answers the body also answers the head.
"""

import logging
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.kernels import compile_kernel, to_int64
from kgstore.learning.graph.adjacency import Adjacency, get_edge_range
from kgstore.learning.graph.top_k import select_top_k
from kgstore.learning.rules.syntax import SMOOTHING_TRIES

logger = logging.getLogger(__name__)

_MIN_HITS = 1.2
_MAX_RULES = 6_000_000
_MAX_RULES_PER_HEAD = 1_000
_RULES_PER_ANSWER = 12
_MAX_DEGREE = 2_000  # An entity with more edges answers too many queries to discriminate any.
_TASK_COUNT = 8


class ConstantRules(NamedTuple):
    """Rules with constants, grouped by head. Queries are numbered as in the mined graph."""

    query_key: Ints
    """Shape (queries,): as `Adjacency.query_keys`."""
    query_size: Ints
    """Shape (queries,): the tries of every rule that has the query as its body."""
    rule_offsets: Ints
    """Shape (queries + 1,): the first rule that has the query as its head."""
    body: Ints
    """Shape (rules,): the query."""
    hits: Floats
    """Shape (rules,)."""
    pca_tries: Ints
    """Shape (rules,): the tries by entities that have any fact of the head's relation."""

    @property
    def heads(self) -> Ints:
        """The head query of each rule."""
        return np.repeat(np.arange(len(self.query_key)), np.diff(self.rule_offsets))

    @property
    def confidence(self) -> Floats:
        return self.compute_confidence(slice(None))

    def compute_confidence(self, rules: Ints | slice) -> Floats:
        tries = self.query_size[self.body[rules]].astype(np.float32)
        confidence: Floats = self.hits[rules] / (tries + SMOOTHING_TRIES)
        return confidence


class _SparseAccumulator(NamedTuple):
    """Sums by query, which can be reset in time proportional to the number of nonzero ones."""

    totals: Floats
    nonzero_queries: Ints


def mine_constant_rules(graph: Adjacency, pool: Executor) -> ConstantRules:
    """Mine the best bodies for each query that has several answers."""
    answer_counts, degrees = graph.answer_counts, graph.degrees
    query_count = len(answer_counts)
    logger.info("Mining rules with constants for %d queries", query_count)
    rules_per_answer = min(_RULES_PER_ANSWER, _MAX_RULES / len(graph.target))
    slot_counts = np.minimum(rules_per_answer * answer_counts, _MAX_RULES_PER_HEAD).astype(np.int64)
    slot_counts[answer_counts <= 1] = 0
    slot_offsets = np.append(0, np.cumsum(slot_counts))
    bodies = np.full(slot_offsets[-1], -1, np.int32)
    hits = np.zeros(len(bodies), np.float32)
    pca_tries = np.zeros(len(bodies), np.int32)
    queries_by_relation = np.argsort(graph.relation, kind="stable")
    relation_offsets = np.searchsorted(
        graph.relation[queries_by_relation], np.arange(graph.directed_count + 1)
    )

    def run_task(task: int) -> None:
        _mine_relations(
            graph,
            queries_by_relation,
            relation_offsets,
            np.arange(task, graph.directed_count, _TASK_COUNT),
            slot_offsets,
            _allocate_accumulator(query_count),
            _allocate_accumulator(query_count),
            np.empty(query_count, np.float32),
            bodies,
            hits,
            pca_tries,
        )

    list(pool.map(run_task, range(_TASK_COUNT)))
    is_filled = bodies >= 0
    is_counted_edge = np.repeat(degrees <= _MAX_DEGREE, degrees)
    logger.info("Kept %d rules with constants", np.count_nonzero(is_filled))
    return ConstantRules(
        query_key=graph.query_keys,
        query_size=np.bincount(graph.reverse_query, is_counted_edge, query_count).astype(np.int32),
        rule_offsets=np.append(0, np.cumsum(is_filled))[slot_offsets],
        body=bodies[is_filled],
        hits=hits[is_filled],
        pca_tries=pca_tries[is_filled],
    )


def _allocate_accumulator(query_count: int) -> _SparseAccumulator:
    return _SparseAccumulator(np.zeros(query_count), np.empty(query_count, np.int32))


@compile_kernel
def _mine_relations(
    graph: Adjacency,
    queries_by_relation: Ints,
    relation_offsets: Ints,
    relations: Ints,
    slot_offsets: Ints,
    hit_sums: _SparseAccumulator,
    pca_sums: _SparseAccumulator,
    scores: Floats,
    bodies: Ints,
    hits: Floats,
    pca_tries: Ints,
) -> None:
    """Fill the slots in `bodies`, `hits` and `pca_tries` of every head query of `relations`.

    Bodies are ranked by confidence times PCA confidence. `hit_sums`, `pca_sums` and `scores`, of
    shape (queries,), are scratch space.
    """
    for relation in relations:
        reverse = (relation + graph.directed_count // 2) % graph.directed_count
        pca_count = to_int64(0)
        for query in queries_by_relation[relation_offsets[reverse] : relation_offsets[reverse + 1]]:
            pca_count = _add_entity(graph, graph.anchor[query], np.float32(1), pca_sums, pca_count)
        heads = queries_by_relation[relation_offsets[relation] : relation_offsets[relation + 1]]
        for head in heads:
            slot_start, slot_stop = slot_offsets[head], slot_offsets[head + 1]
            if slot_start == slot_stop:
                continue
            count = to_int64(0)
            for edge in range(graph.edge_offsets[head], graph.edge_offsets[head + 1]):
                count = _add_entity(graph, graph.target[edge], graph.weight[edge], hit_sums, count)
            for index in range(count):
                body = hit_sums.nonzero_queries[index]
                scores[index] = -np.inf
                if body != head and hit_sums.totals[body] >= _MIN_HITS:
                    size = graph.edge_offsets[body + 1] - graph.edge_offsets[body]
                    tries = (size + SMOOTHING_TRIES) * (pca_sums.totals[body] + SMOOTHING_TRIES)
                    scores[index] = hit_sums.totals[body] ** 2 / tries
            select_top_k(scores[:count], bodies[slot_start:slot_stop])
            for slot in range(slot_start, slot_stop):
                if bodies[slot] >= 0:
                    body = hit_sums.nonzero_queries[bodies[slot]]
                    bodies[slot] = body
                    hits[slot] = hit_sums.totals[body]
                    pca_tries[slot] = pca_sums.totals[body]
            for body in hit_sums.nonzero_queries[:count]:
                hit_sums.totals[body] = 0
        for body in pca_sums.nonzero_queries[:pca_count]:
            pca_sums.totals[body] = 0


@compile_kernel
def _add_entity(
    graph: Adjacency, entity: int, weight: np.float32, sums: _SparseAccumulator, nonzero_count: int
) -> int:
    """Add `weight` to each query that `entity` answers, and return the new `nonzero_count`."""
    start, stop = get_edge_range(graph, to_int64(entity))
    if stop - start <= _MAX_DEGREE and weight > 0:
        for query in graph.reverse_query[start:stop]:
            if sums.totals[query] == 0:
                sums.nonzero_queries[nonzero_count] = query
                nonzero_count += 1
            sums.totals[query] += weight
    return nonzero_count
