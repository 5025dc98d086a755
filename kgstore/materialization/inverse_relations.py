"""Deriving the facts of relations that have an inverse, whose groups depend on each other."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from kgstore.evidence.derivation import FactGroup, FactProperties
from kgstore.evidence.exclusivity import normalize_exclusive_objects
from kgstore.evidence.fact_evidence import FactEvidence
from kgstore.readers.evidence_reader import SubjectRelation
from kgstore.readers.fact_evidence import (
    EvidenceBySubjectRelation,
    FactEvidenceReader,
    merge_equivalent_evidence,
)
from kgstore.resolution.names import Triple
from kgstore.storage.graph.facts import read_facts, read_incoming_triples


class InverseRelationDeriver:
    """Derives a triple and its inverse triple from their joint evidence.

    A group's objects are those of its own facts, and those that only an inverse triple asserts.
    """

    def __init__(
        self,
        reader: FactEvidenceReader,
        derive_triple: Callable[[Triple, FactEvidence], FactProperties],
    ) -> None:
        self._reader, self._derive_triple = reader, derive_triple
        self._schema = reader.evidence_reader.after.schema
        self._evidence_by_group: EvidenceBySubjectRelation = {}
        self._objects_by_group: defaultdict[SubjectRelation, set[str]] = defaultdict(set)
        self._searched_groups: set[SubjectRelation] = set()
        self._facts_by_canonical_triple: dict[Triple, FactProperties] = {}
        self._probabilities_by_group: dict[SubjectRelation, dict[str, float]] = {}

    def derive_groups(
        self,
        affected_groups: set[SubjectRelation],
        before_derivation: Callable[[EvidenceBySubjectRelation], None],
    ) -> list[FactGroup]:
        """Derive `affected_groups`, and every other group whose facts can change with them."""
        self._load_groups(affected_groups)
        graph = self._reader.evidence_reader.graph
        for (subject, relation, object_), _ in read_facts(graph, affected_groups):
            self._objects_by_group[subject, relation].add(object_)
        changed_groups = affected_groups | self._load_inverse_groups(
            affected_groups, include_inverse_only=True
        )
        written_groups = changed_groups | self._load_inverse_groups(
            self._select_single_valued(changed_groups), include_inverse_only=True
        )
        read_groups = written_groups | self._load_inverse_groups(
            written_groups, include_inverse_only=False
        )
        self._load_inverse_groups(
            self._select_single_valued(read_groups), include_inverse_only=True
        )
        before_derivation(self._evidence_by_group)
        return [
            FactGroup(
                *group,
                {
                    name: self._derive_normalized_fact((*group, name))
                    for name in self._evidence_by_group[group]
                },
            )
            for group in sorted(written_groups)
        ]

    def _select_single_valued(self, groups: Iterable[SubjectRelation]) -> set[SubjectRelation]:
        return {group for group in groups if self._schema.get_relation(group[1]).single_valued}

    def _load_inverse_groups(
        self, groups: set[SubjectRelation], *, include_inverse_only: bool
    ) -> set[SubjectRelation]:
        """Load and return the groups of the inverse triples of the facts in `groups`.

        Args:
            include_inverse_only: Also follow the objects that only an inverse triple asserts.
        """
        inverses = self._schema.inverses
        unsearched = groups - self._searched_groups if include_inverse_only else set()
        self._searched_groups |= unsearched
        graph = self._reader.evidence_reader.graph
        for subject, relation, object_ in read_incoming_triples(
            graph, {subject for subject, _ in unsearched}
        ):
            if (object_, inverses.get(relation)) in unsearched:
                self._objects_by_group[object_, inverses[relation]].add(subject)
        objects_by_group = (
            self._objects_by_group if include_inverse_only else self._evidence_by_group
        )
        inverse_groups = {
            (name, inverses[group[1]])
            for group in groups
            for name in objects_by_group.get(group, ())
        }
        self._load_groups(inverse_groups)
        return inverse_groups

    def _load_groups(self, groups: set[SubjectRelation]) -> None:
        loaded = self._reader.read_by_subject_relation(groups - self._evidence_by_group.keys())
        self._evidence_by_group |= loaded
        for (subject, relation), by_object in loaded.items():
            self._objects_by_group[subject, relation].update(by_object)
            for name in by_object:
                self._objects_by_group[name, self._schema.inverses[relation]].add(subject)

    def _derive_normalized_fact(self, triple: Triple) -> FactProperties:
        """Derive a fact, with the lowest probability that a single-valued direction allows."""
        fact, equivalent_triples = (
            self._derive_joint_fact(triple),
            self._schema.get_equivalent_triples(triple),
        )
        probabilities = [
            self._normalize_group((subject, relation))[object_]
            for subject, relation, object_ in equivalent_triples
            if self._schema.get_relation(relation).single_valued
        ]
        return fact._replace(probability=min(probabilities, default=fact.probability))

    def _derive_joint_fact(self, triple: Triple) -> FactProperties:
        """Derive a fact from the evidence for it and for its inverse triple, once."""
        equivalent_triples = self._schema.get_equivalent_triples(triple)
        if min(equivalent_triples) not in self._facts_by_canonical_triple:
            self._facts_by_canonical_triple[min(equivalent_triples)] = self._derive_triple(
                min(equivalent_triples),
                merge_equivalent_evidence(self._evidence_by_group, equivalent_triples),
            )
        return self._facts_by_canonical_triple[min(equivalent_triples)]

    def _normalize_group(self, group: SubjectRelation) -> dict[str, float]:
        """Return the probabilities of the mutually exclusive objects of a single-valued group."""
        if group not in self._probabilities_by_group:
            facts_by_object = {
                name: self._derive_joint_fact((*group, name))
                for name in self._objects_by_group[group]
                if merge_equivalent_evidence(
                    self._evidence_by_group, self._schema.get_equivalent_triples((*group, name))
                )
                != FactEvidence()
            }
            self._probabilities_by_group[group] = normalize_exclusive_objects(
                facts_by_object, self._schema.get_relation(group[1]).tolerance
            )
        return self._probabilities_by_group[group]
