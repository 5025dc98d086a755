"""`import`: sources, weights, names and the report."""

import csv
import io
from contextlib import chdir
from pathlib import Path

import pytest

from kgstore.errors import InputError, UnknownNameError
from tests.support.helpers import (
    AWKWARD_NAMES,
    read_entities,
    read_fact_property,
    read_facts,
    write_file,
)


def test_add_keeps_previous_version_of_rejected_file(store):
    store.add(write_file("facts.tsv", "a\tr\tb\n"))
    before = read_facts(store), store.status()
    for content in ("a\tr\tc\nshort\n", "", "subject\trelation\tobject\n"):
        with pytest.raises(InputError, match=r"facts\.tsv"):
            store.add(write_file("facts.tsv", content))
    assert (read_facts(store), store.status()) == before


def test_import_keeps_unusual_names_distinct_and_unchanged(backend):
    triples = [
        (name, AWKWARD_NAMES[index - 1], AWKWARD_NAMES[index - step])
        for index, name in enumerate(AWKWARD_NAMES)
        for step in (2, 3)
    ]
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(triples)
    backend.run_json("import", write_file("names.txt", text.getvalue()))
    backend.run_json("train", "--epochs", 2)
    for subject, relation, _ in triples[::2]:
        objects = {object_ for name, _, object_ in triples if name == subject}
        completions = backend.run_json("complete", subject, relation)
        assert {(row["subject"], row["relation"], row["object"]) for row in completions} == {
            (subject, relation, object_) for object_ in objects
        }
        predicted = backend.run_json("predict", subject, relation, "--top", 99)
        assert {(row["subject"], row["relation"]) for row in predicted} == {(subject, relation)}
        assert sorted(row["object"] for row in predicted) == sorted({*AWKWARD_NAMES} - objects)
        assert subject in backend.run("complete", subject).stdout


def test_add_stores_name_of_maximum_length(store):
    name = "ΐ" * 2048  # it triples in length when its case is folded
    store.add([(name, name, "x")])
    assert store.complete(name, name)[0].object == "x"


def test_add_makes_only_unweighted_facts_certain(store):
    store.add([("a", "r", "certain"), ("a", "r", "both")], source="curated")
    store.add([("a", "r", "both", 0.2), ("a", "r", "one", 1), ("a", "r", "one", 0.1)], source="ml")
    store.add([("a", "r", "default"), ("a", "r", "explicit", 0.9)], source="old", confidence=0.6)
    facts = {row.object: (row.probability, row.basis, row.sources) for row in store.complete("a")}
    assert facts == {
        "certain": (1, "certain", ["curated"]),
        "both": (1, "certain", ["curated", "ml"]),
        "one": (1, "raw", ["ml"]),
        "default": (0.6, "raw", ["old"]),
        "explicit": (0.9, "raw", ["old"]),
    }


def test_add_creates_second_source_for_same_file_name(store):
    store.add(write_file("one/facts.tsv", "a\tr\tb\n"))
    store.add(write_file("two/facts.tsv", "a\tr\tc\n"))
    assert read_fact_property(store, "sources") == {
        ("a", "r", "b"): ["facts.tsv"],
        ("a", "r", "c"): [str(Path("two/facts.tsv"))],
    }
    with chdir("two"), pytest.raises(UnknownNameError, match="could mean"):
        store.forget("facts.tsv")
    store.forget("one/facts.tsv")
    assert set(read_facts(store)) == {("a", "r", "c")}


def test_add_rejects_titles_for_source_of_facts(embedded_store):
    embedded_store.add([("a", "r", "b")], source="mine")
    with pytest.raises(InputError, match="holds facts"):
        embedded_store.add(titles={"a": "A"}, source="mine")


def test_import_accepts_titles_and_types_before_facts(backend):
    backend.run_json("import", "--titles", write_file("titles.csv", "id,name\nQ1,Vienna\n"))
    backend.run_json("import", "--types", write_file("types.tsv", "Q1\tT2\nQ1\tT1\n"))
    backend.run_json("import", "--type-titles", write_file("type-titles.tsv", "T1\tcity\n"))
    backend.run_json("import", "--relation-titles", write_file("relations.tsv", "P1\tcapital of\n"))
    assert backend.run_json("find", "vie") == [
        {"name": "Q1", "title": "Vienna", "types": ["T1", "T2"]}
    ]
    assert backend.run_json("cypher", "MATCH (t:KgType {name: 'T1'}) RETURN t.title AS t") == [
        {"t": "city"}
    ]
    backend.run_json("import", write_file("facts.tsv", "Q1\tP1\tQ2\n"))
    assert (
        "Q1 (Vienna)  P1 (capital of)  Q2" in backend.run("complete", "vienna", "Capital Of").stdout
    )


def test_import_writes_nothing_if_any_file_is_invalid(embedded):
    paths = write_file("good.tsv", "x\ty\tz\n"), write_file("bad.txt", "a\tr\tb\nc\td\n")
    assert "bad.txt, line 2:" in embedded.run_failing("import", *paths)
    assert not embedded.path.exists()


def test_add_ignores_reordered_file(store):
    store.add(write_file("facts.tsv", "a\tr\tb\na\tr\tc\n"))
    status = store.status()
    assert store.add(write_file("facts.tsv", "a\tr\tc\na\tr\tb\n")).sources[0].change == "unchanged"
    assert store.status() == status


def test_add_replaces_source_of_changed_file(store):
    store.add(write_file("facts.tsv", "a\tr\tb\na\tr\tc\n"))
    report = store.add(write_file("facts.tsv", "a\tr\tb\na\tr\td\n").absolute())
    assert (report.facts.added, report.facts.removed) == (1, 1)
    assert set(read_entities(store)) == {"a", "b", "d"}


def test_add_recognizes_moved_file(store):
    store.add(write_file("old/facts.tsv", "a\tr\tb\n"))
    Path("old").rename("new")
    assert store.add("new/facts.tsv").sources[0].change == "unchanged"
    assert store.add(write_file("new/facts.tsv", "a\tr\tc\n")).sources[0].change == "replaced"


def test_add_rejects_one_file_of_multi_file_source(embedded_store):
    embedded_store.add(
        write_file("x.tsv", "x\tr\tb\n"), write_file("y.tsv", "y\tr\tb\n"), source="both"
    )
    with pytest.raises(InputError, match="part of the source 'both'"):
        embedded_store.add("y.tsv")


def test_add_reports_similar_names_and_ignored_columns(embedded_store):
    embedded_store.add([("CAT", "r", "x")])
    report = embedded_store.add(
        write_file("f.csv", "subject,relation,object,note\ncat,r,C#,hi\nc  at,r,C++,\n")
    )
    assert report.similar_names == [["CAT", "cat"]]
    assert report.ignored_columns == ["note"]


def test_add_reads_dicts_and_generators(embedded_store):
    rows = (("a", "r", number) for number in (1, 2))
    embedded_store.add([{"object": "b", "Subject": "a", "relation": "r"}], rows)
    assert {row.object for row in embedded_store.complete("a")} == {"b", "1", "2"}
