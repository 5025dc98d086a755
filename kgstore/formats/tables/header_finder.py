"""The search for the header among the first rows of a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kgstore.errors import InputError
from kgstore.formats.tables.columns import Layout, NumberedRow, Row, count_filled, normalize_headers
from kgstore.formats.tables.headers import HeaderGuess, guess_header, is_numbered_entity
from kgstore.parameters import format_parameter


@dataclass(frozen=True)
class HeaderFinder:
    """Decides which row is the header, and raises `InputError` rather than guess."""

    layout: Layout
    has_header: bool | None
    """The user's `header` option."""
    is_file: bool
    """Rows in memory rarely have a header, so they need stronger evidence of one."""
    locate_error: Callable[[int, object], InputError]

    def find_header(self, rows: Sequence[NumberedRow]) -> int | None:
        """Return the header's index in `rows`. A title may precede it, but no possible data."""
        layout = self.layout
        if self.has_header is False:
            if layout.has_selected_headers:
                raise InputError(
                    f"{format_parameter('columns')} names a header, so it cannot be used with "
                    f"{format_parameter('header', False)}"
                )
            return None
        if layout.has_selected_headers:
            matches = (index for index, (_, cells) in enumerate(rows) if layout.is_header(cells))
            return next(matches, 0)
        for index, (number, cells) in enumerate(rows):
            numbered_later_rows = [(line, row) for line, row in rows[index + 1 :] if row != cells]
            later_rows = [row for _, row in numbered_later_rows]
            if layout.is_header(cells) and not is_numbered_entity(cells, later_rows):
                is_data = not self.has_header and self._is_data_in_memory(cells, later_rows)
                return None if is_data else index
            if count_filled(cells) >= layout.required_count:
                self._reject_later_header(number, numbered_later_rows)
                return index if self._is_unmatched_header(number, cells, later_rows) else None
            if len(cells) > 1 and layout.describe_mismatch(normalize_headers(cells)):
                return index
        return None

    def _is_data_in_memory(self, cells: Row, later_rows: Sequence[Row]) -> bool:
        """Return whether a tuple such as `("s", "p", "o")` is data, though it could be a header."""
        if self.is_file:
            return False
        if not later_rows:
            return not {*normalize_headers(cells)} >= {*self.layout.required_roles}
        is_abbreviated = all(len(str(cell)) == 1 for cell in cells[:2])
        return is_abbreviated and any(row[0] == cells[0] or cells[1] in row for row in later_rows)

    def _reject_later_header(self, number: int, later_rows: Sequence[NumberedRow]) -> None:
        """Raise `InputError` if a header follows the line `number`, which could be data."""
        if not self.is_file:
            return
        for header_number, row in later_rows:
            if self._is_certain_header(row):
                raise self.locate_error(
                    number,
                    f"this row is above the header on line {header_number}; remove one of them, "
                    f"or give {format_parameter('header', False)}",
                )

    def _is_certain_header(self, row: Row) -> bool:
        """Return whether `row` cannot be data. In a file of pairs, `type, class` may be data."""
        words = [key for key in normalize_headers(row) if len(key) > 1]
        if {*self.layout.required_roles} <= {*words}:
            return True
        is_all_words = len(words) == count_filled(row)
        return self.layout.has_triples and is_all_words and self.layout.is_header(row)

    def _is_unmatched_header(self, number: int, cells: Row, later_rows: Sequence[Row]) -> bool:
        """Classify a row whose cells do not name all the required columns."""
        if self.has_header:
            return True
        layout, keys = self.layout, normalize_headers(cells)
        guess = guess_header(cells, later_rows, layout, use_shapes=self.is_file)
        is_possible_header = guess != HeaderGuess.DATA or keys[0] in ("id", ":id")
        if is_possible_header and layout.describe_mismatch(keys):
            return True
        if guess == HeaderGuess.DATA:
            return False
        if guess == HeaderGuess.HEADER and self._has_evident_order(keys):
            return True
        raise self.locate_error(
            number,
            f"this looks like a header, but it does not name {layout.describe_columns()}; give "
            f"{format_parameter('header', True)} if its columns are in that order, "
            f"{format_parameter('columns', {'ROLE': 'HEADER'})} to name them, or "
            f"{format_parameter('header', False)} if it is data",
        )

    def _has_evident_order(self, keys: Sequence[str]) -> bool:
        """Return whether the known keys of a header show that it has the layout's order."""
        indices = self.layout.match_columns(keys)
        if not self.layout.has_triples:
            return all(
                indices.get(role, index) == index for index, role in enumerate(self.layout.roles)
            )
        # The relation must be between the entities, which may follow an unnamed index column.
        return indices.get("relation") == (1 if keys[0] else 2)
