"""The decorator that defines a record, and the list type that holds records."""

from dataclasses import dataclass, field
from typing import dataclass_transform

from kgstore.records.rendering import render_html_table

_MAX_NOTEBOOK_ROWS = 200


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record[Record](cls: type[Record]) -> type[Record]:
    """Make `cls` a frozen dataclass that a notebook shows as a table."""
    cls._repr_html_ = lambda self: render_html_table([self])  # type: ignore[attr-defined]
    return dataclass(frozen=True)(cls)


class Rows[Record](list[Record]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        omitted_count = len(self) - _MAX_NOTEBOOK_ROWS
        table = render_html_table(self[:_MAX_NOTEBOOK_ROWS])
        return f"{table}<p>and {omitted_count:,} more</p>" if omitted_count > 0 else table
