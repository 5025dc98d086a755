"""Finds the relations in replies that the schema does not declare."""

from collections.abc import Iterable

from kgstore.evidence.source_records import Sample
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.resolution.names import make_name_key
from kgstore.storage.graph.base import Graph


def find_undeclared_relations(graph: Graph, samples: Iterable[Sample]) -> list[str]:
    """Return one surface form of each undeclared relation, or none if there is no schema.

    A declared relation's aliases and inverse count as declared.
    """
    view = EvidenceReader(graph).after
    declared_keys = {
        make_name_key("relation", name) for name in (*view.schema.relations, *view.schema.inverses)
    }
    if not declared_keys:
        return []
    surface_forms = sorted({relation for sample in samples for _, relation, _ in sample.triples})
    surface_form_by_key = {
        make_name_key("relation", view.aliases.get_canonical_name("relation", relation)): relation
        for relation in surface_forms
    }
    return sorted(surface_form_by_key[key] for key in surface_form_by_key.keys() - declared_keys)
