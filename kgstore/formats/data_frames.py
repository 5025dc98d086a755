"""Conversion of pandas, Polars and Arrow data frames to rows."""

from collections.abc import Iterable
from typing import Any

from kgstore.errors import InputError
from kgstore.formats.cells import format_cell


def is_data_frame(value: object) -> bool:
    """Return whether `value` is a data frame, without importing any library."""
    return hasattr(value, "columns") and hasattr(value, "shape")


def read_data_frame(frame: Any) -> list[Any]:
    """Return a dict for each row, or a tuple if the columns are numbered rather than named."""
    from narwhals import from_native

    names = [str(name) for name in getattr(frame, "column_names", frame.columns)]
    if len(set(names)) < frame.shape[1]:
        raise InputError(f"the data frame has two columns with the same name, got {names!r:.200}")
    table = from_native(frame, eager_only=True)
    rows = zip(*map(_read_column, table.iter_columns()), strict=True)
    if not all(isinstance(name, str) for name in table.columns):
        return list(rows)
    return [dict(zip(table.columns, row, strict=True)) for row in rows]


def _read_column(column: Any) -> list[Any]:
    cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
    return [None if is_null else _convert_cell(cell) for cell, is_null in cells]


def _convert_cell(cell: Any) -> Any:
    """Format a scalar as text, and keep a collection, such as a list of types."""
    return cell if isinstance(cell, Iterable) and not isinstance(cell, bytes) else format_cell(cell)
