"""Printing lines, lists, tables and JSON, with control characters escaped."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

_CONTROL_CHARACTERS = re.compile(
    "[\0-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_MAX_PADDED_WIDTH = 60
_MIN_FIXED_POINT_VALUE = 0.0005  # A smaller value would print as 0.000.


def escape_controls(text: str, keep: str = "") -> str:
    """Escape the control characters that are not in `keep`, so that a terminal only prints them."""

    def escape_match(match: re.Match[str]) -> str:
        return match[0] if match[0] in keep else ascii(match[0]).strip("'")

    return _CONTROL_CHARACTERS.sub(escape_match, text)


def print_line(line: str = "") -> None:
    click.echo(escape_controls(line))


def print_json(result: Any) -> None:
    """Print a record, or a list of records, as one line of UTF-8 JSON."""
    import json

    from kgstore.records.rendering import to_plain

    document = json.dumps(to_plain(result), ensure_ascii=False, allow_nan=False, default=str)
    escaped = _CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", document)
    click.echo(escaped.encode())


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print aligned columns. No cell is wrapped or truncated, so that names can be copied."""
    values = list(rows)
    if not values:
        print_line("No rows.")
        return
    lines = [[_format_cell(value) for value in row] for row in [headers, *values]]
    widths = [
        min(_MAX_PADDED_WIDTH, max(map(_measure_width, column)))
        for column in zip(*lines, strict=True)
    ]
    is_numeric = [
        all(value is None or type(value) in (int, float) for value in column)
        for column in zip(*values, strict=True)
    ]
    lines.insert(1, ["-" * width for width in widths])
    padded_lines = (map(_pad_cell, line, widths, is_numeric, strict=False) for line in lines)
    click.echo("\n".join("  ".join(cells).rstrip() for cells in padded_lines))


def print_facts(facts: Sequence[Any], *optional_fields: str) -> None:
    """Print each record's triple, and those `optional_fields` that are set in any record."""
    fields = [
        field
        for field in optional_fields
        if any(getattr(fact, field) is not None for fact in facts)
    ]
    print_records(facts, "subject", "relation", "object", *fields)


def print_records(records: Iterable[Any], *fields: str) -> None:
    """Print `fields` as a table. A field that has a `<field>_title` is shown with that title."""

    def get_cell(record: Any, field: str) -> Any:
        return append_title(getattr(record, field), getattr(record, f"{field}_title", None))

    print_table(fields, ([get_cell(record, field) for field in fields] for record in records))


def print_rows(rows: Sequence[dict[str, Any]]) -> None:
    """Print dicts that have the same keys as a table."""
    print_table(list(rows[0]) if rows else [], (list(row.values()) for row in rows))


def print_list(heading: str, items: Sequence[str], max_items: int = 10) -> None:
    """Print a heading with a count, and the first `max_items` items; nothing if there are none."""
    if not items:
        return
    print_line(f"{heading} ({len(items):,}):")
    for item in items[:max_items]:
        print_line(f"  {item}")
    print_omitted_count(len(items) - max_items, indent="  ")


def print_omitted_count(count: int, indent: str = "") -> None:
    if count > 0:
        print_line(f"{indent}and {count:,} more; --json lists them all")


def format_fact(fact: Any) -> str:
    """Format a record's triple as `subject [relation] object`, with titles in place of names."""
    relation = fact.relation_title or fact.relation
    return f"{fact.subject_title or fact.subject} [{relation}] {fact.object_title or fact.object}"


def append_title(name: str, title: str | None) -> str:
    return f"{name} ({title})" if title and title != name else name


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar if standard error is a terminal. Yield a setter of the fraction done."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    # Log lines would be drawn over the bar.
    is_verbose = click.get_current_context().find_root().params["verbose"]
    is_hidden = is_verbose or not console.is_terminal
    with Progress(console=console, transient=True, disable=is_hidden) as progress:
        task = progress.add_task(description, total=1)
        yield lambda fraction: progress.update(task, completed=fraction)


def _format_cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.1e}" if 0 < abs(value) < _MIN_FIXED_POINT_VALUE else f"{value:.3f}"
        case bool():
            return str(value).lower()
        case list():
            return ", ".join(map(_format_cell, value))
        case _:
            return escape_controls(str(value))


def _measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _pad_cell(text: str, width: int, is_numeric: bool) -> str:
    padding = " " * (width - _measure_width(text))
    return padding + text if is_numeric else text + padding
