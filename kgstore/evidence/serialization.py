"""Canonical JSON and digests. Stored ids depend on the exact output of both functions."""

import hashlib
from collections.abc import Iterable
from typing import Any

import orjson

_DIGEST_LENGTH = 32


def to_json(value: object) -> str:
    """Serialize `value` with sorted keys, sets as sorted arrays and named tuples as arrays."""
    return orjson.dumps(value, default=_to_list, option=orjson.OPT_SORT_KEYS).decode()


def _to_list(value: Iterable[Any]) -> list[Any]:
    return sorted(value) if isinstance(value, set) else list(value)


def hash_texts(texts: Iterable[str]) -> str:
    """Return the truncated SHA-256 digest of `texts`, in hexadecimal."""
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode() + b"\0")
    return digest.hexdigest()[:_DIGEST_LENGTH]
