"""The paths from an entity, as features from which to predict its types."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from kgstore.arrays import Bools, Floats, Ints, expand_ranges, find_sorted_indices
from kgstore.learning.graph.path_finder import PathFinder, estimate_path_counts
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.paths import decode_bodies
from kgstore.learning.rules.syntax import Condition, decode_steps

_MAX_DEPTH = 2
_MAX_TOTAL_PATHS = 3e6
_MAX_PATHS_PER_ENTITY = 2**14
_MAX_KEY = 2**62
_PATHS_PER_BATCH = 1_000_000
_ENTITY_COST = 50  # An entity's predictions take as much memory as this many paths.
_MIN_CONSTANT_DEGREE = 20
_ENTITIES_PER_CONSTANT_EDGE = 2000
_MAX_CONSTANTS = 20_000
_INPUT_SCALE = 1.5


class FeatureOccurrences(NamedTuple):
    """The features of some entities, in coordinate form. Repeated coordinates add up."""

    rows: Ints
    keys: Ints
    path_counts: Floats

    def to_inputs(self, feature_keys: Ints, row_count: int) -> Any:
        """Build sparse inputs: a column for each sorted key in `feature_keys`, then 1."""
        columns = find_sorted_indices(feature_keys, self.keys)
        is_known = columns >= 0
        matrix = sparse.csr_array(
            (self.path_counts[is_known], (self.rows[is_known], columns[is_known])),
            (row_count, len(feature_keys)),
        )
        matrix.data = np.log2(1 + matrix.data)
        # Rows are partly normalized, since having many paths does not make a type more certain.
        row_scales = (matrix.power(2).sum(axis=1) + 1) ** -0.25 * _INPUT_SCALE
        matrix = sparse.diags_array(row_scales) @ matrix
        return sparse.hstack([matrix, np.ones((row_count, 1))], "csr", np.float32)


class FeatureSpace(NamedTuple):
    """A feature is a body and an end: any entity, a type or, after one step, a frequent entity.

    Its key is `body code * number of ends + end`. A body code of -n stands for any path of n steps.
    The tuple is stored as a JSON array, so the order of its fields is fixed.
    """

    depth: int
    relations: list[str]
    types: list[str]
    constants: list[str]
    banned_keys: Sequence[int] = ()
    """The features whose paths are ignored."""

    @classmethod
    def from_graph(cls, graph: NamedGraph) -> Self:
        """Choose the constants, and the greatest depth that is affordable in `graph`."""
        adjacency = graph.adjacency
        max_end_count = 1 + len(graph.types) + _MAX_CONSTANTS
        depth, total_paths = 1, 0.0
        for length, counts in enumerate(islice(estimate_path_counts(adjacency), _MAX_DEPTH), 1):
            total_paths += float(counts.sum())
            max_key = (adjacency.directed_count + 1) ** length * max_end_count
            if total_paths <= _MAX_TOTAL_PATHS and max_key < _MAX_KEY:
                depth = length
        degrees = adjacency.degrees
        frequent = np.argsort(-degrees, kind="stable")[:_MAX_CONSTANTS]
        min_degree = max(_MIN_CONSTANT_DEGREE, len(graph.entities) / _ENTITIES_PER_CONSTANT_EDGE)
        constants = [graph.entities[entity] for entity in frequent[degrees[frequent] >= min_degree]]
        return cls(depth, list(graph.relations), list(graph.types), constants)

    def extract_features(self, graph: NamedGraph, entities: Ints) -> FeatureOccurrences:
        """Return the features of `entities`, with one row for each entity."""
        finder = PathFinder(graph.adjacency, self.depth, max_paths_per_start=_MAX_PATHS_PER_ENTITY)
        paths = finder.find_paths(entities)
        lengths = np.where(paths.body > graph.adjacency.directed_count, 2, 1)
        types = graph.type_matrix
        typed_paths, entries = expand_ranges(types.indptr[paths.end], types.indptr[paths.end + 1])
        type_ends = 1 + types.indices[entries].astype(np.int64)
        end_by_name = {name: end for end, name in enumerate(self.constants, 1 + len(graph.types))}
        constant_ends = np.array([end_by_name.get(name, 0) for name in graph.entities])[paths.end]
        constant_paths = np.flatnonzero((constant_ends > 0) & (lengths == 1))

        body_keys = paths.body * self._end_count
        type_keys = body_keys[typed_paths] + type_ends
        constant_keys = body_keys[constant_paths] + constant_ends[constant_paths]
        wildcard_keys = type_ends - lengths[typed_paths] * self._end_count
        keys = np.concatenate([body_keys, type_keys, constant_keys, wildcard_keys])
        # A banned path does not count toward the wildcard feature of its type either.
        ban_keys = np.concatenate([body_keys, type_keys, constant_keys, type_keys])
        is_allowed = ~np.isin(ban_keys, self.banned_keys)
        all_paths = np.arange(len(body_keys))
        rows = np.concatenate([all_paths, typed_paths, constant_paths, typed_paths])[is_allowed]
        path_counts = paths.multiplicity[rows].astype(float)
        return FeatureOccurrences(paths.start_row[rows], keys[is_allowed], path_counts)

    def split_into_batches(self, graph: NamedGraph, entities: Ints) -> list[Ints]:
        """Split `entities` so that the paths and predictions of a batch fit in memory."""
        counts_by_length = list(islice(estimate_path_counts(graph.adjacency), self.depth))
        path_counts = np.sum(counts_by_length, axis=0)[entities]
        costs = np.cumsum(path_counts.clip(max=_MAX_PATHS_PER_ENTITY) + _ENTITY_COST)
        batches = np.split(entities, np.flatnonzero(np.diff(costs // _PATHS_PER_BATCH)) + 1)
        return [batch for batch in batches if len(batch)]

    def has_type_end(self, keys: Ints) -> Bools:
        return np.asarray((keys % self._end_count > 0) & ~self.has_constant_end(keys))

    def has_constant_end(self, keys: Ints) -> Bools:
        return np.asarray(keys % self._end_count > len(self.types))

    def decode_key(self, key: int) -> Condition:
        """Convert a non-negative `key` to its condition."""
        code, end = divmod(key, self._end_count)
        [body] = decode_bodies(np.array([code]), self.depth, 2 * len(self.relations))
        steps = decode_steps(body, self.relations)
        if end > len(self.types):
            return Condition(steps, entity=self.constants[end - 1 - len(self.types)])
        return Condition(steps, type=self.types[end - 1] if end else None)

    def encode_condition(self, condition: Condition) -> int | None:
        """Return the key of `condition`, or None if it is too long or has an unknown name."""
        if len(condition.steps) > self.depth:
            return None
        relation_count, code, end = len(self.relations), 0, 0
        try:
            for step in condition.steps:
                offset = relation_count if step.backward else 0
                directed_relation = self.relations.index(step.relation) + offset
                code = code * (2 * relation_count + 1) + directed_relation + 1
            if condition.type:
                end += 1 + self.types.index(condition.type)
            if condition.entity:
                end += 1 + len(self.types) + self.constants.index(condition.entity)
        except ValueError:
            return None
        return code * self._end_count + end

    @property
    def _end_count(self) -> int:
        return 1 + len(self.types) + len(self.constants)
