"""The stored facts, for checking which facts of an earlier snapshot remain."""

import numpy as np

from kgstore.arrays import Floats, Ints, find_sorted_indices
from kgstore.learning.graph.vocabulary import UNKNOWN, Vocabulary
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.serving.snapshots import encode_facts
from kgstore.storage.graph.base import Graph


class RemainingFacts:
    """All facts and their inverse triples, including those at probability 0."""

    def __init__(self, graph: Graph) -> None:
        view, table = EvidenceReader(graph).after, graph.read_fact_table()
        self.inverse_relations, self._get_canonical_name = (
            view.schema.inverses,
            view.aliases.get_canonical_name,
        )
        self._vocabulary, asserted = encode_facts(table, self.inverse_relations)
        triples, origins = self._vocabulary.add_inverse_triples(asserted)
        self._keys = self._vocabulary.compute_keys(triples)
        self._probabilities = np.append(table["probability"].to_numpy()[origins], np.nan)

    def get_probabilities(self, vocabulary: Vocabulary, triples: Ints) -> Floats:
        """Return the probability of each of `triples`, indexed by `vocabulary`; NaN if not stored.

        A name that has since been merged into another resolves to that one.
        """
        renamed = Vocabulary(
            [self._get_canonical_name("entity", name) for name in vocabulary.entities],
            [self._get_canonical_name("relation", name) for name in vocabulary.relations],
        )
        encoded = self._vocabulary.reindex_triples(triples, renamed)
        indices = find_sorted_indices(self._keys, self._vocabulary.compute_keys(encoded))
        is_known = (encoded != UNKNOWN).all(axis=1)
        probabilities: Floats = self._probabilities[np.where(is_known, indices, -1)]
        return probabilities

    def contains_names(self, vocabulary: Vocabulary) -> bool:
        """Return true if every entity and relation of `vocabulary` is in a stored fact."""
        entities, relations = self._vocabulary.entity_index, self._vocabulary.relation_index
        return all(
            self._get_canonical_name("entity", name) in entities for name in vocabulary.entities
        ) and all(
            self._get_canonical_name("relation", name) in relations for name in vocabulary.relations
        )
