"""`train` and `models`: warm starts, embeddings, and switching between models."""

import pytest

from kgstore.errors import InputError
from tests.support.family_stores import FACTS, FAST_TRAINING, split_family_facts
from tests.support.helpers import write_file


def test_train_warm_starts_only_while_learned_facts_are_stored(
    embedded_store,
):
    train, valid, test = split_family_facts()
    embedded_store.add(train)
    embedded_store.train(valid, **FAST_TRAINING)
    embedded_store.add(test[:20], source="leak")
    assert embedded_store.train(valid, **FAST_TRAINING).warm
    embedded_store.forget("leak")
    assert embedded_store.evaluate(test).in_training == 0
    assert not embedded_store.train(valid, **FAST_TRAINING).warm
    embedded_store.add(test[:20], source="leak")
    assert embedded_store.train(valid, **FAST_TRAINING).warm
    embedded_store.add(test[:1], source="leak")
    assert embedded_store.evaluate(test).in_training == 20
    assert not embedded_store.train(valid, **FAST_TRAINING).warm
    assert embedded_store.evaluate(test).in_training == 1
    embedded_store.add([("a", "spouse", "b")])
    with pytest.raises(InputError, match="cannot compare"):
        embedded_store.train(if_better=True, **FAST_TRAINING)


@pytest.mark.parametrize("embedding", ["distmult", "transe", "transe-l1", "rotate", "rotate-l1"])
def test_train_embedding_learns_and_survives_export(embedded_store, embedding):
    train, valid, test = split_family_facts()
    embedded_store.add(train)
    embedded_store.train(valid, embedding=embedding, dim=32, epochs=60, minutes=0.02)
    before = embedded_store.evaluate(test, component="embeddings")
    assert before.mrr > 8 * before.chance_mrr
    embedded_store.models(export="vectors.npz")
    assert embedded_store.train(valid, vectors="vectors.npz", minutes=0.02).embedding == embedding
    assert embedded_store.evaluate(test, component="embeddings").mrr == before.mrr


def test_models_activates_and_deletes_versions(backend, trained_store):
    first_predictions = trained_store.predict("father3", "spouse")
    assert first_predictions
    assert trained_store.train(**FAST_TRAINING, name="same", if_better=True).active is False
    assert trained_store.train(**FAST_TRAINING, seed=1, activate=False).version == 3
    assert trained_store.predict("father3", "spouse") == first_predictions
    backend.run_json("models", "--activate", "v3")
    assert trained_store.predict("father3", "spouse") != first_predictions
    assert "active model" in backend.run_failing("models", "--delete", "3")
    remaining = trained_store.models(activate="same", delete="v3")
    assert [(model.name, model.active) for model in remaining] == [("v1", False), ("same", True)]
    assert trained_store.predict("father3", "spouse") == first_predictions


@pytest.mark.parametrize("interrupt_fraction", [0.1, 0.9])
def test_train_interrupted_keeps_previous_model(trained_embedded_store, interrupt_fraction):
    def raise_interrupt(fraction):
        if fraction > interrupt_fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trained_embedded_store.train(**FAST_TRAINING, progress=raise_interrupt)
    assert [model.name for model in trained_embedded_store.models()] == ["v1"]


@pytest.mark.parametrize("count", [1, 2, 60])
def test_train_smallest_graphs_with_default_options(embedded_store, count):
    embedded_store.add(FACTS[:count])
    embedded_store.train()
    rows = [*embedded_store.predict("mother0", "spouse"), *embedded_store.infer()]
    assert rows
    assert all(0 <= row.probability < 1 for row in rows)


def test_train_without_facts_fails(backend, store):
    store.add(titles={"a": "A"})
    assert "no facts to train on" in backend.run_failing("train")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--valid", "facts.tsv"], "validation facts"),
        (["--dim", "0"], "dim must be above 0"),
        (["--vectors", "facts.tsv"], "cannot read facts.tsv"),
    ],
)
def test_train_rejects_invalid_option(embedded, arguments, message):
    embedded.run_json("import", write_file("facts.tsv", "b\tr\tc\n"))
    assert message in embedded.run_failing("train", *arguments)
