"""Replace one store's native export on a Neo4j server.

The export is spooled to a temporary SQLite database and compared there with the previous one.
Memory is therefore bounded, and the server's transaction holds only the differences.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import batched
from typing import Any

import neo4j
import orjson
from neo4j.exceptions import Neo4jError

from kgstore.errors import StorageError
from kgstore.storage.graph.base import Graph, Row
from kgstore.storage.graph.fact_columns import EXPORT_COLUMNS
from kgstore.storage.graph.neo4j.external_graph import (
    ExternalGraph,
    get_server_address,
    open_external_graph,
)
from kgstore.storage.graph.statements import (
    NEO4J,
    StatementRef,
    bind_placeholders,
    render_statement,
)

_BATCH_SIZE = 5_000
_MAX_ROWS_IN_FIRST_TRANSACTION = 200_000
_SPOOL_SCHEMA = """
CREATE TABLE nodes (key BLOB PRIMARY KEY, row BLOB);
CREATE TABLE relationships (key BLOB PRIMARY KEY, row BLOB);
CREATE TABLE stale_nodes (row BLOB);
CREATE TABLE stale_relationships (row BLOB);
"""
_RELATIONSHIP_COLUMNS = (*EXPORT_COLUMNS, "sources", "passages")
_PROPERTY_NAMES = _RELATIONSHIP_COLUMNS[3:]  # after the start node, the type and the end node
_CREATE_RELATIONSHIPS = bind_placeholders(
    "export/create_exported_relationships",
    relationship_map=", ".join(
        f"{name}: row[{_RELATIONSHIP_COLUMNS.index(name)}]" for name in _PROPERTY_NAMES
    ),
)
_READ_STATEMENTS: dict[str, StatementRef] = {
    "nodes": "export/read_exported_nodes",
    "relationships": bind_placeholders(
        "export/read_exported_relationships",
        relationship_values=", ".join(f"r.{name}" for name in _PROPERTY_NAMES),
    ),
}


class Neo4jExport:
    """The nodes and relationships that are to replace a store's previous export."""

    def __init__(self, spool: sqlite3.Connection, address: str, store_id: str) -> None:
        self.address = address
        self.legacy_node_count = 0
        """Nodes of a 0.3.0 export that was not recognized as this store's."""
        self._spool, self.store_id = spool, store_id
        spool.executescript(_SPOOL_SCHEMA)

    def add_nodes(self, nodes: Iterable[Row]) -> None:
        """Add rows of name, title and sorted labels."""
        self._insert_rows("nodes", nodes)

    def add_relationships(self, columns: Sequence[str], relationships: Iterable[Row]) -> None:
        """Add rows with `columns`: `EXPORT_COLUMNS`, and optionally `sources` and `passages`."""
        padding = [None] * (len(_RELATIONSHIP_COLUMNS) - len(columns))
        padded = ((*row, *padding) for row in relationships)
        self._insert_rows("relationships", padded)

    def publish_changes(self, server: ExternalGraph) -> None:
        """Apply the differences in one transaction, unless this is a large first export."""
        for schema_statement in (
            "export/create_export_constraint",
            "export/drop_legacy_export_constraint",
            "export/create_export_index",
        ):
            server.run_statement(schema_statement)
        with server.begin_transaction() as transaction:
            self._run_statement(transaction, "export/lock_export").consume()
            self._claim_legacy_export(transaction)
            previous_count = self._compare_rows(transaction, "nodes")
            self._compare_rows(transaction, "relationships")
            if previous_count or self._spool.total_changes <= _MAX_ROWS_IN_FIRST_TRANSACTION:
                for name, rows in self._generate_writes():
                    self._run_statement(transaction, name, rows=rows).consume()
                return
        for name, rows in self._generate_writes():
            with server.begin_transaction() as transaction:
                self._run_statement(transaction, name, rows=rows).consume()

    def _insert_rows(self, table: str, rows: Iterable[Row]) -> None:
        self._spool.executemany(
            f"INSERT OR IGNORE INTO {table} VALUES (?, ?)",
            ((orjson.dumps(row[:3]), orjson.dumps(row)) for row in rows),
        )

    def _select_rows(self, table: str) -> Iterator[Any]:
        return (orjson.loads(row) for [row] in self._spool.execute(f"SELECT row FROM {table}"))

    def _run_statement(
        self, transaction: neo4j.Transaction, name: StatementRef, **parameters: Any
    ) -> neo4j.Result:
        return transaction.run(render_statement(name, NEO4J), parameters, store=self.store_id)

    def _claim_legacy_export(self, transaction: neo4j.Transaction) -> None:
        """Take over a 0.3.0 export, which names no store, if half of its facts are in this one."""
        total_count = matching_count = 0
        for triple in self._run_statement(transaction, "export/read_legacy_export"):
            total_count += 1
            matching_count += self._spool.execute(
                "SELECT count(*) FROM relationships WHERE key = ?", [orjson.dumps([*triple])]
            ).fetchone()[0]
        if matching_count and 2 * matching_count >= total_count:
            types = {label for _, _, labels in self._select_rows("nodes") for label in labels}
            self._run_statement(
                transaction, "export/claim_legacy_export", types=sorted(types)
            ).consume()
        self.legacy_node_count = self._run_statement(
            transaction, "export/count_legacy_export"
        ).value()[0]

    def _compare_rows(self, transaction: neo4j.Transaction, table: str) -> int:
        """Discard unchanged rows, list stale ones, and return the previous export's row count."""
        row_count = 0
        for element_id, *row in self._run_statement(transaction, _READ_STATEMENTS[table]):
            row_count += 1
            key, value = (orjson.dumps(part, default=str) for part in (row[:3], row))
            unchanged = self._spool.execute(
                f"DELETE FROM {table} WHERE key = ? AND row = ?", [key, value]
            )
            if not unchanged.rowcount:
                self._spool.execute(
                    f"INSERT INTO stale_{table} VALUES (?)", [orjson.dumps(element_id)]
                )
        return row_count

    def _generate_writes(self) -> Iterator[tuple[StatementRef, list[Any]]]:
        # Stale nodes are reset first, so that a title can move under a user's unique constraint.
        for name, table in (
            ("export/delete_exported_relationships", "stale_relationships"),
            ("export/reset_exported_nodes", "stale_nodes"),
            ("export/merge_exported_nodes", "nodes"),
            (_CREATE_RELATIONSHIPS, "relationships"),
            ("export/delete_exported_nodes", "stale_nodes"),
        ):
            for batch in batched(self._select_rows(table), _BATCH_SIZE, strict=False):
                yield name, list(batch)


@contextmanager
def open_export(url: str, database: str | None, graph: Graph) -> Iterator[Neo4jExport]:
    """Yield an empty export of `graph`. The server is contacted only after the block succeeds."""
    try:
        with closing(sqlite3.connect("")) as spool:
            export = Neo4jExport(spool, get_server_address(url), graph.read_state().id)
            yield export
            with open_external_graph(url, database, graph) as server:
                export.publish_changes(server)
    except sqlite3.Error as error:
        raise StorageError(f"cannot write the export's temporary file: {error}") from error
    except StorageError as error:
        if isinstance(cause := error.__cause__, Neo4jError) and "Memory" in (cause.code or ""):
            raise StorageError(
                f"{error}\nThe previous export is unchanged. Give the server more memory, or "
                "first delete that export: its nodes have the label KgExported and "
                f"kg_store = '{export.store_id}'"
            ) from cause
        raise
