"""Applying recursive type rules until they reach a fixed point."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.syntax import CountedRule

_BASE_PATH_BUDGET = 100_000
_NO_RULE = -1

type TypeAssignment = tuple[int, int]
"""The indices of an entity and a type."""


def propagate_types(
    graph: NamedGraph, rules: Sequence[CountedRule]
) -> dict[TypeAssignment, tuple[float, CountedRule]]:
    """Derive types for the untyped entities of `graph`, each with a probability and its last rule.

    The probability is that of the weakest rule in the best derivation: a widest-path search.
    """
    consequences = _index_consequences(graph, rules)
    probabilities = [(rule.support + 1) / (rule.tries + 2) for rule in rules]  # Laplace's estimate
    queue = [
        (-1.0, (entity, type_index), _NO_RULE)
        for entity, type_index in graph.type_assignments.tolist()
        if (entity, type_index) in consequences
    ]
    heapq.heapify(queue)
    derived = {}
    while queue:
        priority, assignment, rule_index = heapq.heappop(queue)
        if rule_index != _NO_RULE and assignment not in derived:
            derived[assignment] = -priority, rules[rule_index]
        for consequence, next_rule in consequences.pop(assignment, ()):
            if consequence not in derived:
                next_priority = max(priority, -probabilities[next_rule])
                heapq.heappush(queue, (next_priority, consequence, next_rule))
    return derived


def _index_consequences(
    graph: NamedGraph, rules: Sequence[CountedRule]
) -> dict[TypeAssignment, list[tuple[TypeAssignment, int]]]:
    """Map each assignment to those that it implies for untyped entities, and the rule's index."""
    untyped = np.flatnonzero(~graph.is_typed)
    type_indices = {name: index for index, name in enumerate(graph.types)}
    max_paths = _BASE_PATH_BUDGET + 2 * len(graph.adjacency.target)
    consequences = defaultdict(list)
    for rule_index, counted in enumerate(rules):
        condition = counted.rule.body[0]
        body = graph.encode_steps(condition.steps)
        if body is None:
            continue
        body_type = type_indices[str(condition.type)]
        head_type = type_indices[str(counted.rule.head.type)]
        rows, ends = graph.find_path_ends(body, untyped, max_paths=max_paths)
        for entity, end in zip(untyped[rows].tolist(), ends.tolist(), strict=True):
            consequences[end, body_type].append(((entity, head_type), rule_index))
    return consequences
