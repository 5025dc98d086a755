"""Reads the entities and edges that `ask` matches. A declared inverse triple is an edge too."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import batched

from kgstore.errors import QueryError
from kgstore.evidence.derivation import FactProperties
from kgstore.evidence.schema import Schema
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.language.syntax import FACT, PREDICTED
from kgstore.query_engine.lineage.events import EdgeKey
from kgstore.query_engine.subgraph import EdgeFilter, Properties, WeightedTriple
from kgstore.resolution.names import Triple, collect_entities
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.entities import read_entity_properties
from kgstore.storage.graph.facts import (
    list_weighted_triples,
    read_facts_by_triple,
    read_weighted_triples,
)
from kgstore.storage.graph.predictions import list_predictions

_NAMES_PER_BATCH = 2000


class EdgeSource:
    """The query engine's view of the store or, given `marginals`, of one prompt's replies.

    Wherever a method takes `names`, None stands for all entities.
    """

    def __init__(
        self,
        graph: Graph,
        schema: Schema,
        deadline: Deadline,
        marginals: Mapping[Triple, float] | None = None,
    ) -> None:
        self._graph = graph
        self._schema = schema
        self._deadline = deadline
        self._marginals = marginals

    def read_edges(
        self, edge_filter: EdgeFilter, names: Collection[str] | None, incoming: bool
    ) -> Iterable[WeightedTriple]:
        """Return the matching edges that start at `names` or, if `incoming`, end at them."""
        stored_edges = self._read_stored_edges(edge_filter, names, incoming)
        inverse_relations = self._get_inverse_relations(edge_filter)
        if not inverse_relations:
            return stored_edges
        inverse_filter = EdgeFilter(edge_filter.edge_type, inverse_relations)
        inverse_edges = self._read_stored_edges(inverse_filter, names, not incoming)
        inverses = self._schema.inverses
        probabilities = {
            (object_, inverses[relation], subject): probability
            for subject, relation, object_, probability in inverse_edges
        }
        for subject, relation, object_, probability in stored_edges:
            probabilities[subject, relation, object_] = probability
        return [(*triple, probability) for triple, probability in probabilities.items()]

    def read_entities(self, names: Collection[str] | None) -> Iterator[Properties]:
        """Return the non-null properties of those of `names` that exist."""
        if self._marginals is not None:
            mentioned = collect_entities(self._marginals)
            names = mentioned if names is None else mentioned.intersection(names)
        return read_entity_properties(self._graph, names)

    def read_edge_properties(self, edge_keys: Collection[EdgeKey]) -> dict[EdgeKey, Properties]:
        """Return the non-null properties of each edge, or of its inverse if that is stored."""
        fact_triples = [
            (subject, relation, object_)
            for edge_type, subject, relation, object_ in edge_keys
            if edge_type == FACT
        ]
        facts = read_facts_by_triple(self._graph, self._schema, fact_triples)
        properties: dict[EdgeKey, Properties] = {
            (FACT, *triple): _to_properties(fact) for triple, fact in facts.items()
        }
        for edge_key in edge_keys:
            edge_type, subject, relation, object_ = edge_key
            triples = self._schema.get_equivalent_triples((subject, relation, object_))
            if edge_type == PREDICTED:
                properties[edge_key] = next(
                    self._predictions[triple] for triple in triples if triple in self._predictions
                )
            elif self._marginals is not None:
                marginal = max(self._marginals.get(triple, 0) for triple in triples)
                properties[edge_key] = {"marginal": marginal, "basis": "prompt"}
        return properties

    def read_objects(self, subject: str, relation: str) -> dict[str, FactProperties]:
        """Return the facts of `subject` and `relation`, by object."""
        edges = self.read_edges(EdgeFilter(FACT, frozenset([relation])), [subject], incoming=False)
        triples = [(subject, relation, object_) for _, _, object_, _ in edges]
        facts = read_facts_by_triple(self._graph, self._schema, triples)
        return {object_: fact for (_, _, object_), fact in facts.items()}

    def _get_inverse_relations(self, edge_filter: EdgeFilter) -> frozenset[str]:
        """Return the relations whose stored edges match `edge_filter` when they are reversed."""
        return frozenset(
            relation
            for relation, inverse in self._schema.inverses.items()
            if (edge_filter.relations is None or inverse in edge_filter.relations)
            and not (edge_filter.is_undirected and inverse == relation)
        )

    def _read_stored_edges(
        self, edge_filter: EdgeFilter, names: Collection[str] | None, incoming: bool
    ) -> list[WeightedTriple]:
        """Return the matching edges, without those that only an inverse relation implies."""
        relations = edge_filter.relations
        if edge_filter.edge_type == PREDICTED:
            if self._marginals is not None:
                raise QueryError("a prompt's graphs have no PREDICTED edges")
            probabilities = {
                triple: properties["probability"]
                for triple, properties in self._predictions.items()
            }
            return _filter_edges(probabilities, relations, names, incoming)
        if self._marginals is not None:
            return _filter_edges(self._marginals, relations, names, incoming)
        if relations is not None and not relations:
            return []
        if names is None:
            return list_weighted_triples(self._graph, relations)
        edges: list[WeightedTriple] = []
        for batch in batched(names, _NAMES_PER_BATCH, strict=False):
            self._deadline.raise_if_expired()
            edges += read_weighted_triples(self._graph, batch, relations, incoming=incoming)
        return edges

    @cached_property
    def _predictions(self) -> dict[Triple, Properties]:
        rows = list_predictions(self._graph)
        return {
            (subject, relation, object_): {
                "probability": probability,
                "model": model,
                "reason": reason,
            }
            for subject, relation, object_, probability, model, reason in rows
        }


def _filter_edges(
    probabilities: Mapping[Triple, float],
    relations: frozenset[str] | None,
    names: Collection[str] | None,
    incoming: bool,
) -> list[WeightedTriple]:
    """Select the edges of nonzero probability, as `read_weighted_triples` does in storage."""
    name_set = None if names is None else set(names)
    return [
        (subject, relation, object_, probability)
        for (subject, relation, object_), probability in probabilities.items()
        if probability and (relations is None or relation in relations)
        if name_set is None or (object_ if incoming else subject) in name_set
    ]


def _to_properties(fact: FactProperties) -> Properties:
    properties = fact._asdict() | {"sources": list(fact.sources)}
    return {name: value for name, value in properties.items() if value is not None}
