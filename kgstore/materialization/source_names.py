"""Choosing the names and origins of sources."""

import secrets
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

from kgstore.errors import InputError
from kgstore.formats.inputs import STANDARD_STREAM
from kgstore.resolution.names import clean_name, sanitize_text
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceState, StoredSource, list_sources

_MAX_GENERATED_NAME_LENGTH = 300


def format_origin(inputs: Sequence[Path | list[Any]]) -> str | None:
    """Return the absolute paths among `inputs`, one to a line, or None if there are none."""
    files = (path for path in inputs if isinstance(path, Path) and path != STANDARD_STREAM)
    paths = [sanitize_text(str(path.resolve())) for path in files]
    return "\n".join(paths) or None


def choose_name_from_path(origin: str, used_names: Container[str]) -> str:
    """Return the shortest suffix of the path `origin` that is not in `used_names`."""
    parts = Path(origin).parts
    suffixes = (clean_name(str(Path(*parts[-count:]))) for count in range(1, len(parts) + 1))
    return next((name for name in suffixes if name not in used_names), None) or add_random_suffix(
        origin
    )


def choose_singleton_name(graph: Graph, kind: str) -> str:
    """Return the name for the only source of `kind` that a store may have."""
    names = (
        source.name for source in list_sources(graph, [SourceState.LIVE]) if source.kind == kind
    )
    return next(names, None) or choose_unused_name(graph, kind)


def choose_unused_name(graph: Graph, preferred_name: str) -> str:
    """Return `preferred_name`, with a suffix if a live source already has it."""
    name = clean_name(preferred_name[:_MAX_GENERATED_NAME_LENGTH])
    return (
        add_random_suffix(name)
        if name in {source.name for source in list_sources(graph, [SourceState.LIVE])}
        else name
    )


def add_random_suffix(name: str) -> str:
    """Append random characters to `name`, to make it unique."""
    return f"{name} ({secrets.token_hex(3)})"


def require_kind(old: StoredSource | None, kind: str) -> None:
    """Raise `InputError` if the source `old` exists and has another kind than `kind`."""
    if old is not None and old.kind != kind:
        raise InputError(
            f"the source {old.name!r} holds {old.kind}, not {kind}; "
            "choose another name, or forget it first"
        )
