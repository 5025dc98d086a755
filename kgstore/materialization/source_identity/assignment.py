"""Assign each file that has been read to the source that it replaces, or to a new one."""

from collections.abc import Mapping, Sequence

from kgstore.errors import InputError
from kgstore.formats.file_evidence import FileEvidence
from kgstore.materialization.pending_sources import PendingSource
from kgstore.materialization.source_identity.files import (
    ProjectLocator,
    SourceFile,
    choose_base_path,
    count_common_suffix,
    list_source_files,
    serialize_file_details,
)
from kgstore.materialization.source_identity.matching import FileMatcher, Identity, Match
from kgstore.materialization.source_names import choose_name_from_path
from kgstore.parameters import format_parameter
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import StoredSource, plan_source_merge
from kgstore.storage.graph.writes import execute_writes


def assign_source_names(
    graph: Graph, pending_sources: Sequence[PendingSource], current: Mapping[str, StoredSource]
) -> list[PendingSource]:
    """Name each source that is a file, keeping the names of a moved file's blank nodes and IRIs.

    Call it under the write lock, before the evidence's rows are taken.

    Raises:
        InputError: It is ambiguous whether a file replaces a source.
    """
    file_evidence = {
        index: (pending_source.origin, pending_source.evidence)
        for index, pending_source in enumerate(pending_sources)
        if pending_source.origin and isinstance(pending_source.evidence, FileEvidence)
    }
    if not file_evidence:
        return list(pending_sources)
    stored_files = list_source_files(graph, current.values())
    project = ProjectLocator(graph)
    matchers = {
        (origin, pending_sources[index].kind): FileMatcher(
            graph, project, pending_sources[index].kind, origin, evidence
        )
        for index, (origin, evidence) in file_evidence.items()
        if pending_sources[index].name is None
    }
    names = _assign_sources(matchers, stored_files)
    used_names = set(current)
    identified = list(pending_sources)
    for index, (origin, evidence) in file_evidence.items():
        key = (origin, pending_sources[index].kind)
        name = (
            pending_sources[index].name
            or names.get(key)
            or _name_new_source(origin, evidence, used_names)
        )
        names[key] = name
        used_names.add(name)
        identified[index] = pending_sources[index]._replace(name=name)
        previous_files = [file for file in stored_files if file.source.name == name]
        _record_file_details(graph, origin.split("\n"), evidence, previous_files, stored_files)
    return identified


def _assign_sources(
    matchers: Mapping[tuple[str, str], FileMatcher], stored_files: Sequence[SourceFile]
) -> dict[tuple[str, str], str]:
    """Return the source of each (path, kind) that has one. The best matches are assigned first."""
    matches = {key: matcher.match_in_place(stored_files) for key, matcher in matchers.items()}
    for key, matcher in matchers.items():
        matches[key] = matches[key] or matcher.match_moved(stored_files)
    pairs = [(key, match) for key, candidates in matches.items() for match in candidates]
    names: dict[tuple[str, str], str] = {}
    assigned = set[str]()
    for key, match in sorted(pairs, key=lambda pair: pair[1][:2], reverse=True):
        if key not in names and match.file.source.name not in assigned:
            tied = {
                other.file.source.name for other in matches[key] if other[:2] == match[:2]
            } - assigned
            _require_unambiguous(key[0], match, sorted(tied))
            names[key] = match.file.source.name
            assigned.add(names[key])
    return names


def _require_unambiguous(path: str, match: Match, tied_names: Sequence[str]) -> None:
    name, is_certain = match.file.source.name, match.identity != Identity.AMBIGUOUS
    verb = "is" if is_certain else "may be"
    option, option_with_name = format_parameter("source"), format_parameter("source", name)
    if len(tied_names) > 1:
        raise InputError(
            f"{path} {verb} in the sources {', '.join(tied_names)}; choose with {option}"
        )
    if not match.file.is_whole_source:
        raise InputError(
            f"{path} {verb} part of the source {name!r}; load all its files with "
            f"{option_with_name}, or add this one with another {option} name"
        )
    if not is_certain:
        raise InputError(
            f"{path} may be a changed version of the source {name!r}, which was read from "
            f"{match.file.path}; replace that with {option_with_name}, or keep both "
            f"with another {option} name"
        )


def _name_new_source(path: str, evidence: FileEvidence, used_names: set[str]) -> str:
    workbook = evidence.workbooks.get(path)
    if workbook and evidence.is_sheet_selected and len(workbook.sheet_names) > 1:
        path = f"{path}#{evidence.sheets[path]}"
    return choose_name_from_path(path, used_names)


def _record_file_details(
    graph: Graph,
    paths: Sequence[str],
    evidence: FileEvidence,
    previous_files: Sequence[SourceFile],
    stored_files: Sequence[SourceFile],
) -> None:
    """Set the evidence's sheets and base paths, and rename what depends on those paths."""
    predecessors = _pair_files(paths, previous_files)
    base_paths = {
        path: file.base_path or file.path
        if (file := predecessors.get(path))
        else choose_base_path(path, stored_files)
        for path in set(evidence.path_dependent_names.values())
    }
    if any(path != base_path for path, base_path in base_paths.items()):
        evidence.rebase_names(base_paths)
    evidence.content = serialize_file_details(evidence.sheets, base_paths)
    # An unchanged source is not written again, so it needs the new details now.
    if previous_files and evidence.content:
        execute_writes(graph, [plan_source_merge([(previous_files[0].source, evidence.content)])])


def _pair_files(
    paths: Sequence[str], previous_files: Sequence[SourceFile]
) -> dict[str, SourceFile]:
    """Return the previous file of each path in one source, pairing similar paths first."""
    pairs = [
        (count_common_suffix(path, file.path), path, file)
        for path in paths
        for file in previous_files
    ]
    predecessors: dict[str, SourceFile] = {}
    for suffix_length, path, file in sorted(pairs, key=lambda pair: -pair[0]):
        is_free = path not in predecessors and file not in predecessors.values()
        if is_free and (suffix_length or not file.exists):
            predecessors[path] = file
    return predecessors
