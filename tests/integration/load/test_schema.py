"""`schema`: suggesting, validating and applying the declarations of relations."""

import tomllib

import pytest

from tests.support.backends import Backend
from tests.support.helpers import (
    build_question_record,
    generate_families,
    read_fact_property,
    write_file,
)


@pytest.fixture(scope="module")
def suggested_schema(tmp_path_factory):
    """Return a store of typed families, and the TOML that `schema --suggest` prints for it."""
    backend = Backend(tmp_path_factory.mktemp("suggested") / "store")
    facts = generate_families(10)
    towns = [f"town{index}" for index in range(7)]
    types = {subject: "Person" for subject, _, _ in facts} | dict.fromkeys(towns, "Town")
    with backend.open() as store:
        store.add(facts, types=types)
        store.replay(
            [
                build_question_record(town, "size", f"{size},000")
                for size, town in enumerate(towns, 1)
            ]
        )
    return backend, backend.run("schema", "--suggest").stdout


def test_schema_suggest_describes_the_graph(suggested_schema):
    _, text = suggested_schema
    people = {"subject": ["Person"], "object": ["Person"]}
    assert tomllib.loads(text)["relations"] == {
        "spouse": people | {"symmetric": True, "single_valued": True},
        "parent of": people | {"inverse": "child of"},
        "child of": people | {"inverse": "parent of"},
        "lives in": {"subject": ["Person"], "object": ["Town"], "single_valued": True},
        "size": {"subject": ["Town"], "single_valued": True, "numeric": True},
    }


def test_schema_round_trips_suggestion_without_conflicts(suggested_schema):
    backend, text = suggested_schema
    assert backend.run_json("schema", write_file("schema.toml", text))["rivals"] == []
    assert (
        tomllib.loads(backend.run("schema").stdout)["relations"]
        == (tomllib.loads(text)["relations"])
    )


def test_schema_normalizes_single_valued_objects_across_inverses(store):
    store.add(
        [
            ("a", "born in", "x", 0.9),
            ("y", "birthplace of", "a", 0.6),
            ("x", "birthplace of", "a", 0.1),
        ]
    )
    store.add([("b", "Birthplace", "x"), ("b", "born_in", "y")])
    settings = {"aliases": "birthplace", "single-valued": True, "inverse": "birthplace of"}
    report = store.schema({"relations": {"born in": settings, "unused": {}}})
    assert [fact.object for fact in report.rivals] == ["x", "y"]
    assert report.unused == ["unused"]
    assert read_fact_property(store, "probability") == pytest.approx(
        {
            ("a", "born in", "x"): 0.6,
            ("x", "birthplace of", "a"): 0.6,
            ("y", "birthplace of", "a"): 0.4,
            ("b", "born in", "x"): 1,
            ("b", "born in", "y"): 1,
        }
    )

    # A verdict on the direction that is not stored decides among the objects.
    assert store.label([("a", "born in", "y", True)]).waiting == 0
    assert [store.explain("a", "born in", name).probability for name in "xy"] == [0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[relations.a\n", "line 1"),
        ("[a]\nsymmetric = true", "such as [relations.borders], not 'a'"),
        ("[relations.a]\nsymetric = true", "relation 'a': there is no setting 'symetric'"),
        ("[relations.a]\nsymmetric = 'yes'", "must be true or false"),
        ("[relations.a]\ntolerance = 5", "the tolerance must be a number from 0 to 1"),
        ("[relations.a]\nsymmetric = true\ninverse = 'b'", "inverse of both"),
        ("[relations.a]\naliases = ['B']\n[relations.b]", "would mean both"),
    ],
)
def test_schema_rejects_invalid_file_before_creating_store(embedded, text, cause):
    message = embedded.run_failing("schema", write_file("s.toml", text))
    assert "s.toml: " in message
    assert cause in message
    assert not embedded.path.exists()
