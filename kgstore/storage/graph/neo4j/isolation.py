"""The isolation protocol on Neo4j: when to lock, when to read optimistically, when to recover.

`write_lock` has the lock, `transactions` the fencing token, and `optimistic_reads` the validation
of reads against `KgChange.sequence`.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from kgstore.storage.graph.base import WriteOperation
from kgstore.storage.graph.neo4j.connection import Neo4jServer
from kgstore.storage.graph.neo4j.optimistic_reads import ConcurrentChangeError, OptimisticRead
from kgstore.storage.graph.neo4j.transactions import TransactionRunner
from kgstore.storage.graph.neo4j.write_lock import ReadOnlyAccessError, hold_write_lock
from kgstore.storage.lock_wait import LockWait

_OPTIMISTIC_SECONDS = 1.0  # a read that keeps meeting changes for longer takes the write lock
_COMMIT_SECONDS = 0.1  # a change that is in progress for longer may have lost its writer

logger = logging.getLogger(__name__)


class _IsolationState(threading.local):
    has_lock = False
    is_retryable = False
    """Whether `retry_reads` will repeat the operation if the store changes during it."""
    optimistic_read: OptimisticRead | None = None


class IsolationProtocol:
    """Gives each reader one consistent state of the store, and admits one writer at a time."""

    def __init__(
        self, server: Neo4jServer, runner: TransactionRunner, recover: Callable[[], object]
    ) -> None:
        self._server, self._runner, self._recover = server, runner, recover
        self._state = _IsolationState()
        self.last_even_sequence: int | None = None
        """The sequence that was read last, unless that was odd."""

    @property
    def optimistic_read(self) -> OptimisticRead | None:
        """This thread's read, if it runs without the lock."""
        return self._state.optimistic_read

    def retry_reads[Result](self, operation: Callable[[], Result]) -> Result:
        """Repeat `operation` while changes invalidate it, and finally run it with the lock."""
        if self._state.is_retryable:
            return operation()
        deadline = time.monotonic() + _OPTIMISTIC_SECONDS
        self._state.is_retryable = True
        try:
            while time.monotonic() < deadline:
                with suppress(ConcurrentChangeError):
                    return operation()
                logger.info("Retrying a read, because the store changed during it")
        finally:
            self._state.is_retryable = False
        return operation()

    @contextmanager
    def isolate_read(self, wait: LockWait) -> Iterator[None]:
        """Validate a read that can be retried. For any other, exclude writers with their lock."""
        with ExitStack() as stack:
            if self._state.optimistic_read is not None:
                stack.enter_context(self._state.optimistic_read.validate_on_exit())
            elif not self._state.has_lock:
                if not self._state.is_retryable:
                    with suppress(ReadOnlyAccessError):
                        stack.enter_context(self.hold_lock(wait))
                        self._recover_if_interrupted()
                if not self._state.has_lock:
                    stack.enter_context(self._read_optimistically(wait))
            yield

    def begin_read(self) -> None:
        """Register a reading statement with this thread's optimistic read. Call before it."""
        if self._state.optimistic_read is not None and not self._state.has_lock:
            self._state.optimistic_read.begin_statement()

    @contextmanager
    def hold_lock(
        self, wait: LockWait, is_unneeded: Callable[[], bool] = lambda: False
    ) -> Iterator[None]:
        """Hold the write lock, unless `is_unneeded` becomes true during the wait."""
        try:
            with hold_write_lock(self._server, wait, is_unneeded) as self._state.has_lock:
                yield
        finally:
            self._state.has_lock = False

    @contextmanager
    def become_writer(self) -> Iterator[None]:
        """Fence off earlier writers and finish their interrupted changes. Requires the lock."""
        token = secrets.token_hex(8)
        operation = WriteOperation("isolation/set_fencing_token", {"token": token})
        self._runner.commit_separately([operation], None)
        self._runner.fencing_token = token
        try:
            self._recover()
            if not self._is_stable():
                self.end_change()
            yield
        finally:
            self._runner.fencing_token = None

    def begin_change(self, fencing_token: str | None) -> None:
        """Make the sequence odd, in a transaction of its own that checks `fencing_token`."""
        operation = WriteOperation("isolation/begin_change", {})
        self._runner.commit_separately([operation], fencing_token)

    def end_change(self) -> None:
        """Make the sequence even, in a transaction of its own."""
        operation = WriteOperation("isolation/end_change", {})
        self._runner.commit_separately([operation], self._runner.fencing_token)

    def _recover_if_interrupted(self) -> None:
        """Finish a change in progress. With the lock held, its writer cannot be running."""
        if not self._is_stable():
            logger.info("Recovering the store at %s before reading it", self._server.location)
            with self.become_writer():
                pass

    @contextmanager
    def _read_optimistically(self, wait: LockWait) -> Iterator[None]:
        read = OptimisticRead(partial(self._wait_for_even_sequence, wait), self._read_sequence)
        self._state.optimistic_read = read
        try:
            with read.validate_on_exit():
                yield
        finally:
            self._state.optimistic_read = None

    def _wait_for_even_sequence(self, wait: LockWait) -> int:
        while (sequence := self._read_sequence()) % 2:
            if wait.elapsed_seconds > _COMMIT_SECONDS:
                with suppress(ReadOnlyAccessError), self.hold_lock(wait, self._is_stable):
                    if self._state.has_lock:
                        self._recover_if_interrupted()
                    continue
            wait.sleep()
        return sequence

    def _read_sequence(self) -> int:
        """Read `KgChange.sequence`, which is odd while a change is in progress or interrupted."""
        [(sequence, has_pending)] = self._runner.fetch_committed_rows("isolation/read_sequence", {})
        if has_pending:
            sequence |= 1
        self.last_even_sequence = None if sequence % 2 else sequence
        return int(sequence)

    def _is_stable(self) -> bool:
        return self._read_sequence() % 2 == 0
