"""The `sources` command."""

from kgstore.materialization.changes import to_source_record
from kgstore.records import Source
from kgstore.storage.graph import sources as stored_sources
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import STATES_AFTER_CHANGE


def list_sources(graph: Graph) -> list[Source]:
    """List the sources, or none if the store has not been created."""
    if not graph.exists():
        return []
    with graph.reading():
        return [
            to_source_record(source)
            for source in stored_sources.list_sources(graph, STATES_AFTER_CHANGE)
        ]
