"""Conversion of a table's rows to weighted facts, or to pairs such as a name and its title."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

from kgstore.errors import InputError
from kgstore.evidence.source_records import Weight
from kgstore.formats.cells import parse_name, parse_number, parse_weight, quote_cell
from kgstore.formats.tables.columns import is_filled, normalize_header
from kgstore.formats.tables.layouts import TRIPLES
from kgstore.formats.tables.qualifiers import Qualifier, parse_truth
from kgstore.formats.tables.table import Table
from kgstore.parameters import format_parameter
from kgstore.resolution.names import clean_name

type Fact = tuple[str, str, str, Weight]

_GROUPED_COUNT = re.compile(r"[1-9]\d{0,2}(?:[\s']\d{3})+|[1-9]\d{0,2}(?:[,.]\d{3}){2,}")
_TYPE_SEPARATORS = {":label": ";", "category": "|"}
"""By header key: neo4j-admin and KGX put several types in one cell."""


class _WeightColumn:
    """Buffers the facts of a `weight` column until all its values show whether they are counts."""

    def __init__(self) -> None:
        self._fields: list[Any] = []
        self._has_fractions = self._is_likely_count = False
        self.first_above_one: tuple[int, Any] | None = None
        """The row number and the cell of the first value that cannot be a probability."""

    @property
    def has_counts(self) -> bool:
        """Whether the values so far are counts rather than probabilities."""
        if self._has_fractions:
            return self._is_likely_count and self.first_above_one is not None
        return self._is_likely_count or self.first_above_one is not None

    def add_facts(
        self, triples: Sequence[Sequence[str]], number: int, cell: Any, qualifier: Qualifier
    ) -> None:
        """Buffer `triples` with the weight in `cell`, from the row `number`."""
        text = str(cell).strip()
        weight = parse_number(re.sub(r"\D", "", text) if _GROUPED_COUNT.fullmatch(text) else cell)
        if 1 < weight < math.inf and "%" not in text:
            self.first_above_one = self.first_above_one or (number, cell)
        else:
            if not 0 <= weight <= 1:
                raise InputError(_describe_invalid_weight(cell))
            weight = abs(weight)
            self._has_fractions |= 0 < weight < 1
        self._is_likely_count |= Qualifier.LIKELY_COUNT in qualifier
        for triple in triples:
            self._fields += (*triple, weight)

    def iterate_facts(self, confidence: Weight) -> Iterator[Fact]:
        """Yield the buffered facts. A count other than 0 is replaced by `confidence`."""
        has_counts = self.has_counts
        for subject, relation, object_, weight in batched(self._fields, 4, strict=True):
            yield subject, relation, object_, confidence if has_counts and weight else weight


def read_facts(table: Table, confidence: Weight, *, keep_false: bool = False) -> Iterator[Fact]:
    """Yield the facts of a table in the `TRIPLES` layout.

    Rows without a weight get `confidence`. If that is None, all rows or none must have a weight.
    A row that is marked false or negated is skipped, or with `keep_false` gets the weight 0.
    """
    names: dict[str, str] = {}
    weight_column = _WeightColumn()
    first_number: int | None = None
    expects_weight = False
    mixed_weights_error: InputError | None = None
    for number, cells in table:
        try:
            try:  # The fast path: all three cells were seen before.
                subject, relation, object_ = names[cells[0]], names[cells[1]], names[cells[2]]
            except KeyError, TypeError:
                subject, relation, object_ = (
                    _parse_cached_name(names, cell, role)
                    for cell, role in zip(cells[:3], TRIPLES.roles, strict=False)
                )
            cell, qualifier = _split_weight(table, cells) if len(cells) > 3 else (None, None)
            if qualifier and qualifier & (Qualifier.FALSE | Qualifier.NEGATED):
                table.false_row_count += 1
                if keep_false:
                    yield subject, relation, object_, 0.0
                continue
            has_weight = cell is not None
            if first_number is None:
                first_number, expects_weight = number, has_weight or table.has_optional_column
            if confidence is None and has_weight != expects_weight and not mixed_weights_error:
                cause = _describe_mixed_weights(has_weight, first_number)
                mixed_weights_error = table.locate_error(number, cause)
            if not qualifier:
                yield subject, relation, object_, parse_weight(cell) if has_weight else confidence
                continue
            triples = [(subject, relation, object_)]
            if Qualifier.UNDIRECTED in qualifier:
                triples.append((object_, relation, subject))
            if has_weight and Qualifier.MAY_BE_COUNT in qualifier:
                weight_column.add_facts(triples, number, cell, qualifier)
                continue
            weight = parse_weight(cell) if has_weight else confidence
            is_certain = Qualifier.CERTAIN in qualifier and has_weight and weight == 1
            yield from ((*triple, None if is_certain else weight) for triple in triples)
        except InputError as error:
            raise table.locate_error(number, error) from None
    table.has_counts = weight_column.has_counts
    if weight_column.first_above_one and not table.has_counts:
        number, cell = weight_column.first_above_one
        raise table.locate_error(number, _describe_invalid_weight(cell))
    if mixed_weights_error and not table.has_counts:
        raise mixed_weights_error
    yield from weight_column.iterate_facts(confidence)


def _split_weight(table: Table, cells: Sequence[Any]) -> tuple[Any, Qualifier | None]:
    """Return a row's confidence cell, or None if it is blank, and its qualifier.

    Without a header, the fourth cell may be a benchmark's label, such as `-1` or `true`.
    """
    cell = cells[3]
    text = "" if cell is None else str(cell).strip()
    if len(cells) > 4:
        return cell if text else None, cells[4]
    if text[:1] in "01" or table.column_names or (truth := parse_truth(text)) is None:
        return cell if text else None, None
    return None, None if truth else Qualifier.FALSE


def read_pairs(table: Table) -> Iterator[tuple[str, str]]:
    """Yield each name with its title, its relation, or each of its types.

    A blank title or type is skipped.
    """
    _, role = table.layout.roles
    for number, (name, cell, *_) in table:
        values = cell if isinstance(cell, list | tuple) else [cell]
        separator = _TYPE_SEPARATORS.get(normalize_header(table.column_names.get("type", "")))
        if separator and isinstance(cell, str):
            values = cell.split(separator)
        try:
            for value in values if role == "relation" else filter(is_filled, values):
                yield parse_name(name, "name"), parse_name(value, role)
        except InputError as error:
            raise table.locate_error(number, error) from None


def _parse_cached_name(names: dict[str, str], cell: Any, role: str) -> str:
    """Parse a name, and add it to the cache `names` if the cell is a string."""
    if not isinstance(cell, str):
        return parse_name(cell, role)
    if cell not in names:
        names[cell] = clean_name(cell, role)
    return names[cell]


def _describe_invalid_weight(cell: Any) -> str:
    return (
        f"the confidence must be a number from 0 to 1, not {quote_cell(cell)}; "
        f"to ignore the weights, give {format_parameter('columns', {'confidence': ''})}"
    )


def _describe_mixed_weights(has_weight: bool, first_number: int) -> str:
    cause = "has no confidence"
    if has_weight:
        cause = f"has a confidence, but row {first_number} has none"
    option = format_parameter("confidence")
    return f"this row {cause}; give every row one, or set the rest with {option}"
