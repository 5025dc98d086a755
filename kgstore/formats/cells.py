"""Conversion of table cells to text, names and weights."""

import datetime
import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from kgstore.errors import InputError
from kgstore.resolution.names import clean_name

_MAX_QUOTED_LENGTH = 40


def format_cell(cell: Any) -> str:
    """Return the text that a spreadsheet shows for `cell`. None and NaN are blank."""
    if type(cell) is str:
        return cell
    match cell:
        case float() if math.isnan(cell):
            return ""
        case float():
            return str(int(cell)) if cell.is_integer() else repr(cell)
        case None:
            return ""
        case bool():
            return str(cell).upper()
        case Decimal():
            return f"{cell:f}"
        case bytes():
            return cell.decode(errors="surrogateescape")
        case datetime.date() | datetime.time():
            return cell.isoformat()
    return str(cell)


def join_list_cell(cell: Any) -> Any:
    """Join a list of strings with semicolons, and return any other cell unchanged."""
    return "; ".join(cell) if isinstance(cell, list | tuple) else cell


def quote_cell(cell: Any) -> str:
    """Return the start of `cell` in quotes, for an error message."""
    return repr(str(cell)[:_MAX_QUOTED_LENGTH])


def is_fractional_number(cell: Any) -> bool:
    """Return whether `cell` is a float or a `Decimal` other than NaN."""
    return isinstance(cell, float | Decimal) and cell == cell


def parse_name(cell: Any, role: str) -> str:
    """Return the normalized name in a string or integer `cell`. Errors call the cell `role`."""
    if cell is None:
        raise InputError(f"the {role} is missing")
    if isinstance(cell, bool) or not isinstance(cell, str | Integral):
        raise InputError(f"the {role} must be text, not {cell!r:.100}")
    return clean_name(str(cell), role)


def parse_number(cell: Any) -> float:
    """Return the number or percentage in `cell`, or else NaN. A comma is a decimal point."""
    try:
        if isinstance(cell, str):
            # `float` would accept an underscore between digits.
            text = cell.strip().replace(",", ".").replace("_", "?")
            return float(f"{text[:-1].strip()}e-2") if text.endswith("%") else float(text)
        return float(cell) if isinstance(cell, Real) else float(str(cell))
    except ValueError, OverflowError:
        return math.nan


def parse_weight(cell: Any, role: str = "confidence") -> float:
    """Return the number from 0 to 1 in `cell`. Errors call the cell `role`."""
    weight = parse_number(cell)
    if not 0 <= weight <= 1:
        raise InputError(f"the {role} must be a number from 0 to 1, not {quote_cell(cell)}")
    return abs(weight)  # -0.0 becomes 0.0
