"""An external graph in Neo4j, which is not the store's: reading it and annotating it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import Any, NamedTuple

import neo4j
from neo4j.exceptions import DriverError, Neo4jError

from kgstore.errors import StorageError
from kgstore.storage.graph.base import Fields, Graph, Row
from kgstore.storage.graph.neo4j.connection import connect_driver, format_error, strip_credentials
from kgstore.storage.graph.statements import (
    NEO4J,
    render_statement,
)

_BATCH_SIZE = 5_000


class GraphSignatures(NamedTuple):
    """Whether a graph has the labels and relationships that each known library writes."""

    graphiti: bool
    llamaindex: bool
    graphrag: bool
    langchain: bool


class ExternalRelationship(NamedTuple):
    """A relationship of an external graph, as seen from its start node."""

    end_id: str
    type: str
    relation: Any
    weight: Any
    invalid_at: str | None
    annotation: list[Any] | None
    """If requested: its element id, `kg_probability`, `kg_basis` and `kg_plausibility`."""


class ExternalNode(NamedTuple):
    """A node of an external graph, with its outgoing relationships."""

    id: str
    labels: list[str]
    key: Any
    title: Any
    tenant: Any
    relationships: list[ExternalRelationship]


class ExternalGraph:
    """A session on an external graph."""

    def __init__(self, session: neo4j.Session) -> None:
        self._session = session

    def read_signatures(self) -> GraphSignatures:
        """Detect which libraries wrote the graph."""
        [row] = self._stream_rows("external_graph/read_signatures")
        return GraphSignatures(*row)

    def read_nodes(
        self,
        *,
        keys: Sequence[str],
        title: str | None,
        tenant_key: str | None,
        relation: str,
        weight: str,
        include_annotations: bool,
    ) -> list[ExternalNode]:
        """Read the whole graph in one transaction. The other arguments are property names."""
        rows = self._stream_rows(
            "external_graph/read_nodes_with_relationships",
            keys=keys,
            title=title,
            tenant_key=tenant_key,
            relation=relation,
            weight=weight,
            to_annotate=include_annotations,
        )
        return [
            ExternalNode._make([*fields, list(map(ExternalRelationship._make, relationships))])
            for *fields, relationships in rows
        ]

    def write_annotations(self, rows: Iterable[Fields], keys: Sequence[str]) -> int:
        """Set or clear the annotations of relationships, and return how many were written.

        Args:
            rows: Each has a relationship's `id`, `type`, end nodes' `keys`, and new `values`.
            keys: The properties that identify a node, in order of preference.
        """
        text = render_statement("external_graph/write_annotations", NEO4J)

        def write_batch(transaction: neo4j.ManagedTransaction, batch: list[Fields]) -> int:
            return int(transaction.run(text, rows=batch, keys=keys).value()[0])

        return sum(
            self._session.execute_write(write_batch, list(batch))
            for batch in batched(rows, _BATCH_SIZE, strict=False)
        )

    def remove_annotations(self) -> int:
        """Remove every annotation in the database, and return how many relationships had one."""
        [(annotation_count,)] = self._stream_rows("external_graph/count_annotations")
        if annotation_count:
            self.run_statement("external_graph/remove_annotations")
        return int(annotation_count)

    def _stream_rows(self, name: str, /, **parameters: Any) -> Iterator[Row]:
        """Run a reading statement in one transaction, and stream its rows."""
        return iter(self._session.run(render_statement(name, NEO4J), parameters))

    def run_statement(self, name: str, /, **parameters: Any) -> None:
        """Run a statement that returns nothing, in a transaction of its own."""
        self._session.run(render_statement(name, NEO4J), parameters).consume()

    def begin_transaction(self) -> neo4j.Transaction:
        """Begin an explicit transaction."""
        return self._session.begin_transaction()


def get_server_address(server: str | neo4j.Driver) -> str:
    """Return the URL of `server` without credentials or options."""
    if isinstance(server, str):
        return strip_credentials(server)
    try:
        return f"bolt://{server.get_server_info().address}"
    except (DriverError, Neo4jError) as error:
        raise StorageError(
            f"cannot reach Neo4j by the given driver: {format_error(error)}"
        ) from error


@contextmanager
def open_external_graph(
    server: str | neo4j.Driver, database: str | None, store_graph: Graph
) -> Iterator[ExternalGraph]:
    """Connect to `server`. The password of `store_graph` is sent to no other server."""
    driver = server
    if isinstance(driver, str):
        password = os.environ.get("KGSTORE_OTHER_PASSWORD")
        auth = (os.environ.get("KGSTORE_OTHER_USERNAME", "neo4j"), password) if password else None
        driver = connect_driver(
            driver, auth, store_graph.location if store_graph.engine == "neo4j" else None
        )
    try:
        with driver.session(
            database=database, notifications_min_severity="OFF", fetch_size=_BATCH_SIZE
        ) as session:
            yield ExternalGraph(session)
    except (DriverError, Neo4jError) as error:
        raise StorageError(f"the external Neo4j server failed: {format_error(error)}") from error
    finally:
        if isinstance(server, str):
            driver.close()
