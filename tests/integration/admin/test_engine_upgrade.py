"""A store that release 0.3.0 wrote with Ladybug 0.22, with a checkpoint and an unreplayed log."""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

import ladybug
import pytest

from kgstore import Store
from kgstore.errors import StoreVersionError
from tests.support import writers
from tests.support.released_stores import read_tables, unpack_fixture

KILLED = 9


def sort_tables(tables):
    return {
        name: sorted(json.dumps(row, sort_keys=True) for row in rows)
        for name, rows in tables.items()
    }


def read_database_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("graph.lbug*")}


@pytest.fixture
def expected(embedded):
    return unpack_fixture("release-0.3.0", embedded.path)


def test_engine_alone_loses_properties_of_old_log(embedded, expected):
    with ladybug.Database(embedded.path / "graph.lbug", read_only=True, max_db_size=2**30) as graph:
        names = ladybug.Connection(graph).execute("MATCH (s:KgSource) RETURN s.name").get_all()
    assert [None] in names


def test_upgrade_keeps_every_stored_property(embedded, expected):
    with embedded.open(read_only=True) as store:
        assert sort_tables(read_tables(store)) == sort_tables(expected["tables"])


def test_upgrade_keeps_model_serving(embedded, expected):
    predictions = embedded.run_json("predict", "child1.1", "likes", "--top", 2)
    probabilities = {row["object"]: row["probability"] for row in predictions}
    assert len(probabilities) == 2
    assert probabilities == pytest.approx(dict(expected["predictions"]), rel=1e-3)


def test_restore_keeps_every_stored_property(store, tmp_path):
    expected = unpack_fixture("release-0.3.0", tmp_path / "old")["tables"]
    store.restore(tmp_path / "old" / "backup.kgstore")
    restored = read_tables(store)
    [old_state], [new_state] = expected.pop("KgStore"), restored.pop("KgStore")
    assert sort_tables(restored) == sort_tables(expected)
    calibrator = json.loads(old_state["calibrator"])
    assert json.loads(new_state["calibrator"]) == calibrator | {"revision": new_state["revision"]}


def upgrade_until_file_operation(store, operation_count):
    """Exit with no clean-up just before the upgrade's file operation of that number."""
    counter = iter(range(operation_count))

    def count_calls(function):
        def call(*arguments, **keywords):
            if next(counter, None) is None:
                os._exit(KILLED)
            return function(*arguments, **keywords)

        return call

    for name in ("fsync", "mkdir", "replace", "rmdir", "unlink", "utime"):
        mock.patch.object(os, name, count_calls(getattr(os, name))).start()
    store.sources()


def test_upgrade_killed_before_each_file_operation_loses_nothing(embedded):
    for operation_count in range(50):
        shutil.rmtree(embedded.path, ignore_errors=True)
        expected = unpack_fixture("release-0.3.0", embedded.path)
        location = (embedded.path, None, None)
        code = writers.finish(
            writers.start(location, upgrade_until_file_operation, operation_count)
        )
        with embedded.open() as store:
            assert sort_tables(read_tables(store)) == sort_tables(expected["tables"])
        assert not (embedded.path / "graph.rewrite").exists()
        if code != KILLED:
            break
    assert (code, operation_count > 10) == (0, True)


def test_upgrade_drops_only_torn_last_transaction(embedded, expected):
    log = embedded.path / "graph.lbug.wal"
    os.truncate(log, log.stat().st_size - 7)
    with embedded.open() as store:
        assert sort_tables(read_tables(store)) == sort_tables(
            expected["tables"] | {"PREDICTED": []}
        )


@pytest.mark.parametrize("damage", [b"\xff" * 3000, b"\0" * 3000, b"\x55"])
def test_upgrade_refuses_damaged_log_and_changes_nothing(embedded, expected, damage):
    with (embedded.path / "graph.lbug.wal").open("r+b") as log:
        log.seek(100_000)
        log.write(damage)
    files = read_database_files(embedded.path)
    message = embedded.run_failing("status")
    assert "kgstore backup FILE` with kgstore 0.3.0" in message
    assert read_database_files(embedded.path) == files


def test_upgrade_on_full_disk_changes_nothing(embedded, expected):
    files = read_database_files(embedded.path)
    process = writers.start((embedded.path, None, None), Store.sources, max_file_bytes=1_600_000)
    assert writers.finish(process) == writers.REFUSED
    assert read_database_files(embedded.path) == files


def test_write_records_engine_version(embedded_store, embedded):
    embedded_store.add([("a", "r", "b")])
    assert Path(embedded.path, "graph.engine").read_text() == f"ladybug {ladybug.__version__}\n"


def test_open_refuses_store_of_later_engine(embedded_store, embedded):
    embedded_store.add([("a", "r", "b")])
    Path(embedded.path, "graph.engine").write_text("ladybug 1.3.0\n")
    files = read_database_files(embedded.path)
    with pytest.raises(StoreVersionError, match=r"Ladybug 1\.3\.0, newer"):
        embedded_store.complete("a")
    assert read_database_files(embedded.path) == files
