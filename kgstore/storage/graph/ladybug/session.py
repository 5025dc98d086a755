"""Running statements on a thread's connection to the embedded engine.

Ladybug binds the rows of an `UNWIND` by position, and plans their lookups as scans. So a statement
with `<for_each_row>` never unwinds: a few rows run one by one, each through the primary-key index,
and many run as one join with an Arrow table.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager, suppress
from itertools import batched
from typing import TYPE_CHECKING, Any, cast

import ladybug

from kgstore.storage.graph.base import PAGE_ROW_COUNT, Fields, Row
from kgstore.storage.graph.ladybug.database_file import LadybugFile
from kgstore.storage.graph.statements import (
    LADYBUG,
    LADYBUG_JOIN,
    StatementRef,
    list_row_fields,
    log_statement,
    render_statement,
)

if TYPE_CHECKING:
    import pyarrow

_MAX_ROWS_WITHOUT_JOIN = 220
_BYTES_SCANNED_PER_LOOKUP = 200_000
"""A join scans about this many bytes of the store in the time of one indexed lookup."""
_MAX_ROWS_IN_JOIN = 250_000
_FIRST_PAGE_ENTITY_COUNT = 128
_ARROW_CHUNK_SIZE = 2**20


class LadybugSession(threading.local):
    """Each thread's connection, which is set while that thread holds the store's lock."""

    connection: ladybug.Connection | None = None
    _is_in_transaction = False

    def __init__(self, file: LadybugFile) -> None:
        self._file = file

    def execute_text(self, text: str, parameters: dict[str, Any]) -> ladybug.QueryResult:
        """Run Cypher text. The caller closes the result."""
        assert self.connection is not None
        return cast(ladybug.QueryResult, self.connection.execute(text, parameters))

    def run_statement(
        self, statement: StatementRef, parameters: dict[str, Any], limit: int | None = None
    ) -> list[Row]:
        """Run `statement` once, and return all of its rows or the first `limit`."""
        start_time, text = time.perf_counter(), render_statement(statement, LADYBUG)
        if limit is not None:
            # With a parameter as its limit, the statement would be planned again on each call.
            text += f"LIMIT {limit}"
        rows = _to_rows(self.execute_text(text, parameters))
        log_statement(statement, len(rows), start_time)
        return rows

    def read_table(self, statement: StatementRef, parameters: dict[str, Any]) -> pyarrow.Table:
        """Run `statement` once, and return its result as an Arrow table."""
        start_time = time.perf_counter()
        with self.execute_text(render_statement(statement, LADYBUG), parameters) as result:
            table = result.get_as_arrow(_ARROW_CHUNK_SIZE)
        log_statement(statement, len(table), start_time)
        return table

    def read_pages[Page: Sized](
        self, statement: StatementRef, read_page: Callable[[StatementRef, dict[str, Any]], Page]
    ) -> Iterator[Page]:
        """Yield the result of a statement with `<page_filter>` in pages.

        The engine holds a whole result in memory, so each page is a query on a range of entities.
        The range is resized so that a page has about `PAGE_ROW_COUNT` rows.
        """
        [(max_offset,)] = self.run_statement("entities/read_max_offset", {})
        offset, entity_count = 0, _FIRST_PAGE_ENTITY_COUNT
        while max_offset is not None and offset <= max_offset:
            page = read_page(statement, {"low": offset, "high": offset + entity_count})
            yield page
            offset += entity_count
            count_to_fill_page = 1 + entity_count * PAGE_ROW_COUNT // (len(page) + 1)
            entity_count = min(2 * entity_count, count_to_fill_page)

    def is_join_faster(self, row_count: int) -> bool:
        """Return whether one join, which scans whole tables, beats `row_count` lookups."""
        return row_count > _MAX_ROWS_WITHOUT_JOIN and (
            row_count * _BYTES_SCANNED_PER_LOOKUP > self._file.path.stat().st_size
        )

    def run_for_rows(self, statement: StatementRef, rows: Sequence[Fields]) -> list[Row]:
        """Run a statement with `<for_each_row>`, and concatenate its results."""
        results: list[Row] = []
        if self.is_join_faster(len(rows)):
            for batch in batched(rows, _MAX_ROWS_IN_JOIN, strict=False):
                results += self.scan_rows(statement, batch)
            return results
        start_time = time.perf_counter()
        text, fields = render_statement(statement, LADYBUG), list_row_fields(statement, LADYBUG)
        for row in rows:
            results += _to_rows(self.execute_text(text, {field: row[field] for field in fields}))
        if rows:
            log_statement(statement, len(results) or len(rows), start_time)
        return results

    def scan_rows(self, statement: StatementRef, rows: Sequence[Fields]) -> list[Row]:
        """Run `statement` once, on an Arrow table of `rows`."""
        from kgstore.storage.graph.ladybug.arrow_tables import build_row_table

        table = build_row_table(list_row_fields(statement, LADYBUG_JOIN), rows)
        return self.scan_table(statement, table)

    def scan_table(self, statement: StatementRef, table: pyarrow.Table) -> list[Row]:
        """Run `statement` once, with `table` as `$rows`."""
        start_time, text = time.perf_counter(), render_statement(statement, LADYBUG_JOIN)
        if self._is_in_transaction:
            results = _to_rows(self.execute_text(text, {"rows": table}))
        else:
            # A connection retains every table that it was given, so use a temporary one.
            with self._file.connect() as connection:
                result = connection.execute(text, {"rows": table})
                results = _to_rows(cast(ladybug.QueryResult, result))
        log_statement(statement, max(len(results), len(table)), start_time)
        return results

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Run the block in one transaction. A nested call joins the open one."""
        if self._is_in_transaction:
            yield
            return
        # On an error Ladybug rolls back and then autocommits, so nothing may run after one.
        self.execute_text("BEGIN TRANSACTION", {})
        self._is_in_transaction = True
        try:
            yield
        except BaseException:
            with suppress(RuntimeError):
                self.execute_text("ROLLBACK", {})
            raise
        finally:
            self._is_in_transaction = False
        self.execute_text("COMMIT", {})


def _to_rows(result: ladybug.QueryResult) -> list[Row]:
    with result:
        return cast(list[Row], result.get_all())
