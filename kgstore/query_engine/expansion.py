"""Extends partial matches along an edge pattern of fixed or variable length.

Cypher matches trails, in which no edge repeats. Rows that record their edges cannot be merged, so
they record as few as the result allows.
"""

from collections.abc import Callable, Iterable

import numpy as np

from kgstore.arrays import Bools, Ints
from kgstore.query_engine.bindings import NO_EDGE, BindingTable, join_keys
from kgstore.query_engine.language.syntax import Expression
from kgstore.query_engine.lineage.circuit import Circuit
from kgstore.query_engine.planner import ExpandStep
from kgstore.query_engine.subgraph import EDGE_ID, EVENT, OBJECT, SUBJECT, Subgraph

type ConditionEvaluator = Callable[[Iterable[Expression], BindingTable], Bools]

_FRONTIER = " frontier"  # the column of the node that each row has reached
_SOURCE, _TARGET = SUBJECT, OBJECT  # the columns of an edge table in the direction of traversal
_NODE_ID_BITS = 32
_PRUNING_ROW_THRESHOLD = 64


class EdgeExpander:
    """Executes `ExpandStep`s, one hop at a time."""

    def __init__(
        self, graph: Subgraph, circuit: Circuit, evaluate_conditions: ConditionEvaluator
    ) -> None:
        self._graph, self._circuit, self._evaluate_conditions = graph, circuit, evaluate_conditions

    def find_source_nodes(self, step: ExpandStep) -> Ints:
        """Return the distinct nodes from which `step` can follow an edge."""
        return np.unique(self._load_edges(step, None, None)[:, _SOURCE])

    def expand_table(
        self, table: BindingTable, step: ExpandStep, live_variables: set[str]
    ) -> BindingTable:
        """Join `table` with the trails that match `step`.

        Unless the edge variable is live, only the first `min_hops` edges are recorded. The others
        may repeat: every walk contains a trail, and the recorded edges keep it long enough. With
        `min_hops` of 1 none is recorded, unless an undirected walk can return over the same edge.
        """
        edge = step.edge
        if edge.name in live_variables:
            return self._follow_edges(table, step, live_variables, recorded_hops=edge.max_hops)
        if edge.min_hops > 1:
            return self._follow_edges(table, step, live_variables, recorded_hops=edge.min_hops)
        if not (edge.is_undirected and edge.min_hops == 1 and edge.max_hops > 1):
            return self._follow_edges(table, step, live_variables, recorded_hops=0)

        sources = table.columns[step.source]
        cycles = table.select_rows(sources == table.columns.get(step.target, sources))
        cycles = cycles.bind_column(step.target, cycles.columns[step.source])
        if (allowed_targets := self._get_allowed_targets(step)) is not None:
            cycles = cycles.select_rows(np.isin(cycles.columns[step.source], allowed_targets))
        open_trails = self._follow_edges(
            table, step, live_variables, recorded_hops=0, can_revisit_source=False
        )
        closed_trails = self._follow_edges(cycles, step, live_variables, recorded_hops=1)
        return BindingTable.from_tables([open_trails, closed_trails])

    def _get_allowed_targets(self, step: ExpandStep) -> Ints | None:
        return None if step.target_names is None else self._graph.intern_nodes(step.target_names)

    def _follow_edges(
        self,
        table: BindingTable,
        step: ExpandStep,
        live_variables: set[str],
        *,
        recorded_hops: int,
        can_revisit_source: bool = True,
    ) -> BindingTable:
        """Return the matches of each allowed length, whose first `recorded_hops` never repeat."""
        edge, allowed_targets = step.edge, self._get_allowed_targets(step)
        table = table.bind_column(_FRONTIER, table.columns[step.source])
        edge_columns = list(step.distinct_from)
        if recorded_hops:
            table = table.bind_column(edge.name, np.full((table.row_count, recorded_hops), NO_EDGE))
            edge_columns.append(edge.name)
        dead_edge_columns = [name for name in edge_columns if name not in live_variables]
        is_right_to_left = (step.source != edge.start) != edge.is_written_backward
        final_columns = {*live_variables, _FRONTIER, step.target}
        working_columns = final_columns.union(edge_columns)
        if not can_revisit_source:
            working_columns.add(step.source)

        matches = []
        if edge.min_hops == 0:
            matches.append(_select_matches(table, step, allowed_targets, live_variables))
        for hop in range(1, edge.max_hops + 1):
            is_last_hop = hop == edge.max_hops
            table = table.select_columns(working_columns)
            if is_last_hop and table.row_count > _PRUNING_ROW_THRESHOLD:
                table = self._prune_recorded_edges(table, step, dead_edge_columns)
            table, edges = self._join_edges(table, step, allowed_targets, is_last_hop=is_last_hop)
            is_valid = np.ones(len(edges), bool)
            for name in edge_columns:
                is_valid &= (table.columns[name] != edges[:, EDGE_ID, None]).all(axis=1)
            if not can_revisit_source:
                is_valid &= edges[:, _TARGET] != table.columns[step.source]
            if hop <= recorded_hops:
                path_index = -hop if is_right_to_left else hop - 1
                table.columns[edge.name][:, path_index] = edges[:, EDGE_ID]
            table = table.bind_column(_FRONTIER, edges[:, _TARGET])
            if is_last_hop:
                table = table.select_columns(final_columns)
            events = edges[is_valid, EVENT]
            table = table.select_rows(is_valid).merge_duplicates(self._circuit, events)
            if hop >= edge.min_hops:
                matches.append(_select_matches(table, step, allowed_targets, live_variables))
        return BindingTable.from_tables(matches)

    def _join_edges(
        self,
        table: BindingTable,
        step: ExpandStep,
        allowed_targets: Ints | None,
        *,
        is_last_hop: bool,
    ) -> tuple[BindingTable, Ints]:
        """Pair each row with each edge at its frontier. The last hop must reach the row's target.

        Returns:
            The repeated rows, and their edges with shape (rows, 4).
        """
        self._graph.deadline.raise_if_expired()
        frontier = table.columns[_FRONTIER]
        row_keys: Ints
        edge_keys: Ints
        if is_last_hop and step.target in table.columns:
            targets = table.columns[step.target]
            edges = self._load_edges(step, np.unique(frontier), np.unique(targets))
            row_keys = frontier << _NODE_ID_BITS | targets
            edge_keys = edges[:, _SOURCE] << _NODE_ID_BITS | edges[:, _TARGET]
        else:
            edges = self._load_edges(
                step, np.unique(frontier), allowed_targets if is_last_hop else None
            )
            row_keys, edge_keys = frontier, edges[:, _SOURCE]
        row_width = sum(column[:1].size for column in table.columns.values())
        rows, edge_indices = join_keys(row_keys, edge_keys, row_width)
        return table.select_rows(rows), edges[edge_indices]

    def _load_edges(self, step: ExpandStep, sources: Ints | None, targets: Ints | None) -> Ints:
        """Return the edges from `sources` to `targets`, as a table in the direction of traversal.

        None allows any node. Storage is queried from the side that has fewer nodes.
        """
        from_targets = sources is not None and targets is not None and len(targets) < len(sources)
        nodes = targets if from_targets else sources
        tables = []
        for edge_filter in step.edge_filters:
            for incoming in step.directions:
                edges = self._graph.load_edges(edge_filter, nodes, incoming != from_targets)
                if incoming and step.edge.is_undirected:  # self-loops are among the outgoing edges
                    edges = edges[edges[:, SUBJECT] != edges[:, OBJECT]]
                tables.append(edges[:, [EDGE_ID, OBJECT, SUBJECT, EVENT]] if incoming else edges)
        edges = np.concatenate(tables)
        if sources is not None and targets is not None:
            edges = edges[np.isin(edges[:, _SOURCE], sources) & np.isin(edges[:, _TARGET], targets)]
        candidates = BindingTable(edges[:, EDGE_ID], {step.edge.name: edges[:, EDGE_ID, None]})
        return edges[self._evaluate_conditions(step.conditions, candidates)]

    def _prune_recorded_edges(
        self, table: BindingTable, step: ExpandStep, edge_columns: list[str]
    ) -> BindingTable:
        """Drop the recorded edges that the last hop cannot repeat, so that more rows merge.

        It can repeat only an edge that leaves the row's frontier.
        """
        if not edge_columns:
            return table
        source_sides = [1 if incoming else 0 for incoming in step.directions]
        frontier = table.columns[_FRONTIER][:, None, None]
        for name in edge_columns:
            edges = table.columns[name]
            sources = self._graph.get_endpoints(edges)[..., source_sides]
            leaves_frontier = (sources == frontier).any(axis=2)
            table = table.bind_column(name, np.where(leaves_frontier, edges, NO_EDGE))
        return table.merge_duplicates(self._circuit)


def _select_matches(
    table: BindingTable, step: ExpandStep, allowed_targets: Ints | None, live_variables: set[str]
) -> BindingTable:
    """Bind `step.target` to the frontier, in the rows where that is a valid target."""
    frontier = table.columns[_FRONTIER]
    is_match = frontier == table.columns.get(step.target, frontier)
    if allowed_targets is not None:
        is_match &= np.isin(frontier, allowed_targets)
    table = table.bind_column(step.target, frontier)
    return table.select_columns(live_variables).select_rows(is_match)
