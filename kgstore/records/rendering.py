"""Records as HTML tables, and as plain values for JSON."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields, is_dataclass
from typing import Any


def render_html_table(records: Sequence[Any]) -> str:
    """Render the fields that are set in any of `records` as an HTML table."""
    rows = to_plain(list(records))
    names = dict.fromkeys(name for row in rows for name, value in row.items() if value is not None)
    body = "".join(_render_row("td", map(row.get, names)) for row in rows)
    return f"<table>{_render_row('th', names)}{body}</table>"


def _render_row(tag: str, values: Iterable[Any]) -> str:
    from html import escape

    cells = "".join(f"<{tag}>{escape(_format_value(value))}</{tag}>" for value in values)
    return f"<tr>{cells}</tr>"


def _format_value(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def to_plain(value: Any) -> Any:
    """Convert records to dicts and lists, with the keys of the JSON output."""
    if is_dataclass(value):
        return {
            re.sub(r"_at_(?=\d)", "@", field.name): to_plain(getattr(value, field.name))
            for field in fields(value)
        }
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
