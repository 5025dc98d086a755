"""The graph on a Neo4j server."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import fields
from functools import cache, partial
from itertools import batched
from typing import TYPE_CHECKING, Any, cast, override

import neo4j

from kgstore.errors import StoreVersionError
from kgstore.records import Completion
from kgstore.storage.graph.base import Fields, Graph, Row, WriteOperation
from kgstore.storage.graph.fact_edits import CREATE, DELETE, EditKind, FactEdit, sort_deletions_last
from kgstore.storage.graph.migrations.upgrade import upgrade_graph
from kgstore.storage.graph.neo4j.connection import Neo4jServer
from kgstore.storage.graph.neo4j.fact_batches import decode_fact_table, encode_new_facts
from kgstore.storage.graph.neo4j.isolation import IsolationProtocol
from kgstore.storage.graph.neo4j.transactions import TransactionRunner, require_fencing_token
from kgstore.storage.graph.neo4j.user_query import run_user_query
from kgstore.storage.graph.statements import (
    GRAPH_FORMAT,
    NEO4J,
    StatementRef,
    bind_placeholders,
    load_migration,
    render_statement,
)

if TYPE_CHECKING:
    import pyarrow

    from kgstore.evidence.derivation import FactGroup

_BATCH_SIZE = 5_000
_MAX_BATCHES_IN_FLIGHT = 2
_MAX_TOP_FOR_BUCKETED_COMPLETION = 200
_SCHEMA_OBJECT = re.compile(r"CREATE (CONSTRAINT|INDEX) (\w+)")


class Neo4jGraph(Graph):
    """A graph in one database of a Neo4j server, which may hold other data too."""

    engine = "neo4j"

    def __init__(
        self, server: str | neo4j.Driver, recover: Callable[[Graph], object], lock_timeout: float
    ) -> None:
        self._server = Neo4jServer(server)
        super().__init__(self._server.location, recover, lock_timeout)
        self._runner = TransactionRunner(self._server)
        self._isolation = IsolationProtocol(self._server, self._runner, partial(recover, self))
        self._is_format_checked = False

    @override
    def exists(self) -> bool:
        return True

    @override
    def read_stored_format(self) -> int:
        return next((int(version) for (version,) in self.read_rows("migrations/read_format")), 0)

    @override
    def migrate(self) -> None:
        upgrade_graph(self, self.read_stored_format())
        self.commit_writes([WriteOperation("isolation/create_lock", {})])

    @override
    def drop(self) -> None:
        with self._server.open_session(neo4j.WRITE_ACCESS) as session:
            session.run(render_statement("store_state/delete_store", NEO4J)).consume()
        for version in range(1, GRAPH_FORMAT + 1):
            for kind, name in _SCHEMA_OBJECT.findall(";".join(load_migration("neo4j", version))):
                self.run_schema_statement(f"DROP {kind} {name} IF EXISTS")
        self._is_format_checked = False

    @override
    def close(self) -> None:
        self._server.close()

    @override
    def retry_reads[Result](self, operation: Callable[[], Result]) -> Result:
        return self._isolation.retry_reads(operation)

    @override
    def reading(self, timeout: float | None = None) -> AbstractContextManager[None]:
        if not self._is_format_checked:
            self._require_current_format()
        return self._isolation.isolate_read(self._start_lock_wait(timeout))

    @override
    @contextmanager
    def writing(self, timeout: float | None = None) -> Iterator[None]:
        self._require_current_format()
        with self._isolation.hold_lock(self._start_lock_wait(timeout)):
            self._require_current_format()
            with self._isolation.become_writer():
                yield

    @override
    def block_readers(self) -> None:
        self._count_rows(1)  # only a change with rows is ended
        # Checking the token would wait for the `KgStore` lock that the open transaction holds.
        self._isolation.begin_change(None)

    @override
    def read_fact_table(self) -> pyarrow.Table:
        return decode_fact_table(self.read_rows("facts/read_fact_table"))

    @override
    def edit_facts(self, edits: Iterable[FactEdit]) -> None:
        queued_rows: defaultdict[EditKind, list[Fields]] = defaultdict(list)

        def flush_queues() -> None:
            for kind in sort_deletions_last(queued_rows):
                self.write_rows(kind.statement, queued_rows.pop(kind))

        def select_new_groups() -> Iterator[FactGroup]:
            """Yield the groups to create, and queue or write the other edits on the way."""
            has_created = False
            for edit in edits:
                if edit.kind is CREATE:
                    has_created = True
                    yield edit.group
                    continue
                rows = queued_rows[edit.kind]
                rows += edit.encode_rows()
                if len(rows) < _BATCH_SIZE:
                    continue
                if edit.kind is not DELETE:
                    self.write_rows(edit.kind.statement, queued_rows.pop(edit.kind))
                elif not has_created:  # otherwise, earlier creations may not have committed yet
                    flush_queues()

        with self.changing():
            self._create_facts(select_new_groups())
            flush_queues()

    @override
    def run_query(
        self, query: str, parameters: Fields, *, write: bool, timeout: float
    ) -> list[dict[str, Any]]:
        if not write:
            self._isolation.begin_read()
            return run_user_query(self._server, query, parameters, write=False, timeout=timeout)
        self._isolation.begin_change(self._runner.fencing_token)
        try:
            return run_user_query(self._server, query, parameters, write=True, timeout=timeout)
        finally:
            self._isolation.end_change()

    @override
    def read_rows(self, statement: StatementRef, /, **parameters: Any) -> Sequence[Row]:
        if self._runner.transaction is None:
            self._isolation.begin_read()
        return self._runner.fetch_rows(statement, parameters)

    @override
    def read_for_rows(self, statement: StatementRef, rows: Sequence[Fields]) -> Sequence[Row]:
        results: list[Row] = []
        for batch in batched(rows, _BATCH_SIZE, strict=False):
            [(collected_rows,)] = self.read_rows(statement, rows=list(batch))
            results += collected_rows
        return results

    @override
    def read_pages(self, statement: StatementRef) -> Iterator[list[Row]]:
        self._isolation.begin_read()
        yield from self._runner.fetch_pages(statement)

    @override
    def read_completion_rows(self, prefix: Fields, top: int) -> Sequence[Row]:
        if "object" in prefix:
            statement = "complete_reverse"
        elif top <= _MAX_TOP_FOR_BUCKETED_COMPLETION:
            statement = "completions/complete_by_bucket"
        else:
            statement = "complete"
        if (optimistic_read := self._isolation.optimistic_read) is None:
            return self.read_rows(statement, top=top, **prefix)
        # Reading the sequence in the same statement validates the read in one round trip.
        optimistic_read.begin_statement(self._isolation.last_even_sequence)
        [(rows, sequence)] = self._runner.fetch_committed_rows(
            _add_sequence_column(statement), {"top": top, **prefix}
        )
        optimistic_read.observe_sequence(sequence)
        return cast(Sequence[Row], rows)

    @override
    def write_rows(self, statement: StatementRef, rows: Sequence[Fields]) -> None:
        if not rows:
            return
        with self.changing():
            self._count_rows(len(rows))
            for batch in batched(rows, _BATCH_SIZE, strict=False):
                self._runner.run_writes([WriteOperation(statement, {"rows": list(batch)})])

    @override
    def commit_writes(self, operations: Iterable[WriteOperation]) -> None:
        if self._runner.fencing_token is None:  # a migration; readers refuse the old format
            self._runner.commit_separately(list(operations), None)
            return
        with self.changing():
            self._runner.run_writes(self._count_operations(operations))

    @override
    def run_schema_statement(self, text: str) -> None:
        with self._server.open_session(neo4j.WRITE_ACCESS) as session:
            session.execute_write(lambda transaction: transaction.run(text).consume())

    @override
    @contextmanager
    def _open_transaction(self) -> Iterator[None]:
        with self._runner.open_transaction() as transaction:
            yield
            if self._change.row_count:
                require_fencing_token(transaction, self._runner.fencing_token)
                # Even a single commit becomes visible incrementally.
                self._isolation.begin_change(None)

    @override
    def _end_change(self) -> None:
        if self._change.row_count:
            self._isolation.end_change()

    def _create_facts(self, groups: Iterable[FactGroup]) -> None:
        """Create facts in a pipeline: the server writes two batches while a third is derived."""
        facts = (
            (subject, relation, object_, properties)
            for subject, relation, facts_by_object in groups
            for object_, properties in facts_by_object.items()
        )
        runner = self._runner
        with ThreadPoolExecutor(_MAX_BATCHES_IN_FLIGHT) as pool:
            in_flight: deque[Future[None]] = deque()
            for batch in batched(facts, _BATCH_SIZE, strict=False):
                operations = [WriteOperation(CREATE.statement, encode_new_facts(batch))]
                self._count_rows(len(batch))
                if runner.transaction is not None:
                    runner.run_writes(operations)
                    continue
                future = pool.submit(runner.commit_separately, operations, runner.fencing_token)
                in_flight.append(future)
                if len(in_flight) > _MAX_BATCHES_IN_FLIGHT:
                    in_flight.popleft().result()
            for future in in_flight:
                future.result()

    def _require_current_format(self) -> None:
        stored_format = self.read_stored_format()
        self.require_supported_format(stored_format)
        if stored_format < GRAPH_FORMAT:
            state = f"a store of the older format {stored_format}" if stored_format else "no store"
            raise StoreVersionError(f"Neo4j at {self.location} has {state}; run `kgstore migrate`")
        self._is_format_checked = True


@cache
def _add_sequence_column(statement: str) -> StatementRef:
    """Wrap a completion statement so that it returns one row: all its rows, and the sequence."""
    return bind_placeholders(
        "completions/complete_with_sequence",
        completion_query=render_statement(statement, NEO4J),
        completion_columns=", ".join(field.name for field in fields(Completion)),
    )
