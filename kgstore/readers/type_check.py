"""Checks entities' types against the domains and ranges in the schema."""

from collections.abc import Iterable, Sequence

from kgstore.evidence.fact_evidence import SchemaContext
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.resolution.names import Triple, collect_entities, make_name_key
from kgstore.storage.graph.entities import read_types_by_entity


class TypeChecker:
    """Checks types. An untyped entity is allowed anywhere; the schema may use a type's title."""

    def __init__(self, evidence_reader: EvidenceReader) -> None:
        self._graph = evidence_reader.graph
        self._schema = evidence_reader.after.schema
        self._types_by_entity: dict[str, list[str]] = {}
        self._type_keys = {make_name_key("type", name) for name in self._schema.types}
        evidence_reader.load_names(self._type_keys)
        self._stored_types: dict[str, set[str]] = {}
        """For each type name in the schema, the stored types that it refers to."""
        for name in self._schema.types:
            entry = evidence_reader.after.name_index.get_entry("type", name)
            self._stored_types[name] = {*entry.list_names(), *entry.titled}

    def is_allowed(self, allowed_types: Sequence[str], entity_types: Sequence[str]) -> bool:
        """Return whether an entity has one of the schema's `allowed_types`, or either is empty."""
        if not (allowed_types and entity_types):
            return True
        return any(not self._stored_types[name].isdisjoint(entity_types) for name in allowed_types)

    def load_entity_types(self, triples: Iterable[Triple]) -> None:
        """Read the types of the subjects and objects of `triples`, if the schema has any types."""
        if self._type_keys:
            new_entities = collect_entities(triples) - self._types_by_entity.keys()
            self._types_by_entity |= read_types_by_entity(self._graph, new_entities)

    def get_schema_context(self, triple: Triple) -> SchemaContext:
        """Return the context of a loaded triple. It has the same names as its inverse's."""
        subject, relation, object_ = triple
        if not self._schema.relations:
            return SchemaContext(relation, object_)
        domain, range_ = self._schema.get_domain_and_range(relation)
        is_subject_allowed = self.is_allowed(domain, self._types_by_entity.get(subject, ()))
        is_object_allowed = self.is_allowed(range_, self._types_by_entity.get(object_, ()))
        entity_type_keys = (make_name_key("type", subject), make_name_key("type", object_))
        equivalents = self._schema.get_equivalent_triples(triple)
        context_relation, context_object = min(equivalent[1:] for equivalent in equivalents)
        return SchemaContext(
            context_relation,
            context_object,
            violates_type=not (is_subject_allowed and is_object_allowed),
            is_undeclared_relation=relation not in self._schema.relations,
            has_type_as_entity=not self._type_keys.isdisjoint(entity_type_keys),
        )
