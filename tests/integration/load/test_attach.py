"""`attach` and `detach` read, annotate and restore external graphs in Neo4j."""

import gzip
import os
import subprocess

import pytest

from kgstore.errors import InputError, NotEnoughDataError, StorageError
from tests.support.backends import GRAPH_URL
from tests.support.helpers import (
    AWKWARD_NAMES,
    ROOT,
    generate_families,
    read_entities,
    read_fact_property,
)

pytestmark = pytest.mark.server
PEERS = os.environ.get("KGSTORE_TEST_PEERS")
MATCH_EXTERNAL_NODES = "MATCH (n) WHERE none(label IN labels(n) WHERE label =~ 'Kg(?!Exported).*')"
GRAPHITI = """
UNWIND [['1', 'Ann', 'a'], ['2', 'Ann', 'a'], ['3', 'Bob', 'a'], ['4', 'Eve', 'b']] AS row
CREATE (n:Entity:Person {uuid: row[0], name: row[1], group_id: row[2], name_embedding: [0.5]})
WITH collect(n) AS n WITH n[0] AS ann, n[1] AS namesake, n[2] AS bob, n[3] AS eve
CREATE (ann)-[:RELATES_TO {uuid: 'e1', name: 'KNOWS'}]->(bob),
  (namesake)-[:RELATES_TO {uuid: 'e2', name: 'MENTIONS', invalid_at: date('2999')}]->(bob),
  (bob)-[:RELATES_TO {uuid: 'e3', name: 'LIKES', invalid_at: datetime('2001')}]->(ann),
  (bob)-[:RELATES_TO {uuid: 'e4', name: 'OWES', expired_at: datetime('2001')}]->(ann),
  (eve)-[:RELATES_TO {uuid: 'e5', name: 'KNOWS'}]->(eve),
  (:Episodic {uuid: '5', name: 'chat', group_id: 'a'})-[:MENTIONS]->(ann)"""
LAYOUTS = {
    "langchain": "(:Document {id: 'd'})-[:MENTIONS]->(:Person {id: 'Ann'})"
    "-[:MENTIONS]->(:City {id: 'Ely'})",
    "llamaindex": "(:__Node__:Chunk {id: 'd'})"
    "-[:MENTIONS]->(:__Node__:__Entity__:Person {id: 'Ann'})"
    "-[:MENTIONS]->(:__Node__:__Entity__:Chunk:City {id: 'Ely', name: 'Ely'})",
    "graphrag": "(:__KGBuilder__:Chunk)"
    "<-[:FROM_CHUNK]-(:__KGBuilder__:__Entity__:Person {name: 'Ann'})"
    "-[:MENTIONS]->(:__KGBuilder__:__Entity__:City {name: 'Ely'})",
}


@pytest.fixture
def run_query(driver, servers):
    def execute_query(text, **parameters):
        return [tuple(row) for row in driver.execute_query(text, parameters).records]

    before = [row[0] for row in execute_query(f"{MATCH_EXTERNAL_NODES} RETURN elementId(n)")]
    yield execute_query
    execute_query(
        f"{MATCH_EXTERNAL_NODES} AND NOT elementId(n) IN $before DETACH DELETE n", before=before
    )


def read_external_graph(run_query):
    nodes = run_query(
        f"{MATCH_EXTERNAL_NODES} RETURN elementId(n) AS id, labels(n), properties(n) ORDER BY id"
    )
    edges = (
        f"{MATCH_EXTERNAL_NODES} MATCH (n)-[r]->() "
        f"RETURN elementId(r) AS id, type(r), properties(r) ORDER BY id"
    )
    return nodes, run_query(edges)


def test_attach_graphiti_tenant_write_back_and_detach_round_trip(run_query, backend, store):
    run_query(GRAPHITI)
    before = read_external_graph(run_query)
    dry = backend.run_json("attach", GRAPH_URL, "--tenant", "a", "--dry-run")
    assert (dry["preset"], dry["read"], dry["skipped_relationships"]["invalidated"]) == (
        "graphiti",
        2,
        2,
    )
    assert dry["skipped_nodes"] == {"labelled Episodic": 1, "of another tenant": 1}
    assert store.sources() == []

    store.attach(GRAPH_URL, tenant="a")
    assert read_fact_property(store, "probability") == {
        ("1", "KNOWS", "3"): 0.5,
        ("2", "MENTIONS", "3"): 0.5,
    }
    assert read_entities(store)["2"] == ("Ann", ["Person"])
    store.label([("1", "KNOWS", "3", True)])
    store.merge("1", "2")
    assert [store.attach(GRAPH_URL, tenant="a", write_back=True).written_back for _ in "12"] == [
        2,
        0,
    ]
    annotated = (
        "MATCH ()-[r]->() WHERE r.kg_basis IS NOT NULL RETURN r.uuid, r.kg_probability, r.kg_basis"
    )
    assert sorted(run_query(annotated)) == [("e1", 1, "verdict"), ("e2", 0.5, "raw")]

    run_query("MATCH ()-[r {uuid: 'e1'}]->() SET r.expired_at = datetime()")
    assert store.attach(GRAPH_URL, tenant="a", write_back=True).facts.removed == 1
    assert [row[0] for row in run_query(annotated)] == ["e2"]
    run_query("MATCH ()-[r {uuid: 'e1'}]->() REMOVE r.expired_at")
    store.attach(GRAPH_URL, tenant="a")
    assert backend.run_json("detach")["cleaned"] == 1
    assert (read_external_graph(run_query), store.status().facts) == (before, 0)


@pytest.mark.parametrize("preset", LAYOUTS)
def test_attach_skips_library_internal_labels(run_query, embedded_store, preset):
    run_query(f"CREATE {LAYOUTS[preset]}")
    assert embedded_store.attach(GRAPH_URL).preset == preset
    assert list(read_fact_property(embedded_store, "basis")) == [("Ann", "MENTIONS", "Ely")]
    assert read_entities(embedded_store) == {"Ann": (None, ["Person"]), "Ely": (None, ["City"])}


def test_attach_remembers_mapping_and_detach_drops_store(run_query, servers):
    run_query("""CREATE (a:Drug {code: 7, label: 'Aspirin'})-[:TREATS {p: 0.8}]->(:Ill {code: 7}),
        (a)-[:TREATS]->(:Ill {code: 8}), (a)-[:SOLD_BY]->(:Shop {code: 9}), (:Ill)""")
    before = read_external_graph(run_query)
    flags = ["--label=Drug", "--label=Ill", "--key=code", "--title=label", "--weight=p"]
    servers.run_json("attach", GRAPH_URL, *flags, "--confidence=0.3", "--write-back")
    assert servers.run_json("attach", GRAPH_URL)["sources"][0]["change"] == "unchanged"
    with servers.open() as store:
        assert read_fact_property(store, "probability") == {
            ("7 (Drug)", "TREATS", "7 (Ill)"): 0.8,
            ("7 (Drug)", "TREATS", "8"): 0.3,
        }
        run_query("MATCH ()-[r:TREATS {p: 0.8}]->() SET r.p = 8")
        with pytest.raises(InputError, match=r"\[TREATS\] 7 \(Ill\): the confidence must"):
            store.attach(GRAPH_URL)
        run_query("MATCH ()-[r:TREATS {p: 8}]->() SET r.p = 0.8")
        store.detach(drop_store=True)
    assert read_external_graph(run_query) == before
    assert run_query("MATCH (n) RETURN count(n)") == [(len(before[0]),)]
    assert run_query("SHOW INDEXES YIELD name WHERE name STARTS WITH 'kg_'") == []


def test_attach_counts_joined_nodes_and_accepts_several_keys(run_query, embedded):
    run_query("CREATE (:Staff {name: 'Sam', no: 1})-[:LEADS]->(:Staff {name: 'Sam', no: 2})")
    run_query("MATCH (sam:Staff {no: 1}) CREATE (sam)-[:IN]->(:Team {name: 'Sales'})")
    assert embedded.run_json("attach", GRAPH_URL, "--dry-run")["joined_nodes"] == 1
    report = embedded.run_json("attach", GRAPH_URL, "--key", "no", "--key", "name")
    assert (report["joined_nodes"], report["entities"], report["read"]) == (0, 3, 2)


def test_attach_again_keeps_names_and_rejects_mistyped_options(run_query, driver, embedded_store):
    run_query(
        "CREATE (:Planet {id: 'Mercury'})-[:ORBITS]->(:Star {id: 'Vega'}), "
        "(:Q {id: 1})-[:R]->(:Q {id: 2})"
    )
    embedded_store.attach(GRAPH_URL)
    embedded_store.label([("Mercury", "ORBITS", "Vega", False)])
    revision = embedded_store.status().revision
    assert embedded_store.attach(driver, write_back=True).written_back == 2
    assert embedded_store.status().revision == revision
    run_query("CREATE (:Element {id: 'Mercury'})")
    assert embedded_store.attach(driver).facts.added == 0
    assert {"Mercury", "Mercury (Element)"} <= read_entities(embedded_store).keys()
    for typo, error_type in (
        ({"labels": "Plnet"}, NotEnoughDataError),
        ({"weight": "ww"}, InputError),
    ):
        with pytest.raises(error_type, match=r"no facts|no relationship"):
            embedded_store.attach(driver, **typo)
    embedded_store.attach(driver, source="q", labels="Q", write_back=True)
    assert [embedded_store.detach(source_name).cleaned for source_name in ("q", None)] == [1, 1]


def test_attach_clears_only_stale_annotations(run_query, servers, embedded_store):
    run_query("""UNWIND ['a', 'b'] AS g
        CREATE (p:Person {id: g + 1, group_id: g})-[:KNOWS]->(:Person {id: g + 2, group_id: g}),
          (p)-[:OWNS]->(:Pet {id: g + 3, group_id: g}),
          (p)-[:DRIVES]->(:Car {id: g + 4, group_id: g})""")

    def list_annotated_types(tenant):
        query = "MATCH ({group_id: $g})-[r]->() WHERE r.kg_basis IS NOT NULL RETURN type(r)"
        return sorted(row[0] for row in run_query(query, g=tenant))

    servers.run_json("attach", GRAPH_URL, "--tenant=b", "--write-back")
    options = {"source": "own", "tenant": "a"}
    embedded_store.attach(GRAPH_URL, **options, write_back=True)
    embedded_store.attach(
        GRAPH_URL, source="cars", tenant="a", labels=["Person", "Car"], write_back=True
    )
    embedded_store.attach(GRAPH_URL, **options, labels="Person")
    run_query("MATCH (n:Pet {group_id: 'a'}) REMOVE n.id")
    assert embedded_store.attach(GRAPH_URL, **options, write_back=True).written_back == 1
    assert list_annotated_types("a") == ["DRIVES", "KNOWS"]

    embedded_store.attach(GRAPH_URL, source="cars", labels="Person")
    embedded_store.detach("cars")
    assert "DRIVES" not in list_annotated_types("a")
    assert list_annotated_types("b") == ["DRIVES", "KNOWS", "OWNS"]


def test_attach_neither_stores_nor_forwards_password(
    run_query, servers, embedded_store, monkeypatch
):
    run_query(f"CREATE {LAYOUTS['langchain']}")
    password = os.environ["NEO4J_PASSWORD"]
    monkeypatch.setenv("NEO4J_URI", "bolt://store.invalid")
    with pytest.raises(StorageError, match="was not sent"):
        embedded_store.attach(GRAPH_URL)
    report = embedded_store.attach(
        GRAPH_URL.replace("://", f"://neo4j:{password}@"), write_back=True
    )
    assert password not in repr((report, embedded_store.cypher("MATCH (s:KgSource) RETURN s")))
    monkeypatch.setenv("KGSTORE_OTHER_PASSWORD", password)
    assert embedded_store.detach().cleaned == 1


def test_export_to_neo4j_uses_native_labels_and_types(run_query, store):
    facts = [(name, name, "b", 0.4) for name in (*AWKWARD_NAMES, "FACT")]
    store.add(facts, types={"b": ["KgEntity", "x\\u0060y"]})
    for _ in range(2):
        assert store.export(GRAPH_URL).facts == len(facts)
    rows = run_query("MATCH (s:KgExported)-[r]->(o) RETURN s.name, type(r), o.name, r.probability")
    assert sorted(rows) == sorted([*facts[:-1], ("FACT", "FACT_", "b", 0.4)])
    [(labels,)] = run_query("MATCH (n:KgExported {name: 'b'}) RETURN labels(n)")
    assert (sorted(labels), store.status().facts) == (
        ["KgEntity_", "KgExported", "x\\u0060y"],
        len(facts),
    )


@pytest.mark.parametrize("library", ["LangChain", "LlamaIndex", "neo4j-graphrag"] if PEERS else [])
def test_attach_graph_written_by_library_end_to_end(run_query, servers, library, tmp_path):
    def write_facts(facts):
        (file := tmp_path / "facts.gz").write_bytes(
            gzip.compress("\n".join(map("\t".join, facts)).encode())
        )
        subprocess.run(
            [PEERS, ROOT / "benchmarks/peers/neo4j_writers.py", library, file], check=True
        )

    write_facts(generate_families(8))
    with servers.open() as store:
        assert store.attach(GRAPH_URL).read == len(generate_families(8))
        store.train(dim=4, minutes=0.05)
        write_facts([("Ann", "knows", "Bob")])
        before = read_external_graph(run_query)
        store.attach(GRAPH_URL)
        store.audit(minutes=0.05)
        assert (
            store.attach(GRAPH_URL, write_back=True).written_back == len(generate_families(8)) + 1
        )
        assert run_query("MATCH ()-[r]->() WHERE r.kg_plausibility >= 0 RETURN count(r)") == [
            (len(generate_families(8)) + 1,)
        ]
        store.detach()
        assert (read_external_graph(run_query), store.sources()) == (before, [])
