"""Tables in files and in memory, as rows of cells in a layout's order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from kgstore.errors import InputError
from kgstore.formats.cells import format_cell, is_fractional_number
from kgstore.formats.inputs import InputData, ReadOptions, format_location, require_utf8
from kgstore.formats.known_formats import reject_known_suffix
from kgstore.formats.registry import DEFAULT_FORMAT, RowType, get_readable_formats
from kgstore.formats.tables.columns import (
    SAMPLE_SIZE,
    Layout,
    NumberedRow,
    Row,
    Selector,
    count_filled,
    is_filled,
    normalize_headers,
)
from kgstore.formats.tables.formula_guard import remove_formula_guard
from kgstore.formats.tables.header_finder import HeaderFinder
from kgstore.parameters import format_parameter
from kgstore.records import TableReport


class Table:
    """Iterates over (line or row number, cells). Optional cells that are absent are left off.

    Args:
        source: A file in any table format of the registry, or a list of rows.
        layout: The roles of the cells to yield.
        options: The user's options.
        rows: The numbered rows of `source`, if the caller has already opened it.
    """

    def __init__(
        self,
        source: InputData,
        layout: Layout,
        options: ReadOptions | None = None,
        rows: Iterable[tuple[int, Any]] | None = None,
    ) -> None:
        self.source, self._options, self._rows = source, options or ReadOptions(), rows
        self._format, self._row_type = DEFAULT_FORMAT, RowType.VALUES
        if isinstance(source, Path):
            entry = get_readable_formats().get(self._options.resolve_format(source))
            if entry and entry.is_table:
                self._format = entry
            if rows is None:
                self._row_type = self._format.row_type
        self.layout = layout.select_headers(self._options.columns)
        self.ignored_columns: list[str] = []
        self.column_names: dict[str, str] = {}
        """The header of each role that is read. It is empty for a table without a header."""
        self.has_optional_column = False
        """Whether a header row names an optional column."""
        self.false_row_count = 0
        self.has_counts = False
        """Whether the confidence column turned out to hold counts, which are ignored."""
        self._first_row: NumberedRow | None = None

    def __iter__(self) -> Iterator[NumberedRow]:
        rows = iter(self._open_rows())
        sample = list(islice(rows, SAMPLE_SIZE))
        if self._row_type is RowType.VALUES:
            sample = list(self._validate_rows(sample))
            rows = self._validate_rows(rows)
            if any(isinstance(row, Mapping) for _, row in sample):
                return self._read_records(chain(sample, rows), [row for _, row in sample])
        sample = [(number, cells) for number, cells in sample if count_filled(cells)]
        header_index = self._find_header(sample)
        if header_index is None:
            self._first_row = sample[0] if sample else None
            return self._read_positional(chain(sample, rows))
        self._first_row = sample[header_index]
        return self._read_under_header(sample[header_index], sample[header_index + 1 :], rows)

    def create_report(self) -> TableReport:
        """Describe how the table was read, after it has been iterated over."""
        number, cells = self._first_row or (1, [])
        columns = dict(self.column_names)
        count_column = columns.pop("confidence", None) if self.has_counts else None
        return TableReport(
            file=str(self.source) if isinstance(self.source, Path) else None,
            header=bool(self.column_names),
            line=number,
            first_row=[str(cell).strip()[:100] for cell in cells],
            columns=columns,
            false_rows=self.false_row_count,
            count_column=count_column,
        )

    def locate_error(self, number: int, cause: object) -> InputError:
        """Return an error whose message is `cause`, prefixed with the location of a row."""
        return InputError(f"{format_location(self.source, number, self._format.row_noun)}: {cause}")

    def _open_rows(self) -> Iterable[tuple[int, Any]]:
        if self._rows is not None:
            return self._rows
        if not isinstance(self.source, Path):
            return enumerate(self.source, 1)
        format_name = self._options.resolve_format(self.source)
        if format_name not in self._format.readable:
            reject_known_suffix(self.source, format_name)
        module = self._format.load_module()
        rows: Iterable[tuple[int, Any]] = module.read_rows(self.source, self._options, self.layout)
        return rows

    def _validate_rows(self, rows: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        """Yield each row as a sequence or a mapping, and raise `InputError` for a scalar."""
        for number, row in rows:
            if isinstance(row, list | tuple | Mapping):
                yield number, row
            elif isinstance(row, Iterable) and not isinstance(row, str | bytes):
                yield number, list(row)
            else:
                expected = self.layout.describe_columns()
                raise self.locate_error(number, f"expected {expected}, not {row!r:.100}")

    def _find_header(self, sample: Sequence[NumberedRow]) -> int | None:
        if not sample:
            return None
        if self._row_type is RowType.COLUMNS:
            return 0
        is_file = isinstance(self.source, Path)
        finder = HeaderFinder(self.layout, self._options.header, is_file, self.locate_error)
        return finder.find_header(sample)

    def _create_selector(
        self, number: int, header: Row, sample: Sequence[Row], *, allow_positions: bool
    ) -> Selector:
        """Assign the columns of `header` to roles, and record the assignment for the report.

        With `allow_positions`, roles that the header does not name take the remaining columns.
        """
        layout, keys = self.layout, normalize_headers(header)
        indices = layout.match_columns(keys, sample)
        if not indices.keys() >= {*layout.required_roles}:
            if mismatch := layout.describe_mismatch(keys):
                raise self.locate_error(number, mismatch)
            if allow_positions:
                indices |= self._match_by_position(header, indices, sample)
        selected_roles = [role for role, name in layout.selected_headers.items() if name]
        for role in (*layout.required_roles, *selected_roles):
            if role not in indices:
                raise self.locate_error(number, self._describe_missing_column(role, header))
        selector = layout.create_selector(header, indices, sample)
        names = [str(cell).strip() for cell in header]
        for index, name in enumerate(names):
            require_utf8(name)
            if name and index not in selector.used_indices and name not in self.ignored_columns:
                self.ignored_columns.append(name)
        self.column_names |= {role: names[index] for role, index in selector.indices.items()}
        return selector

    def _match_by_position(
        self, header: Row, indices: Mapping[str, int], sample: Sequence[Row]
    ) -> dict[str, int]:
        """Assign the unmatched columns to the unmatched roles in order, unless any is left over."""
        layout = self.layout
        reserved = layout.find_reserved_columns(normalize_headers(header), sample)
        excluded = {*indices.values(), *reserved}
        free_indices = [
            index for index, cell in enumerate(header) if index not in excluded and is_filled(cell)
        ]
        # An unknown fourth column, such as `pvalue`, is a confidence only with `header=True`.
        roles = layout.roles if self._options.header else layout.required_roles
        free_roles = [role for role in roles if role not in {*indices, *layout.selected_headers}]
        if len(free_indices) > len(free_roles):
            return {}
        return dict(zip(free_roles, free_indices, strict=False))

    def _describe_missing_column(self, role: str, header: Row) -> str:
        return (
            f"there is no column {self.layout.selected_headers.get(role) or role!r} among "
            f"{', '.join(map(str, header))[:200]}; "
            f"name it with {format_parameter('columns', {role: 'HEADER'})}"
        )

    def _read_under_header(
        self, header_row: NumberedRow, sample: Sequence[NumberedRow], rows: Iterable[NumberedRow]
    ) -> Iterator[NumberedRow]:
        """Read `sample` and then `rows`, skipping blank rows and repetitions of the header."""
        layout = self.layout
        number, header = header_row
        width = len(header)
        sample_rows = [_pad_row(row, width) for _, row in sample if row != header]
        allow_positions = bool(self._options.header) or not (
            layout.has_selected_headers
            or self._row_type is RowType.COLUMNS
            or layout.is_header(header)
        )
        selector = self._create_selector(
            number, header, sample_rows, allow_positions=allow_positions
        )
        self.has_optional_column = len(selector.indices) > layout.required_count
        min_width = max(selector.indices[role] for role in layout.required_roles) + 1
        is_text = self._row_type is RowType.TEXT
        for number, cells in chain(sample, rows):
            # Testing the joined text is faster than testing each cell.
            text = "".join(cells) if is_text else ""
            if cells == header or not (text.strip() if is_text else count_filled(cells)):
                continue
            if len(cells) != width:
                if len(cells) < min_width or count_filled(cells[width:]):
                    cause = f"the header has {width} cells, but this row has {len(cells)}"
                    raise self.locate_error(number, cause)
                cells = _pad_row(cells, width)
            if "'" in text:
                cells = list(map(remove_formula_guard, cells))
            try:
                yield number, selector.select_cells(cells)
            except InputError as error:
                raise self.locate_error(number, error) from None

    def _read_positional(self, rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
        """Read rows without a header, skipping blank rows and dropping trailing blank cells."""
        min_width, max_width = self.layout.required_count, len(self.layout.columns)
        for number, cells in rows:
            # The exact type test spares the common row the slow test against an ABC.
            if type(cells) is not list and isinstance(cells, Mapping):
                yield from self._read_records([(number, cells)], [])
                continue
            if not (min_width <= len(cells) <= max_width and cells[-1] and str(cells[-1]).strip()):
                if not count_filled(cells):
                    continue
                while len(cells) > min_width and not is_filled(cells[-1]):
                    cells = cells[:-1]
                if not min_width <= len(cells) <= max_width:
                    raise self._create_width_error(number, len(cells))
            yield number, cells

    def _create_width_error(self, number: int, width: int) -> InputError:
        cause = f"expected {self.layout.describe_columns()}, but found {width} cell(s)"
        is_first_row = self._first_row is not None and number == self._first_row[0]
        if is_first_row and width > len(self.layout.columns):
            option = format_parameter("columns", {"ROLE": "HEADER"})
            cause += f"; if this is a header, name its columns with {option}"
        return self.locate_error(number, cause)

    def _read_records(
        self, rows: Iterable[tuple[int, Any]], sample: Sequence[Any]
    ) -> Iterator[NumberedRow]:
        """Read mappings, whose keys are a header for each row."""
        selectors: dict[tuple[Any, ...], Selector] = {}
        for number, row in rows:
            if not isinstance(row, Mapping):
                yield from self._read_positional([(number, row)])
                continue
            header = tuple(row)
            if header not in selectors:
                records = (record for record in (row, *sample) if isinstance(record, Mapping))
                sample_rows = [list(map(record.get, header)) for record in records]
                selectors[header] = self._create_selector(
                    number, header, sample_rows, allow_positions=bool(self._options.header)
                )
            values = [
                format_cell(float(value))
                if type(value) is not str and is_fractional_number(value)
                else value
                for value in row.values()
            ]
            try:
                if count_filled(values):
                    yield number, selectors[header].select_cells(values)
            except InputError as error:
                raise self.locate_error(number, error) from None


def _pad_row(cells: Row, width: int) -> list[Any]:
    return [*cells, *[""] * (width - len(cells))]
