"""The store's facts and types, in the form in which rules are evaluated."""

from collections.abc import Iterable, Sequence

import numpy as np

from kgstore.arrays import Ints
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.vocabulary import UNKNOWN, Vocabulary
from kgstore.learning.rules.matching import NamedGraph
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.serving.snapshots import read_literals, read_snapshot
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.entities import list_types_by_entity


class TypedFacts:
    """Facts and entity types, from which to build a `NamedGraph`.

    Attributes:
        triples: Shape (facts, 3), in the indices of `vocabulary`.
        type_pairs: The distinct, sorted pairs of an entity's name and one of its types.
        literals: The indices of the entities that are literals.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        triples: Ints,
        type_pairs: Iterable[tuple[str, str]],
        literals: Ints,
    ) -> None:
        self.vocabulary = vocabulary
        self.triples = triples
        self.literals = literals
        self.type_pairs = sorted(
            {(name, type_name) for name, type_name in type_pairs if name in vocabulary.entity_index}
        )

    @classmethod
    def from_graph(cls, graph: Graph) -> TypedFacts:
        """Read the current facts and types. Call while reading the graph."""
        vocabulary, facts = read_snapshot(graph, EvidenceReader(graph).after.schema.inverses)
        return cls(
            vocabulary, facts.triples, read_type_pairs(graph), read_literals(graph, vocabulary)
        )

    def to_named_graph(
        self, relations: Sequence[str] | None = None, types: Sequence[str] | None = None
    ) -> NamedGraph:
        """Build an unweighted graph, restricted to and numbered as `relations` and `types`."""
        vocabulary, triples = self.vocabulary, self.triples
        if relations is not None:
            vocabulary = Vocabulary(self.vocabulary.entities, relations)
            triples = vocabulary.reindex_triples(triples, self.vocabulary)
        triples = triples[triples[:, 1] != UNKNOWN]
        entity_count, relation_count = len(vocabulary.entities), len(vocabulary.relations)
        adjacency = Adjacency.from_triples(
            triples, np.ones(len(triples)), entity_count, relation_count, self.literals
        )
        return self.wrap_adjacency(adjacency, vocabulary.relations, types)

    def wrap_adjacency(
        self,
        adjacency: Adjacency,
        relations: Sequence[str] | None = None,
        types: Sequence[str] | None = None,
    ) -> NamedGraph:
        """Add names and types to `adjacency`. `relations` and `types` default to all, sorted."""
        if types is None:
            types = sorted({type_name for _, type_name in self.type_pairs})
        type_index = {name: index for index, name in enumerate(types)}
        entity_index = self.vocabulary.entity_index
        assignments = [
            (entity_index[name], type_index[type_name])
            for name, type_name in self.type_pairs
            if type_name in type_index
        ]
        return NamedGraph(
            adjacency,
            self.vocabulary.entities,
            relations or self.vocabulary.relations,
            types,
            np.array(assignments, np.int64).reshape(-1, 2),
        )


def read_type_pairs(graph: Graph) -> list[tuple[str, str]]:
    return [(name, type_) for name, types in list_types_by_entity(graph).items() for type_ in types]
