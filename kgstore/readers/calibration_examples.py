"""Reads the uncertain facts as calibration examples, with their context, labels and weights."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np

from kgstore.calibration.model_selection import CalibrationExample
from kgstore.calibration.review_sampling import compute_verdict_weights
from kgstore.calibration.selection_bias import classify_suspects, find_biased_verdict_sources
from kgstore.evidence.fact_evidence import FactEvidence
from kgstore.evidence.verdicts import SourceVerdict
from kgstore.readers.evidence_reader import EvidenceReader, SubjectRelation
from kgstore.readers.fact_evidence import FactEvidenceReader
from kgstore.readers.last_audit import read_last_audit
from kgstore.readers.type_check import TypeChecker
from kgstore.resolution.literals import matches_any_name
from kgstore.resolution.names import Triple
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.facts import (
    count_uncertain_facts,
    list_multi_source_triples,
    list_uncertain_facts,
    read_incoming_triples,
)

type _VerdictsByTriple = Mapping[Triple, list[SourceVerdict]]


class CalibrationExampleReader:
    """Builds examples within one read of the graph. A fact and its inverse are one example.

    Without `include_unlabeled`, a fact with no verdict is listed only if it has been audited.
    """

    def __init__(self, graph: Graph, *, include_unlabeled: bool = True) -> None:
        self._graph = graph
        self.evidence_reader = EvidenceReader(graph)
        self._fact_evidence_reader = FactEvidenceReader(self.evidence_reader)
        self._schema = self.evidence_reader.after.schema
        facts = sorted(
            list_uncertain_facts(graph, include_unjudged=include_unlabeled),
            key=attrgetter("triple"),
        )
        self.facts = list({self._get_event_key(fact.triple): fact for fact in facts}.values())
        self.biased_sources: list[str] = []
        """The sources whose verdicts were left out of the last examples that were read."""

    @property
    def labeled_triples(self) -> list[Triple]:
        return [fact.triple for fact in self.facts if fact.verdict is not None]

    def sample_unlabeled_triples(self, max_count: int, seed: int) -> list[Triple]:
        """Return a uniform sample of at most `max_count` facts that have no verdict."""
        triples = [fact.triple for fact in self.facts if fact.verdict is None]
        return random.Random(seed).sample(triples, min(max_count, len(triples)))

    def read_examples(self, triples: Sequence[Triple]) -> list[CalibrationExample]:
        """Return an example for each of `triples` that has a score to calibrate."""
        evidence_by_triple = {
            triple: evidence
            for triple, evidence in self._fact_evidence_reader.read_by_triple(triples).items()
            if evidence.sample_supports or not evidence.is_certain
        }
        return self._build_examples(evidence_by_triple)

    def read_closed_world_examples(self) -> list[CalibrationExample]:
        """Return all examples, with labels from the certain facts where they have no verdict.

        The certain objects of a subject and relation are taken to be its complete answer.
        """
        examples = self._build_examples(self._read_uncertain_evidence())
        subject_relations = {
            (subject, relation)
            for example in examples
            for subject, relation, _ in _get_asserted_triples(example)
        }
        certain_objects = self._read_certain_objects(subject_relations)
        labeled_triples = set(self.labeled_triples)
        return [
            example
            if example.triple in labeled_triples
            else self._label_from_certain_objects(example, certain_objects)
            for example in examples
        ]

    def _get_event_key(self, triple: Triple) -> Triple:
        """Return the key that a triple shares with its inverse."""
        return min(self._schema.get_equivalent_triples(triple))

    def _read_uncertain_evidence(self) -> dict[Triple, FactEvidence]:
        """Read each fact's evidence without its certain assertions or its audit scores.

        Both would leak closed-world labels, because the audit was trained on the certain facts.
        """
        triples = [*list_multi_source_triples(self._graph), *(fact.triple for fact in self.facts)]
        triples = sorted({self._get_event_key(triple): triple for triple in triples}.values())
        evidence_by_triple = {}
        for triple, evidence in self._fact_evidence_reader.read_by_triple(triples).items():
            assertions = tuple(
                (source, weight) for source, weight in evidence.assertions if weight is not None
            )
            if assertions or evidence.sample_supports:
                evidence_by_triple[triple] = FactEvidence(assertions, evidence.sample_supports)
        return evidence_by_triple

    def _read_certain_objects(
        self, subject_relations: set[SubjectRelation]
    ) -> dict[SubjectRelation, set[str]]:
        """Read the objects that are asserted as certain, directly or through an inverse."""
        direct_evidence = self._fact_evidence_reader.read_by_subject_relation(subject_relations)
        triples = [
            (subject, relation, object_)
            for (subject, relation), evidence_by_object in direct_evidence.items()
            for object_ in evidence_by_object
        ]
        inverses = self._schema.inverses
        subjects = {subject for subject, relation in subject_relations if relation in inverses}
        for object_, inverse, subject in read_incoming_triples(self._graph, subjects):
            if (subject, inverses.get(inverse)) in subject_relations:
                triples.append((subject, inverses[inverse], object_))

        certain_objects = defaultdict(set)
        evidence_by_triple = self._fact_evidence_reader.read_by_triple(triples)
        for (subject, relation, object_), evidence in evidence_by_triple.items():
            if evidence.is_certain:
                certain_objects[subject, relation].add(object_)
        return dict(certain_objects)

    def _label_from_certain_objects(
        self, example: CalibrationExample, certain_objects: Mapping[SubjectRelation, set[str]]
    ) -> CalibrationExample:
        """Label `example` by whether its object is certain, if any object is."""
        matches = []
        for subject, relation, object_ in _get_asserted_triples(example):
            if objects := certain_objects.get((subject, relation)):
                tolerance = self._schema.get_relation(relation).tolerance
                matches.append(matches_any_name(object_, objects, tolerance))
        return example._replace(label=any(matches), weight=1) if matches else example

    def _build_examples(
        self, evidence_by_triple: Mapping[Triple, FactEvidence]
    ) -> list[CalibrationExample]:
        """Add each fact's schema context and, if it has a usable verdict, its label and weight."""
        type_checker = TypeChecker(self.evidence_reader)
        type_checker.load_entity_types(evidence_by_triple)
        verdicts = self.evidence_reader.after.verdicts
        verdicts_by_triple = {
            triple: verdicts.get_source_verdicts(*triple)
            for triple in evidence_by_triple
            if verdicts.get_verdict(*triple) is not None
        }
        self.biased_sources = self._find_biased_sources(verdicts_by_triple)
        labels, weights = self._compute_labels_and_weights(verdicts_by_triple)
        return [
            CalibrationExample(
                triple,
                evidence,
                type_checker.get_schema_context(triple),
                label=labels.get(triple, False),
                weight=weights.get(triple, 0),
            )
            for triple, evidence in evidence_by_triple.items()
        ]

    def _compute_labels_and_weights(
        self, verdicts_by_triple: _VerdictsByTriple
    ) -> tuple[dict[Triple, bool], dict[Triple, float]]:
        """Return the labels and importance weights from the verdicts that are random samples."""
        labels, sampling_probabilities = {}, []
        for triple, verdicts in verdicts_by_triple.items():
            usable = [
                verdict
                for verdict in verdicts
                if verdict.sampling_probability != 0 and verdict.source not in self.biased_sources
            ]
            if usable:
                labels[triple] = usable[0].value  # they are unanimous
                sampling_probabilities.append(
                    max(verdict.sampling_probability or 1 for verdict in usable)
                )
        is_uniform = all(probability == 1 for probability in sampling_probabilities)
        population_size = 0 if is_uniform else count_uncertain_facts(self._graph)
        weights = compute_verdict_weights(np.array(sampling_probabilities, float), population_size)
        return labels, dict(zip(labels, weights.tolist(), strict=True))

    def _find_biased_sources(self, verdicts_by_triple: _VerdictsByTriple) -> list[str]:
        plausibilities = {
            fact.triple: fact.plausibility for fact in self.facts if fact.plausibility is not None
        }
        if not plausibilities:
            return []
        reported_suspects = read_last_audit(self._graph).suspects
        is_suspect = classify_suspects(plausibilities, reported_suspects, self._schema)
        return find_biased_verdict_sources(verdicts_by_triple, is_suspect)


def _get_asserted_triples(example: CalibrationExample) -> set[Triple]:
    """Return the directions in which replies assert the fact, or else its stored triple."""
    return {support.triple for support in example.evidence.sample_supports} or {example.triple}
