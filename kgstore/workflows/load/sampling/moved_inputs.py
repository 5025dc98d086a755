"""Detection of the input files of `sample` that were moved or renamed."""

import os
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path

from kgstore.formats.documents.text import Document, DocumentCollection
from kgstore.llm.passages import split_passages

type Question = tuple[str | None, str | None]

_ORIGIN_SEPARATOR = re.compile(f"(?<=[#{re.escape(os.sep)}])")
_INDEX_PREFIX_LENGTH = 40


def has_existing_file(origin: str) -> bool:
    """Return whether the file of `origin` exists. A `#` may precede an id, or be in the path."""
    parts = origin.split("#")
    return any(os.path.lexists("#".join(parts[:count])) for count in range(len(parts), 0, -1))


def find_moved_documents(
    collections: Sequence[DocumentCollection],
    passages_by_missing_origin: Mapping[str, set[str]],
    known_origins: Container[str | None],
) -> dict[str, str]:
    """Return the new origin for each missing one that has moved into `collections`.

    A document has moved if a new one has its file name or id, and one of its passages. The other
    documents of its directory or file move with it, even if they were edited or deleted.
    """
    origins_by_name = defaultdict(list)
    for origin in passages_by_missing_origin:
        origins_by_name[_split_origin(origin)[-1]].append(origin)
    matches = [
        (old, new)
        for collection in collections
        for new, _, text in collection.documents
        if new and new not in known_origins
        for old in origins_by_name[_split_origin(new)[-1]]
        if any(passage in text for passage in passages_by_missing_origin[old])
    ]
    # Of several files with one name, the one that keeps most of its path is the match.
    matches.sort(key=lambda match: len(_split_origin(_find_changed_prefixes(*match)[0])))
    collection_prefixes = tuple(
        collection.origin_prefix for collection in collections if collection.origin_prefix
    )
    siblings = [
        (origin, new_origin)
        for old, new in dict.fromkeys(_find_changed_prefixes(*match) for match in matches)
        if not new.startswith(old)
        for origin in passages_by_missing_origin
        if origin.startswith(old)
        if (new_origin := new + origin.removeprefix(old)).startswith(collection_prefixes)
        if new_origin not in known_origins
    ]
    moves: dict[str, str] = {}
    destinations = set()
    for old, new in (*matches, *siblings):
        if old not in moves and new not in destinations:
            moves[old] = new
            destinations.add(new)
    return moves


def find_moved_question_file(
    origin: str, questions: set[Question], questions_by_missing_origin: Mapping[str, set[Question]]
) -> str | None:
    """Return a missing file that has only these questions, or this name and one of them."""
    for old, old_questions in questions_by_missing_origin.items():
        has_same_name = Path(old).name == Path(origin).name
        if old_questions & questions and (has_same_name or old_questions <= questions):
            return old
    return None


def find_renamed_documents(
    new_documents: Iterable[Document], passages_by_missing_origin: Mapping[str, set[str]]
) -> dict[Document, str]:
    """Return, for each new document, the missing origin that has exactly its text."""

    def get_index_key(text: str) -> str:
        return text.strip()[:_INDEX_PREFIX_LENGTH].partition("\n")[0].strip()

    origins_by_key = defaultdict(set)
    for origin, passages in passages_by_missing_origin.items():
        for passage in passages:
            origins_by_key[get_index_key(passage)].add(origin)
    documents_by_origin: dict[str, Document] = {}
    for document in new_documents:
        for origin in sorted(origins_by_key[get_index_key(document.text)]):
            passages = passages_by_missing_origin[origin]
            if origin not in documents_by_origin and passages == set(
                split_passages(document.text, max(map(len, passages)), passages)
            ):
                documents_by_origin[origin] = document
                break
    return {document: origin for origin, document in documents_by_origin.items()}


def _split_origin(origin: str) -> list[str]:
    return _ORIGIN_SEPARATOR.split(origin)


def _find_changed_prefixes(old_origin: str, new_origin: str) -> tuple[str, str]:
    """Return both origins without their common final components."""
    old, new = _split_origin(old_origin), _split_origin(new_origin)
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "".join(old), "".join(new)
