"""Resolves a name that a user enters, by the same rules as a surface form in a reply."""

from collections.abc import Iterable, Mapping

from kgstore.errors import UnknownNameError
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.resolution.names import NameKind, clean_name, make_name_key, normalize_name
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.entities import list_titles, read_node_titles

_MAX_SUGGESTION_COUNT = 5
_MIN_SIMILARITY_PERCENT = 60


def resolve_user_name(
    graph: Graph, kind: NameKind, text: str, *, apply_aliases: bool = True
) -> str:
    """Return the stored name that `text` refers to, by name or by title.

    Raises:
        InputError: `text` is not a valid name.
        UnknownNameError: It matches no name, or more than one.
    """
    name = clean_name(text, kind)
    reader = EvidenceReader(graph)
    reader.load_names([make_name_key(kind, name)])
    if not apply_aliases:
        reader.after.name_index.get_entry(kind, name).get_canonical_name = str
    return resolve_loaded_name(reader, kind, name)


def try_resolve_user_name(graph: Graph, kind: NameKind, text: str) -> str | None:
    """Return the stored name that `text` refers to, or None if it is unknown or ambiguous."""
    try:
        return resolve_user_name(graph, kind, text)
    except UnknownNameError:
        return None


def resolve_loaded_name(reader: EvidenceReader, kind: NameKind, name: str) -> str:
    """Resolve a cleaned name whose key `reader` has loaded, or raise `UnknownNameError`."""
    entry = reader.after.name_index.get_entry(kind, name)
    stored_names = entry.list_names()
    if name in stored_names:
        return entry.get_canonical_name(name)
    matches = entry.find_matches(name) or set(stored_names)
    if not matches:
        raise make_unknown_name_error(kind, name, list_titles(reader.graph, kind))
    if len(matches) > 1:
        candidates = ", ".join(map(repr, sorted(matches)))
        raise UnknownNameError(f"{name!r} matches more than one {kind}: {candidates}")
    return matches.pop()


def make_unknown_name_error(
    kind: str, name: str, titles: Mapping[str, str | None]
) -> UnknownNameError:
    """Build an error that suggests the keys of `titles` whose name or title resembles `name`."""
    from rapidfuzz import fuzz, process

    titled = {candidate: title for candidate, title in titles.items() if title}
    candidates = [*titles, *titled]
    matches = process.extract(
        name,
        [*titles, *titled.values()],
        scorer=fuzz.ratio,
        processor=normalize_name,
        limit=_MAX_SUGGESTION_COUNT,
        score_cutoff=_MIN_SIMILARITY_PERCENT,
    )
    suggestions = [
        f"{candidate!r} ({titled[candidate]})" if candidate in titled else repr(candidate)
        for candidate in dict.fromkeys(candidates[index] for _, _, index in matches)
    ]
    message = f"there is no {kind} {name!r}"
    if suggestions:
        message += f"; did you mean {', '.join(suggestions)}?"
    return UnknownNameError(message)


def read_titles(graph: Graph, kind: NameKind, names: Iterable[str]) -> dict[str, str | None]:
    """Map each of `names` that exists to its title."""
    return read_node_titles(graph, kind, names)
