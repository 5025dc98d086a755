"""RDF, in all its syntaxes. `rdf:type` gives types, and `rdfs:label` gives titles."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import pyoxigraph as rdf

from kgstore.errors import InputError
from kgstore.evidence.basis import DECIDED_BASES
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import Weight
from kgstore.formats.exported_graph import ExportedGraph, LabelledName
from kgstore.formats.fact_collector import FactCollector
from kgstore.formats.file_evidence import FileEvidence
from kgstore.formats.graphs.rdf_annotations import NamedQuad, apply_annotations
from kgstore.formats.graphs.rdf_parsing import SYNTAXES, RdfParser
from kgstore.formats.graphs.rdf_terms import (
    RDF_REIFIES,
    RDF_TYPE,
    RDFS_LABEL,
    TermNamer,
    create_iri,
    create_literal,
    create_resource,
    create_triple,
)
from kgstore.formats.inputs import STANDARD_STREAM, ReadOptions
from kgstore.parameters import format_parameter
from kgstore.resolution.names import MAX_NAME_BYTES, NameKind, Triple, clean_name

_NAME_KINDS: tuple[NameKind, ...] = ("entity", "relation", "type")
_MAX_QUOTED_LENGTH = 200


def read_facts(
    path: Path, options: ReadOptions, evidence: SourceEvidence, collector: FactCollector
) -> None:
    """Add the file's facts, types and labels."""
    parser = RdfParser(path, options)
    namer = TermNamer(path, parser.is_generated_label)
    quads = parser.parse_quads(options.base or namer.default_base_iri)
    labels: defaultdict[str, list[rdf.Literal]] = defaultdict(list)
    for triple, weight in _read_weighted_triples(path, quads, namer, collector):
        subject, relation, object_ = triple
        datatype = namer.datatypes.get(object_)
        # Types and titles have no probability, so an uncertain one is stored as a fact.
        is_detail = weight in (collector.confidence, 1)
        if max(len(name.encode()) for name in triple) > MAX_NAME_BYTES:
            collector.oversized_term_errors[relation] = _describe_oversized_term(path, triple)
            evidence.add_facts([(*triple, weight)])
        elif relation == RDFS_LABEL and datatype and is_detail:
            labels[subject].append(create_literal(object_))
        elif relation == RDF_TYPE and not datatype and is_detail:
            evidence.add_details("entity", "types", [(subject, object_)])
        else:
            evidence.add_facts([(*triple, weight)])
            if datatype:
                evidence.add_literal(object_, datatype)
    _add_labels(evidence, labels)
    if isinstance(evidence, FileEvidence) and path != STANDARD_STREAM:
        resolved_path = str(path.resolve())
        evidence.path_dependent_names |= dict.fromkeys(namer.path_dependent_names, resolved_path)
    collector.allowed_empty.append(evidence)


def _read_weighted_triples(
    path: Path, quads: Iterator[Any], namer: TermNamer, collector: FactCollector
) -> Iterator[tuple[Triple, Weight]]:
    """Convert `quads` to names, and yield the triples with the weights of their annotations."""
    convert_term, ignored_properties = namer.convert_term, collector.ignored_annotations
    named_quads: list[NamedQuad] = []
    reifiers: defaultdict[str, set[Triple]] = defaultdict(set)
    for subject, predicate, object_, graph in quads:
        if not isinstance(object_, rdf.Triple):
            triple = convert_term(subject), convert_term(predicate), convert_term(object_)
            graph_name = None if isinstance(graph, rdf.DefaultGraph) else convert_term(graph)
            named_quads.append((*triple, graph_name))
        elif predicate.value != RDF_REIFIES:
            ignored_properties.add(predicate.value)
        else:
            reified_triples = reifiers[convert_term(subject)]
            if not isinstance(object_.object, rdf.Triple):
                subject_name, relation_name, object_name = map(convert_term, object_)
                reified_triples.add((subject_name, relation_name, object_name))
    try:
        yield from apply_annotations(
            named_quads, reifiers, collector.confidence, ignored_properties
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _describe_oversized_term(path: Path, triple: Triple) -> str:
    subject, relation, _ = (name[:_MAX_QUOTED_LENGTH] for name in triple)
    return (
        f"{path}: a term about {subject} is over the limit of {MAX_NAME_BYTES:,} bytes; "
        f"omit such facts with {format_parameter('drop', relation)}"
    )


def _add_labels(evidence: SourceEvidence, labels: Mapping[str, list[rdf.Literal]]) -> None:
    """Add each name's labels, and as its titles those in English, or else all of them."""
    declared_names = evidence.get_declared_names()
    for name, literals in labels.items():
        kinds = [kind for kind in _NAME_KINDS if (kind, name) in declared_names]
        readable = [label for label in literals if label.value.strip() and "\0" not in label.value]
        english = [label for label in readable if (label.language or "en").split("-")[0] == "en"]
        for kind in kinds or ["entity"]:
            evidence.add_details(kind, "labels", ((name, str(label)) for label in literals))
            titles = ((name, clean_name(label.value)) for label in english or readable)
            evidence.add_details(kind, "titles", titles)


def write_graph(file: IO[bytes], format_name: str, graph: ExportedGraph) -> None:
    """Write the facts, with any evidence as annotations, and then the types and labels."""
    rdf.serialize(_generate_triples(graph), file, SYNTAXES[format_name])


def _generate_triples(graph: ExportedGraph) -> Iterator[Any]:
    _, _, _, *property_names = graph.columns
    for index, (row, datatype) in enumerate(graph.iterate_typed_rows()):
        subject, relation, object_, *properties = row
        triple = create_triple(subject, relation, object_, datatype)
        yield triple
        if graph.has_evidence:
            annotations = dict(zip(property_names, properties, strict=True))
            yield from _generate_annotations(triple, f"fact{index}", annotations)
    for kind in _NAME_KINDS:
        for page in graph.iterate_name_pages(kind):
            for entry in page:
                yield from (create_triple(entry.name, RDF_TYPE, type_) for type_ in entry.types)
            for entry in page:
                yield from _generate_labels(entry)


def _generate_annotations(
    triple: Any, reifier_label: str, annotations: Mapping[str, Any]
) -> Iterator[Any]:
    """Yield an RDF 1.2 reifier of `triple`, with a literal for each value in `annotations`."""
    reifier = rdf.BlankNode(reifier_label)
    yield rdf.Triple(reifier, create_iri(RDF_REIFIES), triple)
    for name, values in annotations.items():
        # With a probability, a certain fact would be imported as uncertain.
        if name == "probability" and annotations["basis"] in DECIDED_BASES:
            continue
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                yield rdf.Triple(reifier, create_iri(name), rdf.Literal(value))


def _generate_labels(entry: LabelledName) -> Iterator[Any]:
    """Yield the imported labels of a name, or else its title as a label."""
    literals = [create_literal(label) for label in entry.labels]
    if entry.title and not literals:
        literals = [rdf.Literal(entry.title)]
    for literal in literals:
        yield rdf.Triple(create_resource(entry.name), create_iri(RDFS_LABEL), literal)
