"""What an RDF file says about its own triples: their confidence, or that they are false.

A reifier is a node that stands for a triple: by `rdf:reifies` in RDF 1.2, by `rdf:subject`,
`rdf:predicate` and `rdf:object`, or as an OWL axiom or negative property assertion. A named
graph stands for all its triples.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from kgstore.errors import InputError
from kgstore.evidence.source_records import Weight
from kgstore.formats.cells import parse_weight
from kgstore.formats.graphs.rdf_terms import RDF_NAMESPACE
from kgstore.resolution.names import Triple

type NamedQuad = tuple[str, str, str, str | None]
"""The names of a subject, predicate, object and graph; None for the default graph."""

_OWL = "http://www.w3.org/2002/07/owl#"
_NEGATED_PARTS = {
    f"{_OWL}sourceIndividual": 0,
    f"{_OWL}assertionProperty": 1,
    f"{_OWL}targetIndividual": 2,
    f"{_OWL}targetValue": 2,
}
_TRIPLE_PARTS = _NEGATED_PARTS | {
    f"{RDF_NAMESPACE}subject": 0,
    f"{RDF_NAMESPACE}predicate": 1,
    f"{RDF_NAMESPACE}object": 2,
    f"{_OWL}annotatedSource": 0,
    f"{_OWL}annotatedProperty": 1,
    f"{_OWL}annotatedTarget": 2,
}
"""The index within the triple that each property of a reifier gives."""
_CONFIDENCE = re.compile(
    "(has)?(confidence|conf|probability|prob|certainty|likelihood)(score|value|level)?"
)
_SCORE = re.compile("(has)?(score|weight|belief|plausibility|trust|reliability)")
_NEGATION = re.compile("(is)?(negated|negation|negative|not|false|refuted|retracted|incorrect)")
_TRUTH = re.compile(
    "(is|has)?(true|truth|truthvalue|holds|valid|correct|verdict|asserted|polarity)"
)
_STATUS = re.compile("(has)?(status|label|assertion|rank)")
_NEGATIVE_CLASS = re.compile("(negative|negated|false)(property)?(assertion|statement|fact|claim)")
_TRUE_VALUES = frozenset({"true", "1", "yes", "y", "t"})
_FALSE_STATUSES = frozenset({"false", "negative", "negated", "incorrect", "refuted", "rejected"})
_FALSE_VALUES = _FALSE_STATUSES | {"0", "-1", "no", "n", "f"}


class _Assessment(NamedTuple):
    """What a reifier or a named graph says about its triples."""

    confidence: Weight
    is_negated: bool


def apply_annotations(
    quads: Sequence[NamedQuad],
    reifiers: Mapping[str, set[Triple]],
    default_weight: Weight,
    ignored_properties: set[str],
) -> Iterator[tuple[Triple, Weight]]:
    """Yield the triples that may be true, each with its weight.

    Args:
        quads: The asserted quads, except those of `rdf:reifies`.
        reifiers: The triples of each RDF 1.2 reifier.
        default_weight: The weight of an asserted triple with no confidence.
        ignored_properties: Receives the properties of annotations that are not stored.
    """
    described = _find_described_triples(quads)
    nodes = {graph for *_, graph in quads if graph} | described.keys() | reifiers.keys()
    if not nodes:
        yield from ((quad[:3], default_weight) for quad in quads)
        return
    properties = defaultdict(list)
    for subject, predicate, object_, _ in quads:
        if subject in nodes:
            properties[subject].append((predicate, object_))
    assessments = {
        node: assessment
        for node, pairs in properties.items()
        if (assessment := _assess_node(pairs, reifiers.get(node)))
    }
    confidences: dict[Triple, float] = {}
    negated: set[Triple] = set()
    for node, (confidence, is_negated) in assessments.items():
        for triple in reifiers.get(node, set()) | described.get(node, set()):
            if is_negated:
                negated.add(triple)
            elif confidence is not None:
                confidences[triple] = max(confidence, confidences.get(triple, confidence))
    # A blank reifier has no meaning apart from its triple, so it is no entity.
    reifier_nodes = reifiers.keys() | (described.keys() & assessments.keys())
    blank_reifiers = {node for node in reifier_nodes if node.startswith("_:")}
    for subject, predicate, object_, graph in quads:
        triple = (subject, predicate, object_)
        if subject in blank_reifiers or object_ in blank_reifiers:
            if predicate not in _TRIPLE_PARTS and not _assess_node([(predicate, object_)]):
                ignored_properties.add(predicate)
        elif triple not in negated and triple not in confidences:
            confidence, is_negated = assessments.get(graph or "", (None, False))
            if not is_negated:
                yield triple, default_weight if confidence is None else confidence
    for triple, confidence in confidences.items():
        if triple not in negated and blank_reifiers.isdisjoint(triple):
            yield triple, confidence


def _find_described_triples(quads: Sequence[NamedQuad]) -> dict[str, set[Triple]]:
    """Return the triple of each reifier that names all three parts by properties."""
    parts: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for subject, predicate, object_, _ in quads:
        if predicate in _TRIPLE_PARTS:
            parts[subject][_TRIPLE_PARTS[predicate]] = object_
    return {
        node: {(terms[0], terms[1], terms[2])} for node, terms in parts.items() if len(terms) == 3
    }


def _assess_node(
    properties: Sequence[tuple[str, str]], triples: set[Triple] | None = None
) -> _Assessment | None:
    """Return what a node's properties say of its triples, or None if they say nothing.

    A score outside [0, 1] is no confidence. An invalid confidence of `triples` is an error.
    """
    confidences: list[float] = []
    scores: list[float] = []
    is_negated = False
    for predicate, object_ in properties:
        name = _get_local_name(predicate)
        value = object_[1 : object_.rindex('"')] if object_.count('"') > 1 else object_
        word = value.strip().lower() if value != object_ else _get_local_name(object_)
        if _CONFIDENCE.fullmatch(name) or _SCORE.fullmatch(name):
            is_confidence = _CONFIDENCE.fullmatch(name) is not None
            try:
                (confidences if is_confidence else scores).append(parse_weight(value))
            except InputError as error:
                if is_confidence and triples:
                    raise InputError(f"{predicate} of {' '.join(min(triples))}: {error}") from None
        elif predicate == f"{RDF_NAMESPACE}type":
            is_negated |= _NEGATIVE_CLASS.fullmatch(word) is not None
        elif _NEGATION.fullmatch(name):
            is_negated |= word in _TRUE_VALUES or word in _FALSE_STATUSES - {"false"}
        elif _TRUTH.fullmatch(name):
            is_negated |= word in _FALSE_VALUES
        elif _STATUS.fullmatch(name) and not predicate.startswith("http://www.w3.org/"):
            is_negated |= word in _FALSE_STATUSES
        else:
            is_negated |= predicate in _NEGATED_PARTS
    confidence = max(confidences or scores, default=None)
    return _Assessment(confidence, is_negated) if is_negated or confidence is not None else None


@lru_cache(maxsize=2**10)
def _get_local_name(iri: str) -> str:
    """Return the last segment of `iri`, in lowercase and without separators."""
    return re.sub("[_ -]", "", re.split("[#/:]", iri)[-1].lower())
