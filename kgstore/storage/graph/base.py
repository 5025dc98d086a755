"""The interface of a graph engine."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from kgstore.errors import NotEnoughDataError, QueryError, StoreVersionError
from kgstore.parameters import format_parameter
from kgstore.storage.graph.statements import GRAPH_FORMAT, StatementRef
from kgstore.storage.lock_wait import LockWait

if TYPE_CHECKING:
    import pyarrow

    from kgstore.storage.graph.fact_edits import FactEdit

type Row = Sequence[Any]
type Fields = Mapping[str, Any]

PAGE_ROW_COUNT = 30_000
MAX_ROWS_IN_SMALL_CHANGE = 25_000
"""A change that writes at most this many evidence, entity and fact rows is one transaction."""


def make_write_refused_error() -> QueryError:
    """Build the error for a user's query that writes in read-only mode."""
    return QueryError(f"the query writes; allow that with {format_parameter('write', True)}")


def make_query_timeout_error(timeout: float) -> QueryError:
    """Build the error for a user's query that ran for `timeout` seconds."""
    return QueryError(f"the query was stopped after its timeout of {timeout:g} s")


class WriteOperation(NamedTuple):
    """A planned write. It is opaque outside storage, where `plan_*` functions return it."""

    statement: StatementRef
    parameters: Fields
    """For a statement with `<for_each_row>`, the list `rows`."""

    @property
    def row_count(self) -> int:
        """The length of `rows`, or 1 if the statement takes none."""
        return len(self.parameters["rows"]) if "rows" in self.parameters else 1


class StoreState(NamedTuple):
    """The properties of the `KgStore` node."""

    id: str
    revision: int
    calibrator: str | None
    """The calibrator's JSON."""


class _ChangeState(threading.local):
    transaction: ExitStack | None = None
    """Closing it commits the change's first transaction. None outside `changing()`."""
    row_count = 0


class Graph(ABC):
    """A store's graph database. Every statement runs inside `reading()` or `writing()`.

    The methods that take a statement are only for the typed functions in this package.
    """

    engine: ClassVar[str]

    def __init__(
        self, location: str, recover: Callable[[Graph], object], lock_timeout: float
    ) -> None:
        """Create the graph without connecting to it.

        Args:
            location: A directory, or a URL without credentials.
            recover: Finishes an interrupted change. It runs whenever the write lock is acquired.
            lock_timeout: The maximum wait for a lock, in seconds.
        """
        self.location = location
        self._recover, self._lock_timeout = recover, lock_timeout
        self._change = _ChangeState()

    # Life cycle

    @abstractmethod
    def exists(self) -> bool:
        """Return False only if the first write would create the store."""

    def require_store(self) -> None:
        """Raise `NotEnoughDataError` unless the store exists."""
        if not self.exists():
            raise NotEnoughDataError(
                f"there is no store at {self.location}; import or replay some facts first"
            )

    @abstractmethod
    def read_stored_format(self) -> int:
        """Return the store's format, or 0 if there is no store."""

    def require_supported_format(self, stored_format: int) -> None:
        """Raise `StoreVersionError` if `stored_format` is newer than `GRAPH_FORMAT`."""
        if stored_format > GRAPH_FORMAT:
            raise StoreVersionError(
                f"the store at {self.location} has format {stored_format}, newer than this "
                f"kgstore's {GRAPH_FORMAT}; upgrade kgstore. The store was not changed."
            )

    @abstractmethod
    def migrate(self) -> None:
        """Create the store, or upgrade it to `GRAPH_FORMAT`."""

    def compact(self) -> None:  # noqa: B027
        """Rewrite the files of an embedded graph, so that they hold no deleted bytes."""

    def drop(self) -> None:
        """Remove the store from a server's database, leaving any other data in it."""
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None:
        """Release files and connections. The next use opens them again."""

    # Isolation

    @abstractmethod
    def reading(self, timeout: float | None = None) -> AbstractContextManager[object]:
        """Read one consistent state of the store. `timeout` shortens the lock wait, in seconds."""

    @abstractmethod
    def writing(self, timeout: float | None = None) -> AbstractContextManager[object]:
        """Hold the exclusive write lock, after recovering any interrupted change."""

    def retry_reads[Result](self, operation: Callable[[], Result]) -> Result:
        """Call an operation that only reads and may be repeated, so that it needs no lock."""
        return operation()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """While writing, make the block's writes one change, which readers see whole or not at all.

        A small change is one transaction. A large one continues in batches while readers wait, so
        its writes must come in an order from which `recover` can finish any prefix.
        """
        if self._change.transaction is not None:
            yield
            return
        self._change.row_count = 0
        try:
            with ExitStack() as self._change.transaction:
                self._change.transaction.enter_context(self._open_transaction())
                yield
        finally:
            self._change.transaction = None
        self._end_change()

    def block_readers(self) -> None:  # noqa: B027
        """Make readers wait until the current change ends. Call before it writes to SQL.

        The SQL database commits separately, so readers would otherwise see its half first.
        """

    def has_lock_waiters(self) -> bool:
        """While writing, return whether another reader or writer may be waiting for the lock."""
        return True

    # Typed operations

    def read_state(self) -> StoreState:
        """Return the store's id, revision and calibrator."""
        return StoreState(*self.read_rows("store_state/read_state")[0])

    @abstractmethod
    def read_fact_table(self) -> pyarrow.Table:
        """Return the columns `subject`, `relation`, `object` and `probability` of all facts."""

    @abstractmethod
    def edit_facts(self, edits: Iterable[FactEdit]) -> None:
        """Apply `edits`, running each deletion only after the edits before it.

        Advancing the iterable may run other statements.
        """

    @abstractmethod
    def run_query(
        self, query: str, parameters: Fields, *, write: bool, timeout: float
    ) -> list[dict[str, Any]]:
        """Run a user's query within `timeout` seconds, and return plain values by column."""

    # Statements

    @abstractmethod
    def read_rows(self, statement: StatementRef, /, **parameters: Any) -> Sequence[Row]:
        """Run a reading statement once."""

    def read_count(self, statement: StatementRef) -> int:
        """Run a statement that returns a single count."""
        [(count,)] = self.read_rows(statement)
        return int(count)

    @abstractmethod
    def read_for_rows(self, statement: StatementRef, rows: Sequence[Fields]) -> Sequence[Row]:
        """Run a reading statement with `<for_each_row>`, and concatenate its results."""

    def read_by_key(
        self, statement: StatementRef, field: str, keys: Iterable[str]
    ) -> Sequence[Row]:
        """Call `read_for_rows` with rows that have only `field`."""
        return self.read_for_rows(statement, [{field: key} for key in keys])

    @abstractmethod
    def read_pages(self, statement: StatementRef) -> Iterator[list[Row]]:
        """Run a statement with `<page_filter>`, and yield pages of about `PAGE_ROW_COUNT` rows."""

    @abstractmethod
    def read_completion_rows(self, prefix: Fields, top: int) -> Sequence[Row]:
        """Return the rows of `complete.cypher`, or `complete_reverse.cypher` for an `object`."""

    @abstractmethod
    def write_rows(self, statement: StatementRef, rows: Sequence[Fields]) -> None:
        """Run a statement with `<for_each_row>` on distinct rows, in one or more transactions."""

    def write_by_key(self, statement: StatementRef, field: str, keys: Iterable[str]) -> None:
        """Call `write_rows` with rows that have only `field`."""
        self.write_rows(statement, [{field: key} for key in keys])

    def write_in_batches(self, operation: WriteOperation) -> None:
        """Call `write_rows` with the statement and the rows of `operation`."""
        self.write_rows(operation.statement, operation.parameters["rows"])

    @abstractmethod
    def commit_writes(self, operations: Iterable[WriteOperation]) -> None:
        """Run all of `operations` or none."""

    def delete_sources(
        self, source_deletion: WriteOperation, evidence_deletions: Sequence[WriteOperation]
    ) -> None:
        """Delete sources and their evidence. The sources are last, so that recovery can resume."""
        for operation in (*evidence_deletions, source_deletion):
            self.write_in_batches(operation)

    @abstractmethod
    def run_schema_statement(self, text: str) -> None:
        """Run one DDL statement in a transaction of its own."""

    # For subclasses

    @abstractmethod
    def _open_transaction(self) -> AbstractContextManager[object]:
        """Run this thread's statements in one transaction, which commits if the block succeeds."""

    def _end_change(self) -> None:  # noqa: B027
        """Finish a change, all of which has been committed."""

    def _count_rows(self, row_count: int) -> None:
        """Count rows before writing them. If they make the change large, it commits so far."""
        self._change.row_count += row_count
        if self._change.row_count > MAX_ROWS_IN_SMALL_CHANGE:
            self._leave_transaction()

    def _count_operations(self, operations: Iterable[WriteOperation]) -> list[WriteOperation]:
        """Count the rows of `operations` toward the change, and return those that have any."""
        nonempty = [operation for operation in operations if operation.row_count]
        self._count_rows(sum(operation.row_count for operation in nonempty))
        return nonempty

    def _leave_transaction(self) -> None:
        """Commit what the current change has written, and let it continue in batches."""
        if self._change.transaction is not None:
            self._change.transaction.close()

    def _start_lock_wait(self, timeout: float | None = None) -> LockWait:
        return LockWait(self.location, min(self._lock_timeout, timeout or self._lock_timeout))
