"""Combines the verdicts of all sources into one verdict per triple."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from kgstore.evidence.schema import Schema
from kgstore.evidence.source_records import Verdict
from kgstore.resolution.literals import matches_any_name
from kgstore.resolution.name_index import NameIndex
from kgstore.resolution.names import NameKind, Triple


class SourceVerdict(NamedTuple):
    """One source's verdict on one triple."""

    value: bool
    source: str
    sampling_probability: float | None = None
    """See `Verdict.chance`. None unless the verdict comes from a review."""
    is_from_complete_answer: bool = False
    is_reviewed: bool = False


class _CompleteAnswer(NamedTuple):
    """One source's list of all the true objects of a subject and relation."""

    source: str
    sampling_probability: float | None
    true_objects: set[str]
    ambiguous_objects: set[str]
    """The entities that a listed surface form could refer to. They are not labeled false."""


class VerdictIndex:
    """The verdicts of all sources, with their names resolved."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.by_triple: defaultdict[Triple, list[SourceVerdict]] = defaultdict(list)
        """The verdicts on single triples, without those that complete answers imply."""
        self.subject_relations: set[tuple[str, str]] = set()
        """The subject and relation of every verdict."""
        self._answers: defaultdict[tuple[str, str], list[_CompleteAnswer]] = defaultdict(list)

    def add_verdict(
        self, verdict: Verdict, source: str, source_kind: str, name_index: NameIndex
    ) -> None:
        """Add a stored verdict. `name_index` must contain the keys of its names."""
        if verdict.object is None:
            self._add_complete_answer(verdict, source, name_index)
            return
        subject = _resolve_identifier(name_index, "entity", verdict.subject)
        relation = _resolve_identifier(name_index, "relation", verdict.relation)
        object_ = _resolve_identifier(name_index, "entity", verdict.object)
        self.by_triple[subject, relation, object_].append(
            SourceVerdict(
                bool(verdict.verdict), source, verdict.chance, is_reviewed=source_kind == "review"
            )
        )
        self.subject_relations.add((subject, relation))

    def mark_false(self, subject: str, relation: str, object_: str) -> None:
        """Replace the verdicts on a triple by a false one that never trains a calibrator."""
        verdict = SourceVerdict(value=False, source="", sampling_probability=0)
        self.by_triple[subject, relation, object_] = [verdict]
        self.subject_relations.add((subject, relation))

    def get_source_verdicts(self, subject: str, relation: str, object_: str) -> list[SourceVerdict]:
        """Return the verdicts on a triple or its inverse, except those that a review overrides."""
        verdicts: list[SourceVerdict] = []
        for triple in self._schema.get_equivalent_triples((subject, relation, object_)):
            verdicts += self._iter_direct_verdicts(*triple)
        reviewed_values = {verdict.value for verdict in verdicts if verdict.is_reviewed}
        if not reviewed_values:
            return verdicts
        return [verdict for verdict in verdicts if verdict.value in reviewed_values]

    def get_verdict(self, subject: str, relation: str, object_: str) -> bool | None:
        """Return the unanimous verdict on a triple; None if there is none or sources disagree."""
        values = {verdict.value for verdict in self.get_source_verdicts(subject, relation, object_)}
        return values.pop() if len(values) == 1 else None

    def _add_complete_answer(self, verdict: Verdict, source: str, name_index: NameIndex) -> None:
        subject = name_index.resolve_name("entity", verdict.subject)
        relation = name_index.resolve_name("relation", verdict.relation)
        answer = _CompleteAnswer(source, verdict.chance, set(), set())
        for surface_forms in verdict.objects or ():
            for surface_form in surface_forms:
                entry = name_index.get_entry("entity", surface_form)
                answer.true_objects.add(entry.resolve_name(surface_form))
                answer.ambiguous_objects.update(entry.find_matches(surface_form))
        self._answers[subject, relation].append(answer)
        self.subject_relations.add((subject, relation))

    def _iter_direct_verdicts(
        self, subject: str, relation: str, object_: str
    ) -> Iterator[SourceVerdict]:
        """Yield the verdicts on exactly this triple, ignoring its inverse."""
        yield from self.by_triple.get((subject, relation, object_), ())
        tolerance = self._schema.get_relation(relation).tolerance
        for answer in self._answers.get((subject, relation), ()):
            is_true = matches_any_name(object_, answer.true_objects, tolerance)
            if is_true or object_ not in answer.ambiguous_objects:
                yield SourceVerdict(
                    is_true,
                    answer.source,
                    answer.sampling_probability,
                    is_from_complete_answer=True,
                )


def _resolve_identifier(name_index: NameIndex, kind: NameKind, name: str) -> str:
    """Resolve a name from a file: exactly, unless replies use it, and then as in those replies."""
    entry = name_index.get_entry(kind, name)
    return entry.resolve_name(name) if entry.is_used_in_replies else entry.get_canonical_name(name)
