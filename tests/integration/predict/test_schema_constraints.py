"""Predictions respect the schema's types, inverses and single-valued relations."""

import shutil

import pytest

from kgstore import Store
from tests.support.helpers import generate_families

PARENT_FACT = ("mother4", "parent of", "child4.0")
CHILD_FACT = ("child4.0", "child of", "mother4")
SPOUSE_FACT = ("father3", "spouse", "mother3")
OMITTED_FACTS = {
    PARENT_FACT,
    SPOUSE_FACT,
    ("child1.0", "lives in", "town1"),
    ("child2.0", "lives in", "town2"),
}
RELATIONS = {
    "spouse": {"symmetric": True},
    "parent of": {"inverse": "child of"},
    "lives in": {"subject": "person", "object": "town", "single_valued": True},
}


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("constraints") / "store"
    families = generate_families(25)
    facts = [fact for fact in families if "child of" not in fact and fact not in OMITTED_FACTS]
    types = {subject: "Person" for subject, _, _ in families}
    types |= {f"town{index}": "Town" for index in range(7)}
    with Store(directory) as store:
        store.add(facts, types=types)
        store.add([("child2.0", "lives in", "town5", 0.95)])
        store.schema({"relations": RELATIONS})
        store.train(dim=8, minutes=0.05)
    return directory


@pytest.fixture(scope="module")
def trained_store(trained_directory, tmp_path_factory):
    """Return a copy of the trained store, for the tests that only read."""
    with Store(shutil.copytree(trained_directory, tmp_path_factory.mktemp("copy") / "s")) as store:
        yield store


@pytest.fixture
def writable_store(trained_directory, tmp_path):
    with Store(shutil.copytree(trained_directory, tmp_path / "store")) as store:
        yield store


def test_predict_single_valued_relation_is_distribution_over_its_range(trained_store):
    predictions = trained_store.predict("child1.0", "lives in", top=100)
    assert (predictions[0].object, len(predictions)) == ("town1", 7)
    assert sum(prediction.probability for prediction in predictions) <= 1


def test_predict_single_valued_relation_uses_only_residual_mass(trained_store):
    predictions = trained_store.predict("child2.0", "lives in", top=100)
    assert 0 < sum(prediction.probability for prediction in predictions) <= 0.05 + 1e-6


def test_predict_returns_nothing_when_single_object_is_certain(trained_store):
    assert trained_store.predict("mother1", "lives in") == []


def test_predict_returns_nothing_for_subject_outside_domain(trained_store):
    assert trained_store.predict("town1", "lives in") == []


def test_predict_omits_fact_whose_inverse_is_stored(trained_store):
    predictions = trained_store.predict("father3", "spouse", top=200)
    assert predictions
    assert "mother3" not in [prediction.object for prediction in predictions]


def test_score_is_equal_for_fact_and_inverse(trained_store):
    score, inverse_score = trained_store.score([PARENT_FACT, CHILD_FACT])
    expected = trained_store.predict("child4.0", "child of")[0].probability
    assert score.probability == inverse_score.probability == pytest.approx(expected)


def test_score_is_certain_when_inverse_is_stored(trained_store):
    [score] = trained_store.score([SPOUSE_FACT])
    assert (score.probability, score.basis) == (1, "certain")


def test_score_is_zero_for_object_outside_range(trained_store):
    [score] = trained_store.score([("child1.0", "lives in", "father1")])
    assert (score.probability, score.basis) == (0, "schema")


def test_infer_lists_one_direction_until_the_other_is_added(writable_store):
    inferred = [(fact.subject, fact.relation, fact.object) for fact in writable_store.infer(top=50)]
    assert {score.basis for score in writable_store.score(inferred)} == {"predicted"}
    [predicted] = {PARENT_FACT, CHILD_FACT}.intersection(inferred)
    query = "MATCH (s)-[p:PREDICTED]->(o) RETURN s.name, p.relation, o.name"
    assert predicted in [tuple(row.values()) for row in writable_store.cypher(query)]

    writable_store.add(list({PARENT_FACT, CHILD_FACT} - {predicted}))
    assert predicted not in [tuple(row.values()) for row in writable_store.cypher(query)]


def test_evaluate_holds_out_no_inverse_of_training_fact(trained_store):
    evaluation = trained_store.evaluate()
    assert (evaluation.mirrored, evaluation.in_training) == (0, 0)
