"""The kernel that selects the candidate set of a query."""

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.kernels import compile_kernel, to_int64
from kgstore.learning.graph.top_k import select_top_k
from kgstore.learning.graph.walk import enumerate_paths
from kgstore.learning.ranking.feature_index import FeatureIndex, FeatureScratch
from kgstore.learning.rules.paths import select_rules


@compile_kernel
def fill_candidates(
    index: FeatureIndex,
    anchors: Ints,
    relations: Ints,
    scores: Floats,
    embedding_count: int,
    scratch: FeatureScratch,
    candidates: Ints,
) -> None:
    """Select the top `embedding_count` entities by score, then the top others by path rules.

    `scores` has shape (queries, entities); an entity that scores -inf is never selected.
    `candidates`, the output, has shape (queries, candidates) and is padded with -1.
    """
    paths, trie = scratch.paths, index.path_index.trie
    node_states, node_rules = scratch.node_states, scratch.node_rules
    is_reached, entity_slots = scratch.is_marked, scratch.entity_slots
    rule_support, slot_entities = scratch.rule_support, scratch.slot_entities
    for row in range(len(anchors)):
        if row == 0 or relations[row] != relations[row - 1]:
            select_rules(index.path_index, relations[row], node_states, node_rules)
        by_embedding = candidates[row][:embedding_count]
        by_rules = candidates[row][embedding_count:]
        select_top_k(scores[row], by_embedding)

        path_count = enumerate_paths(
            index.graph, trie, node_states, to_int64(0), anchors[row], scratch.all_entities, paths
        )
        slot_count = 0
        for path in range(1, path_count):
            rule, end = node_rules[paths.body[path]], paths.end[path]
            if rule >= 0 and scores[row, end] > -np.inf:
                if not is_reached[end]:
                    is_reached[end], entity_slots[end] = True, slot_count
                    slot_entities[slot_count], rule_support[slot_count] = end, 0
                    slot_count += 1
                rule_support[entity_slots[end]] += index.path_index.confidence[rule] ** 2
        for entity in by_embedding:
            if entity >= 0 and is_reached[entity]:
                rule_support[entity_slots[entity]] = -np.inf

        select_top_k(rule_support[:slot_count], by_rules)
        for column in range(len(by_rules)):
            if by_rules[column] >= 0:
                by_rules[column] = slot_entities[by_rules[column]]
        for end in slot_entities[:slot_count]:
            is_reached[end] = False
