"""`forget` removes a source's data from everything derived, and the models keep serving."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from kgstore import InputError, Store
from tests.support.helpers import (
    build_question_record,
    generate_families,
    read_fact_property,
    read_facts,
    write_file,
)
from tests.support.leaks import (
    CLAIMS,
    CLINICS,
    FAST_TRAINING,
    MARKER,
    PEOPLE,
    PREDICTIONS_QUERY,
    PUBLIC,
    find_leaks,
    read_sql_rows,
)


def make_verdicts(facts, seed=0):
    generator = random.Random(seed)
    return [(*fact[:3], generator.random() < 0.6) for fact in facts]


def find_file_leaks(directory):
    return [path.name for path in directory.iterdir() if MARKER.encode() in path.read_bytes()]


def add_marked_sources(store):
    """Add one marked source of each kind, and return their names."""
    weighted = [(person, f"{MARKER} risk", f"{MARKER} high", 0.7) for person in PEOPLE]
    questions = [
        build_question_record(
            person, "owns", f"{MARKER} car", f"{MARKER} van", model=f"{MARKER} llm"
        )
        for person in PEOPLE[:15]
    ]
    answers = [
        (person, "owns", f"{MARKER} {car}") for person in PEOPLE[:15] for car in ("car", "van")
    ]
    types = {person: f"{MARKER} type{index % 2}" for index, person in enumerate(PEOPLE[:20])}
    store.add(CLINICS, source=f"{MARKER} facts")
    store.add(weighted, source=f"{MARKER} weights")
    store.add(titles={"town0": f"{MARKER} title", "town1": MARKER}, source=f"{MARKER} titles")
    store.add(types=types, source=f"{MARKER} types")
    store.replay(questions, source=f"{MARKER} replies")
    store.label(make_verdicts(weighted + answers), source=f"{MARKER} verdicts")
    store.add([(f"{MARKER} town", "near", "town3")], source=f"{MARKER} town")
    store.merge(f"{MARKER} town", "town2", source=f"{MARKER} merge")
    store.schema({"relations": {"lives in": {"inverse": f"{MARKER} hosts"}}})
    store.rules(add=f'"shops in"(X, Y) <- "lives in"(X, Y), not visits(X, "{MARKER}1")')
    store.rules(ban=f'"lives in"(X, "town0") <- visits(X, "{MARKER}0")')
    return [source.name for source in store.sources() if not source.name.startswith("public")]


def test_forget_removes_marked_sources_of_every_kind_in_any_order(backend, store):
    seed = 0 if backend.graph else 1
    store.add(PUBLIC, CLAIMS, source="public")
    store.add(types={f"town{i}": "town" for i in range(4)} | {"food0": "food"}, source="public2")
    store.label(make_verdicts(CLAIMS), source="public verdicts")
    names = add_marked_sources(store)
    store.audit(minutes=0.01)
    store.calibrate(method="context")
    store.train(**FAST_TRAINING)
    store.train(embedding="transe", activate=False, **FAST_TRAINING)
    store.infer(top=60)
    assert {"nodes", "relationships", "sql", "rules", "models.jsonl"} <= {
        *find_leaks(store, backend)
    }

    for name in random.Random(seed).sample(names, len(names)):
        store.forget(name)

    assert find_leaks(store, backend) == []
    assert (len(store.models()), store.status().calibrator is not None) == (2, True)
    assert store.predict("person35", "shops in")[0].object == "town3"
    assert store.infer(top=5)
    assert store.classify("food1")
    changes = store.refresh()
    assert (changes.added, changes.updated, changes.removed) == (0, 0, 0)
    report = store.forget(None, purge=True)
    assert (len(report.purged), len(report.not_purged)) == ((0, 2) if backend.graph else (2, 0))
    if not backend.graph:
        assert find_file_leaks(backend.path) == []


@pytest.fixture
def trained(embedded_store):
    embedded_store.add(PUBLIC, source="public")
    embedded_store.add(CLINICS, source="private")
    embedded_store.train(**FAST_TRAINING)
    return embedded_store


def test_forget_removes_an_earlier_version_of_a_replaced_source(embedded, trained):
    trained.audit(minutes=0.01)
    trained.add([("person0", "visits", "town1")], source="private")
    assert "sql" in find_leaks(trained, embedded)
    trained.forget("private")
    assert find_leaks(trained, embedded) == []


def test_forget_removes_a_reason_that_cites_a_source_added_after_training(embedded, trained):
    trained.forget("private")
    trained.add(titles={f"town{index}": MARKER + str(index) for index in range(4)}, source="titles")
    predictions = trained.infer(top=5)
    assert MARKER in predictions[0].reason
    assert trained.forget("titles").removed_predictions == 0
    assert find_leaks(trained, embedded) == []
    assert len(trained.cypher(PREDICTIONS_QUERY)) == 5


def test_forget_removes_facts_between_public_entities_from_the_model(embedded_store):
    private = [(person, "shops in", "town0") for person in PEOPLE[33:36]]
    embedded_store.add(PUBLIC, source="public")
    embedded_store.add(private, source="private")
    before = embedded_store.train(**FAST_TRAINING)
    assert embedded_store.evaluate(private).in_training > 0
    assert embedded_store.forget("private").pruned_models == ["v1"]
    [after] = embedded_store.models()
    assert after.facts + after.valid_facts + after.test_facts == len(PUBLIC)
    assert after.facts < before.facts
    assert embedded_store.evaluate(private).in_training == 0


def test_forget_keeps_model_quality_and_refreshes_another_stores_cache(embedded, embedded_store):
    facts = generate_families(40)
    test = facts[5::23]
    embedded_store.add([fact for fact in facts if fact not in test], source="public")
    private = [(f"mother{index}", f"a {MARKER}", f"A{MARKER}{index % 3}") for index in range(40)]
    embedded_store.add(private, source="private")
    embedded_store.train(**FAST_TRAINING)
    with embedded.open() as reader:
        before = reader.evaluate(test)
        embedded_store.forget("private")
        after = reader.evaluate(test)
        assert MARKER not in repr(after)
    assert after.mrr > before.mrr - 0.05 > 0.5
    assert after.components["embeddings"].mrr >= before.components["embeddings"].mrr


def test_forget_skips_a_model_and_predictions_that_predate_the_source(embedded, trained):
    trained.infer(top=5)
    before = read_sql_rows(embedded), trained.cypher(PREDICTIONS_QUERY)
    trained.add([("visitor", "lives in", "town0")], source="later")
    trained.forget("later")
    assert (read_sql_rows(embedded), trained.cypher(PREDICTIONS_QUERY)) == before


def test_forget_with_no_model_keeps_predictions_only_after_deleting_verdicts(trained):
    trained.infer(top=5)
    trained.models(delete="v1")
    trained.label([(*PUBLIC[0], True)], source="verdicts")
    assert trained.forget("verdicts").removed_predictions == 0
    assert len(trained.cypher(PREDICTIONS_QUERY)) == 5
    assert trained.forget("private").removed_predictions == 5


def test_forget_deletes_a_model_and_an_audit_with_no_remaining_facts(embedded_store):
    embedded_store.add(PUBLIC, CLINICS, source="private")
    embedded_store.train(**FAST_TRAINING)
    embedded_store.audit(minutes=0.01)
    assert embedded_store.forget("private").deleted_models == ["v1"]
    assert (embedded_store.models(), embedded_store.sources()) == ([], [])


def test_forget_refits_the_calibrator_as_if_the_verdicts_had_never_come(embedded_store):
    with Store("expected") as expected:
        for store in (embedded_store, expected):
            store.add(CLAIMS, source="claims")
            store.label(make_verdicts(CLAIMS[:25]), source="first")
        embedded_store.label([(*claim[:3], False) for claim in CLAIMS[25:]], source="second")
        for store in (embedded_store, expected):
            store.calibrate(method="context")
        assert embedded_store.forget("second").calibrator == "refitted"
        assert read_facts(embedded_store) == read_facts(expected)
    assert embedded_store.forget("first").calibrator == "removed"
    assert set(read_fact_property(embedded_store, "basis").values()) == {"raw"}


def test_forget_keeps_a_calibrator_that_did_not_read_the_source(embedded_store):
    embedded_store.add(CLAIMS, source="claims")
    embedded_store.add(PUBLIC, source="unrelated")
    embedded_store.label(make_verdicts(CLAIMS[:25]), source="first")
    embedded_store.calibrate()
    embedded_store.label([(*claim[:3], False) for claim in CLAIMS[25:]], source="held out")
    expected = read_fact_property(embedded_store, "p_true")[CLAIMS[-1][:3]]
    assert embedded_store.forget("unrelated").calibrator is None
    assert read_fact_property(embedded_store, "p_true")[CLAIMS[-1][:3]] == expected > 0


@pytest.mark.parametrize("max_records", [0, 1000])
def test_forget_keeps_the_plausibility_of_remaining_facts(store, monkeypatch, max_records):
    monkeypatch.setattr("kgstore.scrubbing.audit._MAX_RECORDS_EDITED_IN_PLACE", max_records)
    store.add(PUBLIC, source="public")
    store.add(CLINICS, source="private")
    store.audit(minutes=0.01)
    before = read_fact_property(store, "plausibility")
    store.forget("private")
    store.refresh()
    assert read_fact_property(store, "plausibility") == {
        triple: before[triple] for triple in PUBLIC
    }
    assert MARKER not in repr(store.cypher("MATCH (a)-[r]->(b) RETURN a, r, b"))


@pytest.mark.parametrize(
    ("command", "options"), [("train", FAST_TRAINING), ("audit", {"minutes": 0.01}), ("infer", {})]
)
def test_forget_during_a_command_removes_the_source_from_its_result(
    embedded, trained, command, options
):
    pending = ["private"]

    def forget_once(_fraction):
        if pending and (name := pending.pop()):
            with embedded.open() as writer:
                writer.forget(name)

    assert getattr(trained, command)(progress=forget_once, **options)
    assert pending == []
    assert find_leaks(trained, embedded) == []


KILLED_FORGET = """
import importlib, json, os, signal, sys
import kgstore, kgstore.storage.graph.base
location, max_rows, module, function = json.loads(sys.argv[1])
kgstore.storage.graph.base.MAX_ROWS_IN_SMALL_CHANGE = max_rows
setattr(importlib.import_module(module), function, lambda *_, **__: os.kill(os.getpid(), 9))
kgstore.Store(**location).forget("private")
"""


@pytest.mark.parametrize(
    ("max_rows", "module", "function", "is_committed"),
    [
        (10, "kgstore.scrubbing.derived_data", "scrub_derived_data", True),
        (10**6, "kgstore.serving.predictions", "replace_predictions", False),
    ],
)
def test_forget_is_finished_or_repeatable_after_sigkill(
    backend, store, max_rows, module, function, is_committed
):
    store.add(PUBLIC, source="public")
    store.add(CLINICS, source="private")
    store.audit(minutes=0.01)
    store.train(**FAST_TRAINING)
    store.infer(top=60)
    location = {"path": os.fspath(backend.path), "graph": backend.graph, "sql": backend.sql}
    arguments = json.dumps([location, max_rows, module, function])
    process = subprocess.run([sys.executable, "-c", KILLED_FORGET, arguments], check=False)
    assert process.returncode == -signal.SIGKILL
    assert ("private" not in [source.name for source in store.sources()]) == is_committed
    if not is_committed:
        store.forget("private")
    assert find_leaks(store, backend) == []


def test_purge_erases_deleted_bytes_while_another_connection_is_open(embedded, trained):
    with closing(sqlite3.connect(embedded.path / "models.sqlite")) as connection:
        connection.execute("SELECT count(*) FROM kg_models").fetchall()
        trained.train(fresh=True, **FAST_TRAINING)
        assert "models.sqlite-wal" in find_file_leaks(embedded.path)
        assert "Purged" in embedded.run("forget", "private", "--purge").stdout
        assert find_file_leaks(embedded.path) == []
    assert trained.predict("person35", "shops in")[0].object == "town3"


def test_forget_lists_the_sources_that_share_a_file(embedded, embedded_store):
    path = write_file("facts.csv", "a,r,b\n")
    for name in ("first", "second"):
        embedded_store.add(path, source=name)
    assert "'first' (" in embedded.run_failing("forget", path)
    assert "Kept from the same file: 'second'" in embedded.run("forget", "first").stdout
    assert embedded_store.forget("facts.csv").source.name == "second"


def test_forget_requires_a_source_or_purge(embedded, embedded_store):
    embedded_store.add(PUBLIC)
    assert embedded.run("forget").exit_code == 2
    with pytest.raises(InputError, match="requires purge"):
        embedded_store.forget(None)
