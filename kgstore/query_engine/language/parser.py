"""Parses the text of a query, and explains syntax errors."""

import math
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from lark import Lark, UnexpectedInput, UnexpectedToken
from lark.exceptions import VisitError

from kgstore.errors import QueryError
from kgstore.parameters import format_parameter
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.language.grammar import GRAMMAR
from kgstore.query_engine.language.syntax import Query
from kgstore.query_engine.language.transformer import QueryTransformer

_MAX_QUERY_LENGTH = 100_000
_MAX_CACHED_LENGTH = 2000
_CONTEXT_LENGTH = 20  # characters on either side of a syntax error

_WRITE_KEYWORDS = (
    *("CREATE", "MERGE", "SET", "DELETE", "DETACH"),
    *("REMOVE", "DROP", "FOREACH", "LOAD", "COPY"),
)
_SHORTEST_PATH_KEYWORDS = ("SHORTESTPATH", "ALLSHORTESTPATHS", "SHORTEST")
_UNSUPPORTED_KEYWORDS = {
    "OPTIONAL": "OPTIONAL MATCH: write a UNION of the match and its NOT EXISTS",
    "WITH": "WITH: join the patterns with another MATCH",
    "UNWIND": "UNWIND: write WHERE x.name IN $names",
    "REDUCE": "reduce: each answer already has its probability",
    "CALL": "CALL: write the pattern in a MATCH, or in EXISTS { }",
    "COUNT": "COUNT { }: return count(…) instead",
    "COLLECT": "COLLECT { }: return count(…) instead",
    **{keyword: f"{keyword}, since it is read-only" for keyword in _WRITE_KEYWORDS},
}


def parse_query(text: str, deadline: Deadline) -> Query:
    """Parse and normalize a query. A short one is cached, and a long one stops at `deadline`.

    Raises:
        QueryError: The text is malformed, too long, or outside the supported subset of Cypher.
    """
    if len(text) > _MAX_QUERY_LENGTH:
        raise QueryError(
            f"query must have at most {_MAX_QUERY_LENGTH:,} characters, got {len(text):,}; "
            f"pass long values in {format_parameter('parameters')}"
        )
    if len(text) <= _MAX_CACHED_LENGTH:
        return _parse_short_text(text)
    return _parse_text(text, deadline)


@lru_cache(maxsize=256)
def _parse_short_text(text: str) -> Query:
    return _parse_text(text, Deadline(math.inf))


def _parse_text(text: str, deadline: Deadline) -> Query:
    try:
        parser: Any = _build_parser().parse_interactive(text)
        last_token = None
        for last_token in parser.iter_parse():  # noqa: B007
            deadline.raise_if_expired()
        query: Query = QueryTransformer(text).transform(parser.feed_eof(last_token))
    except UnexpectedInput as error:
        raise QueryError(_describe_syntax_error(text, error)) from None
    except VisitError as error:
        raise error.orig_exc from None
    return query


@cache
def _build_parser() -> Lark:
    return Lark(GRAMMAR, start="query", parser="lalr", propagate_positions=True)


def _describe_syntax_error(text: str, error: UnexpectedInput) -> str:
    """Name the unsupported feature at which parsing stopped, or else give the position."""
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return "unexpected end of the query" if text.strip() else "the query is empty"
    before, after = text[: error.pos_in_stream], text[error.pos_in_stream :]
    for keyword in map(str.upper, _find_nearby_keywords(before, after)):
        if keyword in _SHORTEST_PATH_KEYWORDS:
            return f"ask does not support shortestPath: use {format_parameter('why')}"
        if keyword in _UNSUPPORTED_KEYWORDS:
            return f"ask does not support {_UNSUPPORTED_KEYWORDS[keyword]}"
    return (
        f"invalid or unsupported syntax at line {error.line}, column {error.column}: "
        f"{before[-_CONTEXT_LENGTH:]!r} is followed by {after[:_CONTEXT_LENGTH]!r}"
    )


def _find_nearby_keywords(before: str, after: str) -> Iterator[str]:
    """Yield the words that may start the construct whose error lies between the two texts."""
    if after[:1].isalpha():
        yield from re.findall(r"\w+", after[:_CONTEXT_LENGTH])[:1]
    if after.startswith("|"):
        yield from re.findall(r"(?i)\b(reduce)\s*\(", before)
    if after[:1] in "{(" or before.isalpha():
        yield from re.findall(r"\w+", before[-_CONTEXT_LENGTH:])[-1:]
