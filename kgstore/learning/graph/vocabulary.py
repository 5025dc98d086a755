"""The mapping between names and indices."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from kgstore.arrays import Bools, Ints, find_sorted_indices

UNKNOWN = -1
"""The index of a name that a vocabulary lacks."""


class Vocabulary:
    """Numbers entities and relations. Every array of triples has shape (triples, 3).

    Attributes:
        inverse_relations: Each relation's inverse, where both are in `relations`. A symmetric
            relation is its own inverse.
    """

    def __init__(
        self,
        entities: Sequence[str],
        relations: Sequence[str],
        inverse_relations: Mapping[str, str] | None = None,
    ) -> None:
        self.entities = entities
        self.relations = relations
        relation_set = set(relations) if inverse_relations else set()
        self.inverse_relations = {
            relation: inverse
            for relation, inverse in (inverse_relations or {}).items()
            if relation in relation_set and inverse in relation_set
        }

    @cached_property
    def entity_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.entities)}

    @cached_property
    def relation_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.relations)}

    def encode_triples(self, triples: Iterable[Sequence[str]]) -> Ints:
        """Convert names to indices, with `UNKNOWN` for each missing name."""
        get_entity, get_relation = self.entity_index.get, self.relation_index.get
        rows = [
            (
                get_entity(subject, UNKNOWN),
                get_relation(relation, UNKNOWN),
                get_entity(object_, UNKNOWN),
            )
            for subject, relation, object_ in triples
        ]
        return np.array(rows, np.int64).reshape(-1, 3)

    def decode_triples(self, triples: Ints) -> list[tuple[str, str, str]]:
        """Convert indices to names."""
        entities, relations = self.entities, self.relations
        return [
            (entities[subject], relations[relation], entities[object_])
            for subject, relation, object_ in triples.tolist()
        ]

    def reindex_triples(self, triples: Ints, source: Vocabulary) -> Ints:
        """Convert the indices of `source` to this vocabulary's, or to `UNKNOWN`."""
        entity_map = _look_up_indices(self.entity_index, source.entities)
        relation_map = _look_up_indices(self.relation_index, source.relations)
        subjects, relations, objects = triples.T
        return np.column_stack([entity_map[subjects], relation_map[relations], entity_map[objects]])

    def append_entities(self, names: Iterable[str]) -> Vocabulary:
        """Return a copy in which the new ones of `names` follow the existing entities."""
        new_names = [name for name in names if name not in self.entity_index]
        return Vocabulary([*self.entities, *new_names], self.relations, self.inverse_relations)

    def invert_triples(self, triples: Ints) -> Ints:
        """Replace each triple with its inverse triple, if its relation has an inverse."""
        if not self.inverse_relations:
            return triples
        inverse_names = [self.inverse_relations.get(name, "") for name in self.relations]
        inverse_indices = _look_up_indices(self.relation_index, inverse_names)
        subjects, relations, objects = triples.T
        inverses = np.column_stack([objects, inverse_indices[relations], subjects])
        return np.where(inverses[:, 1:2] != UNKNOWN, inverses, triples)

    def canonicalize_triples(self, triples: Ints) -> Ints:
        """Replace each triple with its inverse triple, where that has the lower key."""
        inverses = self.invert_triples(triples)
        is_inverse_lower = self.compute_keys(inverses) < self.compute_keys(triples)
        return np.where(is_inverse_lower[:, None], inverses, triples)

    def add_inverse_triples(self, triples: Ints) -> tuple[Ints, Ints]:
        """Return `triples` and their inverses, distinct and sorted, and the source row of each."""
        combined = triples
        if self.inverse_relations:
            combined = np.concatenate([triples, self.invert_triples(triples)])
        _, first_rows = np.unique(self.compute_keys(combined), return_index=True)
        return combined[first_rows], first_rows % max(1, len(triples))

    def compute_keys(self, triples: Ints) -> Ints:
        """Return an integer that identifies each triple, and sorts as the triples do."""
        subjects, relations, objects = triples.astype(np.int64).T
        keys: Ints = (subjects * len(self.relations) + relations) * len(self.entities) + objects
        return keys

    def contains_triples(self, collection: Ints, triples: Ints) -> Bools:
        """Return whether each of `triples` is a row of `collection`."""
        sorted_keys = np.sort(self.compute_keys(collection))
        return find_sorted_indices(sorted_keys, self.compute_keys(triples)) >= 0


def drop_unknown_triples(triples: Ints) -> Ints:
    """Return the rows of `triples` that have no `UNKNOWN` index."""
    known_triples: Ints = triples[(triples != UNKNOWN).all(axis=1)]
    return known_triples


def _look_up_indices(index: Mapping[str, int], names: Iterable[str]) -> Ints:
    return np.array([index.get(name, UNKNOWN) for name in names], int)
