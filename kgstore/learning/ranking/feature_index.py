"""The arguments that the candidate and feature kernels share."""

from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, find_sorted_indices
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.walk import PathBuffer, allocate_path_buffer
from kgstore.learning.ranking.base_model import BaseModel, GraphStatistics
from kgstore.learning.rules.constants import ConstantRules
from kgstore.learning.rules.paths import PathIndex

_MIN_NORM = 1e-12


class FeatureIndex(NamedTuple):
    """A base model joined to a graph, which may have changed since training. Read-only."""

    graph: Adjacency
    path_index: PathIndex
    constant_rules: ConstantRules
    statistics: GraphStatistics
    training_query: Ints
    """By query of `graph`: its index in the training graph, or -1."""
    unit_vectors: Floats
    """The entity vectors, normalized to length 1."""

    @classmethod
    def from_model(cls, base: BaseModel, graph: Adjacency) -> FeatureIndex:
        """Index the rules and vectors of `base` for `graph`."""
        vectors = base.table.entities
        norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(_MIN_NORM)
        return cls(
            graph,
            PathIndex.from_rules(base.path_rules, graph.directed_count),
            base.constant_rules,
            base.statistics,
            find_sorted_indices(base.constant_rules.query_key, graph.query_keys).astype(np.int32),
            vectors / norms[:, None],
        )


class FeatureScratch(NamedTuple):
    """One thread's buffers, since kernels cannot allocate. Kernels reset the masks and counts."""

    paths: PathBuffer
    node_states: Ints
    """By node of the rule trie; filled by `select_rules`, as is `node_rules`."""
    node_rules: Ints
    all_entities: Bools
    """By entity: always true."""
    rule_support: Floats
    """By slot: the summed squared confidence of the rules that reach `slot_entities[slot]`."""
    slot_entities: Ints
    is_marked: Bools
    """By entity: whether `entity_slots` has a value for it."""
    entity_slots: Ints
    anchor_edge_counts: Ints
    """By entity: the number of its edges with the current anchor."""
    answered_queries: Bools
    """The training queries that the anchor (row 0) and the candidate (row 1) answer.

    The last column absorbs index -1.
    """
    cooccurrences: Floats
    """The dense co-occurrence probabilities of the relation (row 0) and its inverse (row 1)."""

    @classmethod
    def from_index(cls, index: FeatureIndex) -> FeatureScratch:
        """Allocate buffers of the sizes that `index` needs."""
        entity_count = len(index.unit_vectors)
        node_states, node_rules = index.path_index.allocate_selection()
        return cls(
            allocate_path_buffer(),
            node_states,
            node_rules,
            all_entities=np.ones(entity_count, bool),
            rule_support=np.empty(entity_count, np.float32),
            slot_entities=np.empty(entity_count, np.int32),
            is_marked=np.zeros(entity_count, bool),
            entity_slots=np.empty(entity_count, np.int32),
            anchor_edge_counts=np.zeros(entity_count, np.int32),
            answered_queries=np.zeros((2, len(index.constant_rules.query_key) + 1), bool),
            cooccurrences=np.empty((2, index.graph.directed_count), np.float32),
        )
