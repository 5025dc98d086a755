"""Excel and OpenDocument spreadsheets."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from kgstore.errors import InputError
from kgstore.formats.cells import format_cell, join_list_cell
from kgstore.formats.inputs import ReadOptions
from kgstore.formats.tables.columns import Layout, Row
from kgstore.formats.tables.workbooks import Workbook

_MAX_SHEET_ROWS = 2**20
_MAX_CELL_LENGTH = 32_767


def read_rows(path: Path, options: ReadOptions, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of the selected sheet as text, with the spreadsheet's row numbers."""
    from python_calamine import CalamineError

    try:
        sheet = Workbook(path).select_sheet(options.sheet)
        if sheet is None:
            return
        skipped_row_count, _ = sheet.start
        yield from ((number, []) for number in range(1, skipped_row_count + 1))
        for number, row in enumerate(sheet.to_python(skip_empty_area=True), skipped_row_count + 1):
            yield number, list(map(format_cell, row))
    except CalamineError as error:
        raise InputError(f"{path} is not a spreadsheet that can be read: {error}") from None


def write_rows(
    file: IO[bytes], format_name: str, header: Sequence[str], rows: Iterable[Row]
) -> None:
    """Write one XLSX sheet. Text has the string type, so it is never evaluated as a formula."""
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, header)
        for row_index, row in enumerate(rows, 1):
            if row_index == _MAX_SHEET_ROWS:
                raise InputError(f"a sheet holds {row_index - 1:,} rows; write CSV or Parquet")
            for column_index, cell in enumerate(map(join_list_cell, row)):
                if isinstance(cell, str):
                    sheet.write_string(row_index, column_index, cell[:_MAX_CELL_LENGTH])
                elif cell is not None:
                    sheet.write(row_index, column_index, cell)
