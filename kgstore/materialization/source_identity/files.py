"""The files that sources were read from, and where those files are after a project has moved."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import orjson

from kgstore.errors import InputError
from kgstore.evidence.serialization import to_json
from kgstore.materialization.source_names import format_origin
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import (
    STATES_AFTER_CHANGE,
    SourceKind,
    StoredSource,
    list_declarations,
    list_sources,
)

FILE_KINDS = frozenset(
    {
        SourceKind.FACTS,
        SourceKind.TITLES,
        SourceKind.RELATION_TITLES,
        SourceKind.TYPE_TITLES,
        SourceKind.TYPES,
        SourceKind.VERDICTS,
        SourceKind.REPLIES,
    }
)


class SourceFile(NamedTuple):
    source: StoredSource
    path: str
    exists: bool
    sheet: str | None
    """None for a file that is no workbook, and for a workbook stored by 0.3.0."""
    base_path: str | None
    """The path that names its blank nodes and relative IRIs, if that is not `path`."""

    @property
    def is_whole_source(self) -> bool:
        return self.path == self.source.origin


def list_source_files(graph: Graph, sources: Iterable[StoredSource]) -> list[SourceFile]:
    """Return the files of the sources that `import`, `label` and `replay` made."""
    contents = {
        name: orjson.loads(content)
        for state, kind, content, name in list_declarations(graph)
        if state in STATES_AFTER_CHANGE and kind in FILE_KINDS
    }
    files = []
    for source in sources:
        if source.origin and source.kind in FILE_KINDS:
            content = contents.get(source.name, {})
            sheets, base_paths = content.get("sheets", {}), content.get("base_paths", {})
            files += [
                SourceFile(
                    source, path, Path(path).exists(), sheets.get(path), base_paths.get(path)
                )
                for path in source.origin.split("\n")
            ]
    return files


def serialize_file_details(sheets: Mapping[str, str], base_paths: Mapping[str, str]) -> str | None:
    """Return a source's `content`, from its sheets and base paths by file path."""
    moved = {path: base_path for path, base_path in base_paths.items() if path != base_path}
    return to_json({"sheets": sheets, "base_paths": moved}) if sheets or moved else None


def choose_base_path(path: str, stored_files: Sequence[SourceFile]) -> str:
    """Return the base path of a file that continues no stored file."""
    for file in stored_files:
        if file.path == path:
            return file.base_path or path
    moved = [(Path(file.path), Path(file.base_path)) for file in stored_files if file.base_path]
    # A new file in a renamed directory shares its relative IRIs with its moved siblings.
    directory = next(
        (
            base.parent
            for current, base in moved
            if current.parent == Path(path).parent and not base.parent.exists()
        ),
        Path(path).parent,
    )
    used = {file.base_path or file.path for file in stored_files}
    preferred = str(directory / Path(path).name)
    candidates = (f"{preferred}~{number}" if number else preferred for number in count())
    return next(candidate for candidate in candidates if candidate not in used)


class ProjectLocator:
    """Finds files after their project has been moved or copied. It caches what is on disk.

    A file's project has one of two roots: the current directory, or the nearest directory that
    holds both the file and the embedded store.
    """

    def __init__(self, graph: Graph) -> None:
        self._store = None if graph.engine == "neo4j" else Path(graph.location).resolve()
        self._find_roots = cache(self._list_roots)
        self._search = cache(_search_roots)

    def locate_file(self, old_path: str, member_path: str) -> str | None:
        """Return the current path of `old_path` in the project of `member_path`, if any."""
        return self._search(old_path, self._find_roots(member_path))

    def has_moved(self, old_path: str, path: str) -> bool:
        """Return whether `path` is `old_path` after its directory was moved or copied."""
        if self.locate_file(old_path, path) != path:
            return False
        old_directory = Path(old_path).parent
        if self._store is None or not old_directory.exists():
            return not old_directory.exists()
        store_path = self._store.relative_to(Path(path).parent, walk_up=True)
        other_store = (old_directory / store_path).resolve()
        return other_store != self._store and other_store.is_dir()

    def _list_roots(self, path: str) -> tuple[Path, ...]:
        roots = [Path.cwd()] if Path(path).is_relative_to(Path.cwd()) else []
        if self._store:
            roots.append(Path(os.path.commonpath([self._store.parent, path])))
        return tuple(roots)


def _search_roots(old_path: str, roots: tuple[Path, ...]) -> str | None:
    """Return the file under one of `roots` with the longest suffix of an outside `old_path`."""
    parts = Path(old_path).parts
    new_roots = [root for root in roots if not Path(old_path).is_relative_to(root)]
    paths = (root.joinpath(*parts[start:]) for start in range(1, len(parts)) for root in new_roots)
    return next((str(path) for path in paths if path.is_file()), None)


def count_common_suffix(first_path: str, second_path: str) -> int:
    """Return how many trailing components two paths share."""
    pairs = zip(Path(first_path).parts[::-1], Path(second_path).parts[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def require_no_source_file(graph: Graph, target: str | os.PathLike[str]) -> None:
    """Raise `InputError` if `target` is a file that a source was read from.

    The store keeps only what it read of a file, so overwriting one would lose the rest.
    """
    path = Path(target).expanduser()
    if not path.is_file():
        return
    origin = str(format_origin([path]))
    project = ProjectLocator(graph)
    for source in list_sources(graph, STATES_AFTER_CHANGE):
        source_paths = source.origin.split("\n") if source.origin else []
        # After the project is moved or copied, the source still has its old path.
        if any(old == origin or project.has_moved(old, origin) for old in source_paths):
            raise InputError(
                f"{target} is the file of the source {source.name!r}; choose another name"
            )
