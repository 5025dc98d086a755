"""The `migrate` command."""

from kgstore.materialization.changes import acquire_write_lock
from kgstore.records import Migrated
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.statements import GRAPH_FORMAT
from kgstore.storage.sql.database import SQL_FORMAT, SqlDatabase


def migrate_store(graph: Graph, sql: SqlDatabase) -> Migrated:
    """Create or upgrade both databases. Neither changes if either has a newer format."""
    graph_before, sql_before = graph.read_stored_format(), sql.read_stored_format()
    graph.require_supported_format(graph_before)
    graph.migrate()
    sql.migrate()
    # Acquiring the lock finishes an interrupted change.
    with acquire_write_lock(graph):
        pass
    return Migrated(graph_before, GRAPH_FORMAT, sql_before, SQL_FORMAT)
