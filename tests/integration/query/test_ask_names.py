"""`ask`: names resolve as in `complete`, or are errors."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kgstore import KgstoreError
from kgstore.errors import QueryError, UnknownNameError
from tests.support.helpers import build_prompt_record, build_question_record
from tests.support.query_stores import open_shared_store

PARAMETERS = {"city": "NEW YORK", "cities": ["nyc"], "rows": [{"city": "big apple"}], "n": 2194}
EDGE = "MATCH (c)-[f]->(x {name: 'USA'})"
QUERIES_WITH_PROBABILITY_0_8 = [
    "MATCH ({name: 'NYC'})-[{relation: 'locatedIn'}]->({name: ' united states '})",
    "MATCH ({name: $city})-[*1..2 {relation: 'within'}]->({title: 'UNITED STATES'})",
    f"{EDGE} WHERE 'Big Apple' = c.name AND f.relation IN ['Located_In']",
    f"{EDGE} WHERE c.name IN $cities",
    f"{EDGE} WHERE c.name <> 'boston' AND c.name <> ''",
    f"{EDGE} WHERE NOT c.name IN ['BOSTON']",
    f"{EDGE} WHERE c.name IN [x.name, 'nyc']",
    f"{EDGE} WHERE 'nyc' IN [c.name, x.name]",
    f"{EDGE} WHERE [c.name, f.relation] IN [['nyc', 'within']]",
    f"{EDGE} WHERE any(row IN $rows WHERE c.name = row.city)",
    f"{EDGE} WHERE 'metropolis' IN c.types",
    f"{EDGE} WHERE any(t IN c.types WHERE t = 'METROPOLIS')",
    f"{EDGE} WHERE any(t IN ['metropolis'] WHERE t IN c.types)",
    f"{EDGE} WHERE startNode(f).name = 'nyc'",
    f"{EDGE} WHERE CASE c.name WHEN 'nyc' THEN true ELSE false END",
    f"{EDGE} WHERE c.name = CASE WHEN f.probability > 0.5 THEN 'nyc' ELSE 'usa' END",
    f"{EDGE} WHERE coalesce(c.title, c.name) = 'nyc'",
    f"{EDGE} WHERE NOT EXISTS {{ (c)-[{{relation: 'AREA'}}]->({{name: '1'}}) }}",
    f"{EDGE} WHERE c.title = 'nyc' AND coalesce(x.title, '') = 'usa'",
    "MATCH p = ()-[*1..2]->({name: 'usa'}) WHERE 'nyc' IN [n IN nodes(p) | n.name]",
    "MATCH p = ({name: 'nyc'})-[*1..2]->() "
    "WHERE all(e IN relationships(p) WHERE e.relation = 'within')",
    "MATCH ({name: '2,194'})<--()-->({name: 'usa'})",
    "MATCH ({name: $n})<--()-->({name: 'usa'})",
    "MATCH ({name: 2194.0})<--()-->({name: 'usa'})",
    "CYPHER 25 MATCH ({name: 'usa'})-->() UNION MATCH ({name: 'nyc'})-->({name: 'usa'})",
]
UNKNOWN_NAME_ERRORS = {
    "MATCH ({name: 'Bostn'})-->()": "no entity 'Bostn'; did you mean 'Boston'",
    "MATCH (c) WHERE NOT ({name: 'Bostn'})-->(c) RETURN c": "did you mean 'Boston'",
    "MATCH (c) WHERE c.name IN ['NYC', 'Bostn'] RETURN c": "did you mean 'Boston'",
    "MATCH (c) WHERE none(n IN ['Bostn'] WHERE n = c.name)": "did you mean 'Boston'",
    "MATCH (c) RETURN c.name AS n ORDER BY n = 'Bostn'": "did you mean 'Boston'",
    "MATCH ({title: 'United Stats'})": r"did you mean 'USA' \(United States\)",
    "MATCH ()-[{relation: 'locate in'}]->()": "no relation 'locate in'; did you mean 'located in'",
    "MATCH (c) WHERE 'Metropols' IN c.types": "no type 'Metropols'; did you mean 'Metropolis'",
    "MATCH (c {nme: 'Boston'})": "no property 'nme' .did you mean 'name'",
    "MATCH ()-[f*1..2]->() RETURN f[0].probabilty": "did you mean 'probability'",
    "MATCH ()-[{name: 'located in'}]->()": "an edge has no property 'name'.*relation",
    "MATCH (c) RETURN c {.titel}": "did you mean 'title'",
}
QUERY_ERRORS = {
    "MATCH (c:metropolis)": "write 'Metropolis' IN x.types",
    "MATCH (c:Metropols)": "did you mean 'Metropolis'",
    "MATCH (c:Entity)": "did you mean 'KgEntity'",
    "MATCH ()-[:LOCATED_IN]->()": "relation: 'located in'",
    "MATCH ()-[f]->() WHERE type(f) = 'within'": "relation: 'located in'",
    "MATCH (c {types: 'Metropolis'})": "test for an item with IN",
    "MATCH (c) WHERE c.types CONTAINS 'Metropolis'": "test for an item with IN",
    "MATCH (c) WHERE c = 'Boston'": r"compare its \.name",
    "MATCH (c {name: ['Boston']})": "use IN",
}


def add_cities(store):
    facts = [("New York", "located in", "USA", 0.8), ("Boston", "located in", "USA", 0.5)]
    store.add(
        [*facts, ("NYC", "has river", "Hudson", 0.0), ("Boston", "area", "1", 1.0)],
        titles={"USA": "United States", "NYC": "Big Apple"},
        types={"New York": "Metropolis"},
    )
    store.replay([build_question_record("New York", "area", "2,194")])
    store.label([("New York", "area", "2194", True)])
    store.merge("New York", "NYC")
    store.schema({"relations": {"located in": {"aliases": ["within"]}}})


@pytest.fixture(scope="module")
def city_store(tmp_path_factory):
    with open_shared_store(tmp_path_factory) as store:
        add_cities(store)
        yield store


@pytest.mark.parametrize("query", QUERIES_WITH_PROBABILITY_0_8)
def test_ask_resolves_surface_form(city_store, query):
    assert city_store.ask(query, PARAMETERS) == [{"probability": 0.8, "exact": True}]


@pytest.mark.server
def test_ask_resolves_each_kind_of_name_on_neo4j(servers):
    query = (
        "MATCH (c {name: 'nyc'})-[{relation: 'within'}]->({title: 'UNITED STATES'}) "
        "WHERE 'metropolis' IN c.types"
    )
    with servers.open() as store:
        add_cities(store)
        assert store.ask(query) == [{"probability": 0.8, "exact": True}]


@pytest.mark.parametrize(("query", "message"), UNKNOWN_NAME_ERRORS.items())
def test_ask_rejects_unknown_name_with_suggestion(city_store, query, message):
    with pytest.raises(UnknownNameError, match=message):
        city_store.ask(query)


@pytest.mark.parametrize(("query", "message"), QUERY_ERRORS.items())
def test_ask_rejects_misused_name_with_suggestion(city_store, query, message):
    with pytest.raises(QueryError, match=message):
        city_store.ask(query)


def test_ask_rejects_an_ambiguous_name_but_matches_a_shared_title(embedded_store):
    embedded_store.add([("Q1", "r", "a"), ("Q2", "r", "a")], titles={"Q1": "Paris", "Q2": "Paris"})
    with pytest.raises(UnknownNameError, match="more than one entity: 'Q1', 'Q2'"):
        embedded_store.ask("MATCH ({name: 'Paris'})")
    rows = embedded_store.ask("MATCH (x {title: 'paris'}) RETURN x.name AS name")
    assert [row["name"] for row in rows] == ["Q1", "Q2"]


def test_ask_matches_an_untitled_entity_by_its_name(embedded_store):
    embedded_store.add([("a", "r", "b", 0.5)])
    assert embedded_store.ask("MATCH ({title: 'A'})-->()")[0]["probability"] == 0.5


def test_ask_resolves_names_with_a_prompt(embedded_store):
    embedded_store.replay(
        [build_prompt_record("p", [["Paris", "capital of", "France"]], [["Lyon", "in", "France"]])]
    )
    query = "MATCH ({name: 'PARIS'})-[{relation: 'capital_of'}]->()"
    assert embedded_store.ask(query, prompt="p")[0]["probability"] == 0.5


def test_ask_resolves_a_name_exactly_when_complete_does(embedded_store):
    embedded_store.add([("ab", "r", "x"), ("AB", "r", "y"), ("a b", "r", "z"), ("1", "r", "w")])

    def get_result(function):
        try:
            return function()
        except KgstoreError as error:
            return str(error)

    @settings(
        derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.sampled_from(["ab", "aB", "A  b", "1.0", "1"]) | st.text("abAB 1.", max_size=3))
    def check_surface_form(name):
        query = "MATCH ({name: $name})-->(x) RETURN x.name AS x"
        actual = get_result(lambda: [row["x"] for row in embedded_store.ask(query, {"name": name})])
        assert actual == get_result(lambda: [row.object for row in embedded_store.complete(name)])

    check_surface_form()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("MATCH ({name: 'b'})-->() RETURN true AS answer", False),
        ("MATCH ({name: 'b'})-->() RETURN count(*) > 0 AS answer", False),
        ("RETURN EXISTS { ({name: 'b'})-->() } AS answer", False),
        ("RETURN NOT EXISTS { ({name: 'a'})-->() } AS answer", False),
        ("MATCH ({name: 'b'})-->() RETURN 'yes' AS answer", None),
    ],
)
def test_ask_never_returns_true_at_probability_0(embedded, embedded_store, query, expected):
    embedded_store.add([("a", "r", "b")])
    expected_rows = [{"answer": expected, "probability": 0, "exact": True}]
    assert embedded_store.ask(query) == embedded.run_json("ask", query) == expected_rows
    last_line = embedded.run("ask", query).stdout.splitlines()[-1]
    assert last_line.split()[:-2] == ([] if expected is None else ["false"])


def test_ask_evaluates_nested_membership_tests_once(city_store):
    query = "RETURN " + "1 IN [1, " * 40 + "1" + "]" * 40 + " AS x"
    assert city_store.ask(query, timeout=60)[0]["x"] is True


def test_ask_timeout_stops_parsing(embedded_store):
    with pytest.raises(QueryError, match="stopped"):
        embedded_store.ask("RETURN " + "(" * 40_000, timeout=0.001)


def test_ask_rejects_a_deeply_nested_parameter(city_store):
    nested_list = []
    for _ in range(5000):
        nested_list = [nested_list]
    with pytest.raises(QueryError, match="nested too deeply"):
        city_store.ask("RETURN $value", {"value": nested_list})


def test_ask_accepts_a_type_that_only_the_schema_names(embedded_store):
    embedded_store.add([("a", "r", "b")])
    embedded_store.schema({"relations": {"r": {"subject": "Person"}}})
    assert embedded_store.ask("MATCH (x) WHERE 'Person' IN x.types")[0]["probability"] == 0
