"""`merge`: declaring aliases, and suggesting duplicates."""

import tracemalloc

import pytest

from tests.support.backends import Backend
from tests.support.helpers import (
    build_prompt_record,
    generate_families,
    read_entities,
    read_fact_property,
    read_facts,
)

QUEENS = ("Queens", "in", "NYC")


def read_facts_and_nodes(store):
    nodes = {}
    for label in ("Entity", "Relation", "Name"):
        rows = store.cypher(f"MATCH (n:Kg{label}) RETURN n")
        nodes[label] = sorted(str(sorted(row["n"].items())) for row in rows)
        assert nodes[label]
    return read_facts(store), nodes


def add_city_evidence(store):
    store.add([("NYC", "in", "USA", 0.6), ("Bronx", "in", "NYC", 0.7)], types={"NYC": "City"})
    full_name, abbreviation = ["New York", "in", "USA"], ["nyc", "in", "USA"]
    graphs = [[full_name, abbreviation], [full_name], [abbreviation], []]
    store.replay([build_prompt_record("p", *graphs)])


def test_merge_applies_to_earlier_and_later_sources_until_forgotten(store):
    add_city_evidence(store)
    store.add([QUEENS], source="later")
    expected = read_facts_and_nodes(store)
    store.forget("later")

    [source] = store.merge("new york", "NYC").sources
    store.add([QUEENS], source="later")
    assert read_fact_property(store, "marginal") == {
        ("New York", "in", "USA"): 3 / 4,
        ("Bronx", "in", "New York"): None,
        ("Queens", "in", "New York"): None,
    }
    assert read_entities(store)["New York"] == (None, ["City"])
    assert store.find("nyc")[0].name == "New York"
    store.forget(source.name)
    assert read_facts_and_nodes(store) == expected


@pytest.fixture(scope="module")
def merged_backend(tmp_path_factory):
    """Return a store in which `NYC` is an alias of `New York`, and `b` of `a`."""
    backend = Backend(tmp_path_factory.mktemp("merged") / "store")
    with backend.open() as store:
        add_city_evidence(store)
        store.add([("a", "born in", "b"), ("c", "born in", "b")])
        store.merge("new york", "NYC")
        store.merge("a", "b")
    return backend


def test_merge_repeated_is_unchanged(merged_backend):
    with merged_backend.open() as store:
        assert store.merge("New York", "NYC").sources[0].change == "unchanged"


def test_complete_resolves_alias(merged_backend):
    with merged_backend.open() as store:
        assert store.complete("nyc")[0].subject == "New York"


def test_explain_resolves_alias(merged_backend):
    with merged_backend.open() as store:
        assert store.explain("NYC", "in", "USA").assertions[0].confidence == 0.6


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["c", "b"], "'b' already means 'a'"),
        (["b", "a"], "'b' already means 'a'"),
        (["c", "C"], "only another spelling"),
        (["c", "cc"], "did you mean 'c'"),
        (["c"], "at least one other"),
    ],
)
def test_merge_rejects_invalid_names(merged_backend, names, message):
    assert message in merged_backend.run_failing("merge", *names)


def test_merge_of_relations_renames_facts_and_prints_undo_command(embedded, embedded_store):
    embedded_store.add([("a", "born in", "b"), ("c", "birthplace", "b")])
    output = embedded.run("merge", "born in", "birthplace").stdout
    assert "kgstore forget 'birthplace into born in'" in output
    assert {relation for _, relation, _ in read_facts(embedded_store)} == {"born in"}


def test_merge_suggest_finds_similar_names_and_shared_facts(embedded_store):
    shared = [("founded by", "Flint"), ("based in", "Armonk"), ("makes", "Watson"), ("ticker", "X")]
    embedded_store.add(
        [
            *generate_families(10),
            *((name, *fact) for name in ("IBM", "Big Blue") for fact in shared),
            ("Café Müller", "in", "town1"),
            ("Cafe Muller", "sells", "tea"),
            ("Cafe Muller", "sell", "buns"),
            ("Apollo 11", "in", "town2"),
            ("Apollo 12", "in", "town3"),
        ]
    )
    suggestions = embedded_store.merge(suggest=True)
    assert {(pair.kind, pair.keep, pair.other) for pair in suggestions} == {
        ("entity", "Cafe Muller", "Café Müller"),
        ("entity", "Big Blue", "IBM"),
        ("relation", "sell", "sells"),
    }


def test_merge_suggest_bounds_memory_with_hub_in_every_pair(embedded_store):
    facts = [("Café Müller", "in", "Bonn"), ("Cafe Muller", "in", "Bonn")]
    for index in range(3000):
        facts += [("hub", "has", f"part {index}"), (f"kit {index}", "has", f"part {index}")]
    embedded_store.add(facts)
    embedded_store.merge(suggest=True)  # so that imports are not measured
    tracemalloc.start()
    try:
        suggestions = embedded_store.merge(suggest=True)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 40e6
    assert [(pair.keep, pair.shared_facts) for pair in suggestions] == [("Cafe Muller", 1)]
