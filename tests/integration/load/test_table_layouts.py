"""The options for reading tables, and tables of titles, types and verdicts."""

import pandas
import pytest

from kgstore.errors import InputError
from tests.support.fact_files import write_lines
from tests.support.helpers import (
    read_entities,
    read_fact_property,
    read_facts,
    write_file,
)

FACT = ("Ann", "knows", "Bob")
WEIGHTS = {("Köln", "lies on", "Rhein"): 0.9, ("7", "lies on", "Elbe"): 0.25}
CUSTOM_TABLE = "Town;River;How;Sure\nKöln;Rhein;lies on;90%\n7;Elbe;lies on;0,25\n"
CUSTOM_COLUMNS = {"subject": "town", "relation": "How", "object": "River", "confidence": "Sure"}
COLUMN_FLAGS = [f"--column={role}={header}" for role, header in CUSTOM_COLUMNS.items()]


def test_add_applies_columns_and_byte_order_mark(embedded_store):
    embedded_store.add(write_file("a.csv", CUSTOM_TABLE.encode("utf-16")), columns=CUSTOM_COLUMNS)
    assert read_fact_property(embedded_store, "probability") == WEIGHTS


def test_import_applies_column_and_encoding_flags(embedded, embedded_store):
    path = write_file("a.csv", CUSTOM_TABLE.encode("cp1252"))
    embedded.run_json("import", path, "--encoding", "cp1252", *COLUMN_FLAGS)
    assert read_fact_property(embedded_store, "probability") == WEIGHTS


@pytest.mark.parametrize(
    ("flags", "messages"),
    [
        ([*COLUMN_FLAGS, "--column=confidence=Odds"], ["no column 'Odds'", "--column confidence="]),
        (["--encoding", "hex"], ["--encoding must be a text encoding, got 'hex'"]),
        (["--format", "nonsense"], ["--format must be one of csv, ", "'nonsense'"]),
        ([*COLUMN_FLAGS, "--no-header"], ["--column names a header", "--no-header"]),
    ],
)
def test_import_names_invalid_option(embedded, flags, messages):
    error = embedded.run_failing("import", write_file("a.csv", CUSTOM_TABLE), *flags)
    assert [message for message in messages if message in error] == messages


def test_label_applies_column_flag(embedded, embedded_store):
    embedded_store.add([FACT])
    embedded.run_json("label", write_lines("s,p,o,OK? / Ann,knows,Bob,no"), "--column=verdict=ok?")
    assert read_fact_property(embedded_store, "verdict") == {FACT: False}


def test_import_header_flags_override_detection_and_are_reported(embedded, embedded_store):
    output = embedded.run("import", write_lines("Foo,bar,Baz / Ann,knows,Bob"), "--header").stdout
    assert "read as a header (subject=Foo, relation=bar, object=Baz)" in output
    assert set(read_facts(embedded_store)) == {FACT}
    output = embedded.run("import", write_lines("h,r,t / Ann,knows,Bob"), "--no-header").stdout
    assert "read as data (h | r | t)" in output
    assert set(read_facts(embedded_store)) == {("h", "r", "t"), FACT}


def test_label_inverts_the_verdict_on_a_negated_row(embedded_store):
    embedded_store.add([FACT])
    embedded_store.label(
        write_lines("subject,relation,object,negated,verdict / Ann,knows,Bob,true,yes")
    )
    assert read_fact_property(embedded_store, "verdict") == {FACT: False}


def test_import_disables_a_role_with_an_empty_column_name(embedded, embedded_store):
    path = write_lines("subject,relation,object,score,verdict / Ann,knows,Bob,730,pending")
    embedded.run_json("import", path, "--column", "confidence=", "--column", "verdict=")
    assert read_fact_property(embedded_store, "basis") == {FACT: "certain"}


def test_add_keeps_neo4j_id_spaces_apart(embedded_store):
    nodes = write_lines("personId:ID(Actor),name,:LABEL / 1,Ann,Person;Actor", "nodes.csv")
    edges = write_lines(":START_ID(Actor),:END_ID(Movie),:TYPE / 1,1,ACTED_IN")
    embedded_store.add(edges, titles=nodes, types=nodes)
    assert read_entities(embedded_store) == {
        "Actor:1": ("Ann", ["Actor", "Person"]),
        "Movie:1": (None, []),
    }


def test_add_reads_titles_and_types_from_node_tables(embedded_store):
    kgx = write_file("kgx.tsv", "id\tcategory\tname\nX:1\tDrug|Thing\tzorvan\nX:2\tDrug\t\n")
    embedded_store.add(titles=kgx, types=kgx)
    embedded_store.add(
        titles=write_lines("qid,english / Q1,Vienna"), types=write_lines("id,label / Q1,City", "t")
    )
    embedded_store.add(
        titles=write_lines("Code,Wording,Note / Q2,Graz,x", "more.csv"),
        columns={"id": "Code", "title": "Wording"},
    )
    assert read_entities(embedded_store) == {
        "X:1": ("zorvan", ["Drug", "Thing"]),
        "X:2": (None, ["Drug"]),
        "Q1": ("Vienna", ["City"]),
        "Q2": ("Graz", []),
    }


def test_add_reads_openke_in_head_tail_relation_order(embedded_store):
    titles = write_file("entity2id.txt", "2\nAnn Lee\t0\nBob\t1\n")
    embedded_store.add(write_file("train2id.txt", "1\n0 1 7\n"), titles=titles)
    assert set(read_facts(embedded_store)) == {("0", "7", "1")}
    assert read_entities(embedded_store) == {"0": ("Ann Lee", []), "1": ("Bob", [])}


def test_add_reads_graphrag_parquet(embedded_store):
    identity = {"id": "9f", "human_readable_id": 0, "text_unit_ids": ["u1"]}
    edge = {"source": "ANN", "target": "LAB", "description": "Ann works there.", "weight": 7.0}
    pandas.DataFrame([identity | edge]).to_parquet("relationships.parquet")
    node = {"title": "ANN", "type": "PERSON", "description": "A chemist."}
    pandas.DataFrame([identity | node]).to_parquet("entities.parquet")
    embedded_store.add("relationships.parquet", types="entities.parquet", confidence=0.5)
    assert read_fact_property(embedded_store, "probability") == {
        ("ANN", "Ann works there.", "LAB"): 0.5
    }
    assert read_entities(embedded_store) == {"ANN": (None, ["PERSON"]), "LAB": (None, [])}
    with pytest.raises(InputError, match="table of nodes"):
        embedded_store.add("entities.parquet")


def test_model_commands_accept_read_options(embedded, embedded_store):
    embedded_store.add([(f"é{index}", "r", f"é{(index * 7 + 1) % 40}") for index in range(40)])
    text = "Who;How;Whom;label\né1;r;é2;1\né2;r;é3;0\n".encode("cp1252")
    flags = ["--encoding", "cp1252", "--header", "--format", "csv"]
    path = write_file("test.data", text)
    assert embedded.run_json("train", "--epochs", 1, "--valid", path, *flags)["valid_facts"] == 1
    assert embedded.run_json("evaluate", path, *flags)["facts"] == 1
    assert [row["object"] for row in embedded.run_json("score", path, *flags)] == ["é2", "é3"]
    header_only = write_lines("subject,relation,object")
    assert "no facts in table.csv" in embedded.run_failing("evaluate", header_only)


def test_sample_accepts_read_options(embedded_store):
    prompts = []
    path = write_file("questions.csv", "Person,Attribute\nZoë,works at\n".encode("cp1252"))
    embedded_store.sample(
        questions=path,
        encoding="cp1252",
        n=1,
        model=lambda prompt: prompts.append(prompt) or "None",
    )
    assert ["Zoë" in prompt for prompt in prompts] == [True]
