"""A graph in compressed sparse row form, which compiled kernels can traverse.

With R relations there are 2R *directed relations*: `r` leads from subject to object, and `r + R`
from object to subject. A *query* is a pair of an anchor entity and a directed relation, and its
*answers* are the entities that the relation leads to from the anchor.
"""

from typing import NamedTuple, Self

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, build_queries, find_sorted_indices
from kgstore.kernels import compile_kernel

HUB_DEGREE = 10_000
"""An entity with more edges than this is a hub, which paths do not pass through."""


class Adjacency(NamedTuple):
    """Two edges for each fact, one in each direction, grouped by the query that they answer.

    The queries of an entity, and the edges of a query, are contiguous and sorted.
    """

    directed_count: int
    """The number of directed relations."""
    query_offsets: Ints
    """Shape (entities + 1,): the first query of each entity."""
    anchor: Ints
    """Shape (queries,)."""
    relation: Ints
    """Shape (queries,): the directed relation."""
    edge_offsets: Ints
    """Shape (queries + 1,): the first edge of each query."""
    target: Ints
    """Shape (edges,): the answer."""
    weight: Floats
    """Shape (edges,): the fact's probability."""
    reverse_query: Ints
    """Shape (edges,): the query of the reverse edge, which this edge's anchor answers."""
    step_probabilities: Floats
    """Shape (edges, 2): the weight divided by the answer count of the query, and of its reverse."""
    is_traversable: Bools
    """Shape (entities,): whether a path may pass through the entity. It may end at any entity."""

    @classmethod
    def from_triples(
        cls,
        triples: Ints,
        weights: Floats,
        entity_count: int,
        relation_count: int,
        literals: Ints | None = None,
    ) -> Self:
        """Index `triples`, of shape (facts, 3), with `weights`, of shape (facts,).

        Hubs, and the entities listed in `literals`, are not traversable.
        """
        directed_count = 2 * relation_count
        anchors, relations, targets = build_queries(triples, relation_count).T
        query_keys = anchors * directed_count + relations
        order = np.argsort(query_keys * entity_count + targets)
        is_query_start = np.diff(query_keys[order], prepend=-1) > 0
        query_by_row = np.empty(len(order), np.int32)
        query_by_row[order] = np.cumsum(is_query_start) - 1
        first_rows = order[is_query_start]
        # The two edges of a fact are `len(triples)` rows apart.
        reverse_query = np.roll(query_by_row, len(triples))[order]
        weight = np.tile(weights, 2)[order].astype(np.float32)
        answer_counts = np.bincount(query_by_row).astype(np.float32)
        both_queries = np.column_stack([query_by_row[order], reverse_query])
        is_traversable = np.bincount(anchors, minlength=entity_count) <= HUB_DEGREE
        if literals is not None:
            is_traversable[literals] = False
        return cls(
            directed_count=directed_count,
            query_offsets=np.searchsorted(anchors[first_rows], np.arange(entity_count + 1)),
            anchor=anchors[first_rows].astype(np.int32),
            relation=relations[first_rows].astype(np.int32),
            edge_offsets=np.append(np.flatnonzero(is_query_start), len(order)),
            target=targets[order].astype(np.int32),
            weight=weight,
            reverse_query=reverse_query,
            step_probabilities=weight[:, None] / answer_counts[both_queries],
            is_traversable=is_traversable,
        )

    @property
    def entity_count(self) -> int:
        return len(self.is_traversable)

    @property
    def degrees(self) -> Ints:
        """The number of edges of each entity."""
        return np.diff(self.edge_offsets[self.query_offsets])

    @property
    def answer_counts(self) -> Ints:
        """The number of answers of each query."""
        return np.diff(self.edge_offsets)

    @property
    def query_keys(self) -> Ints:
        """An ascending key for each query, equal in all graphs that have the same relations."""
        return self.anchor.astype(np.int64) * self.directed_count + self.relation

    def find_queries(self, anchors: Ints, relations: Ints) -> Ints:
        """Return the index of each query (`anchors[i]`, `relations[i]`), or -1 if unanswered."""
        keys = anchors.astype(np.int64) * self.directed_count + relations
        return find_sorted_indices(self.query_keys, keys)


@compile_kernel
def get_edge_range(graph: Adjacency, entity: int) -> tuple[int, int]:
    """Return the half-open range of the edges that leave `entity`."""
    offsets = graph.query_offsets
    return graph.edge_offsets[offsets[entity]], graph.edge_offsets[offsets[entity + 1]]


@compile_kernel
def is_hub(graph: Adjacency, entity: int) -> bool:
    start, stop = get_edge_range(graph, entity)
    return stop - start > HUB_DEGREE
