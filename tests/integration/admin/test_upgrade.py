"""A store of each released format opens whole. The fixtures were written by those releases."""

import pytest

from kgstore import Store
from kgstore.records import FactChanges
from tests.support.helpers import read_entities, read_facts
from tests.support.released_stores import unpack_fixture


def require_format_2_content(store, expected):
    assert read_facts(store) == {tuple(row[:3]): row[3] for row in expected["facts"]}
    assert read_entities(store) == {
        name: tuple(values) for name, values in expected["entities"].items()
    }
    assert [[row.name, row.kind, row.records] for row in store.sources()] == expected["sources"]
    assert store.cypher("MATCH ()-[p:PREDICTED]->() RETURN count(p) AS n") == [{"n": 3}]
    predicted = {
        row.object: row.probability for row in store.predict("child1.1", "lives in", top=2)
    }
    assert predicted == pytest.approx(dict(expected["predictions"]), rel=1e-3)
    types = {row.type: row.probability for row in store.classify("child1.1")}
    assert types == pytest.approx(dict(expected["types"]), rel=1e-3)
    assert store.refresh() == FactChanges()


def test_migrate_preserves_format_2_store(tmp_path, on_engine):
    expected = unpack_fixture("format-2", tmp_path)
    with Store(tmp_path, graph=on_engine(tmp_path)) as store:
        store.migrate()
        require_format_2_content(store, expected)


def test_restore_preserves_format_2_backup(tmp_path, store):
    expected = unpack_fixture("format-2", tmp_path)
    store.restore(tmp_path / "backup.kgstore")
    require_format_2_content(store, expected)


def test_migrate_merges_equal_numbers_of_format_1(tmp_path, on_engine):
    expected, url = unpack_fixture("format-1", tmp_path), on_engine(tmp_path)
    with Store(tmp_path, graph=url) as store:
        if url:
            assert store.migrate().graph_before == 1
        facts, before = (
            read_facts(store),
            {tuple(row[:3]): row[3] | {"plausibility": None} for row in expected["facts"]},
        )
        areas = {
            o: (fact["marginal"], fact["verdict"])
            for (_, r, o), fact in facts.items()
            if r == "area"
        }
        assert areas == {"316": (0.5, None), "1316": (0.25, False)}
        assert {triple: fact for triple, fact in facts.items() if triple[1] != "area"} == {
            triple: fact for triple, fact in before.items() if triple[1] != "area"
        }
        assert not store.status().pending
        assert store.cypher("MATCH ()-[p:PREDICTED]->() RETURN count(p) AS n") == [{"n": 3}]
        [(name, probability), *_] = expected["predictions"]
        assert store.score([("child0.0", "child of", name)])[0].probability == pytest.approx(
            probability
        )
        store.backup("upgraded.kgstore")
        with Store("restored") as restored:
            restored.restore("upgraded.kgstore")
            assert read_facts(restored) == facts
        for source in store.sources():
            store.forget(source.name)
        for label in ("KgEntity", "KgName", "KgSample"):
            assert store.cypher(f"MATCH (n:{label}) RETURN count(n) AS n") == [{"n": 0}], label
