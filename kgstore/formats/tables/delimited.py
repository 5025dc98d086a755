"""CSV and TSV. The reader infers the separator and the quoting from the content."""

import codecs
import csv
import math
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

from kgstore.errors import InputError
from kgstore.formats.cells import join_list_cell
from kgstore.formats.inputs import ReadOptions, get_suffix, locate_error
from kgstore.formats.tables.columns import Layout, Row, count_filled
from kgstore.formats.tables.formula_guard import add_formula_guard
from kgstore.formats.tables.openke import is_openke, split_openke
from kgstore.formats.tables.text_lines import TextRows, open_lines

_SEPARATORS = "\t,;|"
_MAX_SAMPLED_LINE_LENGTH = 20_000
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_NEVER_QUOTED = re.compile(r"[\d.,e%+-]*|TRUE|FALSE")
"""Numbers and booleans, which a tool that quotes all text leaves unquoted."""
_NEEDLESSLY_QUOTED = re.compile(r'(?:^|\t)"(?:[^",;\t\n]*"(?!")|[^"\t\n]*"[^"\t\r\n])')
_NAME_COLUMNS = ("subject", "relation", "object")
_TABS_AND_LINE_BREAKS = re.compile(r"[\t\r\n]+")


class _Dialect(NamedTuple):
    separator: str
    line_ending: str
    allows_line_breaks: bool


_OUTPUT_DIALECTS = {
    "csv": _Dialect(",", "\r\n", allows_line_breaks=True),
    "tsv": _Dialect("\t", "\n", allows_line_breaks=False),
}


def read_rows(path: Path, options: ReadOptions, layout: Layout) -> TextRows:
    """Yield the rows of a CSV, TSV or OpenKE file."""
    with open_lines(path, options.encoding) as text:
        if is_openke(text.sample):
            yield from split_openke(text.lines)
            return
        separator = _detect_separator(path, text.sample, layout)
        if separator != "\t" or _is_excel_text(path, text.encoding, text.sample):
            yield from _split_csv(path, text.lines, separator)
        else:
            yield from _split_tsv(text.lines, text.sample)


def _detect_separator(path: Path, sample: Sequence[str], layout: Layout) -> str:
    """Prefer a separator that gives a header, then the most rows of a valid width."""

    def score_separator(separator: str) -> tuple[bool, int, bool]:
        rows = [_split_sample_line(line, separator) for line in sample]
        min_width = layout.required_count
        max_width = math.inf if separator == "\t" else len(layout.columns)
        return (
            any(len(row) >= min_width and layout.is_header(row) for row in rows),
            sum(min_width <= count_filled(row) <= max_width for row in rows),
            any(len(row) > 1 for row in rows),
        )

    tabbed_count = sum("\t" in line for line in sample)
    if tabbed_count and (get_suffix(path) == ".tsv" or 2 * tabbed_count > len(sample)):
        return "\t"
    return max(_SEPARATORS, key=score_separator)


def _split_sample_line(line: str, separator: str) -> list[str]:
    if separator == "\t":
        return line.split("\t")
    return next(csv.reader([line[:_MAX_SAMPLED_LINE_LENGTH]], delimiter=separator), [])


def _split_csv(path: Path, lines: Iterable[str], separator: str) -> TextRows:
    """Split with CSV's quoting. A row that spans lines has the number of its first line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        cause = f"a quote is not closed where it should be, or a cell is too long ({error})"
        raise locate_error(path, number, cause) from None


def _is_excel_text(path: Path, encoding: str, sample: Sequence[str]) -> bool:
    """Return whether this is Excel's Unicode or tab-delimited text, which quotes as CSV does."""
    if not sample:
        return False
    is_windows_text = get_suffix(path) == ".txt" and sample[0].endswith("\r\n")
    has_quotes = any('"' in line for line in sample)
    may_be_excel = encoding.startswith("utf-16") or (is_windows_text and has_quotes)
    return may_be_excel and not any(map(_NEEDLESSLY_QUOTED.search, sample))


def _split_tsv(lines: Iterable[str], sample: Sequence[str]) -> TextRows:
    """Split at tabs. A quote is text, unless all text is quoted or the cell doubles its quotes."""
    all_quoted = all(
        _QUOTED.fullmatch(cell) or _NEVER_QUOTED.fullmatch(cell)
        for line in sample
        for cell in line.rstrip("\r\n").split("\t")
    )
    for number, line in enumerate(lines, 1):
        cells = line.rstrip("\r\n").split("\t")
        if '"' in line:
            cells = [
                cell[1:-1].replace('""', '"')
                if (all_quoted or '""' in cell) and _QUOTED.fullmatch(cell)
                else cell
                for cell in cells
            ]
        yield number, cells


def write_rows(
    file: IO[bytes], format_name: str, header: Sequence[str], rows: Iterable[Row]
) -> None:
    """Write CSV or TSV in UTF-8, with a guard on text that a spreadsheet would evaluate."""
    dialect = _OUTPUT_DIALECTS[format_name]
    writer = csv.writer(
        codecs.getwriter("utf-8")(file),
        delimiter=dialect.separator,
        lineterminator=dialect.line_ending,
    )
    if not dialect.allows_line_breaks:
        rows = (list(map(_remove_line_breaks, header, row, strict=False)) for row in rows)
    writer.writerows(map(_escape_cell, row) for row in chain([header], rows))


def _remove_line_breaks(column: str, cell: Any) -> Any:
    """Replace tabs and line breaks by spaces, or raise `InputError` if that would change a name."""
    if not (isinstance(cell, str) and _TABS_AND_LINE_BREAKS.search(cell)):
        return cell
    if column in _NAME_COLUMNS:
        raise InputError(f"TSV cannot hold the tab or line break in {cell!r}; write CSV")
    return _TABS_AND_LINE_BREAKS.sub(" ", cell)


def _escape_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        return add_formula_guard(cell)
    return add_formula_guard(join_list_cell(cell)) if isinstance(cell, list | tuple) else cell
