"""Properties of every format in the registry, and adding a format."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import networkx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kgstore.errors import InputError
from kgstore.formats import registry
from kgstore.formats.inputs import ReadOptions
from kgstore.formats.outputs import check_table_path, write_table
from kgstore.formats.tables.verdicts import VerdictTable
from tests.support.fact_files import read_evidence, write_graph
from tests.support.helpers import (
    AWKWARD_NAMES,
    write_file,
)

TWO_FACTS = {("a", "r", "b"), ("a", "r", "c")}
RECORDS = [{"subject": "a", "predicate": "r", "object": name} for name in "bc"]
FILES = {
    "spaces.sif": "a r b\nd\na r c\n",
    "targets.sif": "a\tr\tb\tc\nd\n",
    "array.json": json.dumps(RECORDS),
    "nested.json": json.dumps([["a", "r", "b"], ["a", "r", "c"]], indent=1),
    "wrapped.json": json.dumps({"version": 1, "triples": RECORDS}),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "wide.json": json.dumps(RECORDS).encode("utf-16"),
    "graph.xml": "\n".join(
        networkx.generate_graphml(networkx.DiGraph([("a", name, {"label": "r"}) for name in "bc"]))
    ),
}
WRITABLE_FORMATS = list(registry.get_writable_formats())
SETTINGS = settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
NAMES = st.one_of(
    st.sampled_from([*AWKWARD_NAMES, "=1+1", "'-x", "urn:kgstore:x", '"q"', "_:b", "3.0"]),
    st.text("aé ,;|'\"=<&\\河", min_size=1, max_size=6).map(str.strip).filter(bool),
)
WEIGHTS = st.dictionaries(
    st.tuples(NAMES, NAMES, NAMES), st.sampled_from([0.125, 0.3, 1e-9]), min_size=1, max_size=4
)


@pytest.mark.parametrize("name", FILES)
def test_read_input_reads_sif_json_and_xml(name):
    assert read_evidence(write_file(name, FILES[name])).triples == TWO_FACTS


def test_read_input_detects_json_ld_in_json_file():
    path = write_file("a.json", json.dumps({"@id": "a:s", "a:p": {"@id": "a:json"}}))
    assert read_evidence(path).triples == {("a:s", "a:p", "a:json")}


def test_read_input_detects_rdf_in_xml_file():
    xml = """<?xml version="1.0"?><!-- comment -->
    <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:a="a:">
    <rdf:Description rdf:about="a:s"><a:p rdf:resource="a:xml"/></rdf:Description></rdf:RDF>"""
    assert read_evidence(write_file("a.xml", xml)).triples == {("a:s", "a:p", "a:xml")}


@pytest.mark.parametrize("format_name", WRITABLE_FORMATS)
@SETTINGS
@given(weights=WEIGHTS)
def test_write_graph_round_trips(format_name, weights):
    write_graph(f"out.{format_name}", weights)
    assert read_evidence(f"out.{format_name}").weights == weights


@pytest.mark.parametrize("format_name", registry.get_readable_formats())
@SETTINGS
@given(content=st.binary(max_size=60) | st.text('ab1 \t\n\r,;"[]{}<>:@.', max_size=40))
def test_read_input_raises_only_input_error_on_arbitrary_bytes(format_name, content):
    with suppress(InputError):
        read_evidence(write_file(f"in.{format_name}", content))


@pytest.mark.parametrize("format_name", WRITABLE_FORMATS)
@SETTINGS
@given(random=st.randoms(use_true_random=True), replacement=st.binary(max_size=3))
def test_read_input_raises_only_input_error_on_corrupted_file(format_name, random, replacement):
    path = Path(f"out.{format_name}")
    write_graph(path, dict.fromkeys(sorted(TWO_FACTS), 0.5))
    content = bytearray(path.read_bytes())
    start = random.randrange(len(content))
    content[start : start + len(replacement)] = replacement
    with suppress(InputError):
        read_evidence(write_file(path, bytes(content)))


@pytest.fixture
def tilde_format(monkeypatch):
    """Register a table format whose separator is `~`."""

    def read_rows(path, options, layout):
        return enumerate((line.split("~") for line in path.read_text().splitlines()), 1)

    def write_rows(file, format_name, header, rows):
        file.writelines(f"{'~'.join(map(str, row))}\n".encode() for row in (header, *rows))

    module = ModuleType("kgstore.formats.tables.tilde")
    module.read_rows, module.write_rows = read_rows, write_rows
    monkeypatch.setitem(sys.modules, module.__name__, module)
    entry = registry.Format("tables.tilde", ["tilde"], ["tilde"])
    monkeypatch.setattr(registry, "FORMATS", (*registry.FORMATS, entry))


def test_write_graph_round_trips_new_format(tilde_format):
    write_graph("out.tilde", {("a", "r", "b"): 0.5})
    assert read_evidence("out.tilde").weights == {("a", "r", "b"): 0.5}


def test_read_verdicts_reads_new_format(tilde_format):
    check_table_path("out.tilde")
    write_table("out.tilde", ["subject", "relation", "object", "verdict"], [("a", "r", "b", "no")])
    (verdict,) = VerdictTable(Path("out.tilde"), ReadOptions()).read_verdicts()
    assert (verdict.object, verdict.verdict) == ("b", False)
