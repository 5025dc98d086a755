"""Which source a file replaces after it is moved, renamed or copied, and for each sheet."""

import shutil
from contextlib import chdir
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore import Store
from kgstore.errors import InputError
from tests.support.helpers import (
    build_question_record,
    read_entities,
    read_fact_property,
    read_facts,
    write_file,
    write_jsonl,
)

ANN, BOB, OSLO = ("Ann", "knows", "Bob"), ("Bob", "knows", "Cat"), ("Oslo", "in", "Norway")
TURTLE = "_:b1 <e:r> [ <e:r> <#me> ] . <../shared> <knows> <file:///fixed> ; a <#Thing> ."


def write_csv(name, *rows):
    return write_file(name, "".join(",".join(row) + "\n" for row in rows))


def write_workbook(name, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in [("subject", "relation", "object"), *rows]:
            sheet.append(row)
    book.save(name)
    return name


def list_source_names(store):
    return [source.name for source in store.sources()]


def test_add_replaces_only_the_selected_sheet(store):
    write_workbook("book.xlsx", People=[ANN], Cities=[OSLO])
    store.add("book.xlsx", sheet="People")
    store.add("book.xlsx", sheet="Cities")
    store.add(write_workbook("book.xlsx", People=[BOB], Cities=[OSLO]), sheet="people")
    assert read_fact_property(store, "sources") == {
        BOB: ["book.xlsx#People"],
        OSLO: ["book.xlsx#Cities"],
    }
    store.forget("book.xlsx#People")
    with pytest.raises(InputError, match="is the file of the source"):
        store.export("book.xlsx")
    store.forget("book.xlsx")
    assert store.sources() == []


def test_add_keeps_source_when_workbook_gains_a_sheet(embedded_store):
    embedded_store.add(write_workbook("book.xlsx", People=[ANN]))
    write_workbook("book.xlsx", People=[BOB], Cities=[OSLO])
    embedded_store.add("book.xlsx", sheet="Cities")
    embedded_store.add("book.xlsx", sheet="People")
    assert read_fact_property(embedded_store, "sources") == {
        BOB: ["book.xlsx"],
        OSLO: ["book.xlsx#Cities"],
    }


@pytest.mark.parametrize(("name", "title"), [("moved.xlsx", "People"), ("book.xlsx", "Staff")])
def test_add_follows_renamed_workbook_or_sheet(embedded_store, name, title):
    embedded_store.add(write_workbook("book.xlsx", People=[ANN], Cities=[OSLO]), sheet="People")
    Path("book.xlsx").unlink()
    write_workbook(name, Cities=[OSLO], **{title: [ANN]})
    assert embedded_store.add(name, sheet="Cities").sources[0].change == "added"
    assert embedded_store.add(name, sheet=title).sources[0].change == "unchanged"


@pytest.mark.parametrize("sheets", [["People", "Cities"], ["Cities", "People"]])
def test_add_infers_sheet_that_was_not_recorded(embedded_store, sheets):
    embedded_store.add(
        write_workbook("book.xlsx", People=[ANN, BOB], Cities=[OSLO]), sheet="People"
    )
    embedded_store.cypher("MATCH (s:KgSource) SET s.content = NULL", write=True)
    write_workbook("book.xlsx", People=[ANN], Cities=[OSLO])
    for sheet in sheets:
        embedded_store.add("book.xlsx", sheet=sheet)
    assert set(read_facts(embedded_store)) == {ANN, OSLO}


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_add_replaces_edited_files_of_relocated_project(relocate):
    write_csv("old/a/facts.csv", ANN, BOB)
    write_csv("old/b/facts.csv", OSLO)
    with chdir("old"), Store() as store:
        store.add("a/facts.csv", "b/facts.csv")
    relocate("old", "new")
    with Store("new/.kgstore") as store:
        with pytest.raises(InputError, match="is the file of the source"):
            store.export("new/a/facts.csv")
        store.add(write_csv("new/b/facts.csv", ("Oslo", "in", "Europe")))
        store.add(write_csv("new/a/facts.csv", ANN))
        assert set(read_facts(store)) == {ANN, ("Oslo", "in", "Europe")}


def test_commands_follow_project_moved_without_its_store(store):
    def load_files(last_name):
        store.add(write_csv("facts.csv", ANN, ("Bob", "knows", last_name)))
        store.add(titles=write_csv("titles.csv", ("Ann", "Anna"), ("Bob", last_name)))
        store.label(write_csv("verdicts.csv", (*ANN, "true"), (*BOB, str(last_name == "Cat"))))
        store.replay(
            write_jsonl("replies.jsonl", [build_question_record("Oslo", "in", "Norway", last_name)])
        )

    Path("old").mkdir()
    with chdir("old"):
        load_files("Cat")
    names = list_source_names(store)
    with chdir(Path("old").rename("new")):
        load_files("Dan")
    assert (list_source_names(store), len(names)) == (names, 4)
    assert {object_ for _, _, object_ in read_facts(store)} == {"Bob", "Dan", "Norway"}


def test_add_refuses_edited_copy_until_source_is_named(embedded_store):
    with chdir(Path(write_csv("old/facts.csv", ANN, BOB)).parent):
        embedded_store.add("facts.csv")
    with chdir(Path(write_csv("new/facts.csv", ANN, OSLO)).parent):
        with pytest.raises(InputError, match=r"source='facts\.csv'"):
            embedded_store.add("facts.csv")
        embedded_store.add("facts.csv", source="facts.csv")
        assert embedded_store.add("facts.csv").sources[0].change == "unchanged"
    assert set(read_facts(embedded_store)) == {ANN, OSLO}


@pytest.mark.parametrize("name", ["two/facts.csv", "one/other.csv"])
def test_add_keeps_source_of_deleted_different_file(embedded_store, name):
    embedded_store.add(write_csv("one/facts.csv", ANN))
    shutil.rmtree("one")
    embedded_store.add(write_csv(name, OSLO))
    assert set(read_facts(embedded_store)) == {ANN, OSLO}


def test_add_keeps_deleted_batch_that_overlaps_the_next(embedded_store):
    rows = [(f"e{index}", "r", "x") for index in range(17)]
    embedded_store.add(write_csv("first.csv", *rows[:10]))
    Path("first.csv").unlink()
    embedded_store.add(write_csv("second.csv", *rows[7:]))
    assert set(read_facts(embedded_store)) == set(rows)


def test_add_refuses_renamed_file_that_lacks_a_stored_row(embedded_store):
    rows = [(f"e{index}", "r", "x") for index in range(21)]
    embedded_store.add(write_csv("first.csv", *rows[:20]))
    Path("first.csv").unlink()
    with pytest.raises(InputError, match=r"source='first\.csv'"):
        embedded_store.add(write_csv("second.csv", *rows[1:]))


def test_replay_keeps_deleted_replies_of_another_model(embedded_store):
    embedded_store.replay(
        write_jsonl("first.jsonl", [build_question_record("Oslo", "in", "Norway", model="first")])
    )
    Path("first.jsonl").unlink()
    embedded_store.replay(
        write_jsonl("second.jsonl", [build_question_record("Oslo", "in", "Norway", model="second")])
    )
    assert list_source_names(embedded_store) == ["first.jsonl", "second.jsonl"]


def test_add_refuses_moved_part_of_a_source(embedded_store):
    embedded_store.add(write_csv("old/a.csv", ANN), write_csv("old/b.csv", OSLO), source="both")
    Path("old").rename("new")
    with pytest.raises(InputError, match="part of the source 'both'"):
        embedded_store.add("new/b.csv")


@pytest.mark.parametrize("source", [None, "named"])
def test_add_keeps_path_dependent_names_of_moved_rdf(store, source):
    store.add(write_file("old/data/a.ttl", TURTLE), source=source)
    facts = set(read_facts(store))
    Path("old").rename("new")
    assert store.add("new/data/a.ttl", source=source).sources[0].change == "unchanged"
    Path("new/data/a.ttl").rename("b.ttl")
    store.add(write_file("b.ttl", f"{TURTLE} <e:a> <e:r> <e:b> ."), source=source)
    assert set(read_facts(store)) == facts | {("e:a", "e:r", "e:b")}


def test_add_keeps_new_file_apart_from_file_moved_from_its_path(embedded_store):
    embedded_store.add(write_file("a.ttl", "_:b1 <e:r> <#me> ."))
    embedded_store.add(Path("a.ttl").rename("b.ttl"))
    embedded_store.add(write_file("a.ttl", "_:b1 <e:r> <#me> ."))
    assert len(read_entities(embedded_store)) == 4


def test_add_shares_relative_iris_with_moved_neighbor(embedded_store):
    embedded_store.add(write_file("old/a.ttl", "<ann> <e:r> <e:b> ."))
    Path("old").rename("new")
    embedded_store.add("new/a.ttl")
    embedded_store.add(write_file("new/b.ttl", "<ann> <e:r> <e:c> ."))
    subjects = [subject for subject, _, _ in read_facts(embedded_store)]
    assert subjects == [Path("old/ann").resolve().as_uri()] * 2


@settings(derandomize=True, max_examples=10, deadline=None, database=None)
@given(st.sets(st.integers(0, 19), max_size=15), st.sampled_from(["b.csv", "sub/a.csv"]))
def test_add_of_moved_edited_file_replaces_or_refuses(tmp_path_factory, edited_indices, name):
    rows = [(f"s{index}", "r", "old") for index in range(20)]
    edited = [
        (f"s{index}", "r", "new" if index in edited_indices else "old") for index in range(20)
    ]
    with chdir(tmp_path_factory.mktemp("moves")), Store() as store:
        store.add(write_csv("a.csv", *rows))
        Path("a.csv").unlink()
        try:
            store.add(write_csv(name, *edited))
            expected = edited
        except InputError:
            assert len(edited_indices) > (0 if name == "b.csv" else 2)
            expected = rows
        assert set(read_facts(store)) == set(expected)
