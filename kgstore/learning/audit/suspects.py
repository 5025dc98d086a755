"""The statistical tests that select an audit's suspects and explain them.

`triples` has shape (facts, 3). Every other array has shape (facts,), unless stated otherwise.
`canonical_rows` maps a fact and its inverse triple to the same row.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.learning.ranking.constraints import Constraints

_BELIEF_THRESHOLD = 0.5
_MIN_SINGLE_OBJECT_FRACTION = 0.8
_MAX_RARE_TYPE_FRACTION = 0.02
_MIN_SAMPLE_SIZE = 10


def find_leading_rows(
    triples: Ints, relation_count: int, weights: Floats, plausibility: Floats
) -> Ints:
    """Return, for each fact, the row of the leading fact with the same subject and relation.

    The leading fact has the highest weight, and then the highest plausibility.
    """
    keys = _encode_subject_relations(triples, relation_count)
    order = np.lexsort((-plausibility, -weights, keys))
    leading_rows: Ints = order[np.searchsorted(keys[order], keys)]
    return leading_rows


def find_schema_violations(
    triples: Ints,
    canonical_rows: Ints,
    leading_rows: Ints,
    constraints: Constraints,
    agrees_with_leader: Callable[[int], bool],
) -> Bools:
    """Mark the facts that violate the schema, or whose inverse triple does.

    A violation is a wrong type, or an object of a single-valued relation that is not the leading
    one. `agrees_with_leader(row)` exempts an object within the tolerance of the leading one.
    """
    is_leading = leading_rows == np.arange(len(triples))
    is_conflicting = constraints.single_valued[triples[:, 1]] & ~is_leading
    for row in np.flatnonzero(is_conflicting).tolist():
        is_conflicting[row] = not agrees_with_leader(row)
    is_violation = is_conflicting | ~constraints.has_valid_types(triples)
    violation_counts = np.bincount(canonical_rows, is_violation, len(triples))
    return np.asarray(violation_counts[canonical_rows] > 0)


def order_suspects(
    rows: Ints, canonical_rows: Ints, weights: Floats, is_violation: Bools, plausibility: Floats
) -> Ints:
    """Sort `rows`: believed facts first, then schema violations, then by ascending plausibility.

    Of a fact and its inverse triple, only the first is kept.
    """
    is_disbelieved = weights[rows] < _BELIEF_THRESHOLD
    ordered: Ints = rows[np.lexsort((plausibility[rows], ~is_violation[rows], is_disbelieved))]
    _, first_indices = np.unique(canonical_rows[ordered], return_index=True)
    return ordered[np.sort(first_indices)]


class CardinalityStatistics:
    """Counts, by relation, its subjects and those that have exactly one object."""

    def __init__(self, triples: Ints, relation_count: int, weights: Floats) -> None:
        triples = triples[weights > 0]
        keys = _encode_subject_relations(triples, relation_count)
        _, first_rows, object_counts = np.unique(keys, return_index=True, return_counts=True)
        relations = triples[first_rows, 1]
        self.subject_counts = np.bincount(relations, minlength=relation_count)
        self.single_object_counts = np.bincount(
            relations[object_counts == 1], minlength=relation_count
        )

    def is_mostly_single_valued(self, relation: int) -> bool:
        """Return whether enough of the subjects of `relation` have exactly one object."""
        min_count = _MIN_SINGLE_OBJECT_FRACTION * self.subject_counts[relation]
        return bool(self.single_object_counts[relation] >= max(_MIN_SAMPLE_SIZE, min_count))


class TypeOutlier(NamedTuple):
    """Evidence that an entity's types are rare in its role in a relation."""

    same_type_count: int
    """The number of other facts whose entity in that role has this entity's most common type."""
    typed_count: int
    """The number of other facts whose entity in that role has any type."""


class TypeStatistics:
    """Counts the types of each relation's subjects and objects, on demand."""

    def __init__(self, triples: Ints, type_triples: Ints) -> None:
        """Index `type_triples`, which has rows of (entity, type relation, type)."""
        self._triples = triples
        self._types_by_entity: defaultdict[int, list[int]] = defaultdict(list)
        for entity, _, type_ in type_triples.tolist():
            self._types_by_entity[entity].append(type_)
        self._counts_by_role: dict[tuple[int, int], tuple[int, Counter[int]]] = {}

    def get_types(self, entity: int) -> list[int]:
        """Return the types of `entity`, which can be none."""
        return self._types_by_entity[entity]

    def find_outlier(self, entity: int, relation: int, column: int) -> TypeOutlier | None:
        """Test whether the types of a typed `entity` are rare in its role in `relation`.

        `column` is 0 for the subject and 2 for the object.
        """
        if (relation, column) not in self._counts_by_role:
            self._counts_by_role[relation, column] = self._count_types(relation, column)
        typed_count, type_counts = self._counts_by_role[relation, column]
        same_type_count = max(type_counts[type_] for type_ in self.get_types(entity)) - 1
        is_rare = same_type_count <= _MAX_RARE_TYPE_FRACTION * typed_count
        if is_rare and typed_count > _MIN_SAMPLE_SIZE:
            return TypeOutlier(same_type_count, typed_count - 1)
        return None

    def _count_types(self, relation: int, column: int) -> tuple[int, Counter[int]]:
        """Return the number of facts with a typed entity in `column`, and the count by type."""
        entities = self._triples[self._triples[:, 1] == relation, column].tolist()
        type_lists = [types for types in map(self.get_types, entities) if types]
        return len(type_lists), Counter(type_ for types in type_lists for type_ in types)


def _encode_subject_relations(triples: Ints, relation_count: int) -> Ints:
    return triples[:, 0].astype(np.int64) * relation_count + triples[:, 1]
