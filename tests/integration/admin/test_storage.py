"""Formats, connections, crashes and several writers."""

import hashlib
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest import mock

import neo4j
import pytest
import sqlalchemy

from kgstore import KgstoreError, Store
from tests.support.backends import GRAPH_URL, SQL_URL, Backend
from tests.support.helpers import generate_families, read_fact_property, read_facts, write_file


def find_closed_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def compute_checksums(directory):
    return {path.name: hashlib.sha256(path.read_bytes()).digest() for path in directory.iterdir()}


def test_read_commands_create_no_store(embedded):
    assert embedded.run_json("status")["facts"] == 0
    assert embedded.run_json("sources") == []
    for command in (["train"], ["complete", "a"], ["forget", "a"], ["calibrate"]):
        assert "no store" in embedded.run_failing(*command)
    assert not embedded.path.exists()


def test_commands_refuse_newer_graph_format(backend):
    backend.run_json("import", write_file("a.tsv", "a\tr\tb\n"))
    backend.run_json("cypher", "MATCH (s:KgStore) SET s.format = 99", "--write")
    before = None if backend.graph else compute_checksums(backend.path)
    for command in (["status"], ["complete", "a"], ["import", "a.tsv"], ["migrate"], ["refresh"]):
        assert "format 99, newer than" in backend.run_failing(*command)
    assert before == (None if backend.graph else compute_checksums(backend.path))


def test_commands_refuse_newer_sql_format(backend, request):
    backend.run_json("migrate")
    backend.run_json("import", write_file("a.tsv", "a\tr\tb\n"))
    sqlite = sqlalchemy.create_engine(f"sqlite:///{backend.path / 'models.sqlite'}")
    engine = request.getfixturevalue("postgres") if backend.sql else sqlite
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE kg_alembic_version SET version_num = '0099'")
    for command in (["status"], ["train"], ["predict", "a", "r"], ["migrate"]):
        assert "format 0099, newer than" in backend.run_failing(*command)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM kg_models").scalar() == 0
    sqlite.dispose()


@pytest.mark.server
def test_migrate_is_required_on_servers(empty_servers, driver):
    assert "run `kgstore migrate`" in empty_servers.run_failing(
        "import", write_file("a.tsv", "a\tr\tb\n")
    )
    assert driver.execute_query("MATCH (s:KgStore) RETURN s").records == []
    assert empty_servers.run_json("migrate") == {
        "graph_before": 0,
        "graph": 2,
        "sql_before": 0,
        "sql": 1,
    }
    assert empty_servers.run_json("migrate")["graph_before"] == 2
    empty_servers.run_json("import", "a.tsv")
    empty_servers.run_json("train")
    assert not empty_servers.path.exists()


def test_connect_failure_omits_password(embedded):
    port = find_closed_port()
    message = Backend(embedded.path, f"bolt://me:s3cret@127.0.0.1:{port}", "sqlite://").run_failing(
        "status"
    )
    assert message.startswith(f"Error: cannot reach Neo4j at bolt://127.0.0.1:{port}")
    message += embedded.run_failing(
        "--sql", f"postgresql://me:s3cret@127.0.0.1:{port}/db", "migrate"
    )
    message += embedded.run_failing("--graph", "bolt://me:s3/cret@127.0.0.1", "status")
    assert message.count("\n") == 3
    assert "cret" not in message


@pytest.mark.server
def test_connect_reports_wrong_password(servers, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "s3cret")
    message = servers.run_failing("status")
    assert "password authentication failed" in message
    monkeypatch.setenv("NEO4J_PASSWORD", "s3cret")
    message += servers.run_failing("status")
    assert "refused the user or password" in message
    assert message.count("\n") == 2
    assert "s3cret" not in message


@pytest.mark.server
def test_connect_sends_password_only_to_neo4j_uri(servers, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", f"bolt://127.0.0.1:{find_closed_port()}")
    assert "was not sent" in servers.run_failing("status")


@pytest.mark.server
def test_store_path_overrides_environment(servers, monkeypatch):
    monkeypatch.setenv("NEO4J_URI", GRAPH_URL.replace("bolt:", "neo4j:"))
    monkeypatch.setenv("KGSTORE_SQL", SQL_URL)
    with Store() as routed, Store("folder") as named:
        routed.add([("a", "r", "b")])
        assert (routed.status().facts, named.status().facts) == (1, 0)


@pytest.mark.server
def test_store_preserves_external_connections_and_data(servers, driver, postgres):
    driver.execute_query(
        "MERGE (:Theirs {name: 'a'})-[:FACT {relation: 'r'}]->(:Theirs {name: 'b'})"
    )
    with Store(graph=driver, sql=postgres) as store:
        store.add([("a", "r", "b")], source="ours")
        store.train()
        assert store.status().facts == 1
        store.refresh()
        store.forget("ours")
    theirs = driver.execute_query(
        "MATCH (a:Theirs)-[f]->(b) WITH a, b, properties(f) AS kept DETACH DELETE a, b RETURN kept"
    )
    assert [record["kept"] for record in theirs.records] == [{"relation": "r"}]


@pytest.mark.server
def test_connect_keeps_routing_options_of_url(servers):
    routed_url = GRAPH_URL.replace("bolt:", "neo4j:")
    with (
        mock.patch("neo4j.GraphDatabase.driver", wraps=neo4j.GraphDatabase.driver) as connect,
        Store(graph=f"{routed_url}?policy=europe", sql=SQL_URL) as store,
    ):
        assert store.status().graph == routed_url
    assert connect.call_args.args == (f"{routed_url}?policy=europe",)


def test_connect_refuses_routing_options_without_routing(embedded):
    url = f"bolt://127.0.0.1:{find_closed_port()}?policy=s3cret"
    message = embedded.run_failing("--graph", url, "status")
    assert "routing options need the neo4j:// scheme" in message
    assert "s3cret" not in message


def test_read_only_store_refuses_writes(embedded_store, embedded):
    embedded_store.add([("a", "r", "b")], source="s")
    with embedded.open(read_only=True) as reader:
        for write_to in (lambda: reader.forget("s"), reader.train, reader.migrate):
            with pytest.raises(KgstoreError, match="read-only"):
                write_to()
        assert len(reader.complete("a")) == 1


def test_open_drops_only_torn_last_change(embedded_store, embedded):
    embedded_store.add([("a", "r", "b")])
    embedded_store.add([("a", "r", "c")])
    embedded_store.close()
    log = embedded.path / "graph.lbug.wal"
    os.truncate(log, log.stat().st_size - 7)
    assert [row["object"] for row in embedded.run_json("complete", "a")] == ["b"]
    assert not embedded.run_json("status")["pending"]


def test_concurrent_imports_are_visible_to_open_reader(backend, store):
    store.add([("hub", "r", "first")])
    assert len(store.complete("hub")) == 1
    files = [
        write_file(f"{n}.tsv", f"hub\tr\tshared\t0.{n}\nhub\tr\town{n}\t1\n") for n in range(1, 5)
    ]
    command = [sys.executable, "-m", "kgstore", *backend.flags, "import"]
    processes = [
        subprocess.Popen([*command, file], stdout=subprocess.DEVNULL) for file in files[:2]
    ]
    with ThreadPoolExecutor() as pool:
        reads = [pool.submit(store.complete, "hub") for _ in range(50)]
        list(pool.map(store.add, files[2:]))
    assert all(read.result()[0].object == "first" for read in reads)
    assert [process.wait() for process in processes] == [0, 0]
    assert len(store.complete("hub")) == 6
    assert read_facts(store)["hub", "r", "shared"]["sources"] == [file.name for file in files]


def test_many_embedded_stores_can_be_open_at_once(embedded_store, embedded):
    embedded_store.add([("a", "r", "b")])
    with ExitStack() as stack:
        stores = [stack.enter_context(embedded.open()) for _ in range(20)]
        assert [len(store.complete("a")) for store in stores] == [1] * 20


def test_the_embedded_store_works_under_an_address_limit(embedded):
    write_file("a.tsv", "a\tr\tb\n")
    command = f"ulimit -v 6000000; {sys.executable} -m kgstore --store store import a.tsv"
    subprocess.run(["sh", "-c", command], check=True, stdout=subprocess.DEVNULL)
    assert embedded.run_json("status")["facts"] == 1


def test_large_import_stores_each_weight_on_its_fact(store):
    facts = {fact: (number % 97 + 1) / 100 for number, fact in enumerate(generate_families(1700))}
    store.add([(*fact, weight) for fact, weight in facts.items()], source="s")
    assert read_fact_property(store, "confidence") == facts
    changed = {fact: weight / 2 for fact, weight in list(facts.items())[:3000]} | dict(
        list(facts.items())[6000:]
    )
    store.add([(*fact, weight) for fact, weight in changed.items()], source="s")
    assert read_fact_property(store, "probability") == changed


def test_ladybug_binds_unwound_rows_by_position_which_the_adapter_avoids():
    import ladybug

    with ladybug.Connection(ladybug.Database(max_db_size=2**30)) as connection:
        rows = [{"a": "1", "b": "2"}, {"b": "2", "a": "1"}]
        actual = connection.execute("UNWIND $rows AS row RETURN row.a", {"rows": rows}).get_all()
        assert sorted(actual) == [["1"], ["2"]]
