"""Columns that qualify a row's triple: as false, negated, certain or undirected."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, Flag, auto
from typing import Any

from kgstore.errors import InputError
from kgstore.evidence.basis import DECIDED_BASES
from kgstore.formats.cells import quote_cell
from kgstore.formats.tables.columns import Row, is_filled, normalize_header
from kgstore.parameters import format_parameter


class Qualifier(Flag):
    """What a row's qualifier columns say about its triple."""

    NONE = 0
    FALSE = auto()
    NEGATED = auto()
    CERTAIN = auto()
    UNDIRECTED = auto()
    MAY_BE_COUNT = auto()
    """The confidence cell is from a `weight` column, which may hold counts."""
    LIKELY_COUNT = auto()
    """The layout's weights are counts or strengths, as in Gephi, GraphRAG and LightRAG."""


class ColumnKind(Enum):
    """How the cells of a qualifier column are interpreted."""

    VERDICT = auto()
    NEGATION = auto()
    POSSIBLE_VERDICT = auto()
    """As `VERDICT`, but a cell that is no truth value is ignored rather than rejected."""
    POSSIBLE_NEGATION = auto()
    STATUS = auto()
    """Arbitrary text, in which a few words mark the row as false."""
    BASIS = auto()
    DIRECTION = auto()


NEGATION_KINDS = (ColumnKind.NEGATION, ColumnKind.POSSIBLE_NEGATION)
_KINDS_BY_ROLE = {"verdict": ColumnKind.VERDICT, "negated": ColumnKind.NEGATION}
_ROLES_BY_KIND = {
    ColumnKind.VERDICT: "verdict",
    ColumnKind.POSSIBLE_VERDICT: "verdict",
    ColumnKind.NEGATION: "negated",
    ColumnKind.POSSIBLE_NEGATION: "negated",
}
"""The role by which the user selects or disables a column of each kind."""

VERDICT_KEYS = (
    *("verdict", "truth", "correct", "istrue", "iscorrect", "truthvalue", "isvalid", "isfact"),
    *("holds", "factual", "ispositive"),
)
NEGATION_KEYS = (
    *("negated", "negation", "isnegated", "negate", "isnegative", "isfalse", "incorrect"),
    *("isincorrect", "iswrong", "refuted", "isrefuted"),
)
# These hold truth values in some files and unrelated data in others, so their cells decide.
_POSSIBLE_NEGATION_KEY = re.compile(
    r".*negat(?:ed|ion).*|.*(?:incorrect|invalid|untrue|false|wrong)"
    r"|(?:is)?(?:negative|neg|not|rejected|retracted|corrupted|hallucinated)(?:sample|example)?"
)
_POSSIBLE_VERDICT_KEY = re.compile(
    r"(?!subj|obj|head|tail|source|target|node|entity|sentiment|gender|sex|sign)"
    r".*(?:label|verdict|truth|true|correct|valid)"
    r"|is(?:true|correct|valid).*|labels|class|y|target|gold|gt|validity|fact|exists|positive"
    r"|polarity|answer|judge?ment|annotation|assertion|veracity|factuality|correctness|accepted"
    r"|supported"
)
_STATUS_KEYS = ("status", "qualifier", "result", "decision", "evaluation", "review", "value")
_DIRECTION_KEYS = ("type", "edgetype", "direction")
_DIRECTIONS = {"directed": False, "undirected": True, "mutual": True}
_FALSE_WORDS = ("false", "incorrect", "wrong", "negated", "not", "refuted", "refutes", "rejected")
"""These mark a row as false even in a column whose other cells are not truth values."""
_TRUTH_VALUES = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "+1", "+", "correct", "right", "valid"), True),
    **dict.fromkeys(("positive", "pos", "affirmed", "supported", "supports", "accepted"), True),
    **dict.fromkeys(("wahr", "vrai", "verdadero", "✓", "✔", "✅"), True),
    **dict.fromkeys(("✗", "✘", "❌"), False),
    **dict.fromkeys((*_FALSE_WORDS, "f", "no", "n", "0", "-1", "\u22121", "-", "invalid"), False),
    **dict.fromkeys(("negative", "neg", "falsch", "faux", "falso"), False),
}
_NEGATION_VALUES = _TRUTH_VALUES | dict.fromkeys(("not", "negated", "negative", "neg", "x"), True)
_NEGATION_VALUES |= dict.fromkeys(("affirmed", "positive", "pos", "none", "null", "na"), False)


def _normalize_cell(cell: Any) -> str:
    text = "" if cell is None else str(cell).strip().lower()
    return text.removesuffix(".0").removesuffix(",0").removesuffix(".00")


def parse_truth(cell: Any) -> bool | None:
    """Return the truth value that `cell` spells, or None if it spells none."""
    return _TRUTH_VALUES.get(_normalize_cell(cell))


def find_qualifier_columns(
    keys: Sequence[str], sample: Sequence[Row], selected_headers: Mapping[str, str]
) -> dict[int, ColumnKind]:
    """Return the kind of each qualifier column by index, from its key and the `sample` rows."""
    kinds = {}
    for index, key in enumerate(keys):
        values = [_normalize_cell(row[index]) for row in sample if is_filled(row[index])]
        is_coordinate = key == "y" and "x" in keys
        kind = None if is_coordinate else _classify_column(key, values)
        if kind and _ROLES_BY_KIND.get(kind) not in selected_headers:
            kinds[index] = kind
        for role, selected_kind in _KINDS_BY_ROLE.items():
            if selected_headers.get(role) and key == normalize_header(selected_headers[role]):
                kinds[index] = selected_kind
    return kinds


def _classify_column(key: str, values: Sequence[str]) -> ColumnKind | None:
    """Return the kind of a column with the header `key`, or None if it is no qualifier."""
    if key in VERDICT_KEYS:
        return ColumnKind.VERDICT
    if key in NEGATION_KEYS:
        return ColumnKind.NEGATION
    if key == "basis":
        return ColumnKind.BASIS
    if key in _DIRECTION_KEYS and values and _DIRECTIONS.keys() >= {*values}:
        return ColumnKind.DIRECTION
    if _POSSIBLE_NEGATION_KEY.fullmatch(key):
        return ColumnKind.POSSIBLE_NEGATION if _is_boolean_column(values) else None
    if _POSSIBLE_VERDICT_KEY.fullmatch(key):
        is_verdict = _is_boolean_column(values) and not _has_other_codes(key, values)
        return ColumnKind.POSSIBLE_VERDICT if is_verdict else ColumnKind.STATUS
    return ColumnKind.STATUS if key in _STATUS_KEYS else None


def _is_boolean_column(values: Sequence[str]) -> bool:
    """Return whether at least half of `values` are truth values, and none is another number."""
    # Class ids (0, 1, 2) are not truth values, although the first two look like them.
    has_other_numbers = any(
        value not in _TRUTH_VALUES and value.lstrip("-").replace(".", "").isdecimal()
        for value in values
    )
    truth_value_count = sum(value in _TRUTH_VALUES for value in values)
    return 2 * truth_value_count >= len(values) and not has_other_numbers


def _has_other_codes(key: str, values: Sequence[str]) -> bool:
    """Return whether `-` is a sign or a placeholder, or a letter a code, as `F` beside `M`."""
    if "-" in values and (key == "polarity" or "+" not in values):
        return all(_TRUTH_VALUES.get(value, True) for value in values if value != "-")
    other_letters = (value for value in values if len(value) == 1 and value not in _TRUTH_VALUES)
    return any(map(str.isalpha, other_letters)) and not any(map(_TRUTH_VALUES.get, values))


def read_qualifier(kind: ColumnKind, header: str, cell: Any) -> Qualifier:
    """Interpret one cell of the qualifier column `header`."""
    value = _normalize_cell(cell)
    match kind:
        case ColumnKind.BASIS:
            return Qualifier.CERTAIN if value in DECIDED_BASES else Qualifier.NONE
        case ColumnKind.DIRECTION:
            return Qualifier.UNDIRECTED if _DIRECTIONS.get(value) else Qualifier.NONE
        case ColumnKind.STATUS:  # Gene Ontology's qualifiers have the form `NOT|enables`.
            return Qualifier.FALSE if value.split("|")[0] in _FALSE_WORDS else Qualifier.NONE
    is_negation = kind in NEGATION_KINDS
    truth = (_NEGATION_VALUES if is_negation else _TRUTH_VALUES).get(value)
    if truth is None and value and kind in _KINDS_BY_ROLE.values():
        raise InputError(
            f"the column {header!r} must be true or false, not {quote_cell(cell)}; "
            f"to ignore it, give {format_parameter('columns', {_ROLES_BY_KIND[kind]: ''})}"
        )
    if is_negation:
        return Qualifier.NEGATED if truth else Qualifier.NONE
    return Qualifier.FALSE if truth is False else Qualifier.NONE
