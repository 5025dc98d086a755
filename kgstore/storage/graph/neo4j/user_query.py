"""Running a user's Cypher query on Neo4j."""

import secrets
from typing import Any

import neo4j
from neo4j.exceptions import ClientError
from neo4j.graph import Entity, Path

from kgstore.errors import QueryError
from kgstore.storage.graph.base import Fields, make_query_timeout_error, make_write_refused_error
from kgstore.storage.graph.neo4j.connection import Neo4jServer, format_error
from kgstore.storage.graph.neo4j.watchdog import disconnect_after


def run_user_query(
    server: Neo4jServer, query: str, parameters: Fields, *, write: bool, timeout: float
) -> list[dict[str, Any]]:
    """Run one statement in a transaction of its own, and return plain values by column."""
    tag = secrets.token_hex(8)
    tagged_query = neo4j.Query(query, {"kgstore": tag}, timeout)
    access = neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS
    with server.open_session(access) as session, disconnect_after(session, timeout):
        try:
            return [
                _to_plain_value(dict(row)) for row in session.run(tagged_query, dict(parameters))
            ]
        except KeyboardInterrupt:
            # The server would go on, and closing the session would wait for it.
            server.terminate_transactions(tag, access)
            raise
        except ClientError as error:
            if "AccessMode" in str(error.code):
                raise make_write_refused_error() from error
            if "TimedOut" in str(error.code):
                raise make_query_timeout_error(timeout) from error
            raise QueryError(format_error(error)) from error


def _to_plain_value(value: Any) -> Any:
    if isinstance(value, Path):
        return {
            "nodes": _to_plain_value([*value.nodes]),
            "relationships": _to_plain_value([*value.relationships]),
        }
    if isinstance(value, Entity | dict):
        return {key: _to_plain_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_to_plain_value(item) for item in value]
    return value.to_native() if hasattr(value, "to_native") else value
