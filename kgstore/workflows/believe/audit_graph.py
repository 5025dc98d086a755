"""Support for `audit`: the facts as arrays, weighted before any verdict or calibration."""

import numpy as np

from kgstore.arrays import find_sorted_indices
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.fact_evidence import FactEvidenceReader
from kgstore.readers.last_audit import compute_evidence_digest
from kgstore.serving.snapshots import (
    encode_facts,
    read_constraints,
    read_literals,
    read_type_triples,
)
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.facts import list_uncertain_facts


class AuditedGraph:
    """The facts and their inverse triples, with one row for each in the per-fact arrays.

    The weights ignore verdicts. A verdict would leak into the scores of its subject's other
    facts, whose own verdicts train the calibrator.

    Attributes:
        triples: Shape (facts, 3), sorted by key.
        canonical_rows: The row that stands for both a fact and its inverse triple.
        is_asserted: False for an inverse triple that is not stored.
        is_calibratable: Whether the fact is uncertain, or is in a sampled graph.
    """

    def __init__(self, graph: Graph) -> None:
        evidence_reader = EvidenceReader(graph)
        self.evidence_digest, self.schema = (
            compute_evidence_digest(graph),
            evidence_reader.after.schema,
        )
        self.vocabulary, asserted = encode_facts(graph.read_fact_table(), self.schema.inverses)
        self.triples, _ = self.vocabulary.add_inverse_triples(asserted)
        self.is_asserted = self.vocabulary.contains_triples(asserted, self.triples)
        keys = self.vocabulary.compute_keys(self.triples)
        self.canonical_rows = find_sorted_indices(
            keys, self.vocabulary.compute_keys(self.vocabulary.canonicalize_triples(self.triples))
        )

        verdicts = {
            fact.triple: fact.verdict for fact in list_uncertain_facts(graph, include_unjudged=True)
        }
        evidence = FactEvidenceReader(evidence_reader).read_by_triple(verdicts)
        rows = self.canonical_rows[
            find_sorted_indices(
                keys, self.vocabulary.compute_keys(self.vocabulary.encode_triples(evidence))
            )
        ]

        def scatter_values(values: list[float] | list[bool], default: float) -> np.ndarray:
            """Give each uncertain fact and its inverse its value, and other rows `default`."""
            column = np.full(len(keys), default)
            column[rows] = values
            return np.asarray(column[self.canonical_rows])

        self.weights = scatter_values(
            [fact.raw_probability for fact in evidence.values()], 1.0
        ).astype(np.float32)
        self.is_certain = scatter_values([fact.is_certain for fact in evidence.values()], True)
        self.is_calibratable = scatter_values(
            [bool(fact.sample_supports) or not fact.is_certain for fact in evidence.values()], False
        )
        self.has_verdict = scatter_values(
            [verdicts[triple] is not None for triple in evidence], False
        )
        self.literals = read_literals(graph, self.vocabulary)
        self.constraints = read_constraints(evidence_reader, self.vocabulary)
        self.types, self.type_triples = read_type_triples(graph, self.vocabulary)
