"""Kills, full disks, restarts and races. KGSTORE_TEST_KILLS sets the kills for each command."""

import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import pytest

from kgstore import Store
from tests.support import writers
from tests.support.backends import GRAPH_URL, Backend
from tests.support.helpers import ROOT, generate_families
from tests.support.released_stores import unpack_fixture
from tests.support.writers import (
    REFUSED,
    WRITERS,
    finish,
    read_derived_graph,
    read_store_summary,
    start,
)

KILL_COUNT = int(os.environ.get("KGSTORE_TEST_KILLS", "1"))
INCREMENTAL_WRITERS = {"sample"}


@pytest.fixture(scope="module")
def backups(tmp_path_factory):
    directory = tmp_path_factory.mktemp("backups")
    with Store(directory / "store") as store:
        writers.fill_store(store)
        store.backup(directory / "start.kgstore")
        shutil.copytree(directory / "store", directory / "start")
        store.add(generate_families(9)[9:], source="families")
        store.forget("likes")
        store.backup(directory / "other.kgstore")
    return directory


@pytest.fixture
def reset(backend, backups):
    def reset_store():
        if backend.graph:
            with backend.open() as store:
                store.restore(backups / "start.kgstore", replace=True)
        else:
            shutil.rmtree(backend.path, ignore_errors=True)
            shutil.copytree(backups / "start", backend.path)

    shutil.copy(backups / "other.kgstore", ".")
    reset_store()
    return reset_store


def measure_seconds(backend, *job):
    process, started = start(astuple(backend), *job), time.monotonic()
    assert finish(process) == 0
    return time.monotonic() - started


def kill_at_random_time(backend, seconds, generator, *job):
    """Its exit code. Commands that learn write last, so later moments are likelier."""
    process = start(astuple(backend), *job)
    process.join(seconds * generator.random() ** 0.6)
    process.kill()
    return finish(process)


def run_uninterrupted(backend, *job):
    """The beliefs before and after, all else after, and the seconds that it took."""
    with backend.open() as store:
        before, seconds = read_derived_graph(store), measure_seconds(backend, *job)
        return (before, read_derived_graph(store)), read_store_summary(store), seconds


def require_recovery(backend, exit_code, states, expected, command, *arguments):
    with backend.open() as store:
        actual, status = read_derived_graph(store), store.status()
        if exit_code == 0:
            assert (actual, status.pending) == (states[1], False)
        elif command not in INCREMENTAL_WRITERS:
            assert actual in states
        assert status.facts == len(actual[0])
        WRITERS.get(command, command)(store, *arguments)
        store.label([("no", "such", "fact", True)], source="next")
        store.forget("next")
        assert read_store_summary(store) == expected


def require_surviving_kills(backend, reset, command, generator):
    states, expected, seconds = run_uninterrupted(backend, command)
    for _ in range(KILL_COUNT):
        reset()
        require_recovery(
            backend,
            kill_at_random_time(backend, seconds, generator, command),
            states,
            expected,
            command,
        )


@pytest.mark.parametrize("command", WRITERS)
def test_command_recovers_after_sigkill(backend, reset, command):
    require_surviving_kills(backend, reset, command, random.Random(command))


@pytest.mark.parametrize("backend", ["embedded"], indirect=True)
def test_bulk_import_recovers_after_sigkill(backend, reset):
    require_surviving_kills(backend, reset, writers.run_bulk_import, random.Random(0))


@pytest.fixture
def count_annotations(driver, servers):
    """Gives what has been written back to it."""
    driver.execute_query(
        "UNWIND range(1, 200) AS n CREATE (:Killed {name: n})-[:TO]->(:Killed {name: -n})"
    )
    query = "MATCH (:Killed)-[r]->() WHERE r.kg_probability IS NOT NULL RETURN count(r)"
    yield lambda: driver.execute_query(query).records[0][0]
    driver.execute_query("MATCH (n:Killed) DETACH DELETE n")


@pytest.mark.server
@pytest.mark.parametrize(("job", "annotated"), [(writers.attach, 200), (writers.detach, 0)])
def test_attach_and_detach_survive_kills(count_annotations, backend, reset, job, annotated):
    def prepare():
        reset()
        with backend.open() as store:
            (writers.detach if annotated else writers.attach)(store, GRAPH_URL)

    prepare()
    states, expected, seconds = run_uninterrupted(backend, job, GRAPH_URL)
    generator = random.Random(annotated)
    for _ in range(KILL_COUNT):
        prepare()
        code = kill_at_random_time(backend, seconds, generator, job, GRAPH_URL)
        require_recovery(backend, code, states, expected, job, GRAPH_URL)
        assert count_annotations() == annotated


def test_migrate_recovers_after_sigkill(tmp_path, on_engine):
    def unpack_old_store():
        shutil.rmtree(directory := tmp_path / "old", ignore_errors=True)
        unpack_fixture("format-1", directory)
        return Backend(directory, on_engine(directory))

    def upgrade_and_summarize(backend):
        with backend.open() as store:
            store.migrate()
            return read_store_summary(store)

    backend, generator = unpack_old_store(), random.Random(0)
    seconds, expected = measure_seconds(backend, Store.migrate), upgrade_and_summarize(backend)
    for _ in range(KILL_COUNT):
        kill_at_random_time(backend := unpack_old_store(), seconds, generator, Store.migrate)
        assert upgrade_and_summarize(backend) == expected


@pytest.mark.parametrize("backend", ["embedded"], indirect=True)
@pytest.mark.parametrize(
    "command", ["import", "sample", "restore", "train", writers.run_bulk_import]
)
def test_command_recovers_after_full_disk(backend, reset, command):
    log = backend.path / "graph.lbug.wal"
    min_bytes = log.stat().st_size if log.exists() and command != "train" else 0
    states, expected, _ = run_uninterrupted(backend, command)
    generator, codes = random.Random(getattr(command, "__name__", command)), set()
    for number in range(1 + KILL_COUNT):
        reset()
        extra_bytes = generator.randrange(200_000 if number else 2_000)
        code = finish(start(astuple(backend), command, max_file_bytes=min_bytes + extra_bytes))
        require_recovery(backend, code, states, expected, command)
        codes.add(code)
    assert {REFUSED} <= codes <= {0, REFUSED}


@pytest.mark.server
@pytest.mark.parametrize("backend", ["servers"], indirect=True)
def test_import_keeps_acknowledged_writes_after_server_restart(backend, reset, postgres):
    if not os.environ.get("KGSTORE_TEST_OWNS_SERVERS"):
        pytest.skip("only servers from scripts/servers are restarted")
    acknowledged, steps = writers.PROCESSES.RawValue("i"), 6
    process = start(astuple(backend), writers.import_in_steps, steps, acknowledged)
    while acknowledged.value < 2 and process.is_alive():
        time.sleep(0.01)
    time.sleep(random.random() / 10)
    subprocess.run([ROOT / "scripts" / "servers", "restart"], check=True)
    postgres.dispose()
    assert finish(process) in (0, REFUSED)
    with backend.open() as store:
        assert acknowledged.value >= 2
        assert {len(store.complete(f"s{n}")) for n in range(acknowledged.value)} == {300}
        writers.import_in_steps(store, steps, acknowledged)
        recovered = read_store_summary(store)
        reset()
        writers.import_in_steps(store, steps, acknowledged)
        assert read_store_summary(store) == recovered


def test_concurrent_writers_match_serial_run(backend, reset):
    processes = [start(astuple(backend), writers.calibrate_and_train)]
    processes += [start(astuple(backend), writers.apply_hub_changes, n) for n in range(4)]
    assert list(map(finish, processes)) == [0] * 5
    with backend.open() as store:
        raced = read_derived_graph(store)
        store.refresh()
        assert read_derived_graph(store) == raced
        WRITERS["calibrate"](store)
        raced = read_store_summary(store)[:4]
    reset()
    with backend.open() as store:
        for number in range(4):
            writers.apply_hub_changes(store, number)
        WRITERS["calibrate"](store)
        assert read_store_summary(store)[:4] == raced


@pytest.mark.parametrize("backend", ["embedded"], indirect=True)
def test_long_commands_block_no_writer(backend, reset):
    def write_meanwhile(command, answer):
        if command not in wrote:
            wrote[command] = pool.submit(other.add, [("during", "a", command)]).result(60)
        return answer

    wrote = {}
    with backend.open() as store, backend.open() as other, ThreadPoolExecutor(1) as pool:
        store.train(dim=5, minutes=0.01, progress=lambda _: write_meanwhile("train", None))
        store.audit(minutes=0.002, progress=lambda _: write_meanwhile("audit", None))
        store.sample(prompt="p", model=lambda _: write_meanwhile("sample", "[]"), n=1)
        store.review(lambda _: write_meanwhile("review", True), count=1)
        assert len(store.complete("during")) == 4
