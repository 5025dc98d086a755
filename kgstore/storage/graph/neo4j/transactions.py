"""Running a store's statements on Neo4j, in transactions that a fencing token guards.

A writer whose connection breaks loses the write lock, but may still commit on other connections.
So each writer stores a random token in `KgStore.turn`, and each of its transactions checks it.
"""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import batched

import neo4j

from kgstore.errors import StorageError
from kgstore.storage.graph.base import PAGE_ROW_COUNT, Fields, Row, WriteOperation
from kgstore.storage.graph.neo4j.connection import Neo4jServer
from kgstore.storage.graph.statements import NEO4J, StatementRef, log_statement, render_statement

_KEY_LOOKUP = re.compile(r"^MATCH .*?\((\w+:Kg\w+) \{(\w+): .*$", re.MULTILINE)

type _Transaction = neo4j.Transaction | neo4j.ManagedTransaction


@cache
def render_with_index_hints(statement: StatementRef) -> str:
    """Render `statement`, with an index hint on each line that matches a node by its key.

    A plan made while the store is nearly empty scans, and is cached while the store fills. The
    hints are not placeholders because the public statements, which must stay literal, need them.
    """
    return _KEY_LOOKUP.sub(r"\g<0> USING INDEX SEEK \1(\2)", render_statement(statement, NEO4J))


class TransactionRunner(threading.local):
    """Each thread's open transaction and fencing token."""

    transaction: neo4j.Transaction | None = None
    fencing_token: str | None = None
    """Set while this thread is the writer."""

    def __init__(self, server: Neo4jServer) -> None:
        self._server = server

    @contextmanager
    def open_transaction(self) -> Iterator[neo4j.Transaction]:
        """Begin a transaction with no timeout, which commits if the block succeeds."""
        with (
            self._server.open_session(neo4j.WRITE_ACCESS) as session,
            session.begin_transaction(timeout=0) as transaction,
        ):
            self.transaction = transaction
            try:
                yield transaction
            finally:
                self.transaction = None

    def fetch_rows(self, statement: StatementRef, parameters: Fields) -> Sequence[Row]:
        """Run a reading statement in the open transaction, or else in one of its own."""
        if self.transaction is None:
            return self.fetch_committed_rows(statement, parameters)
        start_time = time.perf_counter()
        rows = list(self.transaction.run(render_with_index_hints(statement), dict(parameters)))
        log_statement(statement, len(rows), start_time)
        return rows

    def fetch_committed_rows(self, statement: StatementRef, parameters: Fields) -> Sequence[Row]:
        """Run a reading statement in a transaction of its own."""
        start_time = time.perf_counter()
        rows = self._server.fetch_rows(render_with_index_hints(statement), parameters)
        log_statement(statement, len(rows), start_time)
        return rows

    def fetch_pages(self, statement: StatementRef) -> Iterator[list[Row]]:
        """Stream the result of a reading statement in pages."""
        with ExitStack() as stack:
            session = self.transaction or stack.enter_context(
                self._server.open_session(neo4j.READ_ACCESS, PAGE_ROW_COUNT)
            )
            start_time = time.perf_counter()
            records = session.run(render_with_index_hints(statement))
            for page in batched(map(tuple, records), PAGE_ROW_COUNT, strict=False):
                log_statement(statement, len(page), start_time)
                yield list(page)
                start_time = time.perf_counter()

    def run_writes(self, operations: Sequence[WriteOperation]) -> None:
        """Run `operations` in the open transaction, or else commit them in one of their own."""
        if self.transaction is not None:
            _run_operations(self.transaction, operations)
        elif operations:
            self.commit_separately(operations, self.fencing_token)

    def commit_separately(
        self, operations: Sequence[WriteOperation], fencing_token: str | None
    ) -> None:
        """Commit `operations` in a transaction of their own, checking `fencing_token` if given."""

        def run_and_check(transaction: neo4j.ManagedTransaction) -> None:
            _run_operations(transaction, operations)
            require_fencing_token(transaction, fencing_token)

        with self._server.open_session(neo4j.WRITE_ACCESS) as session:
            session.execute_write(run_and_check)


def require_fencing_token(transaction: _Transaction, fencing_token: str | None) -> None:
    """Raise `StorageError` if another writer has replaced `fencing_token`. None is not checked."""
    if fencing_token is None:
        return
    stored_tokens = transaction.run(render_with_index_hints("isolation/read_fencing_token")).value()
    if stored_tokens != [fencing_token]:
        raise StorageError(
            "the connection broke and another writer acquired the write lock; run the command again"
        )


def _run_operations(transaction: _Transaction, operations: Sequence[WriteOperation]) -> None:
    for operation in operations:
        start_time = time.perf_counter()
        text = render_with_index_hints(operation.statement)
        transaction.run(text, dict(operation.parameters)).consume()
        log_statement(operation.statement, operation.row_count, start_time)
