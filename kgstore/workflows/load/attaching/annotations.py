"""The `kg_` properties that a write-back sets on an external graph's relationships."""

from collections.abc import Iterable, Iterator

from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.storage.drivers import Neo4jDriver
from kgstore.storage.graph.base import Fields, Graph
from kgstore.storage.graph.facts import read_facts
from kgstore.storage.graph.neo4j.connection import is_same_server
from kgstore.storage.graph.neo4j.external_graph import (
    ExternalGraph,
    open_external_graph,
)
from kgstore.workflows.load.attaching.attachments import Attachment
from kgstore.workflows.load.attaching.scan import NO_ANNOTATIONS, GraphScan, NameDisambiguator


def build_annotation_updates(graph: Graph, scan: GraphScan) -> Iterator[Fields]:
    """Yield an update for each relationship whose annotations differ from its fact."""
    get_name = EvidenceReader(graph).after.aliases.get_canonical_name
    canonical_triples = {}
    for relationship in scan.relationships:
        if relationship.triple:
            subject, relation, object_ = relationship.triple
            canonical_triples[relationship.triple] = (
                get_name("entity", subject),
                get_name("relation", relation),
                get_name("entity", object_),
            )
    pairs = {(subject, relation) for subject, relation, _ in canonical_triples.values()}
    facts = dict(read_facts(graph, pairs))
    for relationship in scan.relationships:
        fact = facts.get(canonical_triples[relationship.triple]) if relationship.triple else None
        values = [fact.probability, fact.basis, fact.plausibility] if fact else NO_ANNOTATIONS
        if values != relationship.annotations:
            yield relationship.build_update(values)


def build_stale_updates(
    external_graph: ExternalGraph,
    scan: GraphScan,
    attachment: Attachment,
    other_attachments: Iterable[Attachment],
) -> list[Fields]:
    """Build updates that clear the stale annotations which no other source maintains."""
    stale_by_id = {relationship.id: relationship for relationship in scan.stale_relationships}
    for other in other_attachments:
        # The default database may be the one that the other source names.
        may_share_database = len({attachment.database, other.database} - {None}) < 2
        if stale_by_id and may_share_database and is_same_server(attachment.address, other.address):
            for relationship in _scan_annotations(external_graph, other).relationships:
                stale_by_id.pop(relationship.id, None)
    return [relationship.build_update(NO_ANNOTATIONS) for relationship in stale_by_id.values()]


def clear_annotations(
    graph: Graph,
    server: str | Neo4jDriver,
    attachment: Attachment,
    other_attachments: list[Attachment],
) -> int:
    """Clear the annotations of `attachment`, and return the number of relationships changed.

    The whole database is cleared, unless one of `other_attachments` is in it.
    """
    address, database = attachment.address, attachment.database
    with open_external_graph(server, database, graph) as external_graph:
        if not any(other.is_in_database(address, database) for other in other_attachments):
            return external_graph.remove_annotations()
        scan = _scan_annotations(external_graph, attachment)
        updates = [
            relationship.build_update(NO_ANNOTATIONS)
            for relationship in scan.relationships
            if relationship.annotations != NO_ANNOTATIONS
        ]
        updates += build_stale_updates(external_graph, scan, attachment, other_attachments)
        return external_graph.write_annotations(updates, keys=scan.mapping.keys)


def _scan_annotations(external_graph: ExternalGraph, attachment: Attachment) -> GraphScan:
    """Find the relationships that `attachment` reads, ignoring their names and weights."""
    mapping = attachment.mapping._replace(weight=None)
    disambiguator = NameDisambiguator({}, lambda _: None)
    return GraphScan(external_graph, mapping, disambiguator, include_annotations=True)
