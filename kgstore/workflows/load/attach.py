"""`attach`: read an external Neo4j graph as a source."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kgstore.errors import InputError, NotEnoughDataError
from kgstore.evidence.serialization import to_json
from kgstore.formats.cells import parse_weight
from kgstore.materialization.changes import acquire_write_lock, replace_sources
from kgstore.materialization.pending_sources import PendingSource
from kgstore.parameters import format_parameter
from kgstore.records import Attached, FactChanges
from kgstore.resolution.names import clean_name
from kgstore.storage.drivers import Neo4jDriver
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.entities import read_types_by_entity
from kgstore.storage.graph.neo4j.connection import is_same_server
from kgstore.storage.graph.neo4j.external_graph import (
    ExternalGraph,
    get_server_address,
    open_external_graph,
)
from kgstore.storage.graph.sources import (
    SourceKind,
)
from kgstore.workflows.load.attaching.annotations import (
    build_annotation_updates,
    build_stale_updates,
)
from kgstore.workflows.load.attaching.attachments import (
    ATTACHMENT_KEYS,
    Attachment,
    read_attachments,
)
from kgstore.workflows.load.attaching.mapping import (
    MAPPING_KEYS,
    PRESETS,
    GraphMapping,
    detect_mapping,
)
from kgstore.workflows.load.attaching.scan import GraphScan, NameDisambiguator


def attach_graph(
    graph: Graph,
    server: str | Neo4jDriver,
    database: str | None,
    source: str | None,
    options: Mapping[str, Any],
    *,
    dry_run: bool,
    write_back: bool,
) -> Attached:
    """Read the graph on `server` into a source; with `write_back`, annotate its relationships.

    `options` has the mapping's fields that the user set, by `MAPPING_KEYS`. The other fields keep
    their values from the previous `attach` of this source.
    """
    if options.get("preset", "generic") not in PRESETS:
        raise InputError(
            f"{format_parameter('preset')} must be one of {', '.join(PRESETS)}, "
            f"got {options['preset']!r}"
        )
    parse_weight(options.get("confidence", 0))
    address, attachments = get_server_address(server), read_attachments(graph)
    if source is None:
        source = _choose_source_name(address, database, options.get("tenant"), attachments)
    source = clean_name(source, "source's name")
    previous = attachments.pop(source, None)
    database = database or (previous.database if previous else None)
    if previous and not isinstance(server, str) and is_same_server(previous.address, address):
        address = previous.address  # A driver does not expose its URL's scheme.
    with open_external_graph(server, database, graph) as external_graph:
        mapping = _resolve_mapping(external_graph, options, previous)
        disambiguator = _create_disambiguator(graph, previous)
        scan = GraphScan(external_graph, mapping, disambiguator, include_annotations=write_back)
        report = _build_report(scan)
        if dry_run:
            return report
        encoded_mapping = MAPPING_KEYS.encode(mapping)
        is_same_mapping = previous and to_json(encoded_mapping) == to_json(previous.encoded_mapping)
        if not report.read and not is_same_mapping:
            raise NotEnoughDataError(
                f"{address} has no facts under the {mapping.preset} mapping; "
                f"{format_parameter('dry_run', True)} shows what was skipped"
            )
        if "weight" in options and not scan.weight_count:
            raise InputError(
                f"{format_parameter('weight')} is {mapping.weight!r}, but no relationship that "
                "was read has that property"
            )
        attachment = Attachment(address, database, disambiguator.assigned_names, encoded_mapping)
        scan.evidence.content = to_json(ATTACHMENT_KEYS.encode(attachment))
        pending_source = PendingSource(SourceKind.ATTACHED, address, scan.evidence, source)
        with acquire_write_lock(graph, create_store=True):
            sources, result = replace_sources(graph, [pending_source])
            updates = list(build_annotation_updates(graph, scan))
        updates += build_stale_updates(external_graph, scan, attachment, attachments.values())
        written_count = external_graph.write_annotations(updates, keys=mapping.keys)
    return replace(
        report,
        sources=sources,
        facts=result.facts,
        uncovered=sorted(result.uncalibrated_sources),
        written_back=written_count,
    )


def _resolve_mapping(
    external_graph: ExternalGraph, options: Mapping[str, Any], previous: Attachment | None
) -> GraphMapping:
    """Apply `options` to the requested preset, the previous mapping, or else the detected one."""
    if "preset" in options:
        tenant = previous.mapping.tenant if previous else None
        mapping = PRESETS[options["preset"]]._replace(tenant=tenant)
    else:
        mapping = previous.mapping if previous else detect_mapping(external_graph)
    return MAPPING_KEYS.decode({**MAPPING_KEYS.encode(mapping), **options})


def _choose_source_name(
    address: str, database: str | None, tenant: str | None, attachments: Mapping[str, Attachment]
) -> str:
    """Return the name under which this database and tenant are attached, or else a new name."""
    tenants_by_name = {
        name: attachment.mapping.tenant
        for name, attachment in attachments.items()
        if attachment.is_in_database(address, database)
    }
    names = [name for name in tenants_by_name if tenants_by_name[name] == tenant]
    if not names and tenant is None:
        names = list(tenants_by_name)
    if len(names) > 1:
        raise InputError(
            f"{address} is attached as {' and '.join(names)}; "
            f"choose one with {format_parameter('source')}"
        )
    _, _, host = address.partition("://")
    return names[0] if names else "/".join(filter(None, (host, database, tenant)))


def _create_disambiguator(graph: Graph, previous: Attachment | None) -> NameDisambiguator:
    """Create a disambiguator that keeps the entity names of the `previous` attachment."""
    if previous is None:
        return NameDisambiguator({}, lambda _: None)

    def read_types(name: str) -> str | None:
        with graph.reading():
            types = read_types_by_entity(graph, [name]).get(name)
        return None if types is None else ", ".join(types)

    return NameDisambiguator(previous.assigned_names, read_types)


def _build_report(scan: GraphScan) -> Attached:
    """Build the report of a scan, before anything is written."""
    counts = scan.evidence.count_facts_by_relation()
    return Attached(
        sources=[],
        facts=FactChanges(),
        preset=scan.mapping.preset,
        entities=scan.entity_count,
        read=counts.total(),
        relations=dict(counts.most_common()),
        skipped_nodes=dict(scan.skipped_nodes),
        skipped_relationships=dict(scan.skipped_relationships),
        joined_nodes=scan.joined_node_count,
        unusable_weights=scan.unusable_weight_count,
        written_back=0,
    )
