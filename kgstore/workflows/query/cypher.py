"""`cypher`: a user's own statement, run by the graph engine."""

from collections.abc import Mapping
from typing import Any

from kgstore.errors import QueryError
from kgstore.storage.graph.base import Graph, make_query_timeout_error
from kgstore.storage.graph.store_state import increment_revision
from kgstore.validation import validate_timeout


def run_cypher(
    graph: Graph, query: str, parameters: Mapping[str, Any], *, write: bool, timeout: float
) -> list[dict[str, Any]]:
    """Run a user's query. Waiting for the store's lock counts against `timeout`."""
    from kgstore.query_engine.deadline import Deadline
    from kgstore.storage.graph.query_guard import validate_query

    deadline = Deadline(validate_timeout(timeout))
    used_parameters = validate_query(query, parameters, write=write)

    def run_query() -> list[dict[str, Any]]:
        remaining_seconds = deadline.get_remaining_seconds()
        try:
            return graph.run_query(query, used_parameters, write=write, timeout=remaining_seconds)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise QueryError(f"a parameter or a result cannot be converted: {error}") from error
        except QueryError as error:
            if error.args == make_query_timeout_error(remaining_seconds).args:
                raise make_query_timeout_error(timeout) from error
            raise

    def run_read_query() -> list[dict[str, Any]]:
        with graph.reading(deadline.get_remaining_seconds()):
            return run_query()

    if not write:
        return graph.retry_reads(run_read_query)
    from kgstore.materialization.changes import acquire_write_lock

    with acquire_write_lock(graph, timeout=timeout):
        rows = run_query()
        increment_revision(graph)
        return rows
