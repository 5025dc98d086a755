"""Validates and normalizes names, and computes the key that a name's surface forms share."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal, cast

from kgstore.errors import InputError
from kgstore.parameters import format_parameter
from kgstore.resolution.literals import parse_literal

type NameKind = Literal["entity", "relation", "type"]
type Triple = tuple[str, str, str]
"""The names of a subject, a relation and an object."""

MAX_NAME_BYTES = 4096
_MAX_UNHASHED_KEY_LENGTH = 200
_UNSTORABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")
_TRIPLE_KINDS: tuple[NameKind, ...] = ("entity", "relation", "entity")


def clean_name(text: str, role: str = "name") -> str:
    """Return `text` stripped and in Unicode NFC.

    Raises:
        InputError: The name is empty, too long or not storable. The message calls it the `role`.
    """
    name = unicodedata.normalize("NFC", text).strip()
    if not name:
        raise InputError(f"the {role} is empty")
    if match := _UNSTORABLE_CHARACTER.search(name):
        # `surrogateescape` uses this range for the bytes that a file's encoding cannot decode.
        if "\udc80" <= match[0] <= "\udcff":
            raise InputError(
                f"the {role} is not UTF-8 text; save the file as UTF-8, "
                f"or give {format_parameter('encoding')}"
            )
        raise InputError(f"the {role} contains U+{ord(match[0]):04X}, which cannot be stored")
    byte_count = len(name.encode())
    if byte_count > MAX_NAME_BYTES:
        raise InputError(
            f"the {role} has {byte_count:,} bytes, over the limit of {MAX_NAME_BYTES:,}"
        )
    return name


def sanitize_text(text: str) -> str:
    """Replace NUL and surrogates, which the databases cannot store, with U+FFFD."""
    return _UNSTORABLE_CHARACTER.sub("\ufffd", text)


def normalize_name(text: str) -> str:
    """Fold the case of `text` and collapse its whitespace. Punctuation and accents are kept."""
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())


@lru_cache(maxsize=2**16)
def make_name_key(kind: NameKind | Literal["prompt"], text: str) -> str:
    """Return the stored index key that all surface forms of a name share.

    Example:
        >>> make_name_key("relation", "Born_In"), make_name_key("entity", "2,194.0")
        ('relation:bornin', 'entity:2194')
    """
    normalized = normalize_name(text)
    if kind == "relation":
        # `bornIn` folds to `bornin`, so `born_in` matches it only without the separator.
        normalized = re.sub("[ _-]", "", normalized) or normalized
    elif kind == "entity" and (literal := parse_literal(normalized)):
        normalized = literal.name
    if len(normalized) > _MAX_UNHASHED_KEY_LENGTH:
        digest = hashlib.sha256(normalized.encode()).hexdigest()
        normalized = normalized[:_MAX_UNHASHED_KEY_LENGTH] + digest
    return f"{kind}:{normalized}"


def get_key_kind(key: str) -> NameKind:
    """Return the kind from which `make_name_key` built `key`."""
    kind, _, _ = key.partition(":")
    return cast(NameKind, kind)


def collect_entities(triples: Iterable[Triple]) -> set[str]:
    """Return the subjects and objects of `triples`."""
    return {name for subject, _, object_ in triples for name in (subject, object_)}


def collect_names(triples: Iterable[Iterable[str]]) -> set[tuple[NameKind, str]]:
    """Return the kind and name of every entity and relation in `triples`."""
    return {pair for triple in triples for pair in zip(_TRIPLE_KINDS, triple, strict=True)}


def collect_name_keys(triples: Iterable[Iterable[str]]) -> set[str]:
    """Return the key of every entity and relation in `triples`."""
    return {make_name_key(kind, name) for kind, name in collect_names(triples)}


def select_most_frequent(counts: Mapping[str, int]) -> str:
    """Return the name with the highest count; of tied names, the first in sort order."""
    return min(counts, key=lambda name: (-counts[name], name))
