"""`complete`, `find` and `cypher`."""

import random
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import pytest

from kgstore.errors import QueryError, UnknownNameError
from tests.support.helpers import ROOT, build_question_record, read_facts

FACTS = [
    ("Q40", "borders", "Italy", 0.9),
    ("Q40", "borders", "Serbia", 0.3),
    ("Q40", "borders", "Spain", 0.0),
    ("Q40", "capital", "Vienna", 0.8),
    ("Slovenia", "borders", "Italy", 0.6),
]


@pytest.fixture
def country_store(store):
    store.add(FACTS, titles={"Q40": "Austria"}, source="facts")
    return store


def get_fractions(rows):
    return [(row.subject, row.object, pytest.approx(row.share)) for row in rows]


def test_complete_normalizes_probabilities(country_store):
    assert get_fractions(country_store.complete("Q40", "borders")) == [
        ("Q40", "Italy", 0.75),
        ("Q40", "Serbia", 0.25),
    ]
    assert get_fractions(country_store.complete("Q40", top=2)) == [
        ("Q40", "Italy", 0.45),
        ("Q40", "Vienna", 0.4),
    ]
    reverse = country_store.complete("Italy", "borders", reverse=True)
    assert get_fractions(reverse) == [("Q40", "Italy", 0.6), ("Slovenia", "Italy", 0.4)]
    assert country_store.complete("Italy", "borders") == []


def test_complete_resolves_surface_forms(country_store):
    assert country_store.complete(" AUSTRIA ", "Borders") == country_store.complete(
        "Q40", "borders"
    )


def test_complete_suggests_similar_names(country_store):
    with pytest.raises(
        UnknownNameError, match=r"no entity 'Austira'; did you mean 'Q40' \(Austria\)"
    ):
        country_store.complete("Austira")
    with pytest.raises(UnknownNameError, match="no relation 'boarders'; did you mean 'borders'"):
        country_store.complete("Q40", "boarders")


def test_complete_rejects_ambiguous_title(country_store):
    country_store.add(titles={"Q41": "Austria"})
    with pytest.raises(UnknownNameError, match="more than one entity: 'Q40', 'Q41'"):
        country_store.complete("Austria")


@pytest.mark.server
@pytest.mark.parametrize("relation", ["borders", None])
@pytest.mark.parametrize(
    ("file", "end", "name"),
    [("complete", "subject", "Q40"), ("complete_reverse", "object", "Italy")],
)
def test_complete_equals_public_cypher_file(servers, driver, file, end, name, relation):
    with servers.open() as store:
        store.add(FACTS, titles={"Q40": "Austria"}, relation_titles={"borders": "is next to"})
        store.replay([build_question_record("Austria", "borders", "Italy", "Hungary")])
        completions = store.complete(name, relation, reverse=end == "object", top=10)
    text = (ROOT / "cypher" / f"{file}.cypher").read_text()
    records = driver.execute_query(text, {end: name, "relation": relation, "top": 10}).records
    assert len(completions) > 1
    assert [asdict(row) for row in completions] == [
        record.data() | {"share": pytest.approx(record["share"])} for record in records
    ]


def test_complete_top_is_prefix_of_all_rows(store):
    rng = random.Random(0)
    weights = [0, 1e-9, 0.5, 0.501, 0.502, 5 / 6, 1, 1, 1]
    store.add([("hub", rng.choice("abc"), f"e{n}", rng.choice(weights)) for n in range(150)])
    for relation in (None, "b"):
        all_rows = store.complete("hub", relation)
        assert len(all_rows) > 20
        for top in (1, 7, 20, 45, 70, 100, 200):
            top_rows = store.complete("hub", relation, top=top)
            assert [(row.relation, row.object) for row in top_rows] == [
                (row.relation, row.object) for row in all_rows[:top]
            ]
            assert [row.share for row in top_rows] == pytest.approx(
                [row.share for row in all_rows[:top]]
            )


def test_find_ranks_exact_then_prefix_then_word_matches(store):
    names = ["New York", "Yorkshire", "York", "Mayork", "Leeds"]
    store.add([(name, "r", "Q1") for name in names], titles={"Q1": "Duke of  York"})
    matches = [entity.name for entity in store.find("YORK")]
    assert matches == ["York", "Yorkshire", "New York", "Q1", "Mayork"]
    assert store.find("%") == []


def test_cypher_returns_plain_values(country_store):
    query = (
        "MATCH p = (s:KgEntity {name: $name})-[f:FACT]->(o:KgEntity) WHERE f.probability > $minimum"
        " RETURN o, f, p, size(f.sources) AS n"
    )
    [row] = country_store.cypher(query, {"name": "Q40", "minimum": 0.85, "unused": 1})
    assert row["o"] == {"name": "Italy", "types": [], "search": "|italy|"}
    assert row["f"] == {
        "relation": "borders",
        "sources": ["facts"],
        "confidence": 0.9,
        "probability": 0.9,
        "basis": "raw",
    }
    assert (row["p"]["relationships"], row["p"]["nodes"][1]) == ([row["f"]], row["o"])
    assert country_store.cypher("UNWIND [1, 2] AS n RETURN sum(n) AS total;") == [{"total": 3}]


def test_cypher_cli_parameters_are_strings_unless_json(embedded, embedded_store):
    embedded_store.add(FACTS)
    options = ["--param", "a=007", "--param", "b:=[7]"]
    assert embedded.run_json("cypher", "RETURN $a AS a, $b AS b", *options) == [
        {"a": "007", "b": [7]}
    ]
    assert "needs a value for $b" in embedded.run_failing("cypher", "RETURN $b")


@pytest.mark.parametrize(
    "query",
    [
        "MATCH (e:KgEntity) DETACH DELETE e",
        "MATCH (e:KgEntity) SET e.title = 'x'",
        "CREATE (:KgEntity {name: 'new'})",
        "RETURN 1; MATCH (e:KgEntity) DETACH DELETE e",
        "COPY (MATCH (e:KgEntity) RETURN e.name) TO 'out.csv'",
        "/* RETURN */ PROFILE COPY (RETURN 1) TO 'out.csv'",
        "EXPORT DATABASE 'out.csv'",
        "WITH 1 AS n LOAD /**/ FROM 'in.csv' RETURN *",
        "LOAD CSV FROM 'file:///in.csv' AS row RETURN row",
        "CALL threads=1",
        "CALL read_csv_serial('in.csv') RETURN *",
    ],
)
def test_cypher_read_only_rejects_writes_and_file_access(country_store, query):
    Path("in.csv").write_text("a\n1\n")
    before = read_facts(country_store), country_store.status()
    with pytest.raises(QueryError, match=r"write=True|one statement"):
        country_store.cypher(query)
    assert (read_facts(country_store), country_store.status()) == before
    assert not Path("out.csv").exists()


def test_cypher_keeps_all_rows_of_filtered_multi_edge_pattern(store):
    steps = [(str(n), "next", str(n + 1)) for n in range(29)]
    store.add(steps, [(o, "back", s) for s, _, o in steps], types={str(n): "low" for n in range(9)})
    step = "-[:FACT {relation: 'next'}]->(:KgEntity)"
    for query, count in {
        f"MATCH (x:KgEntity){step * 5} RETURN *": 25,
        f"MATCH p = (x:KgEntity){step * 2} WHERE 'low' IN x.types OR x.name = '20' RETURN x": 10,
        f"MATCH (x:KgEntity) WHERE (x){step * 3} "
        f"AND NOT EXISTS {{ MATCH (x){step * 6} }} RETURN x": 3,
        f"MATCH (x:KgEntity) OPTIONAL MATCH (x){step * 3}-->(y) "
        "WITH x, y WHERE y.name = '29' RETURN x": 1,
    }.items():
        rows = store.cypher(query)
        assert [list(row) for row in rows] == [["x"]] * count, query
    start = f"MATCH (x:KgEntity){step * 5} WHERE x.name ENDS WITH '13' OR x.name = '20' "
    assert len(store.cypher(f"{start} RETURN x")) == 2
    two_hops = "MATCH (x:KgEntity {name: '9'})-[:FACT]->()-[:FACT]->() UNWIND [1] AS u"
    assert [row["n"] for row in store.cypher(f"{two_hops} WITH *, count(*) AS n RETURN *")] == [4]
    assert len(store.cypher(f"{two_hops} WITH DISTINCT * RETURN * UNION {two_hops} RETURN *")) == 1
    assert len(store.cypher("MATCH (:KgEntity {name: '0'})-->()-->(x {name: '2'}) RETURN *")) == 1


def test_cypher_ignores_keywords_in_strings_and_comments(country_store):
    assert country_store.cypher("RETURN 'a; LOAD FROM $b' AS t // CALL x;") == [
        {"t": "a; LOAD FROM $b"}
    ]


LOOPS = " ".join(f"UNWIND range(1, 2000) AS {name}" for name in "abcd")
SLOW_QUERY = f"{LOOPS} RETURN max(a + b + c + d)"


def wait_for_slow_queries(driver, count):
    listing = (
        "SHOW TRANSACTIONS YIELD currentQuery AS q WHERE q STARTS WITH 'UNWIND range' RETURN q"
    )
    for _ in range(300):
        if len(driver.execute_query(listing).records) == count:
            return
        time.sleep(0.1)
    pytest.fail(f"the server never had {count} long-running queries")


def test_cypher_stops_at_timeout(backend, country_store, request):
    with pytest.raises(QueryError, match="stopped"):
        country_store.cypher(SLOW_QUERY, timeout=0.2)
    driver = backend.graph and request.getfixturevalue("driver")
    if driver:
        wait_for_slow_queries(driver, 0)


def test_cypher_stops_on_sigint(backend, country_store, request):
    driver = backend.graph and request.getfixturevalue("driver")
    command = [
        sys.executable,
        "-m",
        "kgstore",
        *backend.flags,
        "cypher",
        SLOW_QUERY,
        "--timeout",
        "60",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        if driver:
            wait_for_slow_queries(driver, 1)
        else:
            time.sleep(3)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=20)[1]
    assert (process.returncode, "Traceback" in errors) == (1, False), errors
    if driver:
        wait_for_slow_queries(driver, 0)


def test_refresh_repairs_manual_writes(country_store):
    before = read_facts(country_store), country_store.status().entities
    for query in (
        "MATCH ()-[f:FACT {relation: 'capital'}]->() SET f.probability = 0.1",
        "MATCH (e:KgEntity {name: 'Serbia'}) DETACH DELETE e",
        "MATCH (e:KgEntity {name: 'Spain'}) "
        "CREATE (e)-[:FACT {relation: 'x'}]->(:KgEntity {name: 'y'})",
        "MATCH (s:KgEntity {name: 'Slovenia'})-[:FACT]->(o) "
        "CREATE (s)-[:FACT {relation: 'borders'}]->(o)",
    ):
        country_store.cypher(query, write=True)
    country_store.refresh()
    assert (read_facts(country_store), country_store.status().entities) == before


@pytest.mark.parametrize("reverse", [False, True])
def test_complete_top_is_prefix_of_all_rows_for_hub(store, reverse):
    facts = [("hub", f"r{n % 3}", f"e{n % 1501}", (n % 7 + 1) / 8) for n in range(2500)]
    store.add([(*(fact[2::-1] if reverse else fact[:3]), fact[3]) for fact in facts])
    all_rows = store.complete("hub", reverse=reverse)
    assert len(all_rows) > 2000
    assert store.complete("hub", reverse=reverse, top=12) == all_rows[:12]
    relation_rows = store.complete("hub", "r1", reverse=reverse)
    assert relation_rows
    for _ in range(5):
        assert store.complete("hub", "r1", reverse=reverse, top=900) == relation_rows
