"""The schema's constraints on predicted triples."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, find_sorted_indices, invert_relations

_MIN_RESIDUAL = 1e-6


class Constraints(NamedTuple):
    """The schema's types and cardinalities, by index."""

    type_masks: Mapping[int, Bools]
    """By directed relation that declares types: a mask of the entities that may answer it."""
    single_valued: Bools
    """By relation."""

    def get_allowed_answers(self, anchor: int, relation: int) -> Bools | None:
        """Return a mask of the entities that may answer a query, or None if all may."""
        inverse = int(invert_relations(np.array(relation), 2 * len(self.single_valued)))
        allowed_anchors = self.type_masks.get(inverse)
        if allowed_anchors is not None and not allowed_anchors[anchor]:
            return np.zeros_like(allowed_anchors)
        return self.type_masks.get(relation)

    def has_valid_types(self, triples: Ints) -> Bools:
        """Mark the `triples`, of shape (facts, 3), whose subject and object have allowed types."""
        is_valid = np.ones(len(triples), bool)
        for directed_relation, type_mask in self.type_masks.items():
            is_inverse, relation = divmod(directed_relation, len(self.single_valued))
            answer_column = 0 if is_inverse else 2
            has_relation = triples[:, 1] == relation
            is_valid[has_relation] &= type_mask[triples[has_relation, answer_column]]
        return is_valid


class ResidualMass:
    """The probability that remains for new objects of a single-valued relation, by subject."""

    def __init__(self, triples: Ints, weights: Floats, single_valued: Bools) -> None:
        self._relation_count = len(single_valued)
        is_single_valued = single_valued[triples[:, 1]]
        keys = self._compute_keys(triples[is_single_valued])
        self._keys, key_indices = np.unique(keys, return_inverse=True)
        stored_mass = np.bincount(key_indices, weights[is_single_valued], len(self._keys))
        # The last element serves index -1: the queries that have no stored object.
        self._residuals = np.append(1 - stored_mass, 1)
        self._residuals[self._residuals < _MIN_RESIDUAL] = 0

    def get_residuals(self, queries: Ints) -> Floats:
        """Return the residual for rows that start with (subject, relation); 1 if unconstrained."""
        indices = find_sorted_indices(self._keys, self._compute_keys(queries))
        residuals: Floats = self._residuals[indices]
        return residuals

    def _compute_keys(self, queries: Ints) -> Ints:
        return queries[:, 0].astype(np.int64) * self._relation_count + queries[:, 1]
