"""`forget`: delete a source, and all that was derived from it.

The graph and SQL do not commit together, so the models are scrubbed before the graph's change
ends. A large change commits in batches; a marker in its first batch makes recovery scrub again.
Scrubbing compares derived data with the remaining graph, and needs no record of the source.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kgstore.errors import InputError, UnknownNameError
from kgstore.materialization.changes import acquire_write_lock, to_source_record
from kgstore.materialization.source_identity.files import ProjectLocator, list_source_files
from kgstore.materialization.source_names import format_origin
from kgstore.parameters import format_parameter
from kgstore.readers.names import make_unknown_name_error
from kgstore.records import Forgotten
from kgstore.resolution.names import clean_name
from kgstore.scrubbing.deletion import forget_sources
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceState, StoredSource, list_sources

if TYPE_CHECKING:
    from kgstore.storage.sql.database import SqlDatabase


def forget_source(graph: Graph, sql: SqlDatabase, source: str | None, *, purge: bool) -> Forgotten:
    """Delete the source with the name or path `source`; with `purge`, rewrite embedded files.

    With `purge` and no source, it scrubs what earlier deletions and replacements left.
    """
    if source is None and not purge:
        raise InputError(f"omitting the source requires {format_parameter('purge', True)}")
    with acquire_write_lock(graph):
        matches = [] if source is None else _find_sources(graph, source)
        report = forget_sources(graph, lambda: sql, matches[:1], check_all=purge).report
    if matches:
        other_names = [match.name for match in matches[1:]]
        report = replace(report, source=to_source_record(matches[0]), same_file_sources=other_names)
    if not purge:
        return report
    graph.compact()
    sql.compact()
    is_embedded = {graph.location: graph.engine != "neo4j", sql.location: sql.is_embedded}
    return replace(
        report,
        purged=[location for location in is_embedded if is_embedded[location]],
        not_purged=[location for location in is_embedded if not is_embedded[location]],
    )


def _find_sources(graph: Graph, name_or_path: str) -> list[StoredSource]:
    """Return the source that `name_or_path` selects, followed by the others of the same file.

    Raises:
        UnknownNameError: If it selects no source, or several.
    """
    sources = list_sources(graph, [SourceState.LIVE])
    name, path = clean_name(name_or_path, "source's name"), format_origin([Path(name_or_path)])
    matches = [source for source in sources if name == source.name or path == source.origin]
    if not matches and path:
        project, files = ProjectLocator(graph), list_source_files(graph, sources)
        matches = [
            file.source
            for file in files
            if file.is_whole_source and project.has_moved(file.path, path)
        ]
    if not matches:
        raise make_unknown_name_error("source", name, {source.name: None for source in sources})
    if len({source.origin for source in matches}) == 1:
        matches = [source for source in matches if source.name == name] or matches
    if len(matches) > 1:
        files = list_source_files(graph, matches)
        sheets = {file.source.name: f", sheet {file.sheet!r}" for file in files if file.sheet}
        choices = " or ".join(
            f"{source.name!r} ({source.origin}{sheets.get(source.name, '')})" for source in matches
        )
        raise UnknownNameError(
            f"{name!r} could mean {choices}; give a name or path that only one has"
        )
    [match] = matches
    same_file = (source for source in sources if match.origin and source.origin == match.origin)
    return [match, *(source for source in same_file if source != match)]
