"""Assignment of a table's columns to roles, such as `subject` or `title`, from its header."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

type Row = Sequence[Any]
type NumberedRow = tuple[int, Row]

SAMPLE_SIZE = 50
"""The number of leading rows from which a table's separator and header are inferred."""
_MAX_HEADER_LENGTH = 200
_INDEX_COLUMN_KEYS = ("", "unnamed0")
"""The header keys of the row index that pandas writes."""
_NEO4J_FIELD = re.compile(
    r"(?:.*:(?P<field>START_ID|END_ID|TYPE|ID|LABEL|IGNORE)"
    r"|(?i::(?P<bare_field>start_id|end_id|type|id|label)))"
    r"(?:\((?P<id_space>.*)\))?(?:\{.*\})?"
)
_NEO4J_PROPERTY_TYPE = re.compile(
    r"(?<=.):(?:string|int|long|short|byte|float|double|boolean)(?:\[\])?$", re.IGNORECASE
)


@lru_cache(maxsize=1024)
def normalize_header(header: str) -> str:
    """Return the key that aliases are matched against: lowercase, without punctuation.

    neo4j-admin's reserved fields keep their colon: `personId:ID(Person)` gives `:id`.
    """
    if match := _NEO4J_FIELD.fullmatch(header.strip()):
        return ":" + (match["field"] or match["bare_field"]).lower().replace("_", "")
    return re.sub(r"[\W_]", "", _NEO4J_PROPERTY_TYPE.sub("", header.strip()).lower())


def normalize_headers(header: Row) -> list[str]:
    """Return the key of each cell of `header`."""
    return [normalize_header(str(cell)[:_MAX_HEADER_LENGTH]) for cell in header]


def find_column(keys: Sequence[str], aliases: Iterable[str], excluded: Iterable[int]) -> int | None:
    """Return the index of the first of `aliases` in `keys`, ignoring the `excluded` indices."""
    available = [(index, key) for index, key in enumerate(keys) if index not in excluded]
    return next((index for alias in aliases for index, key in available if key == alias), None)


def is_filled(cell: Any) -> bool:
    """Return whether `cell` is neither None nor blank."""
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def count_filled(cells: Row) -> int:
    """Count the cells that are neither None nor blank."""
    return sum(map(is_filled, cells))


class Selector:
    """Extracts the cells of each role from the rows under one header, in the layout's order."""

    def __init__(self, header: Row, indices: Mapping[str, int]) -> None:
        self.indices = dict(indices)
        """The column index of each role that is read."""
        self.used_indices = set(indices.values())
        self._ordered_indices = list(indices.values())
        self._id_spaces: list[tuple[int, str]] = []
        for position, index in enumerate(self._ordered_indices):
            match = _NEO4J_FIELD.fullmatch(str(header[index]).strip())
            if match and match["id_space"]:
                self._id_spaces.append((position, match["id_space"]))

    def select_cells(self, row: Row) -> list[Any]:
        """Return the cell of each role. `row` has at least as many cells as the header."""
        cells = [row[index] for index in self._ordered_indices]
        for position, id_space in self._id_spaces:
            # In neo4j-admin's files, `1` in `:ID(Actor)` and in `:ID(Movie)` are distinct nodes.
            if (node_id := str(cells[position]).strip()).isdecimal():
                cells[position] = f"{id_space}:{node_id}"
        return cells


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of table, in the order that a table without a header has them."""

    columns: Sequence[Sequence[str]]
    """For each column, its role and then its other header keys, by priority."""
    required_count: int
    """The number of leading `columns` that every table must have."""
    selected_headers: Mapping[str, str] = field(default_factory=dict)
    """The user's header for a role. An empty string disables the role."""
    json_keys: Sequence[str] = ()
    """The members of a JSON object that may hold the rows."""

    @property
    def roles(self) -> list[str]:
        """The role of each column."""
        return [role for role, *_ in self.columns]

    @property
    def required_roles(self) -> list[str]:
        """The roles that every table must have."""
        return self.roles[: self.required_count]

    @property
    def has_triples(self) -> bool:
        """Whether a row starts with a triple, rather than with a pair."""
        return self.required_count > 2

    @property
    def has_selected_headers(self) -> bool:
        """Whether the user has named the header of any role."""
        return any(self.selected_headers.values())

    @property
    def selectable_roles(self) -> list[str]:
        """The roles that the `columns` option accepts."""
        return self.roles

    def describe_columns(self) -> str:
        """List the roles for an error message, with the optional ones in brackets."""
        optional = "".join(f"[, {role}]" for role in self.roles[self.required_count :])
        return ", ".join(self.required_roles) + optional

    def select_headers(self, headers: Mapping[str, str]) -> Self:
        """Return a copy that uses `headers`, without those for other layouts' roles."""
        roles = self.selectable_roles
        selected_headers = {role: headers[role] for role in roles if role in headers}
        return replace(self, selected_headers=selected_headers)

    def is_header(self, row: Row) -> bool:
        """Return whether `row` names all the required roles."""
        return self.match_columns(normalize_headers(row)).keys() >= {*self.required_roles}

    def match_columns(self, keys: Sequence[str], sample: Sequence[Row] = ()) -> dict[str, int]:
        """Return the column index of each role that `keys` names. `sample` holds data rows."""
        indices = self._match_selected_headers(keys)
        for role, *aliases in self.columns:
            self._match_role(indices, role, keys, [role, *aliases])
        return indices

    def find_reserved_columns(self, keys: Sequence[str], sample: Sequence[Row]) -> set[int]:
        """Return the indices of the columns that must not get a role by position."""
        return {0} if keys and keys[0] in _INDEX_COLUMN_KEYS else set()

    def create_selector(
        self, header: Row, indices: Mapping[str, int], sample: Sequence[Row]
    ) -> Selector:
        """Return the selector for the roles at `indices` of `header`."""
        return Selector(header, {role: indices[role] for role in self.roles if role in indices})

    def describe_mismatch(self, keys: Sequence[str]) -> str | None:
        """Explain why the header belongs to another kind of table, if it is known to."""
        return None

    def _match_selected_headers(self, keys: Sequence[str]) -> dict[str, int]:
        """Return the column index of each role whose header the user has named."""
        indices: dict[str, int] = {}
        for role, header in self.selected_headers.items():
            key = normalize_header(header)
            if header and (index := find_column(keys, [key], ())) is not None:
                indices[role] = index
        return indices

    def _match_role(
        self, indices: dict[str, int], role: str, keys: Sequence[str], aliases: Iterable[str]
    ) -> None:
        """Add `role` to `indices`, unless it is already matched or the user has selected it."""
        if role not in indices and role not in self.selected_headers:
            index = find_column(keys, aliases, indices.values())
            if index is not None:
                indices[role] = index
