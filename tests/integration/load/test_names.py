"""How `replay` resolves the surface forms, types and literals in replies."""

import pytest

from tests.support.helpers import (
    build_prompt_record,
    build_question_record,
    read_entities,
    read_fact_property,
)

LITERALS = """MATCH (e:KgEntity) WHERE e.datatype IS NOT NULL
RETURN e.name AS name, e.datatype AS datatype, e.value AS value"""


def test_replay_merges_only_case_spacing_and_encoding_variants(embedded_store):
    distinct_names = ["cafe", "Река", "山脉", "C++", "C#"]
    names = ["caf\u00e9", "cafe\u0301", *distinct_names]
    embedded_store.replay([build_prompt_record("p", *([["a", "r", name]] for name in names))])
    expected = {("a", "r", name): 1 / 7 for name in distinct_names}
    expected["a", "r", "caf\u00e9"] = 2 / 7
    assert read_fact_property(embedded_store, "marginal") == expected


def replay_inconsistent_types(store):
    fact = {"subject": "kite", "relation": "eats", "object": "worms"}
    types = ["Bird", "Animal", "bird", "Animal", "BIRD"]
    store.replay([build_prompt_record("p", *([fact | {"subject_type": type_}] for type_ in types))])


def test_replay_with_inconsistent_types_keeps_one_entity(embedded_store):
    replay_inconsistent_types(embedded_store)
    assert read_fact_property(embedded_store, "marginal") == {("kite", "eats", "worms"): 1}
    assert read_entities(embedded_store) == {"kite": (None, ["BIRD"]), "worms": (None, [])}


def test_add_of_declared_type_renames_sampled_type_until_forgotten(store):
    replay_inconsistent_types(store)
    store.add(types={"owl": "Bird"}, source="types")
    assert read_entities(store)["kite"] == (None, ["Bird"])
    store.forget("types")
    assert read_entities(store)["kite"] == (None, ["BIRD"])


def test_replay_stores_undeclared_numbers_and_dates_as_literals(store):
    store.add([("Python", "version", "3.10")])
    dates = ['"March 3rd, 2001"', "2001-03-03", "3 Mar. 2001", "03/04/2001"]
    store.replay(
        [
            build_question_record("a", "area", "2,194", "2194.0", "007", "3.10"),
            build_question_record("a", "born", *dates),
            build_prompt_record("p", [["Orwell", "wrote", "1984"], ["1984", "is a", "novel"]]),
        ]
    )
    marginals = {
        object_: marginal
        for (subject, _, object_), marginal in read_fact_property(store, "marginal").items()
        if subject == "a"
    }
    assert marginals == {
        "2194": 0.5,
        "007": 0.25,
        "3.10": 0.25,
        "2001-03-03": 0.75,
        "03/04/2001": 0.25,
    }
    literals = {
        row["name"]: (row["datatype"].split("#")[1], row["value"]) for row in store.cypher(LITERALS)
    }
    assert literals == {"2194": ("decimal", 2194), "2001-03-03": ("date", None)}
    assert store.complete("2,194.00", reverse=True)[0].subject == "a"


@pytest.mark.parametrize(("year_format", "has_rules"), [("19{}", False), ("year {}", True)])
def test_train_never_joins_through_a_literal(embedded_store, year_format, has_rules):
    years = range(10, 50)
    facts = [(f"{twin}{year}", "born", year_format.format(year)) for year in years for twin in "ab"]
    facts += [(f"a{year}", "twin", f"b{year}") for year in years]
    embedded_store.replay([build_prompt_record("p", facts)])
    embedded_store.train(dim=4, minutes=0.05)
    assert bool(embedded_store.rules("twin", constants=False)) == has_rules
