"""Parses numbers and dates, so that each value has one canonical name."""

import datetime
import math
import re
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

XSD = "http://www.w3.org/2001/XMLSchema#"
_MAX_LITERAL_LENGTH = 40
_ROUNDING_TOLERANCE = 1e-12
# With a leading zero or a plus sign, digits are a code and not a quantity.
_NUMBER = re.compile(r"([-\u2212]?)(0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.(\d+))?", re.ASCII)
_TYPED_NUMBER = re.compile(
    rf'"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"\^\^<{XSD}'
    r"(?:decimal|double|float|\w*(?:int|integer|long|short|byte))>",
    re.ASCII | re.IGNORECASE,
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]+)\.?"
_YEAR = r"(?P<year>\d{4})"
_DATE_PATTERNS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_YEAR}-(?P<month>\d\d)-{_DAY}",
        rf"{_YEAR}/(?P<month>\d\d?)/{_DAY}",
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
    )
]
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {"sept": 9} | {
    name: number
    for number, full_name in enumerate(_MONTH_NAMES, 1)
    for name in (full_name, full_name[:3])
}


class LiteralValue(NamedTuple):
    """A literal's canonical name, its XSD datatype and, for a number, its value."""

    name: str
    datatype: str
    value: float | None


@lru_cache(maxsize=2**14)
def parse_literal(text: str) -> LiteralValue | None:
    """Parse a number or an unambiguous date, or return None.

    Example:
        >>> [parse_literal(text).name for text in ("2,194", "2194.0", "March 3rd, 2001")]
        ['2194', '2194', '2001-03-03']
    """
    if len(text) > _MAX_LITERAL_LENGTH or not text[-1:].isdigit():
        return None
    if match := _NUMBER.fullmatch(text):
        sign, integer_part, fractional_part = match.groups("")
        magnitude = f"{integer_part.replace(',', '')}.{fractional_part}".rstrip("0").rstrip(".")
        name = f"-{magnitude}" if sign and magnitude != "0" else magnitude
        return LiteralValue(name, f"{XSD}decimal", float(name))
    # Every date has a separator, so identifiers such as `Q42` skip the patterns.
    return None if text.isalnum() else _parse_date(text)


def _parse_date(text: str) -> LiteralValue | None:
    normalized = " ".join(text.lower().split())
    for pattern in _DATE_PATTERNS:
        if match := pattern.fullmatch(normalized):
            try:
                month = _MONTH_NUMBERS.get(match["month"]) or int(match["month"])
                date = datetime.date(int(match["year"]), month, int(match["day"]))
            except ValueError:
                return None
            return LiteralValue(date.isoformat(), f"{XSD}date", None)
    return None


def parse_typed_literal(name: str, datatype: str) -> LiteralValue:
    """Parse an RDF literal whose `name` is in N-Triples syntax. Only finite numbers get a value."""
    match = _TYPED_NUMBER.fullmatch(name)
    if match and math.isfinite(value := float(match[1])):
        return LiteralValue(name, datatype, value)
    return LiteralValue(name, datatype, None)


def parse_number(text: str) -> float | None:
    """Return the value of a plain number or a numeric RDF literal, or else None."""
    literal = parse_typed_literal(text, "") if text.endswith(">") else parse_literal(text)
    return None if literal is None else literal.value


def is_within_tolerance(name: str, reference: str, tolerance: float | None) -> bool:
    """Return whether `name` equals `reference`, or is a number within the relative `tolerance`."""
    if name == reference:
        return True
    if tolerance is None:
        return False
    value, reference_value = parse_number(name), parse_number(reference)
    if value is None or reference_value is None:
        return False
    return abs(value - reference_value) <= (tolerance + _ROUNDING_TOLERANCE) * abs(reference_value)


def matches_any_name(name: str, references: Collection[str], tolerance: float | None) -> bool:
    """Return whether `name` is within the relative `tolerance` of any of `references`."""
    if name in references:
        return True
    if tolerance is None:
        return False
    return any(is_within_tolerance(name, reference, tolerance) for reference in references)
