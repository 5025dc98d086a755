"""Collects each fact's evidence from all sources, by subject and relation."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from kgstore.evidence.fact_evidence import FactEvidence
from kgstore.evidence.sample_sets import SampleSupport
from kgstore.evidence.source_records import AuditScores, Weight
from kgstore.readers.evidence_reader import EvidenceReader, EvidenceRecord, SubjectRelation
from kgstore.resolution.names import Triple, make_name_key
from kgstore.storage.graph.sources import STATES_AFTER_CHANGE, SourceKind

type EvidenceBySubjectRelation = dict[SubjectRelation, dict[str, FactEvidence]]
"""By subject and relation, and then by object."""

_NO_EVIDENCE = FactEvidence()


class FactEvidenceReader:
    """Reads the `after` view of an `EvidenceReader`, and loads the facts' verdicts into it."""

    def __init__(self, evidence_reader: EvidenceReader) -> None:
        self.evidence_reader = evidence_reader
        self.sample_supports: defaultdict[SubjectRelation, dict[str, list[SampleSupport]]]
        self.sample_supports = defaultdict(dict)

    def load_sample_supports(self, prompt_ids: Iterable[str]) -> None:
        """Count the replies to `prompt_ids` into `sample_supports`, once for each prompt."""
        view = self.evidence_reader.after
        for prompt_key in self.evidence_reader.load_prompts(prompt_ids):
            for support in view.build_sample_set(prompt_key).compute_supports():
                subject, relation, object_ = support.triple
                self.sample_supports[subject, relation].setdefault(object_, []).append(support)

    def read_by_subject_relation(
        self,
        subject_relations: Collection[SubjectRelation],
        records: Iterable[EvidenceRecord] | None = None,
    ) -> EvidenceBySubjectRelation:
        """Return the evidence on each asserted triple, without that on its inverse triple.

        Pass the subjects' evidence `records` if they have been read already.
        """
        reader = self.evidence_reader
        subjects = {subject for subject, _ in subject_relations}
        self.load_sample_supports(reader.find_ids_by_subject(subjects, "prompts"))
        reader.load_verdicts(reader.find_ids_by_subject(subjects, "verdicts"))

        evidence: EvidenceBySubjectRelation = {key: {} for key in subject_relations}
        for subject_relation in evidence.keys() & self.sample_supports.keys():
            evidence[subject_relation] = {
                object_: FactEvidence(sample_supports=tuple(supports))
                for object_, supports in self.sample_supports[subject_relation].items()
            }
        if records is None:
            records = reader.read_evidence_records(
                make_name_key("entity", subject) for subject in subjects
            )
        # An audit's scores apply only to facts that are asserted, so they are merged last.
        for record in sorted(records, key=lambda record: record.source_kind == SourceKind.AUDIT):
            if record.source_state in STATES_AFTER_CHANGE:
                self._merge_record(record, evidence)
        return evidence

    def read_by_triple(self, triples: Collection[Triple]) -> dict[Triple, FactEvidence]:
        """Return the evidence on each triple and its inverse, omitting the triples with none."""
        schema = self.evidence_reader.after.schema
        equivalents_by_triple = {
            triple: schema.get_equivalent_triples(triple) for triple in triples
        }
        subject_relations = {
            (subject, relation)
            for equivalents in equivalents_by_triple.values()
            for subject, relation, _ in equivalents
        }
        direct_evidence = self.read_by_subject_relation(subject_relations)
        evidence_by_triple = {}
        for triple, equivalents in equivalents_by_triple.items():
            evidence = merge_equivalent_evidence(direct_evidence, equivalents)
            if evidence != _NO_EVIDENCE:
                evidence_by_triple[triple] = evidence
        return evidence_by_triple

    def _merge_record(self, record: EvidenceRecord, evidence: EvidenceBySubjectRelation) -> None:
        """Merge `record` into `evidence`, for the subjects and relations that it already has."""
        view, source = self.evidence_reader.after, record.source_name
        is_audit = record.source_kind == SourceKind.AUDIT
        has_aliases = bool(view.aliases.alias_keys)
        for subject, values_by_relation in record.facts.items():
            for relation, values_by_object in values_by_relation.items():
                by_object = evidence.get(view.resolve_subject_relation(subject, relation))
                if by_object is None:
                    continue
                for object_, value in values_by_object.items():
                    if has_aliases:
                        object_ = view.aliases.get_canonical_name("entity", object_)
                    if object_ in by_object:
                        if is_audit:
                            addition = FactEvidence(audit=AuditScores.from_stored(value))
                        else:
                            addition = _make_assertion_evidence(source, value)
                        by_object[object_] = by_object[object_].merge_with(addition)
                    elif not is_audit:
                        by_object[object_] = _make_assertion_evidence(source, value)


@lru_cache(maxsize=2**14)  # most facts of one file can share an instance
def _make_assertion_evidence(source: str, weight: Weight) -> FactEvidence:
    return FactEvidence(assertions=((source, weight),))


def merge_equivalent_evidence(
    evidence: EvidenceBySubjectRelation, equivalent_triples: Iterable[Triple]
) -> FactEvidence:
    """Merge the evidence on a triple and its inverse, in an order that is the same for both."""
    merged = _NO_EVIDENCE
    for subject, relation, object_ in sorted(equivalent_triples):
        merged = merged.merge_with(evidence[subject, relation].get(object_, _NO_EVIDENCE))
    return merged
