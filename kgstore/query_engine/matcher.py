"""Matches a pattern in all possible worlds at once, building each match's lineage.

Rows keep only the live variables, which later steps read, and equal rows are merged. So the cost
depends on the size of the subgraph, and not on the number of paths through it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kgstore.arrays import Bools, Ints
from kgstore.errors import QueryError
from kgstore.query_engine.bindings import NO_EDGE, BindingTable, join_keys
from kgstore.query_engine.expansion import EdgeExpander
from kgstore.query_engine.expressions import ExpressionEvaluator, Scope
from kgstore.query_engine.language.syntax import (
    SUBQUERY_OPERATORS,
    EdgePattern,
    Expression,
    Pattern,
)
from kgstore.query_engine.language.values import Node, require_ternary
from kgstore.query_engine.lineage.circuit import TRUE, Circuit, OperandKind
from kgstore.query_engine.planner import ExpandStep, FilterStep, Planner, ScanStep
from kgstore.query_engine.subgraph import Subgraph

_OUTER_ROW = " outer row"  # a column; the space keeps it apart from the query's variables
_NO_GATE = -1


class Matcher:
    """Executes the plans of patterns over a subgraph."""

    def __init__(self, graph: Subgraph, circuit: Circuit, evaluator: ExpressionEvaluator) -> None:
        self._graph, self._circuit, self._evaluator = graph, circuit, evaluator
        self._expander = EdgeExpander(graph, circuit, self._evaluate_conditions)
        self._edge_patterns: dict[str, EdgePattern] = {}

    def match_pattern(
        self, pattern: Pattern, output_variables: set[str], outer_table: BindingTable | None = None
    ) -> BindingTable:
        """Return a row for each binding of `output_variables` that some possible world has.

        `outer_table` binds the correlated variables of a subquery.
        """
        table = outer_table or BindingTable(np.array([TRUE]), {})
        self._edge_patterns |= {edge.name: edge for edge in pattern.edges}
        steps = list(Planner(pattern, self._evaluator).generate_steps(table.columns))
        last_uses = {
            name: index for index, step in enumerate(steps) for name in step.input_variables
        }
        for index, step in enumerate(steps):
            self._graph.deadline.raise_if_expired()
            live_variables = output_variables.union(
                name for name, last_use in last_uses.items() if last_use > index
            )
            match step:
                case ScanStep():
                    table = self._scan_nodes(table, step)
                case ExpandStep():
                    table = self._expander.expand_table(table, step, live_variables)
                case FilterStep(condition) if condition.operator in SUBQUERY_OPERATORS:
                    table = self._apply_subquery(table, condition)
                case FilterStep(condition):
                    table = table.select_rows(self._evaluate_conditions([condition], table))
            if isinstance(step, ExpandStep) or not live_variables >= table.columns.keys():
                table = table.select_columns(live_variables).merge_duplicates(self._circuit)
        return table

    def evaluate_distinct_rows(
        self, expression: Expression, table: BindingTable
    ) -> tuple[list[Any], Ints]:
        """Evaluate `expression` once for each distinct binding of its variables.

        Returns:
            The values, and for each row of `table` the index of its value.
        """
        distinct, inverse = table.find_distinct_rows(expression.collect_variables())
        return self._evaluator.evaluate_rows(expression, self._build_scopes(distinct)), inverse

    def _build_scopes(self, table: BindingTable) -> list[Scope]:
        columns = [self._decode_column(name, column) for name, column in table.columns.items()]
        rows = zip(*columns, strict=True) if columns else [()] * table.row_count
        return [dict(zip(table.columns, row, strict=True)) for row in rows]

    def _decode_column(self, name: str, column: Ints) -> list[object]:
        """Convert a column of ids to nodes, edges or lists of edges."""
        rows = self._graph.deadline.iterate_items(column.tolist())
        if column.ndim == 1:
            return list(map(Node, rows))
        get_edge = self._graph.get_edge
        paths = [[get_edge(edge) for edge in row if edge != NO_EDGE] for row in rows]
        return [path if self._edge_patterns[name].is_variable_length else path[0] for path in paths]

    def _evaluate_conditions(self, conditions: Iterable[Expression], table: BindingTable) -> Bools:
        """Return whether all `conditions` are true in each row, with shape (rows,)."""
        mask = np.ones(table.row_count, bool)
        for condition in conditions:
            values, inverse = self.evaluate_distinct_rows(condition, table.select_rows(mask))
            try:
                is_true = np.array([require_ternary(value) is True for value in values], bool)
            except TypeError as error:
                raise QueryError(f"in WHERE, {error}") from error
            mask[mask] = is_true[inverse]
        return mask

    def _scan_nodes(self, table: BindingTable, step: ScanStep) -> BindingTable:
        """Return the cross product of `table` and the entities that `step.node` can match."""
        nodes = self._find_candidate_nodes(step)
        candidates = BindingTable(nodes, {step.node: nodes})
        nodes = nodes[self._evaluate_conditions(step.conditions, candidates)]
        rows, node_indices = join_keys(np.zeros_like(table.gates), np.zeros_like(nodes))
        return table.select_rows(rows).bind_column(step.node, nodes[node_indices])

    def _find_candidate_nodes(self, step: ScanStep) -> Ints:
        """Find a superset of the entities that `step.node` matches, with the fewest reads."""
        expansion = step.required_edge
        if expansion is None:
            return self._graph.load_entities(step.names)
        if step.names is not None:
            return self._graph.intern_nodes(step.names)
        if step.conditions and expansion.edge_filters[0].relations is None:
            return self._graph.load_entities(None)  # cheaper than scanning every edge
        return self._expander.find_source_nodes(expansion)

    def _apply_subquery(self, table: BindingTable, condition: Expression) -> BindingTable:
        """Conjoin each row's lineage with that of an EXISTS or a NOT EXISTS."""
        distinct, inverse = table.find_distinct_rows(condition.collect_variables())
        outer_table = BindingTable(
            np.full(distinct.row_count, TRUE),
            distinct.columns | {_OUTER_ROW: np.arange(distinct.row_count)},
        )
        outer_edge_patterns = dict(self._edge_patterns)
        matches = self.match_pattern(condition.value, {_OUTER_ROW}, outer_table)
        self._edge_patterns = outer_edge_patterns

        distinct_gates = np.full(distinct.row_count, _NO_GATE)
        distinct_gates[matches.columns[_OUTER_ROW]] = matches.gates
        subquery_gates = distinct_gates[inverse]
        has_match = subquery_gates != _NO_GATE
        is_negated = condition.operator == "not_exists"
        kind = OperandKind.NEGATED_GATE if is_negated else OperandKind.GATE
        gates = table.gates.copy()
        gates[has_match] = self._circuit.add_gates(
            gates[has_match], kind, subquery_gates[has_match]
        )
        return table._replace(gates=gates).select_rows(has_match | is_negated)
