"""Collects the content of one source, and converts it to one evidence record per name key."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from kgstore.evidence.fact_list import FactList
from kgstore.evidence.serialization import hash_texts, to_json
from kgstore.evidence.source_records import (
    EVIDENCE_COLUMNS,
    AuditScores,
    EvidenceRow,
    Prompt,
    Sample,
    Verdict,
    Weight,
)
from kgstore.resolution.names import (
    NameKind,
    Triple,
    collect_name_keys,
    collect_names,
    get_key_kind,
    make_name_key,
)

type _Columns = dict[str, dict[str, Any]]
"""The JSON objects of one evidence record, by column, before they are serialized."""


class _Reference(NamedTuple):
    """An id to list under `record_kind`, in one column of the evidence records of `keys`."""

    column: str
    record_kind: str
    keys: Iterable[str]
    record_id: str


class SourceEvidence:
    """The content of one source. Equal content gives equal rows, in whatever order it is added."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.verdicts: dict[str, Verdict] = {}
        """By id."""
        self.record_count = 0
        """Includes the facts only after `take_evidence_rows`."""
        self.is_uncertain = False
        """Reflects the weights of the facts only after `take_evidence_rows`."""
        self.content: str | None = None
        """The source's JSON document, such as a merge, a schema or the summary of an audit."""
        self._audit_scores: defaultdict[str, dict[str, dict[str, list[float]]]] = defaultdict(dict)
        self._datatypes: dict[str, str] = {}
        self._pinned_names: set[tuple[NameKind, str]] = set()
        self._facts = FactList()
        self._details: defaultdict[tuple[NameKind, str], dict[str, set[str]]] = defaultdict(dict)

    @property
    def is_empty(self) -> bool:
        return not (self.record_count or self._facts)

    def add_facts(self, facts: Iterable[tuple[str, str, str, Weight]]) -> None:
        self._facts.add_facts(facts)

    def count_facts_by_relation(self) -> Counter[str]:
        return self._facts.count_facts_by_relation()

    def drop_relations(self, relations: Container[str]) -> None:
        self._facts.drop_relations(relations)

    def add_details(self, kind: NameKind, detail: str, pairs: Iterable[tuple[str, str]]) -> None:
        """Add (name, value) `pairs` of one `detail`: `titles`, `types` or RDF's `labels`."""
        for name, value in pairs:
            values = self._details[kind, name].setdefault(detail, set())
            if value not in values:
                values.add(value)
                self.record_count += 1

    def add_literal(self, name: str, datatype: str) -> None:
        """Declare that `name`, an object of the source's facts, is an RDF literal."""
        self._datatypes[name] = datatype

    def add_sample(self, sample: Sample) -> None:
        self.samples.append(sample)
        self.record_count += 1
        self.is_uncertain = True

    def add_verdicts(
        self, verdicts: Iterable[Verdict], *, assert_true_triples: bool = False
    ) -> None:
        """Add `verdicts`; with `assert_true_triples`, also assert the true triples as certain."""
        self.verdicts |= {hash_texts([to_json(verdict)]): verdict for verdict in verdicts}
        if assert_true_triples:
            self.add_facts(
                (verdict.subject, verdict.relation, str(verdict.object), None)
                for verdict in self.verdicts.values()
                if verdict.verdict
            )
        self.record_count = len(self.verdicts)

    def add_audit_scores(self, scores: Iterable[tuple[Triple, AuditScores]]) -> None:
        """Add an audit's scores, which go in the `facts` column but assert and declare nothing."""
        for (subject, relation, object_), fact_scores in scores:
            self._audit_scores[subject].setdefault(relation, {})[object_] = fact_scores.to_stored()
            self.record_count += 1

    def set_declaration(
        self, content: Mapping[str, Any], names: Iterable[tuple[NameKind, str]]
    ) -> None:
        """Store a merge or a schema, whose `names` then exist even if no fact uses them."""
        self.content = to_json(content)
        self._pinned_names = set(names)
        self.record_count = len(content)

    def take_evidence_rows(self) -> list[EvidenceRow]:
        """Return the evidence records, sorted by key.

        The facts use most of the memory, so they are moved into the rows. Call this only once.
        """
        self.is_uncertain |= self._facts.has_weights()
        declared_names: defaultdict[str, list[str]] = defaultdict(list)
        for kind, names in self._collect_declared_names().items():
            for name in names:
                declared_names[make_name_key(kind, name)].append(name)
        columns_by_key = self._build_undeclared_columns()
        return [
            self._take_row(key, declared_names.pop(key, []), columns_by_key.pop(key, {}))
            for key in sorted(declared_names.keys() | columns_by_key.keys())
        ]

    def compute_digest(self, rows: list[EvidenceRow]) -> str:
        """Hash the source's `rows`, samples and content."""
        row_texts = ("\0".join([text or "" for text in row.values()]) for row in rows)
        # A sample that is not yet stored is identified by all its fields but the last, `id`.
        sample_texts = sorted(sample.id or to_json(sample[:-1]) for sample in self.samples)
        content_texts = [self.content] if self.content else []
        return hash_texts(chain(row_texts, sample_texts, content_texts))

    def get_declared_names(self) -> set[tuple[NameKind, str]]:
        """Return the kind and name of everything that the facts and details use."""
        names_by_kind = self._collect_declared_names()
        return {(kind, name) for kind, names in names_by_kind.items() for name in names}

    def _collect_declared_names(self) -> dict[NameKind, set[str]]:
        entities, relations = self._facts.collect_names()
        names: dict[NameKind, set[str]] = {"entity": entities, "relation": relations, "type": set()}
        for (kind, name), details in self._details.items():
            names[kind].add(name)
            names["type"].update(details.get("types", ()))
        return names

    def _take_row(self, key: str, declared_names: list[str], columns: _Columns) -> EvidenceRow:
        """Add the details and facts of `declared_names` to `columns`, and serialize them."""
        kind = get_key_kind(key)
        for name in declared_names:
            details = self._details.get((kind, name), {})
            if kind == "entity" and name in self._datatypes:
                details = details | {"datatype": {self._datatypes[name]}}
            columns.setdefault("names", {}).setdefault("declared", {})[name] = details
            if kind == "entity" and name in self._facts:
                weights_by_relation = self._facts.pop_subject(name)
                columns.setdefault("facts", {})[name] = weights_by_relation
                if not self.verdicts:  # an asserted verdict has been counted already
                    self.record_count += sum(map(len, weights_by_relation.values()))
        row: EvidenceRow = {"key": key}
        for column in EVIDENCE_COLUMNS:
            row[column] = to_json(columns[column]) if column in columns else None
        return row

    def _build_undeclared_columns(self) -> dict[str, _Columns]:
        """Build the evidence records by key, except for the declared names and their facts."""
        records: defaultdict[str, _Columns] = defaultdict(lambda: defaultdict(dict))

        def get_names_column(kind: NameKind, name: str) -> dict[str, Any]:
            return records[make_name_key(kind, name)]["names"]

        for (kind, name), details in self._details.items():
            for title in details.get("titles", ()):
                get_names_column(kind, title).setdefault("titled", set()).add(name)
        while self._audit_scores:
            subject, scores_by_relation = self._audit_scores.popitem()
            records[make_name_key("entity", subject)]["facts"][subject] = scores_by_relation
        for (kind, surface_form), count in self._count_surface_forms().items():
            get_names_column(kind, surface_form).setdefault("spellings", {})[surface_form] = count
        for sample in self.samples:
            for name, type_ in sample.entity_types:
                type_counts = get_names_column("entity", name).setdefault("typings", {})
                type_counts[type_] = type_counts.get(type_, 0) + 1
        for kind, name in self._pinned_names:
            get_names_column(kind, name).setdefault("pinned", set()).add(name)
        for column, record_kind, keys, record_id in self._iter_references():
            for key in keys:
                records[key][column].setdefault(record_kind, set()).add(record_id)
        return records

    def _count_surface_forms(self) -> dict[tuple[NameKind, str], int]:
        """Count the replies that use each surface form; 0 if only a question uses it."""
        counts: defaultdict[tuple[NameKind, str], int] = defaultdict(int)
        for sample in self.samples:
            if sample.prompt.subject and sample.prompt.relation:
                counts.setdefault(("entity", sample.prompt.subject), 0)
                counts.setdefault(("relation", sample.prompt.relation), 0)
            for kind_and_name in collect_names(sample.triples):
                counts[kind_and_name] += 1
            for type_ in {type_ for _, type_ in sample.entity_types}:
                counts["type", type_] += 1
        return counts

    def _iter_references(self) -> Iterator[_Reference]:
        """Yield the entries of the `about` and `mentions` columns."""
        triples_by_prompt: defaultdict[Prompt, set[Triple]] = defaultdict(set)
        for sample in self.samples:
            triples_by_prompt[sample.prompt].update(sample.triples)
            for name, type_ in sample.entity_types:
                type_key = make_name_key("type", type_)
                yield _Reference("mentions", "entities", [type_key], make_name_key("entity", name))
        for prompt, triples in triples_by_prompt.items():
            about_keys = {make_name_key("entity", subject) for subject, _, _ in triples}
            mentioned_keys = collect_name_keys(triples)
            if prompt.subject and prompt.relation:
                subject_key = make_name_key("entity", prompt.subject)
                about_keys.add(subject_key)
                mentioned_keys |= {subject_key, make_name_key("relation", prompt.relation)}
            about_keys |= {make_name_key("prompt", label) for label in prompt.get_labels()}
            yield _Reference("about", "prompts", about_keys, prompt.id)
            yield _Reference("mentions", "prompts", mentioned_keys, prompt.id)
        for verdict_id, verdict in self.verdicts.items():
            subject_key = make_name_key("entity", verdict.subject)
            yield _Reference("about", "verdicts", [subject_key], verdict_id)
            yield _Reference("mentions", "verdicts", verdict.get_name_keys(), verdict_id)
