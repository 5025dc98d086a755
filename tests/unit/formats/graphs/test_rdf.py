"""Reading RDF syntaxes and annotations."""

import gzip

import pyoxigraph as rdf
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kgstore.errors import InputError
from kgstore.formats.inputs import ReadOptions
from kgstore.formats.readers import read_weights
from tests.support.fact_files import RDF_PREFIXES, read_evidence
from tests.support.helpers import (
    write_file,
)

XML = '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="e:">{}</rdf:RDF>'
XML_FACT = XML.format('<rdf:Description rdf:about="e:a"><e:r>{}</e:r></rdf:Description>')
FACT, OTHER_FACT = ("e:a", "e:r", "e:b"), ("e:x", "e:r", "e:y")
ENTITY_BOMB = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
INVALID_FILES = {
    "remote.jsonld": ('{"@context": ["https://context.invalid/"], "a": 1}', "never fetched"),
    "plain.jsonld": ('{"name": "Ann"}', "no key maps to an IRI"),
    "star.jsonld": ('{"e:r": {"@id": "e:b", "@annotation": {}}}', "@annotation"),
    "deep.jsonld": ('{"e:r":' * 500 + "1" + "}" * 500, "levels deep"),
    "deeper.jsonld": ("[" * 100_000 + "]" * 100_000, "depth"),
    "deep.rdf": (XML.format("<e:a><e:r>" * 50_000), "levels deep"),
    "deep.ttl": ("<e:a> <e:r> " + "<<( <e:a> <e:r> " * 50_000, "levels deep"),
    "truncated.rdf": (XML_FACT.format("b").removesuffix("</rdf:RDF>"), "is not RDF/XML"),
    "external.rdf": (
        '<!DOCTYPE r [<!ENTITY x SYSTEM "secret.txt">]>' + XML_FACT.format("&x;"),
        "external XML entities",
    ),
    "bomb.rdf": (
        f'<!DOCTYPE r [<!ENTITY e0 "{"x" * 100}">{ENTITY_BOMB}]>' + XML_FACT.format("&e10;"),
        "amplification",
    ),
    "empty.owl": ("", "is not RDF/XML"),
    "page.rdf": ('<html xmlns="http://www.w3.org/1999/xhtml"><p/></html>', "not RDF/XML"),
    "xml.owl": ('<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "OWL/XML"),
    "functional.owl": ("Prefix(:=<e:>)\nOntology()", "OWL functional syntax"),
    "manchester.owl": ("Prefix: : <e:>\nOntology: <e:o>", "OWL Manchester syntax"),
    "formula.n3": ("@prefix : <e:> . :ann :says { :a :r :b } .", "N3 formulas"),
    "percent.ttl": (f"{RDF_PREFIXES} :a :r :b {{| :confidence 70 |}} .", "of e:a e:r e:b"),
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nq", "<e:a> <e:r> <e:b> <e:g> .\n<e:a> <e:r> <e:b> ."),
        ("a.trig", f"{RDF_PREFIXES} :g {{ :a :r :b }}"),
        ("a.n3", "@prefix : <e:> . :a :r :b ."),
        ("a.owl", f"# Turtle\n{RDF_PREFIXES} :a :r :b ."),
        ("a.owl", "<e:a> <e:r> <e:b> ."),
        ("a.jsonld", '\ufeff{"@context": {"@vocab": "e:"}, "@id": "e:a", "r": {"@id": "e:b"}}'),
        (
            "a.rdf",
            XML.format(
                '<rdf:Description rdf:about="e:a"><e:r rdf:resource="e:b"/></rdf:Description>'
            ),
        ),
    ],
)
def test_read_input_reads_rdf_syntax(name, text):
    path = write_file(f"{name}.gz", gzip.compress(text.encode()))
    assert read_evidence(path).weights == {FACT: None}


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16", "UTF-8"])
def test_read_input_decodes_xml_and_expands_internal_entities(encoding):
    prolog = f"<?xml version='1.0' encoding='{encoding}'?><!DOCTYPE r [<!ENTITY k 'Köln'>]>"
    path = write_file("a.owl", (prolog + XML_FACT.format("&k; &amp; co")).encode(encoding))
    assert read_evidence(path).weights == {("e:a", "e:r", '"Köln & co"'): None}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (":a :r :b {| :confidence 0.7 |} .", 0.7),
        (':a :r :b {| :hasConfidenceScore "70%" ; :score 0.1 ; :source :web |} .', 0.7),
        (":a :r :b {| :probability 0.2 |} {| :probability 0.6 |} .", 0.6),
        (":a :r :b {| :weight 12 ; :negated false |} .", 1),
        ("<< :a :r :b >> :score 0.4 .", 0.4),
        (":g { :a :r :b } :g :confidence 0.3 .", 0.3),
        (
            ":a :r :b . [] rdf:subject :a ; rdf:predicate :r ; rdf:object :b ; :confidence 0.4 .",
            0.4,
        ),
        ("<< :a :r :b >> :saidBy :ann .", None),
        (":ann :doubts <<( :a :r :b )>> .", None),
        (":a :r :b {| :negated true ; :confidence 0.9 |} .", None),
        (':a :r :b {| :truth_value "False" |} .', None),
        (":a :r :b {| :status :Refuted |} .", None),
        (
            ":a :r :b . [] a owl:NegativePropertyAssertion ; owl:sourceIndividual :a ;"
            " owl:assertionProperty :r ; owl:targetIndividual :b .",
            None,
        ),
    ],
)
def test_read_weights_applies_annotation(text, expected):
    path = write_file("a.trig", f"{RDF_PREFIXES} :x :r :y . {text}")
    weights = read_weights([path], ReadOptions())
    weights.pop(("e:g", "e:confidence", '"0.3"^^<http://www.w3.org/2001/XMLSchema#decimal>'), None)
    assert weights == {OTHER_FACT: 1} | ({} if expected is None else {FACT: expected})


def test_read_input_stores_uncertain_type_as_fact():
    path = write_file("a.ttl", f"{RDF_PREFIXES} :a a :City, :Port {{| :confidence 0.2 |}} .")
    evidence = read_evidence(path)
    assert evidence.entity_details == {"e:a": {"types": {"e:City"}}}
    assert list(evidence.weights.values()) == [0.2]


@pytest.mark.parametrize("name", INVALID_FILES)
def test_read_input_rejects_invalid_rdf_with_cause(name):
    text, cause = INVALID_FILES[name]
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_evidence(write_file(name, text))


@settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.sets(st.text(st.sampled_from("aé <>&\"'\\\n\r\t河"), max_size=8), min_size=1),
    st.sampled_from(["nq", "trig", "jsonld", "rdf"]),
)
def test_read_input_round_trips_literals(texts, suffix):
    literals = [rdf.Literal(f"[{text}]") for text in texts]
    triples = [rdf.Triple(rdf.NamedNode("e:a"), rdf.NamedNode("e:r"), term) for term in literals]
    content = rdf.serialize(triples, format=rdf.RdfFormat.from_extension(suffix))
    path = write_file(f"a.{suffix}", content.replace(b"\r", b"&#13;"))
    assert {object_ for _, _, object_ in read_evidence(path).triples} == set(map(str, literals))
