"""Matches a file to a stored source's file, at the same path or moved, renamed or copied.

A path alone cannot tell, so the rules also compare content. Replacing the wrong source loses
data and adding a second one leaves stale facts, so a case between the two is `AMBIGUOUS`.
"""

from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from kgstore.formats.file_evidence import FileEvidence
from kgstore.materialization.source_identity.files import (
    ProjectLocator,
    SourceFile,
    count_common_suffix,
)
from kgstore.materialization.source_identity.overlap import Overlap, infer_sheet, measure_overlaps
from kgstore.storage.graph.base import Graph

_LOW_OVERLAP, _MAJORITY_OVERLAP, _HIGH_OVERLAP = 0.25, 0.5, 0.9


class Identity(IntEnum):
    DIFFERENT = 0
    AMBIGUOUS = 1
    MOVED = 2
    IN_PLACE = 3


class Match(NamedTuple):
    identity: Identity
    rank: tuple[int, float]
    """The number of trailing path components in common, and then the content's similarity."""
    file: SourceFile


class FileMatcher:
    """Compares one file that has been read with the stored files of its kind."""

    def __init__(
        self, graph: Graph, project: ProjectLocator, kind: str, path: str, evidence: FileEvidence
    ) -> None:
        self._graph, self._kind, self._path, self._evidence = graph, kind, path, evidence
        self._workbook, self._sheet = evidence.workbooks.get(path), evidence.sheets.get(path)
        self._project = project

    def match_in_place(self, stored_files: Sequence[SourceFile]) -> list[Match]:
        """Return the stored files with this path and sheet."""
        files = [
            file
            for file in stored_files
            if (file.source.kind, file.path) == (self._kind, self._path)
        ]
        matching = [file for file in files if file.sheet == self._sheet]
        # With no sheet selected, a workbook is one source even if its sheet has been renamed.
        if not matching and len(files) == 1 and not self._has_other_sheet(files[0]):
            has_one_sheet = self._workbook is None or len(self._workbook.sheet_names) == 1
            if not self._evidence.is_sheet_selected or (has_one_sheet and not files[0].sheet):
                matching = files
        return [Match(Identity.IN_PLACE, (int(file.is_whole_source), 0), file) for file in matching]

    def match_moved(self, stored_files: Sequence[SourceFile]) -> list[Match]:
        """Return the stored files that this may be a moved, renamed or copied version of."""
        stored_paths = {file.path for file in stored_files}
        inferred = (
            self._infer_sheet(file)
            for file in stored_files
            if self._is_candidate(file, stored_paths)
        )
        files = [file for file in inferred if not self._has_other_sheet(file)]
        if not files:
            return []
        overlaps = measure_overlaps(self._graph, self._kind, self._path, self._evidence, files)
        return [
            Match(identity, (count_common_suffix(file.path, self._path), overlap.similarity), file)
            for file, overlap in zip(files, overlaps, strict=True)
            if (identity := self._classify_file(file, overlap))
        ]

    def _is_candidate(self, file: SourceFile, stored_paths: set[str]) -> bool:
        """Return False if the paths alone show that `file` is another file."""
        if file.source.kind != self._kind:
            return False
        if file.path == self._path:
            return True
        new_path = self._project.locate_file(file.path, self._path)
        if file.exists:
            return new_path == self._path
        return new_path in (None, self._path) or new_path in stored_paths

    def _infer_sheet(self, file: SourceFile) -> SourceFile:
        """Add the sheet that 0.3.0 did not record, if its content shows it."""
        if file.sheet or self._workbook is None or not file.is_whole_source:
            return file
        if len(self._workbook.sheet_names) == 1 or not self._has_same_name(file):
            return file
        return file._replace(sheet=infer_sheet(self._graph, file.source, self._workbook))

    def _has_same_name(self, file: SourceFile) -> bool:
        return Path(file.path).name == Path(self._path).name

    def _has_other_sheet(self, file: SourceFile) -> bool:
        """Return whether `file` is another sheet that this workbook still has."""
        sheet_names = self._workbook.sheet_names if self._workbook else []
        return file.sheet != self._sheet and file.sheet in sheet_names

    def _classify_file(self, file: SourceFile, overlap: Overlap) -> Identity:
        if not file.is_whole_source:
            overlap = overlap._replace(of_source=overlap.of_file)
        has_sheets = self._workbook is not None and len(self._workbook.sheet_names) > 1
        if has_sheets and file.sheet is None and self._has_same_name(file):
            is_expected = file.path == self._path or overlap.of_groups >= _LOW_OVERLAP
            return _choose_identity(overlap.similarity == 1, is_expected)
        is_other_sheet = self._evidence.is_sheet_selected and file.sheet not in (None, self._sheet)
        if is_other_sheet or not self._has_same_name(file):
            return self._classify_renamed(overlap)
        if file.path == self._path:
            return _choose_identity(file.sheet == self._sheet, overlap.of_groups >= _LOW_OVERLAP)
        if self._project.has_moved(file.path, self._path):
            return _choose_identity(max(overlap) >= _MAJORITY_OVERLAP, is_ambiguous=True)
        if file.exists:
            return _choose_identity(overlap.similarity == 1, overlap.similarity >= _LOW_OVERLAP)
        return _choose_identity(
            overlap.similarity >= _MAJORITY_OVERLAP, max(overlap) >= _LOW_OVERLAP
        )

    def _classify_renamed(self, overlap: Overlap) -> Identity:
        # Consecutive batches and two annotators overlap too, so no stored row may be lost.
        is_same = overlap.of_source == 1 and overlap.of_file >= _MAJORITY_OVERLAP
        may_be_edited = overlap.similarity >= _LOW_OVERLAP and overlap.of_groups >= _HIGH_OVERLAP
        return _choose_identity(is_same, overlap.similarity > _MAJORITY_OVERLAP or may_be_edited)


def _choose_identity(is_same: bool, is_ambiguous: bool) -> Identity:
    if is_same:
        return Identity.MOVED
    return Identity.AMBIGUOUS if is_ambiguous else Identity.DIFFERENT
