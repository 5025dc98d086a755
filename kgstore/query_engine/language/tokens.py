"""Decodes the tokens that carry a value: identifiers, numbers, strings and hop counts."""

import re
from typing import NamedTuple

from kgstore.errors import QueryError

_MAX_HOPS = 30
_MAX_INTEGER_DIGITS = 19  # a longer integer exceeds 64 bits, and becomes a float
_CONTROL_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}
_ESCAPES = _CONTROL_ESCAPES | {character: character for character in "\\'\"`"}
_ESCAPE_PATTERN = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)


class HopRange(NamedTuple):
    """The inclusive bounds on the length of a variable-length edge pattern."""

    min_hops: int
    max_hops: int


def decode_identifier(token: str) -> str:
    """Remove the backticks from a quoted identifier."""
    return token[1:-1].replace("``", "`") if token.startswith("`") else str(token)


def decode_number(token: str) -> int | float:
    return int(token) if token.isdigit() and len(token) <= _MAX_INTEGER_DIGITS else float(token)


def decode_string(token: str) -> str:
    """Remove the quotes, decode the escape sequences, and join surrogate pairs."""
    code_units = _ESCAPE_PATTERN.sub(_decode_escape, token[1:-1]).encode("utf-16", "surrogatepass")
    return code_units.decode("utf-16", "replace")


def _decode_escape(escape: re.Match[str]) -> str:
    """Decode one escape sequence. An unknown one is kept, for use in a regular expression."""
    code = escape[1]
    if hex_digits := code[1:]:
        return chr(int(hex_digits, 16))
    return _ESCAPES.get(code, escape[0])


def decode_hop_range(lower: str | None, separator: str | None, upper: str | None) -> HopRange:
    """Decode `lower..upper`. Without `separator`, `lower` is the exact length."""
    if not separator:
        upper = lower
    min_hops = int(lower or 1)
    if upper is not None and min_hops > int(upper):
        raise QueryError(f"the minimum length {min_hops} exceeds the maximum length {upper}")
    if upper is None or int(upper) > _MAX_HOPS:
        raise QueryError(
            f"a variable length needs an upper bound of at most {_MAX_HOPS}, as in *1..3, "
            f"got {upper or 'none'}"
        )
    return HopRange(min_hops, int(upper))
