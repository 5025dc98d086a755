"""The write lock of a store on Neo4j: an open transaction that has written to `KgLock`."""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import neo4j
from neo4j.exceptions import Neo4jError

from kgstore.errors import LockTimeoutError, StorageError
from kgstore.storage.graph.neo4j.connection import Neo4jServer
from kgstore.storage.graph.statements import (
    NEO4J,
    render_statement,
)
from kgstore.storage.lock_wait import LockWait

_POLL_SECONDS = 0.1
_READ_ONLY_CODES = ("Security.Forbidden", "ForbiddenOnReadOnlyDatabase", "NotALeader")


class ReadOnlyAccessError(StorageError):
    """The account or the database allows no writes, and so no lock."""


@contextmanager
def hold_write_lock(
    server: Neo4jServer, wait: LockWait, is_unneeded: Callable[[], bool] = lambda: False
) -> Iterator[bool]:
    """Hold the lock. Yields False, without it, if `is_unneeded` became true during the wait."""
    tag = secrets.token_hex(8)
    with server.open_session(neo4j.WRITE_ACCESS) as session:
        transaction = session.begin_transaction({"kgstore": tag}, timeout=0)
        try:
            watchdog = _Watchdog(server, tag, wait, is_unneeded)
            try:
                _run_lock_statement(transaction, watchdog)
            except KeyboardInterrupt:
                server.terminate_transactions(tag)
                raise
            if watchdog.timeout_error:
                raise watchdog.timeout_error
            yield not watchdog.has_terminated
        finally:
            transaction.close()


class _Watchdog(threading.Thread):
    """Terminates a transaction that waits too long. Neo4j has no timeout for one lock request."""

    def __init__(
        self, server: Neo4jServer, tag: str, wait: LockWait, is_unneeded: Callable[[], bool]
    ) -> None:
        super().__init__(daemon=True)
        self._server, self._tag, self._wait, self._is_unneeded = server, tag, wait, is_unneeded
        self.stopped = threading.Event()
        self.has_terminated = False
        self.timeout_error: LockTimeoutError | None = None

    def run(self) -> None:
        while not self.stopped.wait(_POLL_SECONDS):
            # If the server is unreachable, the waiting transaction fails and reports that.
            with suppress(StorageError):
                if self._has_timed_out() or self._is_unneeded():
                    self.has_terminated = True
                    self._server.terminate_transactions(self._tag)

    def _has_timed_out(self) -> bool:
        try:
            self._wait.check_timeout()
        except LockTimeoutError as error:
            self.timeout_error = error
        return self.timeout_error is not None


def _run_lock_statement(transaction: neo4j.Transaction, watchdog: _Watchdog) -> None:
    watchdog.start()
    try:
        if not list(transaction.run(render_statement("isolation/acquire_write_lock", NEO4J))):
            raise StorageError("the store's KgLock node is gone; run `kgstore migrate`")
    except Neo4jError as error:
        if str(error.code).endswith(_READ_ONLY_CODES):
            raise ReadOnlyAccessError(f"Neo4j allows no writes: {error.message}") from error
        if not watchdog.has_terminated:
            raise
    finally:
        watchdog.stopped.set()
        watchdog.join()
