"""The graph on the embedded engine, Ladybug."""

import errno
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import batched, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

from kgstore.errors import StorageError
from kgstore.storage.graph.base import Fields, Graph, Row, WriteOperation
from kgstore.storage.graph.fact_edits import EditKind, FactEdit, sort_deletions_last
from kgstore.storage.graph.ladybug.completions import CompletionReader
from kgstore.storage.graph.ladybug.database_file import LadybugFile
from kgstore.storage.graph.ladybug.session import LadybugSession
from kgstore.storage.graph.migrations.upgrade import upgrade_graph
from kgstore.storage.graph.statements import GRAPH_FORMAT, StatementRef
from kgstore.storage.lock_wait import LockWait

if TYPE_CHECKING:
    import pyarrow

_MIN_ROWS_FOR_COPY = 30_000  # a COPY ends in a checkpoint, whose cost grows with the store
_COPY_STATEMENTS: dict[StatementRef, str] = {
    "staging/merge_names": "staging/copy_names",
    "staging/create_records": "staging/copy_records",
    "entities/create_entities": "entities/copy_entities",
}

logger = logging.getLogger(__name__)


class LadybugGraph(Graph):
    """A graph in a local directory. Readers share a file lock, and a writer holds it alone."""

    engine = "ladybug"

    def __init__(
        self, directory: Path, recover: Callable[[Graph], object], lock_timeout: float
    ) -> None:
        super().__init__(str(directory), recover, lock_timeout)
        self._file = LadybugFile(directory.absolute())
        self._session = LadybugSession(self._file)
        self._completion_reader = CompletionReader(self._session)
        self._checked_stamp: bytes | None = None
        """The lock's stamp when the store was last known to be readable."""
        self._written_stamp: bytes | None = None
        """The lock's stamp when this object last wrote."""

    @override
    def exists(self) -> bool:
        return self._file.path.exists()

    @override
    def read_stored_format(self) -> int:
        return self._lock_and_read_format(self._start_lock_wait())

    @override
    def migrate(self) -> None:
        with self.writing():
            pass

    @override
    def compact(self) -> None:
        with self._use_file():
            self._file.compact(self._start_lock_wait())

    @override
    def close(self) -> None:
        self._file.close()

    @override
    @contextmanager
    def reading(self, timeout: float | None = None) -> Iterator[None]:
        if self._session.connection is not None:
            yield
            return
        self.require_store()
        while True:
            wait = self._start_lock_wait(timeout)
            with (
                self._use_file(),
                self._file.open_shared(wait) as (self._session.connection, stamp),
            ):
                if stamp != self._checked_stamp and self._is_readable():
                    self._completion_reader.clear_cache()
                    self._checked_stamp = stamp
                if stamp == self._checked_stamp:
                    yield
                    return
            logger.info("Upgrading or recovering the store at %s before reading it", self.location)
            with self.writing(timeout):
                pass

    @override
    @contextmanager
    def writing(self, timeout: float | None = None) -> Iterator[None]:
        wait = self._start_lock_wait(timeout)
        # Opening for writing changes the file, so a newer format must be detected before that.
        if (
            self._written_stamp is None
            or self._written_stamp != self._file.lock.read_latest_stamp()
        ):
            self.require_supported_format(self._lock_and_read_format(wait))
        with self._use_file(), self._file.open_exclusive(wait) as self._session.connection:
            upgrade_graph(self, self._read_format())
            self._recover(self)
            self._written_stamp = self._file.lock.read_latest_stamp()
            yield

    @override
    def has_lock_waiters(self) -> bool:
        return self._file.lock.has_waiters()

    @override
    def read_fact_table(self) -> pyarrow.Table:
        return self._session.read_table("facts/read_fact_table", {})

    @override
    def edit_facts(self, edits: Iterable[FactEdit]) -> None:
        batches = batched(edits, _MIN_ROWS_FOR_COPY, strict=False)
        first_batch = next(batches, ())
        if sum(len(edit.group.facts) for edit in first_batch) >= _MIN_ROWS_FOR_COPY:
            self._leave_transaction()
            self._rebuild_fact_table(chain([first_batch], batches))
            return
        # No edit is empty, so the first batch was the only one.
        rows_by_kind: defaultdict[EditKind, list[Fields]] = defaultdict(list)
        for edit in first_batch:
            rows_by_kind[edit.kind] += edit.encode_rows()
        for kind in sort_deletions_last(rows_by_kind):
            self.write_rows(kind.statement, rows_by_kind[kind])

    @override
    def run_query(
        self, query: str, parameters: Fields, *, write: bool, timeout: float
    ) -> list[dict[str, Any]]:
        from kgstore.storage.graph.ladybug.user_query import run_user_query

        with self._file.connect() as connection:
            return run_user_query(connection, query, parameters, write=write, timeout=timeout)

    @override
    def read_rows(self, statement: StatementRef, /, **parameters: Any) -> list[Row]:
        return self._session.run_statement(statement, parameters)

    @override
    def read_for_rows(self, statement: StatementRef, rows: Sequence[Fields]) -> list[Row]:
        return self._session.run_for_rows(statement, rows)

    @override
    def read_pages(self, statement: StatementRef) -> Iterator[list[Row]]:
        return self._session.read_pages(statement, self._session.run_statement)

    @override
    def read_completion_rows(self, prefix: Fields, top: int) -> Sequence[Row]:
        return self._completion_reader.read_rows(prefix, top)

    @override
    def write_rows(self, statement: StatementRef, rows: Sequence[Fields]) -> None:
        self._count_rows(len(rows))
        if len(rows) >= _MIN_ROWS_FOR_COPY and statement in _COPY_STATEMENTS:
            self._leave_transaction()
            self._session.scan_rows(_COPY_STATEMENTS[statement], rows)
        elif self._session.is_join_faster(len(rows)):
            self._session.run_for_rows(statement, rows)
        elif rows:
            with self._session.open_transaction():
                self._session.run_for_rows(statement, rows)

    @override
    def commit_writes(self, operations: Iterable[WriteOperation]) -> None:
        operations = self._count_operations(operations)
        with self._session.open_transaction():
            for statement, parameters in operations:
                if "rows" in parameters:
                    self._session.run_for_rows(statement, parameters["rows"])
                else:
                    self._session.run_statement(statement, dict(parameters))

    @override
    def delete_sources(
        self, source_deletion: WriteOperation, evidence_deletions: Sequence[WriteOperation]
    ) -> None:
        """Delete all in one transaction, sources first.

        Otherwise the engine would search all of a source's edges for each edge that it deletes.
        """
        self.commit_writes([source_deletion, *reversed(evidence_deletions)])

    @override
    def run_schema_statement(self, text: str) -> None:
        self._session.execute_text(text, {})

    @override
    def _open_transaction(self) -> AbstractContextManager[None]:
        return self._session.open_transaction()

    def _rebuild_fact_table(self, edit_batches: Iterable[Sequence[FactEdit]]) -> None:
        """Copy the edited facts into a new table, which then replaces `FACT`.

        Many edits would take Ladybug quadratic time: it searches for each edge among all those of
        its endpoints, and copies a whole column of lists to add one. The COPY must commit by
        itself, since the write-ahead log does not hold it.
        """
        from kgstore.storage.graph.ladybug.arrow_tables import apply_fact_edits

        session = self._session
        stored_pages: Iterable[pyarrow.Table] = ()
        if self.read_count("facts/count_facts"):
            stored_pages = session.read_pages("facts/page_facts_for_copy", session.read_table)
        facts = apply_fact_edits(stored_pages, edit_batches)
        logger.info("Rebuilding the fact table with %d facts", facts.num_rows)
        session.run_statement("facts/drop_next_table", {})
        session.run_statement("facts/create_next_table", {})
        if facts.num_rows:
            session.scan_table("facts/copy_to_next_table", facts)
        self.commit_writes(
            [WriteOperation("facts/drop_table", {}), WriteOperation("facts/rename_next_table", {})]
        )

    def _read_format(self) -> int:
        if ["KgStore"] not in self.read_rows("migrations/list_tables"):
            return 0
        return next((int(version) for (version,) in self.read_rows("migrations/read_format")), 0)

    def _lock_and_read_format(self, wait: LockWait) -> int:
        if not self.exists():
            return 0
        with self._use_file(), self._file.open_shared(wait) as (self._session.connection, _):
            return self._read_format()

    def _is_readable(self) -> bool:
        """Return whether the store has the current format, and no interrupted change."""
        stored_format = self._read_format()
        self.require_supported_format(stored_format)
        if stored_format != GRAPH_FORMAT:
            return False
        return self.read_count("sources/count_unfinished_sources") == 0

    @contextmanager
    def _use_file(self) -> Iterator[None]:
        """Convert the block's engine errors to `StorageError`, then unset the connection."""
        try:
            yield
        except (RuntimeError, OSError) as error:
            raise _make_storage_error(self.location, error) from error
        finally:
            self._session.connection = None


def _make_storage_error(location: str, error: Exception) -> StorageError:
    if "Cannot write to file" in str(error):
        return StorageError(
            f"cannot write to the store at {location}; if its disk is full, free some space and "
            "run the command again"
        )
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
        return StorageError(
            f"cannot access the store at {location}: {error}. A write, or a read that must first "
            "upgrade or recover the store, needs write permission; run it as the store's owner, "
            "or on a writable copy of the directory"
        )
    return StorageError(f"the store at {location} failed: {error}")
