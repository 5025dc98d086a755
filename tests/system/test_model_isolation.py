"""Commands that change both the graph and the models, as a concurrent reader sees them."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kgstore.errors import LockTimeoutError, StorageError
from kgstore.storage.sql.model_tables import ModelTables
from tests.support.helpers import read_facts
from tests.support.leaks import (
    CLINICS,
    FAST_TRAINING,
    MARKER,
    PREDICTIONS_QUERY,
    PUBLIC,
    find_leaks,
)


def read_state(store):
    models = [(model.name, model.facts) for model in store.models()]
    return read_facts(store), store.cypher(PREDICTIONS_QUERY), models


def read_state_in_thread(backend):
    """Return the state that another client reads now, or None if it has to wait."""
    with backend.open(lock_timeout=0.3) as reader, ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(read_state, reader).result()
        except LockTimeoutError:
            return None


def record_states_after(monkeypatch, backend, method_name):
    """Read the store after each call of a `ModelTables` method, into the returned list."""
    states, method = [], getattr(ModelTables, method_name)

    def call_and_read(*arguments):
        result = method(*arguments)
        states.append(read_state_in_thread(backend))
        return result

    monkeypatch.setattr(ModelTables, method_name, call_and_read)
    return states


@pytest.fixture
def changed_store(store):
    """A store that has gained a source and a model since `saved.zip` was written."""
    store.add(PUBLIC, source="public")
    store.train(**FAST_TRAINING)
    store.infer(top=5)
    store.backup("saved.zip")
    store.add(CLINICS, source="clinics")
    store.train(**FAST_TRAINING)
    return store


def test_restore_shows_reader_no_partial_state(backend, changed_store, monkeypatch):
    before = read_state(changed_store)
    states = record_states_after(monkeypatch, backend, "delete_model")
    changed_store.restore("saved.zip", replace=True)
    after = read_state(changed_store)
    assert (len(after[0]), len(after[1]), len(after[2])) == (len(PUBLIC), 5, 1)
    assert [state in (None, before, after) for state in states] == [True, True]


def test_restore_changes_nothing_if_saving_a_model_fails(changed_store, monkeypatch):
    def fail_to_save(*arguments):
        raise StorageError("disk full")

    before = read_state(changed_store)
    monkeypatch.setattr(ModelTables, "save_model", fail_to_save)
    with pytest.raises(StorageError, match="disk full"):
        changed_store.restore("saved.zip", replace=True)
    assert read_state(changed_store) == before


def test_forget_shows_reader_no_partial_state(backend, changed_store, monkeypatch):
    before = read_state(changed_store)
    states = record_states_after(monkeypatch, backend, "update_model")
    changed_store.forget("clinics")
    after = read_state(changed_store)
    assert {state in (None, before, after) for state in states} == {True}


def test_sample_sync_scrubs_a_deleted_document(backend, store):
    def extract_triples(prompt):
        triples = CLINICS if "clinic register" in prompt else [("town0", "near", "town1")]
        return str([list(triple) for triple in triples]).replace("'", '"')

    directory = Path("documents")
    directory.mkdir()
    (directory / "towns.txt").write_text("town0 is near town1.")
    (directory / f"{MARKER}.txt").write_text(f"The clinic register of {MARKER}.")
    store.add(PUBLIC, source="public")
    store.sample(directory, model={"extractor": extract_triples}, n=1)
    store.train(**FAST_TRAINING)
    store.infer(top=30)
    assert {"nodes", "sql"} <= {*find_leaks(store, backend)}

    (directory / f"{MARKER}.txt").unlink()
    (directory / "more.txt").write_text("town1 is near town0.")
    report = store.sample(directory, model={"extractor": extract_triples}, n=1, sync=True)
    assert len(report.forgotten) == 1
    assert find_leaks(store, backend) == []
    assert store.predict("person39", "shops in")


def test_restore_in_batches_replaces_everything(changed_store, monkeypatch):
    monkeypatch.setattr("kgstore.storage.graph.base.MAX_ROWS_IN_SMALL_CHANGE", 20)
    changed_store.restore("saved.zip", replace=True)
    facts, predictions, models = read_state(changed_store)
    assert (len(facts), len(predictions), len(models)) == (len(PUBLIC), 5, 1)
