"""The sheets of a workbook: which one is read, and what tells them apart as sources."""

import io
from pathlib import Path
from typing import Any

from kgstore.errors import InputError
from kgstore.formats.cells import format_cell
from kgstore.formats.inputs import open_bytes
from kgstore.parameters import format_parameter

_ZIP_SIGNATURE = b"PK\x03\x04"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


class Workbook:
    """A spreadsheet file in memory. A corrupt file raises `python_calamine.CalamineError`."""

    def __init__(self, path: Path) -> None:
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        self._path = path
        with open_bytes(path) as file:
            self._book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        self.sheet_names: list[str] = self._book.sheet_names
        self._visible_names = {
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }

    def select_sheet(self, selected_name: str | None) -> Any:
        """Return the sheet `selected_name`, or else the only non-empty one, visible if possible.

        Returns None if all sheets are empty, and raises `InputError` if the choice is not unique.
        """
        sheets = map(self._load_sheet, self.sheet_names)
        filled_sheets = {sheet.name: sheet for sheet in sheets if sheet.start}
        if not filled_sheets:
            return None
        if selected_name:
            names = [name for name in filled_sheets if name.casefold() == selected_name.casefold()]
        else:
            visible_names = [name for name in filled_sheets if name in self._visible_names]
            names = visible_names or list(filled_sheets)
        if len(names) != 1:
            remedy = f"choose one with {format_parameter('sheet')}"
            if selected_name:
                remedy += f", not {selected_name!r}"
            raise InputError(f"{self._path} has the sheets {', '.join(filled_sheets)}; {remedy}")
        return filled_sheets[names[0]]

    def resolve_sheet(self, selected_name: str | None) -> str | None:
        """Return the name of the sheet that `select_sheet` chose, loading as few as possible."""
        names = sorted(self.sheet_names, key=lambda name: name not in self._visible_names)
        if selected_name:
            names = [name for name in names if name.casefold() == selected_name.casefold()]
        if len(names) == 1:
            return names[0]
        return next((name for name in names if self._load_sheet(name).start), None)

    def read_cell_texts(self, sheet_name: str) -> set[str]:
        """Return the distinct texts of a sheet's cells."""
        rows = self._load_sheet(sheet_name).to_python()
        return {format_cell(cell) for row in rows for cell in row}

    def _load_sheet(self, name: str) -> Any:
        return self._book.get_sheet_by_name(name, load_merged_cells=False)


def open_workbook(path: Path) -> Workbook | None:
    """Return None unless `path`, which was read without error, is a regular file of sheets."""
    if not path.is_file():
        return None
    with open_bytes(path) as file:
        if file.read(len(_ZIP_SIGNATURE)) not in (_ZIP_SIGNATURE, _OLE_SIGNATURE):
            return None
    return Workbook(path)
