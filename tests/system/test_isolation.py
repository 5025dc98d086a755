"""Readers beside writers. KGSTORE_TEST_READS sets the number of racing reads."""

import gc
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from unittest import mock

import pytest

from kgstore.errors import LockTimeoutError
from tests.support import writers
from tests.support.helpers import build_question_record, read_entities, read_facts
from tests.support.paused_writers import (
    KILLED,
    ROW_LIMIT,
    build_version,
    pause_replacement,
    replace_until_write,
)

READ_COUNT = int(os.environ.get("KGSTORE_TEST_READS", "140"))
IN_PROGRESS = "MATCH (c:KgChange) RETURN c.sequence % 2 = 1"


def replace_repeatedly(store, row_limit, stop):
    with mock.patch(ROW_LIMIT, row_limit):
        for version in itertools.cycle([1, 0]):
            if stop.wait(0.02):
                return
            store.add(build_version(version), source="facts")


READS = [
    lambda store: [(row.object, row.probability) for row in store.complete("hub")],
    lambda store: [row.object for row in store.complete("HUB", "r", top=9)],
    lambda store: [entity.name for entity in store.find("v")],
    lambda store: store.cypher(
        "MATCH ()-[f:FACT]->() RETURN count(f) AS n, max(f.confidence) AS p"
    ),
    lambda store: store.ask("MATCH (a {name: 'hub'})-[:FACT]->(b) RETURN b.name AS b"),
    lambda store: (lambda status: (status.facts, status.entities, status.sources))(store.status()),
    lambda store: sorted(store.to_networkx().nodes),
]


@pytest.mark.parametrize("row_limit", [25_000, 2], ids=["one transaction", "batches"])
def test_reads_racing_with_replacements_see_one_version(backend, store, row_limit):
    states = []
    for version in (1, 0):
        store.add(build_version(version), source="facts")
        states.append([read(store) for read in READS])
    stop = writers.PROCESSES.Event()
    writer = writers.start(astuple(backend), replace_repeatedly, row_limit, stop)

    def read_version(number):
        index = number % len(READS)
        return [state[index] for state in states].index(READS[index](store))

    try:
        with ThreadPoolExecutor(2) as pool:
            versions = list(pool.map(read_version, range(READ_COUNT)))
    finally:
        stop.set()
    assert writers.finish(writer) == 0
    assert set(versions) == {0, 1}


def read_state(store):
    sources = store.cypher("MATCH (s:KgSource) RETURN s.digest AS digest ORDER BY digest")
    return read_facts(store), read_entities(store), sources


@pytest.mark.parametrize(
    ("row_limit", "expected_versions"), [(25_000, {0}), (2, {0, 1})], ids=["small", "large"]
)
def test_read_after_kill_at_each_write_sees_one_version(
    backend, store, row_limit, expected_versions
):
    store.replay([build_question_record("hub", "r", "v0.1", "v1.2")])
    states = []
    for version in (0, 1):
        store.add(build_version(version), source="facts")
        states.append(read_state(store))
    versions = set()
    for write_count in range(40):
        store.add(build_version(0), source="facts")
        writer = writers.start(astuple(backend), replace_until_write, row_limit, write_count)
        if writers.finish(writer) != KILLED:
            break
        with backend.open(read_only=True) as reader:
            versions.add(states.index(read_state(reader)))
    assert (writer.exitcode, versions) == (0, expected_versions)


@pytest.mark.server
def test_small_change_is_invisible_to_bare_client_until_commit(servers, driver):
    def read_graph():
        query = "MATCH (n:KgSource|KgEntity) RETURN n.name AS name, COUNT {(n)--()} ORDER BY name"
        return driver.execute_query(query).records

    with servers.open() as store:
        store.add(build_version(0), source="facts")
        before = read_graph()
        with pause_replacement(servers, 25_000, write_count=8):
            assert read_graph() == before
            assert len(store.complete("hub")) == 3
        assert read_graph() != before


@pytest.mark.server
def test_large_change_shows_bare_client_that_it_is_in_progress(servers, driver):
    with pause_replacement(servers, 2, write_count=6):
        assert driver.execute_query(IN_PROGRESS).records[0][0] is True
    assert driver.execute_query(IN_PROGRESS).records[0][0] is False


def test_waiting_reader_says_so_and_times_out(backend, caplog):
    with (
        pause_replacement(backend, 2, write_count=6),
        backend.open(lock_timeout=1.3) as store,
        pytest.raises(LockTimeoutError, match=r"timed out after 1\.3 s"),
    ):
        store.complete("hub")
    assert [record.getMessage()[:20] for record in caplog.records] == ["Waiting up to 1.3 s "]


def test_waiting_writer_times_out_and_changes_nothing(backend):
    with pause_replacement(backend, 25_000, write_count=6):
        message = backend.run_failing("--lock-timeout", "0.2", "refresh")
    assert "timed out after 0.2 s" in message
    assert len(backend.run_json("complete", "hub")) == 4


@pytest.mark.parametrize("value", ["0", "-1", "nan", "soon"])
def test_lock_timeout_variable_must_be_positive(embedded, monkeypatch, value):
    monkeypatch.setenv("KGSTORE_LOCK_TIMEOUT", value)
    assert f"KGSTORE_LOCK_TIMEOUT must be a positive number of seconds, got '{value}'" in (
        embedded.run_failing("status")
    )


def test_writer_waiting_for_stalled_reader_blocks_no_reader(embedded_store, embedded):
    embedded_store.add(build_version(0))
    with embedded.open() as stalled, embedded.open() as writer, ThreadPoolExecutor(1) as pool:
        with stalled._graph.reading():
            write = pool.submit(writer.add, build_version(1))
            while not stalled._graph.has_lock_waiters():
                assert not write.done()
            assert gc.isenabled()
            assert embedded_store.cypher("RETURN 1 AS n", timeout=1) == [{"n": 1}]
            assert not write.done()
        assert write.result().facts.added == 4
