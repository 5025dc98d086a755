"""`evaluate` on link prediction."""

import random

import numpy as np
import pytest
import sqlalchemy

from tests.support.family_stores import (
    FACTS,
    FAST_TRAINING,
    copy_template_store,
    split_family_facts,
)
from tests.support.helpers import write_file


def train_with_validation_file(store):
    train, valid, _ = split_family_facts()
    store.add([*train, ("town0", "twin", "town1")])
    store.train(valid, **FAST_TRAINING)


@pytest.fixture
def validated_store(embedded, tmp_path_factory):
    copy_template_store(train_with_validation_file, tmp_path_factory, embedded)
    with embedded.open() as store:
        yield store


def test_evaluate_reports_components_and_relations(validated_store):
    train, _, test = split_family_facts()
    result = validated_store.evaluate(test)
    assert result.mrr == result.components["fused"].mrr > 0.9
    assert result.components["rules"].mrr > 0.8
    assert sum(row.questions for row in result.relations) == result.questions == 120
    assert result.untested_relations == ["twin"]
    reversed_count = sum(
        (object_, relation, subject) in train for subject, relation, object_ in test
    )
    assert result.mirrored == reversed_count > 0


def test_evaluate_counts_unknown_and_leaked_facts(embedded, validated_store):
    train, valid, _ = split_family_facts()
    rows = [("unknown", "spouse", "mother1"), train[0], valid[0]]
    path = write_file("test.tsv", "".join("\t".join(row) + "\n" for row in rows))
    result = embedded.run_json("evaluate", path)
    expected = {"facts": 3, "unknown": 1, "in_training": 1, "in_validation": 1}
    assert {key: result[key] for key in expected} == expected
    assert result["hits@10"] == pytest.approx(2 / 3)
    assert "these metrics are imprecise" in embedded.run("evaluate", path).stdout


def test_evaluate_ranks_unknown_entity_at_chance(validated_store):
    result = validated_store.evaluate([("unknown", "spouse", "mother1")])
    assert result.mean_rank == (validated_store.status().entities + 1) / 2


def test_evaluate_without_test_facts_fails(embedded, validated_store):
    assert "give a file" in embedded.run_failing("evaluate")


def test_evaluate_embeddings_matches_vectors_in_sql(backend, store, request):
    train, valid, test = split_family_facts()
    store.add(train)
    model = store.train(valid, **FAST_TRAINING)
    assert (model.facts, model.valid_facts, model.test_facts) == (len(train), 60, 0)
    sqlite = sqlalchemy.create_engine(f"sqlite:///{backend.path / 'models.sqlite'}")
    with (request.getfixturevalue("postgres") if backend.sql else sqlite).connect() as sql:
        entities, forward, backward = (
            {
                name: np.frombuffer(blob, "<c8")
                for name, blob in sql.exec_driver_sql(f"SELECT name, {projection}")
            }
            for projection in (
                "vector FROM kg_entity_vectors",
                "vector FROM kg_relation_vectors",
                "reciprocal FROM kg_relation_vectors",
            )
        )
    sqlite.dispose()

    def compute_rank(anchor, relation, answer, known_answers):
        scores = {
            name: np.vdot(vector, entities[anchor] * relation).real
            for name, vector in entities.items()
        }
        return 1 + sum(
            score > scores[answer] and name not in known_answers for name, score in scores.items()
        )

    true_facts = set(FACTS)
    tails, heads, raw = [], [], []
    for subject, relation, object_ in test:
        known_objects = {name for name in entities if (subject, relation, name) in true_facts}
        known_subjects = {name for name in entities if (name, relation, object_) in true_facts}
        tails.append(compute_rank(subject, forward[relation], object_, known_objects))
        heads.append(compute_rank(object_, backward[relation], subject, known_subjects))
        raw.append(compute_rank(subject, forward[relation], object_, set()))
    for ranks, options in (
        (tails + heads, {}),
        (heads, {"side": "head"}),
        (raw, {"side": "tail", "raw": True}),
    ):
        result = store.evaluate(test, component="embeddings", **options)
        assert result.mean_rank == pytest.approx(np.mean(ranks))
        assert result.mrr == pytest.approx(np.mean(1 / np.array(ranks)))
        assert result.hits_at_3 == np.mean(np.array(ranks) <= 3)


def test_evaluate_constant_scores_follow_tie_policy(embedded_store):
    train, valid, test = split_family_facts()
    embedded_store.add(train)
    entities, relations = (
        sorted({name for fact in FACTS for name in fact[::2]}),
        sorted({fact[1] for fact in FACTS}),
    )
    zeros = {"entities": np.zeros((len(entities), 4)), "relations": np.zeros((len(relations), 4))}
    np.savez("flat.npz", entity_names=entities, relation_names=relations, **zeros)
    embedded_store.train(valid, vectors="flat.npz", embedding="distmult")
    ranks = [
        embedded_store.evaluate(test, component="embeddings", raw=True, ties=tie_policy).mean_rank
        for tie_policy in ("best", "mean", "worst")
    ]
    assert ranks == [1, (len(entities) + 1) / 2, len(entities)]


def test_evaluate_random_graph_is_near_chance(embedded_store):
    rng = random.Random(0)
    embedded_store.add(
        [
            (f"e{rng.randrange(300)}", f"r{rng.randrange(3)}", f"e{rng.randrange(300)}")
            for _ in range(4000)
        ]
    )
    embedded_store.train(**FAST_TRAINING)
    embedded_store.add([("e0", "r0", "new")])
    assert embedded_store.train(**FAST_TRAINING).warm
    result = embedded_store.evaluate()
    assert result.facts > 80
    assert (result.in_training, result.in_validation) == (0, 0)
    assert max(row.mrr for row in result.components.values()) < 2.5 * result.chance_mrr
    assert embedded_store.infer(top=1)[0].probability < 0.1
