"""Resolving a store's databases from arguments and environment variables."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kgstore.errors import InputError
from kgstore.parameters import format_parameter
from kgstore.storage.drivers import Neo4jDriver, SqlEngine
from kgstore.storage.graph.base import Graph
from kgstore.storage.lock_wait import DEFAULT_LOCK_TIMEOUT


class Locations(NamedTuple):
    """Where a store's two databases are, and how many seconds to wait for their locks."""

    directory: Path
    graph: str | Neo4jDriver | None
    """None selects the embedded engine, in `directory`."""
    sql: str | SqlEngine | Path
    lock_timeout: float

    def open_graph(self, recover: Callable[[Graph], object]) -> Graph:
        """Create the graph, importing only the driver that it needs. See `Graph.__init__`."""
        if self.graph is None:
            from kgstore.storage.graph.ladybug.engine import LadybugGraph

            return LadybugGraph(self.directory, recover, self.lock_timeout)
        from kgstore.storage.graph.neo4j.engine import Neo4jGraph

        return Neo4jGraph(self.graph, recover, self.lock_timeout)


def resolve_locations(
    path: str | os.PathLike[str] | None,
    graph: str | Neo4jDriver | None,
    sql: str | SqlEngine | None,
    lock_timeout: float | None = None,
) -> Locations:
    """Fill in the arguments of `Store` that are None from the environment and the defaults.

    If `path` is given, no environment variable redirects either database to a server.
    """
    if path is None:
        path = os.environ.get("KGSTORE_STORE") or None
        default_graph = None if path else os.environ.get("NEO4J_URI")
        graph = graph or os.environ.get("KGSTORE_GRAPH") or default_graph or None
        sql = sql or os.environ.get("KGSTORE_SQL")
    if "://" in str(path):
        # The URL is not repeated, since it may contain a password.
        raise InputError(
            "the store must be a directory, got a URL; pass a server's URL as "
            f"{format_parameter('graph')} or {format_parameter('sql')}"
        )
    directory = Path(path or ".kgstore").expanduser()
    if directory.exists() and not directory.is_dir():
        raise InputError(f"the store must be a directory, but {directory} is a file")
    sqlite_path = directory.absolute() / "models.sqlite"
    return Locations(directory, graph, sql or sqlite_path, _resolve_lock_timeout(lock_timeout))


def _resolve_lock_timeout(lock_timeout: float | None) -> float:
    value = os.environ.get("KGSTORE_LOCK_TIMEOUT") if lock_timeout is None else lock_timeout
    if value is None or value == "":
        return DEFAULT_LOCK_TIMEOUT
    with suppress(ValueError):
        if (seconds := float(value)) > 0:
            return seconds
    name = "KGSTORE_LOCK_TIMEOUT" if lock_timeout is None else format_parameter("lock_timeout")
    raise InputError(f"{name} must be a positive number of seconds, got {value!r}")
