"""`detach`: remove an attached graph's annotations, and forget its source."""

from kgstore.errors import InputError, UnknownNameError
from kgstore.materialization.changes import acquire_write_lock
from kgstore.parameters import format_parameter
from kgstore.records import Detached, FactChanges
from kgstore.scrubbing.deletion import forget_sources
from kgstore.storage.drivers import Neo4jDriver
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.neo4j.connection import is_same_server
from kgstore.storage.graph.neo4j.external_graph import get_server_address
from kgstore.storage.graph.sources import (
    SourceState,
    list_sources,
)
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import ModelTables
from kgstore.workflows.load.attaching.annotations import clear_annotations
from kgstore.workflows.load.attaching.attachments import Attachment, read_attachments


def detach_graph(
    graph: Graph, sql: SqlDatabase, url: str | Neo4jDriver | None, *, drop_store: bool
) -> Detached:
    """Detach the graph with the source name, URL or driver `url`, or all graphs if it is None.

    The external graph is cleaned first, so that after a failure the store still has its address.
    """
    if drop_store and graph.engine != "neo4j":
        raise InputError(
            f"{format_parameter('drop_store', True)} requires Neo4j; to drop an embedded store, "
            f"delete its directory, {graph.location}"
        )
    attachments = read_attachments(graph)
    server = None if isinstance(url, str) and "://" not in url else url
    address = None if server is None else get_server_address(server)
    selected = {
        name: attachment
        for name, attachment in attachments.items()
        if url in (None, name) or (address and is_same_server(address, attachment.address))
    }
    remaining = [attachment for name, attachment in attachments.items() if name not in selected]
    if not (selected or address or (drop_store and url is None)):
        raise UnknownNameError(
            f"no such graph is attached{f': {url!r}' if url else ''}; `sources` lists those "
            "that are, and `detach URL` cleans any graph"
        )
    if drop_store and remaining:
        raise InputError(
            f"other graphs are attached; detach them before {format_parameter('drop_store', True)}"
        )
    targets = list(selected.values())
    if address and not targets:
        targets = [Attachment(address, None, {}, {})]
    if not all(is_same_server(attachment.address, targets[0].address) for attachment in targets):
        raise InputError("graphs on several servers are attached; detach each by its URL")
    cleaned_count = sum(
        clear_annotations(graph, server or attachment.address, attachment, remaining)
        for attachment in targets
    )
    changes = FactChanges()
    if selected:
        with acquire_write_lock(graph):
            sources = [
                source
                for source in list_sources(graph, [SourceState.LIVE])
                if source.name in selected
            ]
            changes = forget_sources(graph, lambda: sql, sources).refresh_result.facts
    if drop_store:
        with graph.reading():
            tables = ModelTables(sql, graph.read_state().id)
        for model in tables.list_models():
            tables.delete_model(model)
        graph.drop()
    return Detached(sorted(selected), changes, cleaned_count)
