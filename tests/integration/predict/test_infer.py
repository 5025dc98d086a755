"""`infer`: storing and writing the most probable missing facts."""

import csv

import pytest

from tests.support.family_stores import (
    MISSING_FACTS,
    get_triple,
    read_predicted_edges,
)
from tests.support.helpers import (
    write_file,
)


def test_infer_stores_missing_facts_with_reasons(trained_store):
    inferred = {get_triple(row): row for row in trained_store.infer(top=3)}
    assert inferred.keys() == set(MISSING_FACTS)
    reason = inferred[MISSING_FACTS[0]].reason
    assert reason.startswith(("Ada [wed] Ben; in ", "Ben [parent of] child3"))
    expected = {triple: (row.probability, row.reason) for triple, row in inferred.items()}
    assert read_predicted_edges(trained_store) == expected


def test_infer_with_output_writes_only_the_file(trained_embedded_store, tmp_path):
    store = trained_embedded_store
    store.add([("=1+1", "child of", "mother2"), ("mother2", "parent of", "=1+1")])
    rows = store.infer(relation="lives in", per_subject=True, top=1, output="out.csv")
    assert len({row.subject for row in rows}) == len(rows) == 201
    assert read_predicted_edges(store) == {}
    with (tmp_path / "out.csv").open(newline="") as file:
        written = {row["subject"]: row["object"] for row in csv.DictReader(file)}
    assert (written["'=1+1"], written["child8.2"]) == ("town2", "town1")
    assert list(map(get_triple, store.score("out.csv"))) == list(map(get_triple, rows))


def test_infer_per_subject_stores_edges_for_all_subjects(trained_store):
    trained_store.infer(per_subject=True, top=2)
    assert len(read_predicted_edges(trained_store)) == 2 * 200


@pytest.mark.parametrize("command", [["export"], ["infer", "--output"]])
def test_output_does_not_overwrite_imported_file(embedded, command):
    path = write_file("mine.csv", "subject,relation,object,note\na,r,b,keep me\n")
    embedded.run_json("import", path)
    assert "source 'mine.csv'" in embedded.run_failing(*command, path)
    assert "keep me" in path.read_text()


def test_infer_rejects_unknown_output_extension(embedded, trained_embedded_store):
    assert "must end in" in embedded.run_failing("infer", "--output", "out.xyz")
