"""Evaluating and counting rules in a graph."""

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kgstore.arrays import Bools, Ints, expand_ranges, find_sorted_indices, invert_relations
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.path_finder import PathFinder
from kgstore.learning.rules.syntax import (
    SUBJECT,
    Condition,
    CountedRule,
    LogicRule,
    Step,
    decode_steps,
)

_MAX_PATHS_PER_SEARCH = 3e7


class _ThreadState(threading.local):
    is_exact = True
    """False if a search was truncated since this thread last began to count a rule."""


class NamedGraph:
    """An `Adjacency` with names and entity types, in which rules can be evaluated.

    A condition that names something which the graph lacks is false for all entities.

    Attributes:
        type_assignments: Shape (assignments, 2): the indices of an entity and one of its types.
    """

    def __init__(
        self,
        adjacency: Adjacency,
        entities: Sequence[str],
        relations: Sequence[str],
        types: Sequence[str],
        type_assignments: Ints,
    ) -> None:
        self.adjacency = adjacency
        self.entities = entities
        self.relations = relations
        self.types = types
        self.type_assignments = type_assignments
        self._thread_state = _ThreadState()

    @cached_property
    def entity_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.entities)}

    @cached_property
    def type_matrix(self) -> Any:
        """A sparse indicator matrix of shape (entities, types)."""
        from scipy.sparse import csr_array

        ones = np.ones(len(self.type_assignments), np.float32)
        shape = len(self.entities), len(self.types)
        return csr_array((ones, tuple(self.type_assignments.T)), shape)

    @property
    def is_typed(self) -> Bools:
        """Whether each entity has any type."""
        return np.asarray(np.diff(self.type_matrix.indptr) > 0)

    def replace_types(self, type_assignments: Ints) -> NamedGraph:
        """Return the same graph with other `type_assignments`."""
        return NamedGraph(
            self.adjacency, self.entities, self.relations, self.types, type_assignments
        )

    def decode_steps(self, body: Iterable[int]) -> tuple[Step, ...]:
        return decode_steps(body, self.relations)

    def encode_steps(self, steps: Sequence[Step]) -> Ints | None:
        """Convert `steps` to directed relations; return None if a relation is unknown."""
        body = []
        for step in steps:
            relation = self._relation_index.get(step.relation)
            if relation is None:
                return None
            body.append(relation + len(self.relations) if step.backward else relation)
        return np.array(body, int)

    def contains_names(self, rule: LogicRule) -> bool:
        """Return true if the graph has every relation, entity and type that `rule` names."""
        return all(
            self.encode_steps(condition.steps) is not None
            and (condition.entity is None or condition.entity in self.entity_index)
            and (condition.type is None or condition.type in self.types)
            for condition in (rule.head, *rule.body)
        )

    def find_path_ends(
        self,
        body: Ints,
        starts: Ints,
        *,
        allow_self_loops: bool = False,
        max_paths: float = _MAX_PATHS_PER_SEARCH,
    ) -> tuple[Ints, Ints]:
        """Return the distinct pairs of a row of `starts` and the end of a path along `body`.

        `allow_self_loops` applies to a body of one step, and `max_paths` to a longer one.
        """
        if len(body) > 1:
            finder = PathFinder(self.adjacency, body[None], max_paths)
            paths = finder.find_paths(starts)
            self._thread_state.is_exact &= finder.is_exhaustive
            return paths.start_row, paths.end
        if not len(body):
            return np.arange(len(starts)), starts
        queries, offsets = self._find_queries(starts, body[0]), self.adjacency.edge_offsets
        # A missing query, -1, gets the empty range from 0 to `offsets[0]`.
        edge_starts = np.where(queries >= 0, offsets[queries], 0)
        rows, edges = expand_ranges(edge_starts, offsets[queries + 1])
        ends = self.adjacency.target[edges].astype(np.int64)
        is_kept = allow_self_loops | (ends != starts[rows])
        return rows[is_kept], ends[is_kept]

    def evaluate_condition(self, condition: Condition, subjects: Ints, objects: Ints) -> Bools:
        """Return whether `condition` holds for each pair (`subjects[i]`, `objects[i]`)."""
        body = self.encode_steps(condition.steps)
        if body is None:
            has_path = np.zeros(len(subjects), bool)
        elif condition.joins:
            has_path = self._has_path_between(body, subjects, objects)
        else:
            starts = subjects if condition.start == SUBJECT else objects
            distinct_starts, start_rows = np.unique(starts, return_inverse=True)
            has_path = self._has_path_from(condition, body, distinct_starts)[start_rows]
        return ~has_path if condition.negated else has_path

    def find_satisfying_rows(
        self, conditions: Iterable[Condition], subjects: Ints, objects: Ints
    ) -> Ints:
        """Return each `i` for which (`subjects[i]`, `objects[i]`) satisfies all `conditions`."""
        rows = np.arange(len(subjects))
        for condition in conditions:
            rows = rows[self.evaluate_condition(condition, subjects[rows], objects[rows])]
        return rows

    def count_rule(self, rule: LogicRule, *, subject_mask: Bools | None = None) -> CountedRule:
        """Count the distinct pairs that satisfy `rule`, or subjects if its head has one variable.

        `subject_mask`, of shape (entities,), restricts the subjects.
        """
        self._thread_state.is_exact = True
        conditions = rule.body
        first_body = self.encode_steps(conditions[0].steps)
        if first_body is None:
            return CountedRule(rule, support=0, tries=0)
        subjects = self.find_anchors(first_body[0])
        if subject_mask is not None:
            subjects = subjects[subject_mask[subjects]]
        objects = subjects
        if conditions[0].joins:
            start_rows, objects = self.find_path_ends(first_body, subjects)
            subjects, conditions = subjects[start_rows], conditions[1:]
        rows = self.find_satisfying_rows(conditions, subjects, objects)
        support = int(self.evaluate_condition(rule.head, subjects[rows], objects[rows]).sum())
        return CountedRule(rule, support, len(rows), self._thread_state.is_exact)

    def find_anchors(self, relation: np.integer) -> Ints:
        """Return the entities that have an edge of the directed `relation`."""
        anchors: Ints = self.adjacency.anchor[self.adjacency.relation == relation]
        return anchors.astype(np.int64)

    def _has_path_between(self, body: Ints, subjects: Ints, objects: Ints) -> Bools:
        """Test each pair for a path along `body`, from the side with fewer distinct entities."""
        starts, start_rows = np.unique(subjects, return_inverse=True)
        targets = objects
        distinct_objects, object_rows = np.unique(objects, return_inverse=True)
        if len(distinct_objects) < len(starts):
            body = invert_relations(body[::-1], self.adjacency.directed_count)
            starts, start_rows, targets = distinct_objects, object_rows, subjects
        rows, ends = self.find_path_ends(body, starts.astype(np.int64))
        entity_count = len(self.entities)
        connected_keys = np.sort(rows * entity_count + ends)
        return find_sorted_indices(connected_keys, start_rows * entity_count + targets) >= 0

    def _has_path_from(self, condition: Condition, body: Ints, starts: Ints) -> Bools:
        """Test each of `starts` for a path along `body` that ends as `condition` requires."""
        if len(body) == 1 and condition.entity is None and condition.type is None:
            return self._find_queries(starts, body[0]) >= 0
        rows, ends = self.find_path_ends(
            body, starts.astype(np.int64), allow_self_loops=condition.type is None
        )
        if condition.entity is not None:
            rows = rows[ends == self.entity_index.get(condition.entity, -1)]
        elif condition.type is not None:
            type_index = self.types.index(condition.type) if condition.type in self.types else -1
            entities, types = self.type_assignments.T
            rows = rows[np.isin(ends, entities[types == type_index])]
        return np.bincount(rows, minlength=len(starts)) > 0

    def _find_queries(self, anchors: Ints, relation: np.integer) -> Ints:
        """Do as `Adjacency.find_queries`, with cached keys."""
        keys = anchors.astype(np.int64) * self.adjacency.directed_count + relation
        return find_sorted_indices(self._query_keys, keys)

    @cached_property
    def _query_keys(self) -> Ints:
        return self.adjacency.query_keys

    @cached_property
    def _relation_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.relations)}
