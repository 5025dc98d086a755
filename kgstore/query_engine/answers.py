"""Computes the distinct answers to a query, each with its probability."""

from typing import Any, NamedTuple

import numpy as np

from kgstore.arrays import Ints
from kgstore.errors import QueryError
from kgstore.query_engine.bindings import BindingTable
from kgstore.query_engine.explanation import AnswerExplainer
from kgstore.query_engine.expressions import ExpressionEvaluator, Scope
from kgstore.query_engine.language.syntax import Branch, Expression, Query, SortKey
from kgstore.query_engine.language.values import make_sort_key
from kgstore.query_engine.lineage.circuit import FALSE, TRUE, Circuit
from kgstore.query_engine.lineage.probability import ProbabilityBounds, ProbabilityEvaluator
from kgstore.query_engine.matcher import Matcher
from kgstore.query_engine.subgraph import Subgraph

type _Row = dict[str, Any]

_ANSWER_ID, _ITEM_ID = " answer", " item"  # columns; the space keeps them apart from variables
_NULL_ITEM = -1
_ZERO_TOLERANCE = 1e-15  # the rounding error of a probability of 0
_SORT_DIGITS = 12


class _QueryAnswer(NamedTuple):
    """A result row and its lineage."""

    gate: int
    row: _Row


class QueryExecutor:
    """Executes one query."""

    def __init__(
        self,
        graph: Subgraph,
        circuit: Circuit,
        probability_evaluator: ProbabilityEvaluator,
        evaluator: ExpressionEvaluator,
    ) -> None:
        self._graph, self._circuit, self._deadline = graph, circuit, graph.deadline
        self._probability_evaluator, self._evaluator = probability_evaluator, evaluator
        self._matcher = Matcher(graph, circuit, evaluator)
        self._answer_ids: dict[Any, int] = {}
        self._answer_values: list[tuple[Any, ...]] = []

    def execute_query(self, query: Query, *, why: int, estimate: bool) -> list[_Row]:
        """Return the result rows.

        Args:
            query: A query whose names are resolved.
            why: The maximum number of proofs, and of decisive facts, in each row.
            estimate: Whether to sample possible worlds instead of counting models.
        """
        skip = self._evaluate_row_count("SKIP", query.skip)
        limit = self._evaluate_row_count("LIMIT", query.limit)
        answers = self._compute_answers(query.branches, estimate)
        answers = self._sort_answers(answers, query.sort_keys)[skip:][:limit]
        graph, iterate_items = self._graph, self._deadline.iterate_items
        graph.load_properties(
            value for answer in iterate_items(answers) for value in answer.row.values()
        )
        rows = [graph.to_plain_value(answer.row) for answer in iterate_items(answers)]
        if not (why and rows):
            return rows
        explainer = AnswerExplainer(
            self._circuit, graph.events, self._probability_evaluator, self._deadline
        )
        gates = np.array([answer.gate for answer in answers])
        explanations = explainer.explain_answers(gates, [row["exact"] for row in rows], why)
        return [row | explanation for row, explanation in zip(rows, explanations, strict=True)]

    def _compute_answers(self, branches: list[Branch], estimate: bool) -> list[_QueryAnswer]:
        """Return the possible answers. A query of only constants or a count always has one."""
        columns = branches[0].columns
        count_name = next((name for name in columns if columns[name].operator == "count"), None)
        key_names = [name for name in columns if name != count_name]
        matches = BindingTable.from_tables(
            [self._match_branch(branch, key_names, count_name) for branch in branches]
        )
        gates = np.full(len(self._answer_values), FALSE)
        merged = matches.select_columns([_ANSWER_ID]).merge_duplicates(self._circuit)
        gates[merged.columns[_ANSWER_ID]] = merged.gates
        if count_name and not key_names:
            gates[:] = TRUE
        bounds = self._probability_evaluator.compute_probabilities(gates, estimate=estimate)
        rows = self._build_rows(key_names, bounds)
        if count_name:
            for index, (count, low, high) in enumerate(self._compute_counts(matches, estimate)):
                rows[index] = dict.fromkeys(columns) | rows[index] | {count_name: count}
                if low != high:
                    rows[index] |= {"exact": False, "count_interval": [low, high]}

        possible_ids = np.flatnonzero(bounds.high > _ZERO_TOLERANCE).tolist()
        keys = (branch.columns[name] for branch in branches for name in key_names)
        if not any(key.collect_variables() for key in keys):
            possible_ids = possible_ids or [0]
            for index in possible_ids:
                if bounds.probability[index] <= _ZERO_TOLERANCE:
                    row = rows[index]
                    row |= _negate_constants(row, key_names, keep_labels=bool(count_name))
        return [_QueryAnswer(int(gates[index]), rows[index]) for index in possible_ids]

    def _build_rows(self, key_names: list[str], bounds: ProbabilityBounds) -> list[_Row]:
        """Build each answer's row, with an `interval` if its probability is an estimate."""
        is_exact = bounds.low == bounds.high
        rows = [
            dict(zip(key_names, values, strict=True)) | {"probability": probability, "exact": exact}
            for values, probability, exact in zip(
                self._answer_values, bounds.probability.tolist(), is_exact.tolist(), strict=True
            )
        ]
        for index in np.flatnonzero(~is_exact).tolist():
            rows[index]["interval"] = [float(bounds.low[index]), float(bounds.high[index])]
        return rows

    def _match_branch(
        self, branch: Branch, key_names: list[str], count_name: str | None
    ) -> BindingTable:
        """Return each match's answer id and, if there is a count, the id of the counted item."""
        key_list = Expression("list", tuple(branch.columns[name] for name in key_names))
        key_variables = key_list.collect_variables()
        count = branch.columns[count_name] if count_name else None
        output_variables = set(key_variables)
        if count:
            is_distinct = count.value
            output_variables.update(
                count.collect_variables()
                if is_distinct
                else branch.pattern.list_declared_variables()
            )
        table = self._matcher.match_pattern(branch.pattern, output_variables)
        if not key_variables:
            self._intern_answer(tuple(map(self._evaluator.evaluate_constant, key_list.args)))
        key_rows, inverse = self._matcher.evaluate_distinct_rows(key_list, table)
        answer_ids = [
            self._intern_answer(tuple(values)) for values in self._deadline.iterate_items(key_rows)
        ]
        columns: dict[str, Ints] = {_ANSWER_ID: np.array(answer_ids, np.int64)[inverse]}
        if count:
            columns[_ITEM_ID] = self._identify_counted_items(count, table)
        return BindingTable(table.gates, columns)

    def _identify_counted_items(self, count: Expression, table: BindingTable) -> Ints:
        """Return each row's item id, or `_NULL_ITEM`. Only DISTINCT gives equal values one id."""
        [operand], is_distinct = count.args, count.value
        values, inverse = self._matcher.evaluate_distinct_rows(operand, table)
        ids_by_key: dict[Any, int] = {}
        value_ids = [
            _NULL_ITEM
            if value is None
            else ids_by_key.setdefault(make_sort_key(value), len(ids_by_key))
            for value in self._deadline.iterate_items(values)
        ]
        item_ids = np.array(value_ids, np.int64)[inverse]
        if is_distinct:
            return item_ids
        return np.where(item_ids == _NULL_ITEM, _NULL_ITEM, np.arange(len(item_ids)))

    def _intern_answer(self, values: tuple[Any, ...]) -> int:
        """Return the id of the answer with the column `values`, assigning one if it is new."""
        next_id = len(self._answer_values)
        answer_id = self._answer_ids.setdefault(tuple(map(make_sort_key, values)), next_id)
        if answer_id == next_id:
            self._answer_values.append(values)
        return answer_id

    def _compute_counts(self, matches: BindingTable, estimate: bool) -> list[list[float]]:
        """Return each answer's expected count and its bounds: the sums of those of its items."""
        items = matches.select_rows(matches.columns[_ITEM_ID] != _NULL_ITEM)
        items = items.merge_duplicates(self._circuit)
        bounds = self._probability_evaluator.compute_probabilities(items.gates, estimate=estimate)
        answer_ids, answer_count = items.columns[_ANSWER_ID], len(self._answer_values)
        sums = [np.bincount(answer_ids, weights, answer_count) for weights in bounds]
        return list(np.array(sums, float).T.tolist())

    def _sort_answers(
        self, answers: list[_QueryAnswer], sort_keys: list[SortKey]
    ) -> list[_QueryAnswer]:
        """Sort by `sort_keys`, then by descending probability, then by the columns."""
        probabilities = {gate: round(row["probability"], _SORT_DIGITS) for gate, row in answers}
        default_keys = [
            (-probabilities[gate], *map(make_sort_key, row.values()))
            for gate, row in self._deadline.iterate_items(answers)
        ]
        answers = _sort_by_keys(answers, default_keys, is_descending=False)
        for expression, is_descending in reversed(sort_keys):
            scopes: list[Scope] = [
                row | {"probability": probabilities[gate]} for gate, row in answers
            ]
            keys = list(map(make_sort_key, self._evaluator.evaluate_rows(expression, scopes)))
            answers = _sort_by_keys(answers, keys, is_descending=is_descending)
        return answers

    def _evaluate_row_count(self, clause: str, expression: Expression | None) -> int | None:
        """Evaluate the argument of SKIP or LIMIT."""
        if expression is None:
            return None
        value = self._evaluator.evaluate_constant(expression)
        if type(value) is not int or value < 0:
            raise QueryError(f"{clause} must be an integer >= 0, got {value!r}")
        return value


def _sort_by_keys[Item](items: list[Item], keys: list[Any], *, is_descending: bool) -> list[Item]:
    order = sorted(range(len(items)), key=keys.__getitem__, reverse=is_descending)
    return [items[index] for index in order]


def _negate_constants(row: _Row, key_names: list[str], *, keep_labels: bool) -> _Row:
    """Return the columns of a constant row that holds in no world: false for true, else null.

    With `keep_labels`, the other constants stay, since they label a count.
    """
    columns: _Row = {} if keep_labels else dict.fromkeys(key_names)
    return columns | {name: False for name in key_names if row[name] is True} | {"probability": 0.0}
