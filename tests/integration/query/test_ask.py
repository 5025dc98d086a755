"""`ask`, against the enumeration of worlds."""

import random
from collections import defaultdict
from itertools import product

import pytest

from kgstore import GraphDistribution, KgstoreError
from kgstore.errors import QueryError
from tests.support.helpers import (
    AWKWARD_NAMES,
    build_prompt_record,
    generate_families,
    read_fact_property,
    read_facts,
)
from tests.support.query_stores import open_shared_store
from tests.support.reference_worlds import NAMES, RELATIONS, RandomQuery, enumerate_worlds

DIAMOND = [("a", "r", "b", 0.5), *[(s, "r", o, 1.0) for s, o in ("bc", "bd", "ce", "de")]]


def generate_facts(rng, count):
    triples = rng.sample(list(product(NAMES, RELATIONS, NAMES)), count)
    return [(*triple, rng.choice([0.2, 0.35, 0.5, 0.9, 1.0])) for triple in triples]


def add_facts(store, facts):
    store.add(facts, titles={name: name.upper() for name in NAMES}, source="random")


def assert_answers(store, query, worlds, **options):
    probabilities, counts = query.compute_answers(worlds)
    rows = {
        tuple(row[node] for node in query.returned): row
        for row in store.ask(query.to_cypher(), **options)
    }
    assert rows.keys() == (probabilities.keys() if query.returned else {()}), query.to_cypher()
    for key, row in rows.items():
        expected = {"probability": probabilities[key]} | ({"n": counts[key]} if query.count else {})
        assert row["exact"]
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-9), (
            query.to_cypher()
        )
    return sum(0 < probability < 0.999 for probability in probabilities.values())


@pytest.mark.parametrize("seed", range(4))
def test_ask_equals_world_enumeration(store, seed, monkeypatch):
    monkeypatch.setattr("kgstore.query_engine.expansion._PRUNING_ROW_THRESHOLD", [0, 64][seed % 2])
    rng = random.Random(seed)
    add_facts(store, facts := generate_facts(rng, 8))
    worlds = enumerate_worlds([[({fact[:3]}, fact[3])] for fact in facts])
    assert sum(assert_answers(store, RandomQuery.from_rng(rng), worlds) for _ in range(30)) > 5


@pytest.mark.parametrize("seed", range(3))
def test_ask_equals_world_enumeration_with_symmetric_and_exclusive_facts(embedded_store, seed):
    rng = random.Random(seed)
    facts = [(*fact[:3], min(0.8, fact[3])) for fact in generate_facts(rng, 6)]
    add_facts(
        embedded_store, [*facts, ("a", "r", "b", 0.6), ("a", "r", "c", 0.7), ("b", "s", "c", 0.3)]
    )
    embedded_store.add(
        [(o, r, s, 0.1) for s, r, o in read_fact_property(embedded_store, "basis") if r == "s"]
    )
    embedded_store.schema({"relations": {"r": {"single_valued": True}, "s": {"symmetric": True}}})
    choices = defaultdict(dict)
    for (s, r, o), probability in read_fact_property(embedded_store, "probability").items():
        edges = frozenset([(s, r, o), (o, r, s)] if r == "s" else [(s, r, o)])
        choices[edges if r == "s" else s][edges] = probability
    worlds = enumerate_worlds([list(choice.items()) for choice in choices.values()])
    assert (
        sum(assert_answers(embedded_store, RandomQuery.from_rng(rng), worlds) for _ in range(25))
        > 10
    )


def test_ask_with_prompt_keeps_correlations(store):
    rng = random.Random(0)
    facts = [fact[:3] for fact in generate_facts(rng, 9)]
    graphs = [rng.sample(facts, rng.randint(0, 7)) for _ in range(70)]
    store.replay([build_prompt_record("p", *graphs), build_prompt_record("q", [["a", "r", "z"]])])
    store.label([(*facts[0], False)])
    add_facts(store, [("b", "s", "y", 1.0)])
    distribution = GraphDistribution.from_samples(graphs)
    worlds = distribution.marginalize(lambda graph: graph)
    queries = (RandomQuery.from_rng(rng) for _ in range(20))
    queries = (query for query in queries if "*0" not in query.to_cypher())
    assert sum(assert_answers(store, query, worlds, prompt="p") for query in queries) > 10


def test_ask_counts_shared_edge_once(backend, store):
    store.add(DIAMOND)
    query = "MATCH (:KgEntity {name: $from})-[:FACT*3]->(x) RETURN x.name AS x"
    assert backend.run_json("ask", query, "--param", "from=a") == [
        {"x": "e", "probability": 0.5, "exact": True}
    ]
    [row] = store.ask(query, {"from": "a"}, why=3)
    paths = [[fact["object"] for fact in proof["facts"]] for proof in row["proofs"]]
    assert sorted(paths) == [[*"bce"], [*"bde"]]
    [fact] = row["decisive"]
    assert (fact["object"], fact["if_true"], fact["if_false"]) == ("b", 1, 0)
    output = backend.run("ask", query, "--param", "from=a", "--why", 1).stdout
    assert "Check a [r] b (0.50): 1.000 if true, 0.000 if false" in output


def test_ask_decisive_fact_predicts_effect_of_verdict(embedded_store):
    add_facts(embedded_store, generate_facts(random.Random(4), 12))
    query = "MATCH (x {name: 'a'})-[*2..3]-({name: 'b'}) WHERE NOT (x)-[{relation: 's'}]->(x)"
    [row] = embedded_store.ask(query, why=20)
    assert len(row["decisive"]) > 3
    for fact in row["decisive"][:4]:
        for verdict, expected in ((True, fact["if_true"]), (False, fact["if_false"])):
            embedded_store.label(
                [(fact["subject"], fact["relation"], fact["object"], verdict)], source="v"
            )
            assert embedded_store.ask(query)[0]["probability"] == pytest.approx(expected)


def add_exclusive_facts(store, **born_options):
    store.add(
        [
            ("x", "born", "1900", 0.6),
            ("x", "born", "1901", 0.3),
            ("x", "born", "1700", 0.2),
            ("p", "wed", "q", 0.4),
            ("q", "wed", "t", 0.4),
            ("t", "wed", "u", 0.4),
        ]
    )
    store.add([("y", "born", "1800"), ("y", "born", "1700")])
    born = {"single_valued": True, **born_options}
    store.schema({"relations": {"born": born, "wed": {"single_valued": True, "symmetric": True}}})


def get_joint_probability(store, subject, *objects):
    query = "MATCH (s {name: $s})-->({name: $o[0]}), (s)-->({name: $o[1]})"
    return store.ask(query, {"s": subject, "o": objects})[0]["probability"]


@pytest.fixture(scope="module")
def exclusive_store(tmp_path_factory):
    with open_shared_store(tmp_path_factory) as store:
        add_exclusive_facts(store)
        yield store


@pytest.mark.parametrize(
    ("names", "expected"),
    [(("x", "1900", "1901"), 0), (("y", "1800", "1700"), 1), (("q", "p", "t"), 0)],
)
def test_ask_conflicting_objects_are_exclusive_unless_certain(exclusive_store, names, expected):
    assert get_joint_probability(exclusive_store, *names) == expected


@pytest.mark.parametrize("estimate", [False, True])
def test_ask_lists_edges_of_one_to_one_relation(exclusive_store, estimate):
    query = "MATCH (a)-[{relation: 'wed'}]->(b) RETURN a, b"
    assert len(exclusive_store.ask(query, estimate=estimate)) == 6


def test_ask_rejects_answer_with_conflicts_at_both_ends(exclusive_store):
    with pytest.raises(QueryError, match="single-valued both ways"):
        exclusive_store.ask("MATCH ({name: 'p'})-[*3]->({name: 'u'})")


def test_ask_objects_within_tolerance_are_not_exclusive(embedded_store):
    add_exclusive_facts(embedded_store, numeric=True, tolerance=0.01)
    assert get_joint_probability(embedded_store, "x", "1900", "1901") == pytest.approx(0.3)
    assert get_joint_probability(embedded_store, "x", "1901", "1700") == 0


def test_ask_matches_inverse_triple_as_same_event(embedded_store):
    embedded_store.add([("a", "knows", "b", 0.5), ("a", "owns", "c", 0.25)])
    embedded_store.schema(
        {"relations": {"knows": {"symmetric": True}, "owned by": {"inverse": "owns"}}}
    )
    query = "MATCH ({name: 'b'})-->(a)<-[{relation: 'owned by'}]-(), (a)-->({name: 'b'})"
    assert embedded_store.ask(query)[0]["probability"] == 0.125
    assert embedded_store.ask("MATCH ({name: 'b'})-[f]-() RETURN count(f) AS n")[0]["n"] == 0.5


def test_ask_subquery_hides_later_variable(embedded_store):
    embedded_store.add([("m", "r", "n", 0.5), ("n", "s", "o", 0.6), ("n", "s", "p", 0.5)])
    query = "MATCH ({name: 'm'})-->(b) WHERE NOT EXISTS { (b)-->(c) } MATCH (c {name: 'm'})"
    [row] = embedded_store.ask(query, why=1)
    assert row["probability"] == pytest.approx(0.1)
    assert [fact["object"] for fact in row["proofs"][0]["unless"]] == ["o", "p"]


def test_ask_with_prompt_finds_only_possible_proof(embedded_store):
    halves = [[("a", "r", f"m{n}") for n in range(13)], [(f"m{n}", "r", "z") for n in range(13)]]
    embedded_store.replay(
        [build_prompt_record("p", *halves * 3, [("a", "r", "k"), ("k", "r", "z")])]
    )
    [row] = embedded_store.ask("MATCH ({name: 'a'})-[*2]->({name: 'z'})", prompt="p", why=1)
    assert row["probability"] == row["proofs"][0]["probability"] == 1 / 7


@pytest.mark.server
def test_ask_syntax_matches_neo4j(servers):
    with servers.open() as store:
        store.add(
            [fact[:3] for fact in DIAMOND] + [("e", "s", name) for name in ("X-2", "X-d", "😀")]
        )
        for query in (
            r"MATCH (x:KgEntity) WHERE x.name =~ 'X-\d' OR x.name = '\uD83D\uDE00' RETURN x.name",
            "MATCH (x WHERE x.name < 'c')-[f:FACT WHERE f.relation = 'r']->{1,2}(y) "
            "RETURN y {.name} AS y",
            "MATCH p = ()-[:FACT*3]->() RETURN [p IN nodes(p)[1..-1] | {n: p.name}] AS inner",
            "MATCH (x:KgEntity) WHERE EXISTS { MATCH (x)-[:FACT]->(y) RETURN y } RETURN x.name",
            "MATCH (x:KgEntity) WHERE NOT ((x)-[:FACT]->({name: toLower('E')}) "
            "OR (x)<-[:FACT]-()) RETURN x",
            "MATCH ()-[f]->() WHERE f:FACT RETURN startNode(f).search, round(f.probability / 8, 2)",
        ):
            expected = store.cypher(query)
            rows = [{name: row[name] for name in expected[0]} for row in store.ask(query)]
            assert expected, query
            assert all(row in rows for row in expected), query
            assert all(row in expected for row in rows), query


def test_ask_estimate_interval_has_nominal_coverage(embedded_store):
    add_facts(
        embedded_store, [(*fact[:3], fact[3] / 2) for fact in generate_facts(random.Random(0), 14)]
    )
    embedded_store.schema({"relations": {"r": {"single_valued": True}}})
    query = "MATCH ({name: 'a'})-[*1..3]-({name: 'b'})"
    exact = embedded_store.ask(query)[0]["probability"]
    rows = [embedded_store.ask(query, estimate=True, seed=seed)[0] for seed in range(200)]
    assert 0.1 < exact < 0.9
    assert not any(row["exact"] for row in rows)
    assert 181 <= sum(row["interval"][0] <= exact <= row["interval"][1] for row in rows) <= 198
    assert embedded_store.ask(query, estimate=True, seed=7) == [rows[7]]


@pytest.fixture(scope="module")
def dense_store(tmp_path_factory):
    """A clique, whose nodes are almost surely connected, with one bridge from the node `out`."""
    clique = [(f"n{high}", "r", f"n{low}", 0.5) for high in range(60) for low in range(high)]
    with open_shared_store(tmp_path_factory) as store:
        store.add([("out", "r", "n0", 0.3), *clique], relation_titles={"q": "has no facts"})
        yield store


def test_ask_estimates_probability_in_dense_graph(dense_store):
    [row] = dense_store.ask("MATCH ({name: 'out'})-[*1..6]-({name: 'n59'})", why=1)
    assert not row["exact"]
    assert row["interval"][0] - 0.01 < 0.3 < row["interval"][1] + 0.01 < 0.35
    assert row["proofs"][0]["probability"] == 0.15
    assert row["decisive"][0]["subject"] == "out"


@pytest.mark.parametrize(
    "query",
    [
        "MATCH ({name: 'n1'})-[*1..6]-(x) RETURN x.name",
        "MATCH (a)-[*0..1 {relation: 'q'}]->()-[*0..1 {relation: 'q'}]->(c) RETURN c",
    ],
)
def test_ask_reaches_every_node_in_dense_graph(dense_store, query):
    assert len(dense_store.ask(query)) == 61


def test_ask_stops_at_timeout(dense_store):
    with pytest.raises(QueryError, match=r"stopped after its timeout of 0\.05 s"):
        dense_store.ask("MATCH p = ()-[*1..2]-() RETURN length(p)", timeout=0.05)


def test_ask_rejects_too_many_partial_matches(dense_store):
    with pytest.raises(QueryError, match="partial matches"):
        dense_store.ask("MATCH p = ({name: 'n0'})-[*5]-() RETURN p")


SAME_AS_CYPHER = [
    "MATCH (x:KgEntity) WHERE 'T' IN x.types OR x.title STARTS WITH 'B' RETURN x.name, x.title",
    "MATCH (x:KgEntity)-[f:FACT]->(y) WHERE y.title IS NULL AND NOT f.basis = 'raw' RETURN y, f",
    "MATCH (x)-[f:FACT]->(y) WHERE x.name IN $names AND size(y.name) % 2 = 1 RETURN f.sources",
    "MATCH (x)<-[:FACT]-(y) WHERE x.name =~ '[c-e]' AND x.name > y.name RETURN x.name + '!' AS z",
    "MATCH p = (x {name: 'e'})<-[:FACT*1..3]-(y) RETURN length(p) * -2 / 3 AS n, nodes(p) AS along",
    "MATCH (x)-[f:FACT]->() RETURN CASE WHEN x.title < 'B' THEN 1 ELSE 2 END AS c, "
    "toUpper(x.name) AS u",
    "MATCH (x)-[:FACT]->() RETURN coalesce(x.title, '?') AS t "
    "UNION MATCH (x:KgEntity) RETURN x.name AS t",
    "match p = (x)-[:FACT*1..2]->(y) "
    "where all(e in relationships(p) where e.relation = 'r') return y.name",
]


def test_ask_on_certain_facts_equals_cypher(store):
    facts = [fact[:3] for fact in DIAMOND] + [("a", "s", name) for name in AWKWARD_NAMES]
    store.add(facts, titles={"a": "A", "b": "B"}, types={"c": ["T", "U"]})
    for query in SAME_AS_CYPHER:
        expected = store.cypher(query, {"names": ["a", "c"]})
        rows = store.ask(query, {"names": ["a", "c"]})
        assert {(row.pop("probability"), row.pop("exact")) for row in rows} == {(1, True)}
        assert expected, query
        assert [row for row in rows if row not in expected] == [], query
        assert [row for row in expected if row not in rows] == [], query


def test_ask_matches_names_with_special_characters(store):
    store.add([("a", "s", name) for name in AWKWARD_NAMES])
    for name in AWKWARD_NAMES:
        assert store.ask("MATCH ({name: $n})<--(x) RETURN x.name", {"n": name})[0]["x.name"] == "a"


@pytest.fixture(scope="module")
def small_store(tmp_path_factory):
    with open_shared_store(tmp_path_factory) as store:
        store.add(
            [("a", "r", "x", 0.6), ("b", "r", "y", 0.5), ("c", "r", "y", 0.5), ("d", "r", "z", 0.7)]
        )
        yield store


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("", "yzx"),
        ("LIMIT 1", "y"),
        ("ORDER BY probability SKIP 1", "zy"),
        ("ORDER BY o.name DESC LIMIT 2", "zy"),
    ],
)
def test_ask_orders_and_limits_answers(small_store, clauses, expected):
    rows = small_store.ask(f"MATCH ()-->(o) RETURN o.name AS n {clauses}")
    assert [row["n"] for row in rows] == list(expected)


def test_ask_count_is_expected_value(small_store):
    assert small_store.ask("MATCH ()-[f]->() RETURN count(f) AS n") == [
        {"n": pytest.approx(2.3), "probability": 1, "exact": True}
    ]


@pytest.mark.parametrize(
    ("query", "probability"),
    [
        ("RETURN EXISTS { ()-->({name: 'y'}) } AS yes", 0.75),
        ("RETURN NOT EXISTS { MATCH ()-->(o) WHERE o.name = 'y' } AS yes", 0.25),
        ("MATCH ()-->({name: 'y'}) RETURN count(*) > 0 AS yes", 0.75),
        ("MATCH ()-->({name: 'a'}) RETURN true AS yes", 0),
        (
            "MATCH ({name: 'a'})-->() RETURN true AS yes "
            "UNION MATCH ({name: 'b'})-->() RETURN true AS yes",
            0.8,
        ),
    ],
)
def test_ask_boolean_query_returns_one_row(small_store, query, probability):
    assert small_store.ask(query) == [
        {"yes": probability > 0, "probability": probability, "exact": True}
    ]


def test_ask_matches_predictions_only_when_requested(store):
    store.add([fact for fact in generate_families(12) if fact != ("mother0", "spouse", "father0")])
    store.train(dim=4, minutes=0.02)
    store.infer(top=5)
    [best] = store.cypher(
        "MATCH (s)-[p:PREDICTED]->(o) RETURN s.name AS s, p.relation AS r, o.name AS o, "
        "p.probability AS p, p.reason AS why ORDER BY p.probability DESC LIMIT 1"
    )
    query = "MATCH ({name: $s})-[e%s {relation: $r}]->({name: $o}) RETURN e.reason AS why"
    assert store.ask(query % "", best) == []
    assert store.ask(query % ":FACT|PREDICTED", best) == [
        {"why": best["why"], "probability": best["p"], "exact": True}
    ]


ERRORS_BY_QUERY = {
    "MATCH (a) OPTIONAL MATCH (a)-->(b) RETURN b": "OPTIONAL MATCH",
    "MATCH (a)-->(b) WITH b LIMIT 1 RETURN b": "does not support WITH",
    "MATCH (a)-[f]->() RETURN avg(f.probability)": "avg()",
    "MATCH (a)-->(b) RETURN count(b) + 1": "count only as a whole column",
    "MATCH (a)-->(b) WHERE COUNT { (b)-->() } > 1 RETURN b": "COUNT { }",
    "MATCH (a)-[*]->(b) RETURN b": "upper bound",
    "MATCH p = shortestPath((a)-[*..3]->(b)) RETURN p": "shortestPath",
    "MATCH (a) WHERE a.name = 'a' OR (a)-->() RETURN a": "joined by AND",
    "MATCH (a)-->(b) RETURN a ORDER BY b.name": "b is not defined in ORDER BY",
    "MATCH (a)-[f]->() RETURN f.probability AS probability": "two columns 'probability'",
    "MATCH (a)-[:treats]->(b)": "{relation: 'treats'}",
    "MATCH (a:Drug)": "'Drug' IN x.types",
    "MATCH (a) RETURN a UNION MATCH (b) RETURN b": "same columns",
    "MATCH (a) RETURN rand()": "no function rand()",
    "MATCH (a) RETURN a.name - 1": "'a' is not a number",
    "MATCH (a) WHERE a.name RETURN a": "not true, false or null",
    "MATCH (a {name: $n})": "needs a value for $n",
    "MATCH (a) RETURN a LIMIT -1": "LIMIT must be an integer >= 0, got -1",
    "MATCH (a) DETACH DELETE a": "DETACH, since it is read-only",
    "CREATE (:KgEntity {name: 'x'})": "CREATE",
    "COPY (MATCH (a) RETURN a.name) TO 'out.csv'": "COPY",
    "MATCH (a) RETURN a; MATCH (b) SET b.title = 'x'": "line 1, column 21",
    "MATCH p = ()-->() RETURN reduce(x = 1, f IN relationships(p) | x)": "does not support reduce",
    "MATCH ()-[l*1..2]->() WHERE all(f IN l WHERE rand() > 0 AND true)": "no function rand()",
    "MATCH (a": "unexpected end",
    "RETURN " + "[" * 3000 + "]" * 3000: "nested too deeply",
    " ": "empty",
}


def test_ask_rejects_unsupported_query_without_side_effects(embedded, embedded_store, tmp_path):
    embedded_store.add(DIAMOND)
    before = read_facts(embedded_store)
    for query, cause in ERRORS_BY_QUERY.items():
        assert cause in embedded.run_failing("ask", query), query
    assert read_facts(embedded_store) == before
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_ask_mutated_query_returns_rows_or_kgstore_error(embedded_store):
    embedded_store.add(DIAMOND)
    rng, answered_count = random.Random(0), 0
    queries = [
        query.split() for query in (*SAME_AS_CYPHER, *ERRORS_BY_QUERY) if 1 < len(query) < 200
    ]
    for _ in range(600):
        tokens, index = [*rng.choice(queries)], rng.randrange(12)
        tokens[index : index + rng.randrange(2)] = rng.choices(
            rng.choice(queries), k=rng.randrange(2)
        )
        try:
            answered_count += len(embedded_store.ask(" ".join(tokens), {"names": ["a"]}, why=1)) > 0
        except KgstoreError:
            continue
    assert answered_count > 10
