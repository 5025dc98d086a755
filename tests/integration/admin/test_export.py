"""`export` over an existing file, to a pipe, and to Neo4j."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from kgstore import Store
from kgstore.errors import StorageError
from tests.support.helpers import write_file

OUTPUTS = [["export", "out.csv"], ["export", "out.nt.gz"], ["backup", "out.zip"]]


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("arguments", OUTPUTS)
def test_export_and_backup_keep_file_mode(embedded, embedded_store, arguments, mode):
    embedded_store.add([("a", "r", "b")])
    embedded.run_json(*arguments)
    Path(arguments[1]).chmod(mode)
    embedded.run_json(*arguments)
    assert stat.S_IMODE(Path(arguments[1]).stat().st_mode) == mode


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may choose any group")
def test_export_keeps_owner_and_group(embedded_store):
    embedded_store.add([("a", "r", "b")])
    os.chown(write_file("out.csv", "old"), 4321, 1234)
    embedded_store.export("out.csv")
    assert (Path("out.csv").stat().st_uid, Path("out.csv").stat().st_gid) == (4321, 1234)


def test_export_follows_symlink(embedded_store):
    embedded_store.add([("a", "r", "b")])
    write_file("data/real.csv", "old")
    Path("link.csv").symlink_to("data/real.csv")
    embedded_store.export("link.csv")
    assert Path("link.csv").is_symlink()
    assert "a,r,b" in Path("data/real.csv").read_text()


def test_export_to_unread_pipe_blocks_no_writer(backend, store):
    store.add([(f"entity{index}", "next", f"entity{index + 1}") for index in range(3000)])
    command = [sys.executable, "-m", "kgstore", *backend.flags]
    with subprocess.Popen([*command, "export", "-"], stdout=subprocess.PIPE) as exporter:
        exporter.stdout.read(1)
        subprocess.run([*command, "import", write_file("a.csv", "a,r,b\n")], check=True, timeout=60)
        assert len(exporter.stdout.readlines()) == 3001


def read_rows(driver, query):
    return sorted(tuple(record) for record in driver.execute_query(query).records)


def read_relationships(driver):
    return read_rows(driver, "MATCH (s:KgExported)-[r]->(o) RETURN s.name, type(r), o.name")


def read_nodes(driver):
    rows = read_rows(driver, "MATCH (n:KgExported) RETURN n.name, labels(n), [n.title]")
    return [(name, set(labels) - {"KgExported"}, title) for name, labels, [title] in rows]


@pytest.mark.server
def test_neo4j_export_removes_forgotten_data(servers, driver, embedded_store):
    embedded_store.add([("Oslo", "in", "Norway")])
    details = {"types": {"Ann": "Patient", "Oslo": "Clinic"}, "titles": {"Oslo": "Ward 3"}}
    embedded_store.add([("Ann", "visits", "Oslo")], source="private", **details)
    embedded_store.export(servers.graph)
    embedded_store.forget("private")
    embedded_store.export(servers.graph)
    assert read_nodes(driver) == [("Norway", set(), None), ("Oslo", set(), None)]
    assert read_relationships(driver) == [("Oslo", "in", "Norway")]


@pytest.mark.server
def test_neo4j_export_keeps_other_stores_export(servers, driver, embedded_store):
    embedded_store.add([("a", "r", "b")], types={"a": "First"})
    embedded_store.export(servers.graph)
    with Store("second") as second:
        for object_ in ("b", "c"):
            second.add([("a", "s", object_)], source="facts")
            second.export(servers.graph)
    assert read_relationships(driver) == [("a", "r", "b"), ("a", "s", "c")]
    assert ("a", {"First"}, None) in read_nodes(driver)


@pytest.mark.server
def test_neo4j_export_keeps_user_relationships_and_labels(servers, driver, embedded_store):
    embedded_store.add([("a", "r", "b")], types={"b": "Patient"}, source="facts")
    embedded_store.export(servers.graph)
    driver.execute_query(
        "MATCH (a:KgExported {name: 'a'})-->(b) SET a:Starred CREATE (a)-[:NOTE]->(b)"
    )
    embedded_store.add([("a", "r", "c")], titles={"a": "A"}, source="facts")
    embedded_store.export(servers.graph)
    assert read_relationships(driver) == [("a", "NOTE", "b"), ("a", "r", "c")]
    assert read_nodes(driver) == [("a", {"Starred"}, "A"), ("b", set(), None), ("c", set(), None)]


@pytest.mark.server
def test_failed_neo4j_export_keeps_previous_export(servers, driver, embedded_store):
    embedded_store.add([("a", "r", "b")], source="facts")
    embedded_store.export(servers.graph)
    details = {"titles": {"c": "Paris", "d": "Paris"}, "types": {"c": "Town", "d": "Town"}}
    embedded_store.add([("c", "r", "d")], source="facts", **details)
    driver.execute_query("CREATE CONSTRAINT town_title FOR (n:Town) REQUIRE n.title IS UNIQUE")
    try:
        with pytest.raises(StorageError, match="Paris"):
            embedded_store.export(servers.graph)
    finally:
        driver.execute_query("DROP CONSTRAINT town_title")
    assert read_relationships(driver) == [("a", "r", "b")]
    assert [name for name, *_ in read_nodes(driver)] == ["a", "b"]


@pytest.mark.server
@pytest.mark.parametrize(
    ("fact", "expected", "legacy_node_count"),
    [
        (("a", "r", "b"), [("a", "r", "b")], 0),
        (("a", "s", "b"), [("a", "r", "b"), ("a", "s", "b"), ("b", "r", "c")], 3),
    ],
)
def test_neo4j_export_replaces_only_matching_legacy_export(
    servers, driver, embedded_store, fact, expected, legacy_node_count
):
    driver.execute_query("DROP INDEX exported_names IF EXISTS")
    driver.execute_query(
        "CREATE CONSTRAINT exported_by_kgstore FOR (n:KgExported) REQUIRE n.name IS UNIQUE"
    )
    driver.execute_query(
        "CREATE (:KgExported {name: 'a'})-[:r {kg_exported: true}]->(:KgExported {name: 'b'})"
        "-[:r {kg_exported: true}]->(:KgExported {name: 'c'})"
    )
    embedded_store.add([fact])
    assert embedded_store.export(servers.graph).legacy_nodes == legacy_node_count
    assert read_relationships(driver) == expected
    assert len(read_nodes(driver)) == 2 + legacy_node_count
