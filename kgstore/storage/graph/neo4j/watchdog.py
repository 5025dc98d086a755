"""A timeout on the client, since Neo4j's transaction timeout does not interrupt its parser."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import neo4j

from kgstore.storage.graph.base import make_query_timeout_error

_GRACE_SECONDS = 2.5  # by default the server checks its own timeout every 2 s


@contextmanager
def disconnect_after(session: neo4j.Session, timeout: float) -> Iterator[None]:
    """Close the session's socket, which rolls its transaction back, if the server overruns."""
    has_expired = threading.Event()

    def disconnect() -> None:
        has_expired.set()
        # Only the asynchronous driver has a public `cancel`.
        if connection := session._connection:
            connection.kill()  # type: ignore[no-untyped-call]

    timer = threading.Timer(timeout + _GRACE_SECONDS, disconnect)
    timer.start()
    try:
        yield
    except Exception as error:
        if has_expired.is_set():
            raise make_query_timeout_error(timeout) from error
        raise
    finally:
        timer.cancel()
        timer.join()
