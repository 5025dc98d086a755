"""`cypher`: what a read-only query may be, and its timeout."""

import os
import random
import signal
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore import KgstoreError
from kgstore.errors import QueryError
from kgstore.storage.graph.ladybug.child_process import call_in_subprocess
from kgstore.storage.graph.query_guard import validate_query
from tests.support.helpers import read_facts

CYPHER_25_READS = [
    "LET x = 1 RETURN x",
    "WHEN false THEN RETURN 2 AS x ELSE RETURN 1 AS x",
    "USE neo4j RETURN 1 AS x",
    "FILTER true RETURN 1 AS x",
    "RETURN 0 AS y NEXT RETURN y + 1 AS x",
    "FOR x IN [1] RETURN x",
    "{ RETURN 1 AS x } UNION { RETURN 1 AS x }",
    "ORDER BY 1 LIMIT 1 RETURN 1 AS x",
    "OFFSET 0 RETURN 1 AS x",
    "OPTIONAL CALL () { RETURN 1 AS x } RETURN x",
    "SHOW FUNCTIONS YIELD name WHERE name = 'pi' RETURN count(*) AS x",
    "CALL db.ping() YIELD success RETURN 1 AS x",
    "CALL `db`.index.fulltext.listAvailableAnalyzers() YIELD analyzer RETURN DISTINCT 1 AS x",
    "CALL dbms.components() YIELD name RETURN DISTINCT 1 AS x",
    "MATCH (e:$all(['KgEntity']) {name: 'a'}) RETURN count(e) AS x",
    "LET call = 1, load = 2 WITH call, load WITH call WHERE (call > 0) RETURN call AS x",
    "RETURN toInteger(s'{$one}') AS x",
]
SIDE_EFFECTS = [
    "CYPHER 25 LET x = 1 LOAD CSV FROM 'file:///in.csv' AS row RETURN row",
    "CYPHER 5 runtime=slotted PROFILE COPY (RETURN 1) TO 'out.csv'",
    "CYPHER 25 { LOAD CSV WITH HEADERS FROM 'file:///in.csv' AS row RETURN row }",
    """CYPHER 25 RETURN s"{COUNT { LOAD CSV FROM 'file:///in.csv' AS row RETURN row }}" """,
    "WITH 1 AS n LIMIT 1LOAD FROM 'in.csv' RETURN *",
    "WITH 1 AS n LOAD\u180eFROM 'in.csv' RETURN *",
    "WITH 1 AS n LOAD WITH HEADERS (a INT64) FROM 'in.csv' RETURN *",
    "CYPHER 25 OPTIONAL CALL apoc.load.json('in.csv') YIELD value RETURN value",
    "CALL `read_csv_serial`('in.csv') RETURN *",
    "RETURN apoc.cypher.runFirstColumnSingle('RETURN 1', {})",
    "CALL db.clearQueryCaches",
    "SHOW TRANSACTIONS YIELD transactionId AS t TERMINATE TRANSACTIONS t YIELD message RETURN t",
    "CYPHER 5 UNWIND [1] AS n CREATE (:KgEntity {name: 'new'})",
    "MATCH (e:KgEntity) WHERE " + "e.name = 'a' OR " * 80 + "true SET e.title = 'x'",
]
SLOW_TO_PLAN = {
    "parentheses": "RETURN " + "(" * 3000 + "1" + ")" * 3000,
    "chain": "MATCH (a:KgEntity)" + "-[:FACT]->(:KgEntity)" * 40 + " RETURN a.name",
    "star": "MATCH (a)" + ", (a)--()" * 14 + " RETURN a.name",
    "aliases": "MATCH (a:KgEntity) WITH a.value AS x" + " WITH x + x AS x" * 30 + " RETURN x",
    "constant": "RETURN levenshtein(repeat('a', 400000), repeat('b', 400000))",
}


@pytest.fixture
def one_fact(store):
    store.add([("a", "r", "b")])
    return store


@pytest.mark.server
def test_cypher_accepts_read_only_cypher_25_on_neo4j(servers):
    with servers.open() as store:
        store.add([("a", "r", "b")])
        versions = store.cypher("CALL dbms.components() YIELD versions RETURN versions")
        if not any("25" in row["versions"] for row in versions):
            pytest.skip("the server has no Cypher 25")
        for query in CYPHER_25_READS:
            assert store.cypher(f"CYPHER 25 {query}", {"one": 1}) == [{"x": 1}], query
        assert store.cypher("CYPHER 25 FINISH") == []
        for query in ("LET x = 1 INSERT (:KgEntity)", "{ MATCH (e:KgEntity) SET e.title = 'x' }"):
            with pytest.raises(QueryError, match="write=True"):
                store.cypher(f"CYPHER 25 {query}")


@pytest.mark.parametrize("query", CYPHER_25_READS)
def test_validate_query_accepts_read_only_cypher_25(query):
    expected = {"one": 1} if "$one" in query else {}
    assert validate_query(query, {"one": 1}, write=False) == expected


def test_cypher_accepts_pre_parser_options(one_fact):
    for options in ("CYPHER 5", "/* x */ cypher 5 runtime=slotted\n", "CYPHER planner = cost"):
        assert one_fact.cypher(f"{options} RETURN 1 AS x") == [{"x": 1}]


def test_cypher_names_the_syntax_that_the_embedded_engine_lacks(embedded_store):
    embedded_store.add([("a", "r", "b")])
    assert embedded_store.cypher("CYPHER 25 RETURN 1 AS x") == [{"x": 1}]
    for query, syntax in {
        "CYPHER 25 LET x = 1 RETURN x": "LET",
        "USE neo4j RETURN 1": "USE",
        "MATCH (e:KgEntity) FILTER e.name = 'a' RETURN e": "FILTER",
        "RETURN 1 AS x NEXT RETURN x": "NEXT",
        "CALL db.labels()": "CALL DB",
    }.items():
        with pytest.raises(QueryError, match=f"embedded engine does not support '{syntax}'"):
            embedded_store.cypher(query)


def test_cypher_refuses_side_effects_without_write(one_fact):
    Path("in.csv").write_text("a\n1\n")
    facts_before = read_facts(one_fact)
    for query in SIDE_EFFECTS:
        with pytest.raises(QueryError, match="write=True"):
            one_fact.cypher(query)
    assert read_facts(one_fact) == facts_before
    assert not Path("out.csv").exists()


def test_cypher_ends_a_comment_where_the_guard_does(one_fact):
    assert one_fact.cypher("RETURN 1 /***/ + 2 /* */ AS x") == [{"x": 3}]


def test_cypher_never_substitutes_a_parameter_into_a_string(embedded_store):
    embedded_store.add([("a", "r", "b")])
    with pytest.raises(QueryError, match="pass it as a parameter"):
        embedded_store.cypher("RETURN 'to_json($x)', $x", {"x": '"text"'})


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"'\"`{}\\/*$;=. s1", "CYPHER ", "CALL ", "LOAD "])).map("".join))
def test_validate_query_accepts_any_text_or_raises_query_error(query):
    try:
        assert validate_query(query, {}, write=False) == {}
    except QueryError as error:
        assert str(error)


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize("shape", SLOW_TO_PLAN)
def test_cypher_timeout_stops_parsing_and_planning(embedded_store, shape, write):
    embedded_store.add([("a", "r", "b")])
    with pytest.raises(QueryError, match=r"stopped after its timeout of 0\.7 s|too deeply nested"):
        embedded_store.cypher(SLOW_TO_PLAN[shape], write=write, timeout=0.7)
    embedded_store.add([("c", "r", "d")])
    assert len(read_facts(embedded_store)) == 2
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    for process_id in children.read_text().split() if children.exists() else ():
        assert b"child_process" not in Path(f"/proc/{process_id}/cmdline").read_bytes()


def test_call_in_subprocess_reports_a_crash_as_a_query_error():
    with pytest.raises(QueryError, match=r"too deeply nested.*SIGSEGV"):
        call_in_subprocess(partial(signal.raise_signal, signal.SIGSEGV), timeout=60)


def test_cypher_runs_a_complex_read_and_a_complex_write(one_fact):
    match = "MATCH (e:KgEntity) WHERE " + "e.name = 'z' OR " * 80 + "e.name = $name"
    one_fact.cypher(f"{match} SET e.title = 'A'", {"name": "a"}, write=True)
    assert one_fact.cypher(f"{match} RETURN e.title AS title", {"name": "a"}) == [{"title": "A"}]


def test_cypher_starts_no_subprocess_for_an_ordinary_query(embedded_store, monkeypatch):
    embedded_store.add([("a", "r", "b")])
    monkeypatch.setattr("sys.executable", "/missing")
    assert len(read_facts(embedded_store)) == 1
    query = "UNWIND range(1, 3) AS n MATCH (a:KgEntity)--(b)--(c)--(d) RETURN count(*) AS n"
    assert embedded_store.cypher(query) == [{"n": 6}]


@pytest.mark.parametrize("command", ["cypher", "ask"])
def test_timeout_bounds_the_wait_for_the_lock(embedded, embedded_store, command):
    embedded_store.add([("a", "r", "b")])
    with (
        embedded_store._graph.writing(),
        embedded.open() as reader,
        pytest.raises(KgstoreError, match="timed out after"),
    ):
        getattr(reader, command)("RETURN 1", timeout=1.5)


def test_cypher_counts_walks_over_filtered_edges_as_an_oracle_does(embedded_store):
    generator = random.Random(0)
    names = [str(number) for number in range(40)]
    facts = {(*generator.sample(names, 2), generator.choice("rs")) for _ in range(120)}
    embedded_store.add([(subject, relation, object_) for subject, object_, relation in facts])
    for _ in range(25):
        pattern, walk_counts = "(x:KgEntity)", Counter(names)
        for relation in generator.choices("rs", k=generator.randint(2, 4)):
            is_forward = generator.random() < 0.7
            edge = f"-[:FACT {{relation: '{relation}'}}]-"
            pattern += f"{edge}>(:KgEntity)" if is_forward else f"<{edge}(:KgEntity)"
            previous_counts, walk_counts = walk_counts, Counter()
            for *ends, fact_relation in facts:
                start, end = ends if is_forward else ends[::-1]
                walk_counts[end] += previous_counts[start] * (fact_relation == relation)
        assert (
            len(embedded_store.cypher(f"MATCH {pattern} RETURN x.name")) == walk_counts.total() > 0
        )
