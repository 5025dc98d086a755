"""The stored record of each attached graph."""

from typing import Any, NamedTuple

import orjson

from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.neo4j.connection import is_same_server
from kgstore.storage.graph.sources import (
    SourceKind,
    list_current_declarations,
)
from kgstore.stored_keys import StoredKeys
from kgstore.workflows.load.attaching.mapping import MAPPING_KEYS, GraphMapping


class Attachment(NamedTuple):
    """Where an attached graph is and how it is read, as stored in `KgSource.content`."""

    address: str
    database: str | None
    assigned_names: dict[str, dict[str, str]]
    """The state of its `NameDisambiguator`."""
    encoded_mapping: dict[str, Any]

    @property
    def mapping(self) -> GraphMapping:
        return MAPPING_KEYS.decode(self.encoded_mapping)

    def is_in_database(self, address: str, database: str | None) -> bool:
        return is_same_server(self.address, address) and self.database == database


ATTACHMENT_KEYS = StoredKeys(Attachment, "address", "database", "namesakes", "shape")


def read_attachments(graph: Graph) -> dict[str, Attachment]:
    """Return the attached graphs by source name."""
    if not graph.exists():
        return {}
    with graph.reading():
        rows = list_current_declarations(graph, SourceKind.ATTACHED)
    return {
        row.name: ATTACHMENT_KEYS.decode({"namesakes": {}} | orjson.loads(row.content))
        for row in rows
    }
