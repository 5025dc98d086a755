"""Evidence read from files, with what is needed to recognize those files after a move."""

import hashlib
import heapq
import os
import posixpath
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import override
from urllib.parse import urljoin

from kgstore.evidence.fact_list import FactList
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import EvidenceRow
from kgstore.formats.tables.workbooks import Workbook, open_workbook
from kgstore.resolution.names import sanitize_text

type StatementFields = tuple[Hashable, ...]
"""A fact, title, type, verdict or reply. Its first two fields are what it is about."""


class FileEvidence(SourceEvidence):
    """The evidence of a source, with the files' sheets and the names that depend on paths."""

    def __init__(self) -> None:
        super().__init__()
        self.path_dependent_names: dict[str, str] = {}
        """The resolved path of the file of each blank node and relative IRI."""
        self.workbooks: dict[str, Workbook] = {}
        self.sheets: dict[str, str] = {}
        """The sheet that was read from each workbook, by resolved path."""
        self.is_sheet_selected = False

    def record_workbook(self, path: Path, selected_sheet: str | None) -> None:
        """Record which sheet was read, if `path` is a workbook."""
        workbook = open_workbook(path)
        if workbook and (sheet := workbook.resolve_sheet(selected_sheet)):
            key = sanitize_text(str(path.resolve()))
            self.workbooks[key], self.sheets[key] = workbook, sheet
            self.is_sheet_selected |= bool(selected_sheet)

    @override
    def compute_digest(self, rows: list[EvidenceRow]) -> str:
        """Return the digest without `content`, which describes the files and not their data."""
        content, self.content = self.content, None
        try:
            return super().compute_digest(rows)
        finally:
            self.content = content

    def count_statements(self) -> int:
        """Count the distinct facts and the other records."""
        return self.record_count + self.count_facts_by_relation().total()

    def sample_statements(self, subject_count: int) -> set[StatementFields]:
        """Return the facts, titles and types of at most `subject_count` subjects."""
        subjects = self._collect_subjects()
        subjects.update(name for _, name in self._details)
        # Selecting by checksum gives the same subjects for files that mostly overlap.
        sample = set(
            heapq.nsmallest(subject_count, subjects, key=lambda name: zlib.crc32(name.encode()))
        )
        statements: set[StatementFields] = {
            (name, detail, value)
            for (_, name), details in self._details.items()
            if name in sample
            for detail, values in details.items()
            for value in values
        }
        for subject in sample:
            facts = list(self._pop_facts(subject))
            self.add_facts(facts)
            statements.update(facts)
        return statements

    def rebase_name(self, name: str, base_paths: Mapping[str, str]) -> str:
        """Return the name as it would be read if each file were at its entry in `base_paths`."""
        path = self.path_dependent_names.get(name)
        if path is None or (base_path := base_paths.get(path, path)) == path:
            return name
        if name.startswith("_:"):
            return name.replace(get_blank_node_scope(path), get_blank_node_scope(base_path), 1)
        iri, base_iri = Path(path).as_uri(), Path(base_path).as_uri()
        if name == iri or name.startswith((f"{iri}#", f"{iri}?")):
            return base_iri + name.removeprefix(iri)
        directory, _, suffix = name.removeprefix("file://").rpartition("/")
        start = posixpath.dirname(iri.removeprefix("file://"))
        return urljoin(base_iri, posixpath.relpath(directory or "/", start) + "/") + suffix

    def rebase_names(self, base_paths: Mapping[str, str]) -> None:
        """Apply `rebase_name` to all facts, titles and types."""
        renamed = {name: self.rebase_name(name, base_paths) for name in self.path_dependent_names}

        def rename(name: str) -> str:
            return renamed.get(name, name)

        facts = FactList()
        for subject in self._collect_subjects():
            facts.add_facts(
                (rename(subject), rename(relation), rename(object_), weight)
                for _, relation, object_, weight in self._pop_facts(subject)
            )
        self._facts = facts
        details, self._details = self._details, defaultdict(dict)
        for (kind, name), values_by_detail in details.items():
            for detail, values in values_by_detail.items():
                merged = self._details[kind, rename(name)].setdefault(detail, set())
                merged.update(map(rename, values) if detail == "types" else values)

    def _collect_subjects(self) -> set[str]:
        entities, _ = self._facts.collect_names()
        return {name for name in entities if name in self._facts}

    def _pop_facts(self, subject: str) -> Iterator[tuple[str, str, str, float | None]]:
        """Remove the facts of `subject`, and yield them."""
        if subject in self._facts:
            for relation, weights in self._facts.pop_subject(subject).items():
                yield from ((subject, relation, *fact) for fact in weights.items())


def get_blank_node_scope(path: str) -> str:
    """Return the prefix that keeps one file's blank nodes apart from other files'."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
