"""Tables of verdicts on triples, and records of the complete answers to questions."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, override

from kgstore.errors import InputError
from kgstore.evidence.source_records import Verdict
from kgstore.formats.cells import is_fractional_number, parse_name, quote_cell
from kgstore.formats.inputs import InputData, ReadOptions
from kgstore.formats.tables.columns import Row, is_filled, normalize_headers
from kgstore.formats.tables.layouts import QUESTIONS, VERDICTS
from kgstore.formats.tables.qualifiers import Qualifier, parse_truth
from kgstore.formats.tables.table import Table

_VERDICT_INDEX = VERDICTS.roles.index("verdict")
_MIN_CHANCE = 1e-6


class VerdictTable(Table):
    """A table of verdicts on triples. A record with `objects` is a question's complete answer."""

    def __init__(self, source: InputData, options: ReadOptions) -> None:
        super().__init__(source, VERDICTS, options)
        self._question_layout = QUESTIONS.select_headers(options.columns)
        self._answers: list[Verdict] = []

    def read_verdicts(self) -> Iterator[Verdict]:
        """Yield the verdicts on triples, skipping blank ones, and then the answers."""
        for number, cells in self:
            try:
                if is_filled(cells[_VERDICT_INDEX]):
                    yield _parse_verdict(cells)
            except InputError as error:
                raise self.locate_error(number, error) from None
        yield from self._answers

    @override
    def _open_rows(self) -> Iterator[tuple[int, Any]]:
        """Yield the rows that are not answers, and collect the answers."""
        for number, row in super()._open_rows():
            keys = normalize_headers(list(row)) if isinstance(row, Mapping) else []
            if "objects" not in keys:
                yield number, row
                continue
            values, indices = list(row.values()), self._question_layout.match_columns(keys)
            question = {role: values[index] for role, index in indices.items()}
            try:
                self._answers.append(_parse_answer(question, values[keys.index("objects")]))
            except InputError as error:
                raise self.locate_error(number, error) from None


def _parse_verdict(cells: Row) -> Verdict:
    """Parse the cells of the `VERDICTS` layout, which a `Qualifier` may follow."""
    subject, relation, object_, verdict_cell, chance_cell, qualifier, *_ = (*cells, None, None)
    verdict = parse_truth(verdict_cell)
    if verdict is None:
        raise InputError(f"the verdict must be true or false, not {quote_cell(verdict_cell)}")
    if qualifier is not None and Qualifier.NEGATED in qualifier:
        verdict = not verdict
    return Verdict(
        parse_name(subject, "subject"),
        parse_name(relation, "relation"),
        parse_name(object_, "object"),
        verdict,
        chance=_parse_chance(chance_cell),
    )


def _parse_chance(cell: Any) -> float | None:
    """Parse the relative sampling probability that `review` wrote for a row."""
    if cell is None or not str(cell).strip():
        return None
    with suppress(ValueError):
        chance = float(str(cell).replace(",", "."))
        if chance == 0 or _MIN_CHANCE <= chance < math.inf:
            return chance
    raise InputError(f"the chance must be as `review` wrote it, not {quote_cell(cell)}")


def _parse_answer(question: Mapping[str, Any], objects: Any) -> Verdict:
    if not isinstance(objects, list | tuple):
        raise InputError(
            "`objects` must be a list, with a list of surface forms for each object, "
            f"got {objects!r:.100}"
        )
    return Verdict(
        parse_name(question.get("subject"), "subject"),
        parse_name(question.get("relation"), "relation"),
        objects=[_parse_surface_forms(object_) for object_ in objects],
    )


def _parse_surface_forms(object_: Any) -> list[str]:
    forms = object_ if isinstance(object_, list | tuple) else [object_]
    return [
        parse_name(str(form) if is_fractional_number(form) else form, "object") for form in forms
    ]
