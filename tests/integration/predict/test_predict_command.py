"""`predict` and `score`."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest

from kgstore.errors import NotEnoughDataError
from tests.support.family_stores import (
    ENTITIES,
    FAST_TRAINING,
    MISSING_FACTS,
    get_triple,
    read_predicted_edges,
)
from tests.support.helpers import generate_families


@pytest.mark.parametrize("triple", MISSING_FACTS)
def test_predict_ranks_missing_fact_first_from_either_end(trained_embedded_store, triple):
    subject, relation, object_ = triple
    forward = trained_embedded_store.predict(subject, relation)[0]
    backward = trained_embedded_store.predict(object_, relation, reverse=True)[0]
    assert get_triple(forward) == get_triple(backward) == triple
    assert forward.probability > 0.3
    assert forward.share > 0.5


def test_predict_probability_equals_score_infer_and_explain(trained_embedded_store):
    store = trained_embedded_store
    inferred = {get_triple(row): row for row in store.infer(top=3)}
    for triple, scored in zip(MISSING_FACTS, store.score(MISSING_FACTS), strict=True):
        subject, relation, object_ = triple
        expected = store.predict(subject, relation)[0].probability
        backward = store.predict(object_, relation, reverse=True)[0]
        rows = [backward, scored, inferred[triple], store.explain(*triple)]
        assert [row.probability for row in rows] == pytest.approx([expected] * 4, rel=1e-9)


def test_predict_omits_known_answers(trained_embedded_store):
    rows = trained_embedded_store.predict("child0.0", "child of", top=1000)
    assert {row.object for row in rows} == ENTITIES - {"mother0", "father0"}
    assert sum(row.share for row in rows) == pytest.approx(1)
    assert rows[0].probability < 0.1


def test_predict_filters_by_type_before_truncating(trained_store):
    rows = trained_store.predict("father3", "spouse", type="Town", top=7)
    assert {row.object for row in rows} == {f"town{index}" for index in range(7)}


def test_predict_excludes_false_and_zero_weight_facts(trained_store):
    trained_store.infer(top=3)
    trained_store.label([(*MISSING_FACTS[0], False)])
    trained_store.add([(*MISSING_FACTS[1], 0.0)])
    assert read_predicted_edges(trained_store).keys() == {MISSING_FACTS[2]}
    objects = [row.object for row in trained_store.predict("father3", "spouse")]
    assert objects
    assert "mother3" not in objects
    assert [get_triple(row) for row in trained_store.infer(top=1)] == [MISSING_FACTS[2]]
    scored = trained_store.score([*MISSING_FACTS[:2], ("nobody", "spouse", "father3")])
    expected = [(0, "verdict"), (0, "raw"), (None, "unknown")]
    assert [(row.probability, row.basis) for row in scored] == expected


def test_predict_ranks_unseen_entity_from_its_edges(trained_embedded_store):
    store = trained_embedded_store
    store.add([("baby", "child of", "mother4"), ("baby", "lives in", "town4")])
    assert store.status().model.stale
    assert store.predict("baby", "child of")[0].object == "father4"
    assert store.predict("mother4", "parent of")[0].object == "baby"


def test_predict_omits_forgotten_entity(trained_store):
    store = trained_store
    store.add([("baby", "child of", "mother4"), ("baby", "lives in", "town4")], source="news")
    assert store.predict("baby", "child of")[0].object == "father4"
    assert store.train(**FAST_TRAINING).warm
    store.add(titles={"baby": "Baby"})
    store.infer(top=5)
    assert ("baby", "child of", "father4") in read_predicted_edges(store)
    store.forget("news")
    edges = read_predicted_edges(store)
    assert edges
    assert not any("baby" in triple for triple in edges)
    objects = {row.object for row in store.predict("mother4", "parent of", top=1000)}
    assert objects
    assert "baby" not in objects
    with pytest.raises(NotEnoughDataError, match="'baby' is in no fact"):
        store.predict("baby", "child of")


def test_predict_in_new_process_gives_same_rows(backend, trained_store):
    command = [
        sys.executable,
        "-m",
        "kgstore",
        *backend.flags,
        "predict",
        "father3",
        "spouse",
        "--json",
    ]
    result = json.loads(subprocess.check_output(command))
    assert result == [vars(row) for row in trained_store.predict("father3", "spouse")]


def test_score_is_high_for_implied_facts_at_default_missing_rate(embedded_store):
    facts = random.Random(0).sample(generate_families(90), len(generate_families(90)))
    missing, stored = facts[: len(facts) // 16], facts[len(facts) // 16 :]
    embedded_store.add(stored)
    assert embedded_store.train(**FAST_TRAINING).test_facts
    implied_facts = [
        (subject, relation, object_)
        for subject, relation, object_ in missing
        if (object_, "child of", subject) in stored
    ]
    assert implied_facts
    assert np.median([row.probability for row in embedded_store.score(implied_facts)]) > 0.85


def test_predict_hub_has_one_probability_from_either_end(embedded_store):
    spokes = [("hub", "has", f"e{index}") for index in range(10_050)]
    embedded_store.add(spokes + [(f"e{index}", "next", f"e{index + 1}") for index in range(10_100)])
    embedded_store.train(dim=4, minutes=0.01)
    [forward] = embedded_store.predict("hub", "has", top=1)
    backward = embedded_store.predict(forward.object, "has", reverse=True, top=500)
    assert {row.subject: row.probability for row in backward}["hub"] == pytest.approx(
        forward.probability
    )


def test_score_follows_fact_weights(embedded_store):
    people = [f"p{index}" for index in range(60)]
    embedded_store.add([(person, "member", "club", 1) for person in [*people, "new"]])
    embedded_store.add(
        [
            (person, "likes", drink, weight)
            for person in people
            for drink, weight in (("tea", 0.9), ("ale", 0.1))
        ]
    )
    embedded_store.train(**FAST_TRAINING)
    tea, ale = embedded_store.score([("new", "likes", "tea"), ("new", "likes", "ale")])
    assert tea.probability > 2 * ale.probability


def test_predict_without_model_fails(backend, store):
    store.add([("b", "r", "c")])
    assert "run `kgstore train`" in backend.run_failing("predict", "b", "r")


def test_predict_entity_without_facts_fails(backend, trained_store):
    trained_store.add(titles={"isolated": "Isolated"})
    assert "is in no fact" in backend.run_failing("predict", "isolated", "spouse")
