"""Splitting a user's Cypher into tokens, in linear time."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment> //[^\r\n]* | /\*.*?(?:\*/|\Z) )
      | '(?:[^'\\]|\\.)*+'? | "(?:[^"\\]|\\.)*+"? | \$?(?:`[^`]*+(?:`|\Z))++
      | \$?\d++(?:e\d++)?(?=load\b|call\b)  # Ladybug needs no space between `LIMIT 1` and a clause
      | \$(?=(?:all|any)\s*\() | \$?\w+ | [^\s\u180e]""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_INTERPOLATED_TEXT = {
    quote: re.compile(rf"(?:[^{quote}\\{{]|\\.)*+(.?)", re.DOTALL) for quote in "'\""
}
_MODES = ("EXPLAIN", "PROFILE")


class Preamble(NamedTuple):
    """The pre-parser options before a statement."""

    token_count: int
    modes: list[str]
    """`EXPLAIN`, `EXPLAIN LOGICAL` or `PROFILE`, by word."""
    version: str | None


def find_tokens(query: str) -> list[re.Match[str]]:
    """Return the tokens of `query` without its comments. A string is one token."""
    return [token for token in _TOKEN.finditer(query) if not token["comment"]]


def find_interpolated_tokens(query: str) -> Iterator[re.Match[str]]:
    """Yield the tokens as Cypher 25 reads them: the braces in `s"…{x}…"` hold expressions."""
    enclosing_quotes: list[str | None] = []  # by open brace
    offset = 0
    while token := _TOKEN.search(query, offset):
        offset, quote = token.end(), None
        if token[0] in ("s", "S") and query[offset : offset + 1] in _INTERPOLATED_TEXT:
            offset, quote = offset + 1, query[offset]
        elif token[0] == "{":
            enclosing_quotes.append(None)
        elif token[0] == "}" and enclosing_quotes:
            quote = enclosing_quotes.pop()
        if quote and (text := _INTERPOLATED_TEXT[quote].match(query, offset)):
            offset = text.end()
            if text[1] == "{":
                enclosing_quotes.append(quote)
        if not token["comment"]:
            yield token


def blank_comments(query: str) -> str:
    """Replace each comment with spaces, keeping the line and column of every token."""
    return _TOKEN.sub(
        lambda token: re.sub(".", " ", token[0]) if token["comment"] else token[0], query
    )


def parse_preamble(words: Sequence[str]) -> Preamble:
    """Read `EXPLAIN`, `PROFILE` and `CYPHER [version] [key=value …]` from upper-case tokens."""
    index, modes, version = 0, list[str](), None
    while index < len(words):
        if words[index] in _MODES or (modes and words[index] == "LOGICAL"):
            modes.append(words[index])
            index += 1
        elif words[index] == "CYPHER":
            index += 1
            if index < len(words) and words[index].isdigit():
                version = words[index]
                index += 1
            while index + 2 < len(words) and words[index + 1] == "=":
                index += 3
        else:
            break
    return Preamble(index, modes, version)
