"""`import` and `export` of RDF."""

import pyoxigraph as rdf
import pytest

from kgstore import Store
from tests.support.helpers import (
    build_question_record,
    read_entities,
    read_fact_property,
    write_file,
)

TURTLE = r"""@prefix : <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:vienna a :City ; rdfs:label "Wien"@de, "Vienna"@en ; :people 2.0e6 ; :motto "a\r\nb\u0000"@la ;
  :mayor [ :born "1961" ; :knows _:x ] ; :near <graz> .
:City rdfs:label "city" . :people rdfs:label "" .
"""
BASE = "http://example.org/"


def read_canonical_quads(path):
    dataset = rdf.Dataset(rdf.parse(path=path, base_iri=BASE))
    dataset.canonicalize(rdf.CanonicalizationAlgorithm.UNSTABLE)
    return set(dataset)


def test_export_reproduces_imported_rdf(backend, store):
    backend.run_json("import", write_file("a.ttl", TURTLE), "--base", BASE)
    assert read_entities(store)[f"{BASE}vienna"] == ("Vienna", [f"{BASE}City"])
    assert store.cypher("MATCH (e:KgEntity) WHERE e.value > 0 RETURN e.value AS v") == [{"v": 2e6}]
    assert "RDF triples have no probability" in backend.run("export", "out.nt").stdout
    assert read_canonical_quads("out.nt") == read_canonical_quads("a.ttl")


def test_add_scopes_blank_nodes_to_their_file(embedded_store):
    embedded_store.add(write_file("a.ttl", TURTLE), base=BASE)
    assert embedded_store.add("a.ttl", base=BASE).sources[0].change == "unchanged"
    assert embedded_store.add(write_file("b.ttl", TURTLE), base=BASE).facts.added == 3


def test_add_accepts_empty_rdf_file(embedded_store):
    assert embedded_store.add(write_file("empty.nt", "# nothing\n")).facts.added == 0


@pytest.mark.parametrize("label", ["b1", "0123456789abcdef0123456789abcdef"])
def test_add_keeps_labelled_blank_node_after_edit(embedded_store, label):
    embedded_store.add(write_file("a.ttl", f"_:{label} <e:r> <e:b> ."))
    changes = embedded_store.add(
        write_file("a.ttl", f"[] <e:r> <e:c> . _:{label} <e:r> <e:b> .")
    ).facts
    assert (changes.added, changes.removed) == (1, 0)


@pytest.mark.parametrize("name", ["out.ttl", "out.nt"])
def test_export_with_evidence_keeps_certainty(embedded_store, name):
    embedded_store.add([("a", "r", "b")], [("a", "r", "c", 0.25), ("a", "r", "d", 1.0)])
    embedded_store.export(name, evidence=True)
    with Store("copy") as copy:
        copy.add(name)
        assert read_fact_property(copy, "probability") == read_fact_property(
            embedded_store, "probability"
        )
        assert sorted(read_fact_property(copy, "basis").values()) == ["certain", "raw", "raw"]


def test_export_writes_number_in_reply_as_typed_literal(embedded_store):
    embedded_store.replay([build_question_record("Rhein", "length", "1,233", "1233.0")])
    embedded_store.export("out.nt")
    assert [str(quad.object) for quad in read_canonical_quads("out.nt")] == [
        '"1233"^^<http://www.w3.org/2001/XMLSchema#decimal>'
    ]
