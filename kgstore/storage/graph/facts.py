"""Reading `FACT` relationships. `Graph.edit_facts` writes them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kgstore.evidence.derivation import FactProperties
from kgstore.evidence.schema import Schema
from kgstore.resolution.names import Triple
from kgstore.storage.graph.base import Graph, Row

_ANY_RELATION = [""]

type WeightedTriple = tuple[str, str, str, float]
"""A fact's subject, relation, object and probability."""


class UncertainFact(NamedTuple):
    """A fact that is not certain, or that was sampled from a language model."""

    triple: Triple
    verdict: bool | None
    plausibility: float | None


def count_facts(graph: Graph) -> int:
    """Count all facts, including those with probability 0."""
    return graph.read_count("facts/count_facts")


def count_uncertain_facts(graph: Graph) -> int:
    """Count the facts whose basis is not `certain`."""
    return graph.read_count("facts/count_uncertain_facts")


def list_facts(graph: Graph) -> Iterator[tuple[Triple, FactProperties]]:
    """Return every fact with all of its properties."""
    return _decode_facts(graph.read_rows("facts/list_facts"))


def read_facts(
    graph: Graph, groups: Iterable[tuple[str, str]]
) -> Iterator[tuple[Triple, FactProperties]]:
    """Return the facts of distinct (subject, relation) pairs."""
    return _decode_facts(graph.read_for_rows("facts/read_facts", encode_groups(groups)))


def read_facts_by_triple(
    graph: Graph, schema: Schema, triples: Iterable[Triple]
) -> dict[Triple, FactProperties]:
    """Return the properties of the `triples` that are stored, directly or as inverse triples."""
    forms_by_triple = {triple: schema.get_equivalent_triples(triple) for triple in triples}
    groups = {form[:2] for forms in forms_by_triple.values() for form in forms}
    stored = dict(read_facts(graph, groups))
    return {
        triple: stored[form]
        for triple, forms in forms_by_triple.items()
        for form in forms
        if form in stored
    }


def read_incoming_triples(graph: Graph, objects: Iterable[str]) -> list[Triple]:
    """Return the facts whose object is in `objects`."""
    return list(map(tuple, graph.read_by_key("facts/read_incoming_triples", "name", objects)))


def read_subject_relations(graph: Graph, subjects: Iterable[str]) -> set[tuple[str, str]]:
    """Return the (subject, relation) pairs of the facts whose subject is in `subjects`."""
    return set(map(tuple, graph.read_by_key("facts/read_subject_relations", "name", subjects)))


def list_subject_relations(graph: Graph) -> set[tuple[str, str]]:
    """Return the (subject, relation) pairs of all facts."""
    rows = graph.read_rows("facts/list_subject_relations")
    return {(subject, relation) for subject, relations in rows for relation in relations}


def list_weighted_triples(graph: Graph, relations: Collection[str] | None) -> list[WeightedTriple]:
    """List the facts of `relations` with a positive probability. None matches every relation."""
    return list(
        map(
            tuple,
            graph.read_rows("facts/list_weighted_triples", relations=_encode_relations(relations)),
        )
    )


def read_weighted_triples(
    graph: Graph, names: Iterable[str], relations: Collection[str] | None, *, incoming: bool
) -> list[WeightedTriple]:
    """Return the facts of `relations` with a positive probability that start at `names`.

    Args:
        relations: None matches every relation.
        incoming: Return those that end at `names` instead.
    """
    relation_names = _encode_relations(relations)
    rows = [{"name": name, "relations": relation_names} for name in names]
    statement = (
        "facts/read_weighted_triples_by_object"
        if incoming
        else "facts/read_weighted_triples_by_subject"
    )
    return list(map(tuple, graph.read_for_rows(statement, rows)))


def list_uncertain_facts(graph: Graph, *, include_unjudged: bool) -> list[UncertainFact]:
    """List the facts that a calibrator can change, in no particular order.

    Args:
        include_unjudged: Include those with neither a verdict nor a plausibility.
    """
    rows = graph.read_rows("facts/list_uncertain_facts", unjudged=include_unjudged)
    return [
        UncertainFact((subject, relation, object_), verdict, plausibility)
        for subject, relation, object_, verdict, plausibility in rows
    ]


def list_multi_source_triples(graph: Graph) -> list[Triple]:
    """List the certain facts that more than one source asserts."""
    return list(map(tuple, graph.read_rows("facts/list_multi_source_triples")))


def list_zero_probability_triples(graph: Graph) -> list[Triple]:
    """List the facts that have probability 0 and no verdict."""
    return list(map(tuple, graph.read_rows("facts/list_zero_probability_triples")))


def page_exported_facts(graph: Graph) -> Iterator[list[Row]]:
    """Yield the facts with a positive probability in pages, so that memory is bounded.

    A row has the values of `EXPORT_COLUMNS`, followed by three more: the fact's sources, whether
    it was sampled from a language model, and its object's datatype.
    """
    return graph.read_pages("facts/page_exported_facts")


def encode_groups(groups: Iterable[tuple[str, str]]) -> list[dict[str, Any]]:
    """Convert (subject, relation) pairs to statement rows, one for each subject."""
    relations_by_subject = defaultdict(list)
    for subject, relation in groups:
        relations_by_subject[subject].append(relation)
    return [
        {"subject": subject, "relations": relations}
        for subject, relations in relations_by_subject.items()
    ]


def encode_triples(triples: Iterable[Triple]) -> list[dict[str, Any]]:
    """Convert triples to statement rows."""
    return [
        {"subject": subject, "relation": relation, "object": object_}
        for subject, relation, object_ in triples
    ]


def delete_facts(graph: Graph, triples: Iterable[Triple]) -> None:
    """Delete every stored copy of `triples` at once, ahead of any queued `FactEdit`."""
    graph.write_rows("facts/delete_facts", encode_triples(triples))


def _encode_relations(relations: Collection[str] | None) -> list[str]:
    return _ANY_RELATION if relations is None else sorted(relations)


def _decode_facts(rows: Sequence[Row]) -> Iterator[tuple[Triple, FactProperties]]:
    for subject, relation, object_, sources, *other_values in rows:
        yield (subject, relation, object_), FactProperties(tuple(sources or ()), *other_values)
