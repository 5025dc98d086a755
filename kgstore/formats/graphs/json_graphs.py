"""`.json` files, which hold rows, nodes and edges, scene graphs or JSON-LD."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.fact_collector import FactCollector
from kgstore.formats.graphs.networkx_graphs import add_node_details
from kgstore.formats.graphs.scene_graphs import Scene, read_scenes
from kgstore.formats.inputs import STANDARD_STREAM, ReadOptions
from kgstore.formats.json_documents import JsonDocument, JsonKind, open_json
from kgstore.formats.tables.columns import Layout
from kgstore.formats.tables.layouts import TRIPLES, TYPES
from kgstore.formats.tables.table import Table
from kgstore.parameters import format_parameter


def read_rows(path: Path, options: ReadOptions, layout: Layout) -> Iterator[tuple[int, Any]]:
    """Yield the items of the top-level array, or of the member that holds the layout's rows."""
    return open_json(path, options.encoding).iterate_rows(layout.json_keys)


def open_types(path: Path, options: ReadOptions) -> Table | Iterable[Scene]:
    """Open a file of scene graphs, or else a table of entities and their types."""
    document = open_json(path, options.encoding)
    if document.kind is JsonKind.SCENES:
        return read_scenes(document)
    return Table(path, TYPES, options, document.iterate_rows(TYPES.json_keys))


def read_facts(
    path: Path, options: ReadOptions, evidence: SourceEvidence, collector: FactCollector
) -> None:
    """Add the file's facts, titles and types, according to the kind of its content."""
    document = open_json(path, options.encoding)
    match document.kind:
        case JsonKind.SCENES:
            for scene in read_scenes(document):
                evidence.add_facts((*triple, collector.confidence) for triple in scene.facts)
                evidence.add_details("entity", "types", scene.types)
        case JsonKind.JSON_LD if path == STANDARD_STREAM:
            option = format_parameter("format", "jsonld")
            raise InputError(f"for JSON-LD on standard input, give {option}")
        case JsonKind.JSON_LD:
            from kgstore.formats.graphs import rdf

            rdf.read_facts(path, replace(options, format="jsonld"), evidence, collector)
        case _:
            collector.read_table(Table(path, TRIPLES, options, _iterate_edges(document)), evidence)
            if isinstance(nodes := document.members.get("nodes"), list):
                _add_nodes(nodes, evidence)


def _iterate_edges(document: JsonDocument) -> Iterator[tuple[int, Any]]:
    """Yield an array's rows, or the edges of KGX's and NetworkX's JSON."""
    rows = document.iterate_rows(TRIPLES.json_keys)
    if document.members.get("directed") is not False:
        return rows
    return (
        (number, {**row, "direction": "undirected"} if isinstance(row, Mapping) else row)
        for number, row in rows
    )


def _add_nodes(nodes: list[Any], evidence: SourceEvidence) -> None:
    """Add the titles and types of `nodes`. Without ids, as in D3's files, edges use the index."""
    entity_names = {name for kind, name in evidence.get_declared_names() if kind == "entity"}
    identified_nodes = (
        (node.get("id", index), node)
        for index, node in enumerate(nodes)
        if isinstance(node, Mapping) and ("id" in node or str(index) in entity_names)
    )
    add_node_details(identified_nodes, evidence)
