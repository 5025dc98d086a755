"""Round trips between a store and each format, and invalid input to the commands."""

import json
import signal
import subprocess
import sys

import pandas
import pytest

from kgstore import Store
from tests.support.bulk_paths import shrink_first_page
from tests.support.helpers import (
    AWKWARD_NAMES,
    read_entities,
    read_fact_property,
    write_file,
)

NAMES = [*AWKWARD_NAMES, "=1+1", "'-x", "</script>", "a,b;c", "urn:kgstore:x", '"q"', "_:b", "3.0"]
FACTS = {
    (name, NAMES[index - 1], NAMES[index - 2]): 0.51 + index / 97
    for index, name in enumerate(NAMES)
}
FACT = ("Ann", "knows", "Bob")
WEIGHTS = {("Köln", "lies on", "Rhein"): 0.9, ("7", "lies on", "Elbe"): 0.25}


def import_into_second_store(source):
    """Return the probabilities and the entities that importing `source` gives."""
    with Store("second") as store:
        store.add(source, source="all")
        return read_fact_property(store, "probability"), read_entities(store)


@pytest.fixture
def weighted_store(embedded_store):
    embedded_store.add(
        [(*triple, weight) for triple, weight in WEIGHTS.items()],
        titles=pandas.DataFrame({"id": [7], "title": ["Seven"]}),
        types={"7": "town"},
    )
    return embedded_store


@pytest.mark.parametrize(
    "suffix", ["csv", "tsv.gz", "jsonl", "xlsx", "parquet", "graphml", "nt", "ttl"]
)
def test_export_round_trips_unusual_names(store, suffix, monkeypatch):
    shrink_first_page(monkeypatch)
    details = {"titles": {"007": "<Bond> & co"}, "types": {"007": ["spy; retired", "河流"]}}
    store.add(
        [(*fact, weight) for fact, weight in FACTS.items()], [("a", "r", "b", 0.5)], **details
    )
    report = store.export(f"out.{suffix}")
    facts, entities = import_into_second_store(f"out.{suffix}")
    if suffix in ("nt", "ttl"):
        assert (facts, report.left_out, report.threshold) == (dict.fromkeys(FACTS, 1), 1, 0.5)
    else:
        assert facts == pytest.approx(FACTS | {("a", "r", "b"): 0.5}, abs=1e-15)
    if suffix in ("graphml", "nt", "ttl"):
        assert entities["007"] == read_entities(store)["007"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet", "graphml", None])
def test_export_and_import_keep_certainty(embedded_store, suffix):
    embedded_store.add([FACT], [("Ann", "knows", "Cy", 1.0), ("Ann", "knows", "Di", 0.25)])
    exported = (
        embedded_store.export(f"out.{suffix}").file if suffix else embedded_store.to_networkx()
    )
    with Store("copy") as copy:
        copy.add(exported)
        assert read_fact_property(copy, "basis") == read_fact_property(embedded_store, "basis")
        assert read_fact_property(copy, "probability") == read_fact_property(
            embedded_store, "probability"
        )
        assert read_fact_property(copy, "basis")[FACT] == "certain"


def test_to_networkx_round_trips(weighted_store):
    entities = read_entities(weighted_store)
    assert entities["7"] == ("Seven", ["town"])
    assert import_into_second_store(weighted_store.to_networkx()) == (WEIGHTS, entities)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.ttl", "<a:a> <a:b> <a:c> .\n<a:a> oops", "line 2"),
        ("a.nt", f'<a:a> <a:b> "{"x" * 5000}" .', "--drop a:b"),
        ("a.nt", '<a:a> <a:b> "é" .'.encode("latin-1"), "a.nt is not N-Triples"),
        ("a.xlsx", "a,b,c", "not a spreadsheet"),
        ("a.parquet", "a,b,c", "not Parquet"),
        ("a.graphml", "<graphml", "not GraphML"),
        (
            "a.jsonl",
            '{"s": "a", "p": "r", "o": "b"}\n{"s": "a", "p": "r"}',
            "line 2: there is no column",
        ),
    ],
)
def test_import_rejects_corrupt_file(embedded, name, text, cause):
    assert cause in embedded.run_failing("import", write_file(name, text))
    assert not embedded.path.exists()


@pytest.mark.parametrize(
    ("name", "cause"), [("out.tsv", "write CSV"), ("out.graphml", "control character")]
)
def test_export_leaves_no_file_if_format_cannot_hold_name(
    embedded, embedded_store, tmp_path, name, cause
):
    embedded_store.add([("two\nlines\x01", "r", "b")])
    assert cause in embedded.run_failing("export", name)
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


@pytest.mark.parametrize("flags", [[], ["--format", "parquet"]])
def test_export_can_be_piped_to_import(embedded, weighted_store, flags):
    command = [sys.executable, "-m", "kgstore"]
    export_command = [*command, *embedded.flags, "export", "-", *flags, "--json"]
    exporter = subprocess.run(export_command, capture_output=True, check=True)
    assert json.loads(exporter.stderr)["facts"] == 2
    import_command = [*command, "--store", "second", "import", "-", "--source", "pipe", *flags]
    subprocess.run(import_command, input=exporter.stdout, check=True)
    with Store("second") as store:
        assert read_fact_property(store, "probability") == WEIGHTS


@pytest.mark.parametrize("arguments", [["export", "out[1].csv"], ["backup", "out.zip"]])
def test_export_and_backup_remove_partial_file_after_sigkill(
    embedded, embedded_store, tmp_path, arguments
):
    embedded_store.add([("a", "r", "b")])
    script = (
        "import os, signal; from kgstore.cli import main; "
        "os.fsync = lambda _: signal.raise_signal(signal.SIGKILL); main()"
    )
    process = subprocess.run([sys.executable, "-c", script, *embedded.flags, *arguments])
    assert process.returncode == -signal.SIGKILL
    embedded.run_json("export", "other.csv")
    assert len([*tmp_path.glob(".*.partial")]) == 1
    embedded.run_json(*arguments)
    assert {path.name for path in tmp_path.iterdir()} == {"store", "other.csv", arguments[1]}


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 100_000, "[relations" + ".a" * 100_000 + "]"], ids=["arrays", "keys"]
)
def test_schema_rejects_deep_toml(embedded, text):
    assert "a.toml" in embedded.run_failing("schema", write_file("a.toml", text))


def test_cypher_rejects_a_deep_json_parameter(embedded):
    result = embedded.run("cypher", "RETURN $x", "--param", "x:=" + "[" * 20_000 + "]" * 20_000)
    assert result.exit_code == 2
    assert "nested too deeply" in result.stderr


def test_json_output_escapes_control_characters(embedded, embedded_store):
    name = "é\x1b\x7f\x9b\u061c\u200f\u202e\u2066z"
    embedded_store.add([("a", "r", name)])
    output = embedded.run("complete", "a", "--json").stdout
    assert json.loads(output)[0]["object"] == name
    assert output.strip().isprintable()
