"""One pass over an external graph, which converts it to evidence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.cells import format_cell, parse_name, parse_weight
from kgstore.resolution.names import MAX_NAME_BYTES, Triple
from kgstore.storage.graph.base import Fields
from kgstore.storage.graph.neo4j.external_graph import (
    ExternalGraph,
    ExternalNode,
    ExternalRelationship,
)
from kgstore.workflows.load.attaching.mapping import GraphMapping

NO_ANNOTATIONS: list[Any] = [None, None, None]
"""The values of `kg_probability`, `kg_basis` and `kg_plausibility` before a write-back."""
_DEFAULT_WEIGHT_PROPERTY = "confidence"
_MAX_TITLE_LENGTH = MAX_NAME_BYTES // 4


class NameDisambiguator:
    """Names the nodes that share a key but differ in labels.

    A name never changes once assigned, since verdicts may refer to it. `assigned_names` has the
    names by key and then by comma-separated types.
    """

    def __init__(
        self, assigned_names: dict[str, dict[str, str]], read_types: Callable[[str], str | None]
    ) -> None:
        self.assigned_names, self._read_types = assigned_names, read_types

    def assign_names(self, key: str, type_sets: set[str]) -> dict[str, str]:
        """Return the entity name for each of the `type_sets` that nodes with `key` have."""
        if key not in self.assigned_names:
            if len(type_sets) == 1:
                return dict.fromkeys(type_sets, key)
            stored_types = self._read_types(key)
            self.assigned_names[key] = {types: key for types in type_sets if types == stored_types}
        qualified_names = {types: f"{key} ({types})" for types in type_sets}
        self.assigned_names[key] = qualified_names | self.assigned_names[key]
        return self.assigned_names[key]


class ScannedRelationship(NamedTuple):
    """A relationship of the external graph, with its current annotations."""

    id: str
    type: str
    keys: tuple[Any, Any]
    """The keys of its start and end nodes, as stored."""
    triple: Triple | None
    """None if it is not a fact."""
    annotations: list[Any]

    def build_update(self, annotations: list[Any]) -> Fields:
        """Build the row that sets its annotations."""
        return {"id": self.id, "type": self.type, "keys": self.keys, "values": annotations}


class GraphScan:
    """The evidence in an external graph, and counts of what was skipped.

    `relationships` and `stale_relationships` are filled only with `include_annotations`.
    """

    def __init__(
        self,
        external_graph: ExternalGraph,
        mapping: GraphMapping,
        disambiguator: NameDisambiguator,
        *,
        include_annotations: bool,
    ) -> None:
        self.mapping, self._disambiguator = mapping, disambiguator
        self.evidence = SourceEvidence()
        self.weight_count = self.unusable_weight_count = 0
        self.skipped_nodes: Counter[str] = Counter()
        self.skipped_relationships: Counter[str] = Counter()
        self.relationships: list[ScannedRelationship] = []
        self.stale_relationships: list[ScannedRelationship] = []
        """The tenant's relationships that have annotations, but end at a skipped node."""
        nodes = external_graph.read_nodes(
            keys=mapping.keys,
            title=mapping.title,
            tenant_key=mapping.tenant_key,
            relation=mapping.relation or "",
            weight=mapping.weight or _DEFAULT_WEIGHT_PROPERTY,
            include_annotations=include_annotations,
        )
        self._tenant_keys_by_id: dict[str, Any] = {}
        self._names_by_id = self._add_entities(nodes)
        self.entity_count = len(set(self._names_by_id.values()))
        self.joined_node_count = len(self._names_by_id) - self.entity_count
        self._parsed_relations: dict[str, str] = {}
        for node in nodes:
            for relationship in node.relationships:
                self._add_relationship(node.id, relationship)

    def _add_entities(self, nodes: Sequence[ExternalNode]) -> dict[str, str]:
        """Add the entities' titles and types to `evidence`, and return their names by node id."""
        mapping, nodes_by_key = self.mapping, defaultdict(list)
        for id_, labels, key, title, tenant, _ in nodes:
            if mapping.has_tenant(tenant):
                self._tenant_keys_by_id[id_] = key
            key_text = format_cell(key)
            if reason := mapping.find_skip_reason(labels, key_text, tenant):
                self.skipped_nodes[reason] += 1
                continue
            types = sorted(
                label
                for label in labels
                if label not in mapping.ignored_labels and not label.startswith("__")
            )
            title_text = format_cell(title)[:_MAX_TITLE_LENGTH]
            nodes_by_key[parse_name(key_text, "key")].append((id_, title_text, types))
        names_by_id = {}
        for key_text, key_nodes in nodes_by_key.items():
            type_sets = {", ".join(types) for *_, types in key_nodes}
            names = self._disambiguator.assign_names(key_text, type_sets)
            for id_, title_text, types in key_nodes:
                names_by_id[id_] = name = names[", ".join(types)]
                title = parse_name(title_text if title_text.strip() else key_text, "title")
                titles = [] if title == name else [(name, title)]
                self.evidence.add_details("entity", "titles", titles)
                self.evidence.add_details("entity", "types", ((name, type_) for type_ in types))
        return names_by_id

    def _add_relationship(self, start_id: str, relationship: ExternalRelationship) -> None:
        """Add a relationship to `evidence` or count it as skipped, and record its annotations."""
        end_id, type_, relation_property, weight, invalid_at, annotation = relationship
        subject, object_ = self._names_by_id.get(start_id), self._names_by_id.get(end_id)
        relation = format_cell(relation_property).strip() if self.mapping.relation else type_
        triple = None
        if subject is None or object_ is None:
            self.skipped_relationships[f"{type_}, at a skipped node"] += 1
        elif invalid_at is not None and _is_expired(invalid_at):
            self.skipped_relationships["invalidated"] += 1
        elif not relation:
            self.skipped_relationships[f"{type_}, with no name"] += 1
        else:
            if relation not in self._parsed_relations:
                self._parsed_relations[relation] = parse_name(relation, "relation")
            triple = subject, self._parsed_relations[relation], object_
            self.evidence.add_facts([(*triple, self._parse_weight(triple, weight))])
        keys = self._tenant_keys_by_id
        if annotation and start_id in keys and end_id in keys:
            id_, *values = annotation
            scanned = ScannedRelationship(
                id_, type_, (keys[start_id], keys[end_id]), triple, values
            )
            if subject and object_:
                self.relationships.append(scanned)
            elif values != NO_ANNOTATIONS:
                self.stale_relationships.append(scanned)

    def _parse_weight(self, triple: Triple, value: Any) -> float:
        """Parse a weight. An invalid one is an error only if the user named its property."""
        if value is None:
            return self.mapping.confidence
        self.weight_count += 1
        try:
            return parse_weight(value)
        except InputError as error:
            if self.mapping.weight is None:
                self.unusable_weight_count += 1
                return self.mapping.confidence
            subject, relation, object_ = triple
            raise InputError(f"{subject} [{relation}] {object_}: {error}") from None


def _is_expired(timestamp: str) -> bool:
    """Return whether `timestamp` is in the past or malformed. The default time zone is UTC."""
    try:
        expiry = datetime.fromisoformat(timestamp.partition("[")[0])
    except ValueError:
        return True
    return expiry.replace(tzinfo=expiry.tzinfo or UTC) <= datetime.now(UTC)
