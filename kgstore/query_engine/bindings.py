"""Tables of partial matches: variable bindings, each with its lineage."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Ints, expand_ranges
from kgstore.query_engine.lineage.circuit import Circuit, OperandKind, check_match_count

NO_EDGE = -1
"""The padding in the column of an edge variable."""
_MAX_ROWS = 6_000_000
_TYPICAL_ROW_WIDTH = 8
_MAX_KEY_COUNT = 2**62


class BindingTable(NamedTuple):
    """A row for each partial match, and a column for each bound variable."""

    gates: Ints
    """Shape (rows,): the gate that holds in the worlds that have the match."""
    columns: dict[str, Ints]
    """Node ids of shape (rows,), or edge ids of shape (rows, hops) padded with `NO_EDGE`."""

    @classmethod
    def from_tables(cls, tables: Sequence[BindingTable]) -> BindingTable:
        """Concatenate the rows of `tables`, which have the same columns."""
        if len(tables) == 1:
            return tables[0]
        columns = {
            name: np.concatenate([table.columns[name] for table in tables])
            for name in tables[0].columns
        }
        return cls(np.concatenate([table.gates for table in tables]), columns)

    @property
    def row_count(self) -> int:
        return len(self.gates)

    def select_rows(self, rows: Ints | Bools) -> BindingTable:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return BindingTable(self.gates[rows], columns)

    def select_columns(self, names: Collection[str]) -> BindingTable:
        columns = {name: column for name, column in self.columns.items() if name in names}
        return BindingTable(self.gates, columns)

    def bind_column(self, name: str, column: Ints) -> BindingTable:
        """Return a copy in which the column `name` is added or replaced."""
        return BindingTable(self.gates, self.columns | {name: column})

    def merge_duplicates(self, circuit: Circuit, events: Ints | None = None) -> BindingTable:
        """Replace equal rows by one, whose gate is the OR of theirs.

        With `events`, of shape (rows,), each row's gate is first conjoined with its event.
        """
        order, starts = _group_rows(self.columns.values(), self.row_count)
        if events is None:
            gates = circuit.add_disjunctions(self.gates[order], starts)
        else:
            gates = circuit.add_gates(self.gates[order], OperandKind.EVENT, events[order], starts)
        return self.select_rows(order[starts])._replace(gates=gates)

    def find_distinct_rows(self, names: Collection[str]) -> tuple[BindingTable, Ints]:
        """Return the distinct rows of the columns `names`, and each row's index among them."""
        projection = self.select_columns(names)
        order, starts = _group_rows(projection.columns.values(), self.row_count)
        inverse = np.zeros(self.row_count, np.int64)
        inverse[starts[1:]] = 1
        inverse[order] = np.cumsum(inverse)
        return projection.select_rows(order[starts]), inverse


def _group_rows(columns: Iterable[Ints], row_count: int) -> tuple[Ints, Ints]:
    """Return a permutation that makes equal rows adjacent, and the start of each run in it."""
    keys, key_count = np.zeros(row_count, np.int64), 1
    for column in columns if row_count > 1 else ():
        for values in column.reshape(row_count, -1).T:
            radix = int(values.max()) + 2  # the values range from -1 to their maximum
            if key_count * radix >= _MAX_KEY_COUNT:  # renumber the keys before they overflow
                keys, key_count = np.unique_inverse(keys).inverse_indices, row_count
            keys, key_count = keys * radix + values + 1, key_count * radix
    order = keys.argsort(kind="stable")
    keys, is_first = keys[order], np.ones(row_count, bool)
    is_first[1:] = keys[1:] != keys[:-1]
    return order, is_first.nonzero()[0]


def join_keys(left_keys: Ints, right_keys: Ints, row_width: int = 0) -> tuple[Ints, Ints]:
    """Return the left and right indices of every pair of equal keys.

    Raises:
        QueryError: There are too many pairs. The limit is lower for a large `row_width`.
    """
    order = right_keys.argsort(kind="stable")
    sorted_keys = right_keys[order]
    starts = sorted_keys.searchsorted(left_keys)
    stops = sorted_keys.searchsorted(left_keys, "right")
    max_rows = _MAX_ROWS * _TYPICAL_ROW_WIDTH // max(_TYPICAL_ROW_WIDTH, row_width)
    check_match_count(int((stops - starts).sum()), max_rows)
    left_indices, sorted_indices = expand_ranges(starts, stops)
    return left_indices, order[sorted_indices]
