"""`schema`: set, show or suggest the declarations of relations."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.schemas import format_schema_toml, read_schema
from kgstore.materialization.changes import acquire_write_lock, replace_sources
from kgstore.materialization.pending_sources import PendingSource
from kgstore.materialization.source_names import (
    choose_singleton_name,
    format_origin,
)
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.records import Declared, FactChanges, RelationSchema, Statement
from kgstore.resolution.aliases import iter_relation_names
from kgstore.resolution.names import make_name_key
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.entities import list_entities, list_literal_names
from kgstore.storage.graph.sources import SourceKind

_MIN_PROBABLE_WEIGHT = 0.5


def set_schema(graph: Graph, schema: str | os.PathLike[str] | Mapping[str, Any]) -> Declared:
    """Replace the stored schema with a TOML file or a dict, and re-derive the affected facts."""
    schema_input = schema if isinstance(schema, Mapping) else Path(schema).expanduser()
    relations = read_schema(schema_input)
    content = {name: vars(declaration) for name, declaration in relations.items()}
    evidence = SourceEvidence()
    evidence.set_declaration(
        content, (("relation", name) for _, name in iter_relation_names(content))
    )
    with acquire_write_lock(graph, create_store=True):
        name = choose_singleton_name(graph, SourceKind.SCHEMA)
        origin = format_origin([schema_input]) if isinstance(schema_input, Path) else None
        _, result = replace_sources(
            graph, [PendingSource(SourceKind.SCHEMA, origin, evidence, name)]
        )
        conflicts = [Statement(*triple) for triple in sorted(result.conflicting_facts)]
        return _build_report(
            relations, result.facts, _find_unused_relations(graph, relations), conflicts
        )


def get_schema(graph: Graph) -> Declared:
    """Return the stored schema."""
    with graph.reading():
        stored = EvidenceReader(graph).after.stored_schema
        relations = {name: RelationSchema(**fields) for name, fields in stored.items()}
        return _build_report(relations, FactChanges(), _find_unused_relations(graph, relations), [])


def _build_report(
    relations: dict[str, RelationSchema],
    facts: FactChanges,
    unused_relations: list[str],
    conflicts: list[Statement],
) -> Declared:
    return Declared(relations, format_schema_toml(relations), facts, unused_relations, conflicts)


def _find_unused_relations(graph: Graph, relations: Mapping[str, RelationSchema]) -> list[str]:
    """Return the `relations` that no source or reply uses under any alias."""
    evidence_reader = EvidenceReader(graph)
    evidence_reader.load_names(make_name_key("relation", name) for name in relations)

    def is_used(name: str) -> bool:
        entries = (
            evidence_reader.after.name_index[key]
            for key in evidence_reader.expand_alias_keys([make_name_key("relation", name)])
        )
        return any(entry.declared or entry.is_used_in_replies for entry in entries)

    return [name for name in relations if not is_used(name)]


def suggest_schema(graph: Graph) -> Declared:
    """Draft a schema from the probable facts, or from all facts of a relation that has none."""
    # Only this command needs NumPy.
    import numpy as np

    from kgstore.evidence.schema_draft import draft_schema
    from kgstore.serving.snapshots import read_snapshot

    with graph.reading():
        vocabulary, facts = read_snapshot(graph)
        types = {name: entity_types for name, _, entity_types in list_entities(graph)}
        literals = set(list_literal_names(graph))
    relations, is_selected = facts.triples[:, 1], facts.weights >= _MIN_PROBABLE_WEIGHT
    is_selected |= ~np.isin(relations, relations[is_selected])
    draft = draft_schema(vocabulary.decode_triples(facts.triples[is_selected]), types, literals)
    return _build_report(draft, FactChanges(), [], [])
