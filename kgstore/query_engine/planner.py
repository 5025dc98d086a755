"""Chooses the join order of a pattern: greedily, outward from the entities that it names."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kgstore.query_engine.expressions import ExpressionEvaluator
from kgstore.query_engine.language.syntax import (
    FOR_ALL_EDGES,
    SUBQUERY_OPERATORS,
    EdgePattern,
    Expression,
    Pattern,
    make_literal,
    make_property_lookup,
    make_variable,
)
from kgstore.query_engine.subgraph import EdgeFilter


class ScanStep(NamedTuple):
    """Binds a node variable that no edge pattern connects to a bound one."""

    node: str
    names: frozenset[str] | None
    """The allowed entities, or None for all."""
    conditions: list[Expression]
    """The conditions that read only this node."""
    required_edge: ExpandStep | None
    """An edge pattern that needs at least one edge at this node."""

    @property
    def input_variables(self) -> set[str]:
        return set()


class ExpandStep(NamedTuple):
    """Follows an edge pattern from the bound node variable `source` to `target`."""

    edge: EdgePattern
    source: str
    target: str
    edge_filters: list[EdgeFilter]
    conditions: list[Expression]
    """The conditions that every single edge must satisfy."""
    target_names: frozenset[str] | None
    distinct_from: list[str]
    """The earlier edge variables of the same MATCH clause that could match the same edges."""

    @property
    def input_variables(self) -> set[str]:
        return {self.source, self.target, *self.distinct_from}

    @property
    def directions(self) -> tuple[bool, ...]:
        """For each direction to follow, whether the edges are incoming at `source`."""
        return (False, True) if self.edge.is_undirected else (self.source != self.edge.start,)


class FilterStep(NamedTuple):
    """Keeps the rows that satisfy a condition, which may be a subquery."""

    condition: Expression

    @property
    def input_variables(self) -> set[str]:
        return self.condition.collect_variables()


type PlanStep = ScanStep | ExpandStep | FilterStep


class _Restriction(NamedTuple):
    """A condition that a property of `variable` is one of `values`."""

    variable: str
    values: frozenset[str]


class Planner:
    """Plans one pattern, once. Conditions on names and relations are pushed down to storage."""

    def __init__(self, pattern: Pattern, evaluator: ExpressionEvaluator) -> None:
        self._pattern, self._evaluator, self._deadline = pattern, evaluator, evaluator.deadline
        self._names_by_node: dict[str, frozenset[str]] = {}
        self._relations_by_edge: dict[str, frozenset[str]] = {}
        self._conditions_by_edge = {edge.name: list[Expression]() for edge in pattern.edges}
        self._pending_conditions: list[Expression] = []
        for condition in pattern.conditions:
            self._classify_condition(condition)

    def generate_steps(self, outer_variables: Iterable[str]) -> Iterator[PlanStep]:
        """Yield the steps that bind every variable, given that `outer_variables` are bound."""
        bound = set(outer_variables)
        remaining_edges, expanded_edges = list(self._pattern.edges), list[EdgePattern]()
        for node in sorted(bound & self._names_by_node.keys()):
            self._pending_conditions.append(self._make_name_condition(node))
        all_variables = bound.union(self._pattern.list_declared_variables())
        while True:
            self._deadline.raise_if_expired()
            yield from map(FilterStep, self._pop_ready_conditions(bound))
            if bound == all_variables:
                break
            if adjacent := [edge for edge in remaining_edges if {edge.start, edge.end} & bound]:
                edge = max(adjacent, key=lambda edge: self._rank_edge(edge, bound))
                source = edge.start if edge.start in bound else edge.end
                yield self._plan_expansion(edge, source, expanded_edges)
                remaining_edges.remove(edge)
                expanded_edges.append(edge)
                bound |= {edge.name, edge.start, edge.end}
            else:
                unbound_nodes = [node for node in self._pattern.nodes if node not in bound]
                scan = self._plan_scan(unbound_nodes, remaining_edges)
                yield scan
                bound.add(scan.node)
        # Subqueries run last, when the rows are fewest.
        yield from map(FilterStep, self._pending_conditions)

    def _classify_condition(self, condition: Expression) -> None:
        """Record `condition` as a restriction, as a condition on single edges, or as pending."""
        self._deadline.raise_if_expired()
        if condition.operator == FOR_ALL_EDGES:
            edge_variable, predicate = condition.args
            if restriction := self._extract_restriction(predicate, "relation", [condition.value]):
                _restrict_values(self._relations_by_edge, edge_variable.value, restriction.values)
            elif predicate.collect_variables() <= {condition.value}:
                self._conditions_by_edge[edge_variable.value].append(condition)
            else:
                self._pending_conditions.append(condition)
        elif restriction := self._extract_restriction(condition, "name", self._pattern.nodes):
            _restrict_values(self._names_by_node, restriction.variable, restriction.values)
        else:
            self._pending_conditions.append(condition)

    def _extract_restriction(
        self, condition: Expression, key: str, variables: Iterable[str]
    ) -> _Restriction | None:
        """Recognize `v.key = constant` or `v.key IN constant`, where `v` is in `variables`."""
        operand_orders = {"=": [condition.args, condition.args[::-1]], "in": [condition.args]}
        for lookup, constant in operand_orders.get(condition.operator, []):
            if (lookup.operator, lookup.value) != ("property", key):
                continue
            [owner] = lookup.args
            if owner in map(make_variable, variables) and not constant.collect_variables():
                value = self._evaluator.evaluate_constant(constant)
                values = [value] if condition.operator == "=" else value
                if isinstance(values, list):
                    return _Restriction(owner.value, frozenset(filter(_is_storable_name, values)))
        return None

    def _make_name_condition(self, node: str) -> Expression:
        names = make_literal(sorted(self._names_by_node[node]))
        return Expression("in", (make_property_lookup(node, "name"), names))

    def _pop_ready_conditions(self, bound: set[str]) -> list[Expression]:
        """Remove and return the pending conditions, except subqueries, that read only `bound`."""
        ready_conditions = [
            condition
            for condition in self._pending_conditions
            if condition.operator not in SUBQUERY_OPERATORS
            and condition.collect_variables() <= bound
        ]
        self._remove_pending_conditions(ready_conditions)
        return ready_conditions

    def _remove_pending_conditions(self, conditions: list[Expression]) -> None:
        removed_ids = set(map(id, conditions))
        self._pending_conditions = [
            condition for condition in self._pending_conditions if id(condition) not in removed_ids
        ]

    def _rank_edge(self, edge: EdgePattern, bound: set[str]) -> tuple[int, ...]:
        """Return a key that is greater for an edge pattern that should yield fewer rows."""
        ends = {edge.start, edge.end}
        return (
            ends <= bound,
            all(end in bound or end in self._names_by_node for end in ends),
            -edge.max_hops,
            edge.name in self._relations_by_edge,
        )

    def _plan_scan(self, nodes: list[str], edges: list[EdgePattern]) -> ScanStep:
        """Plan a scan of the most selective of `nodes`."""

        def rank_node(node: str) -> tuple[bool, ...]:
            required_edges = self._list_required_edges(node, edges)
            return (
                node in self._names_by_node,
                bool(self._list_node_conditions(node)),
                any(edge.name in self._relations_by_edge for edge in required_edges),
            )

        node = max(nodes, key=rank_node)
        conditions = self._list_node_conditions(node)
        self._remove_pending_conditions(conditions)
        required_edges = self._list_required_edges(node, edges)
        expansion = self._plan_expansion(required_edges[0], node, []) if required_edges else None
        return ScanStep(node, self._names_by_node.get(node), conditions, expansion)

    def _list_node_conditions(self, node: str) -> list[Expression]:
        """Return the pending conditions, except subqueries, whose only variable is `node`."""
        self._deadline.raise_if_expired()
        return [
            condition
            for condition in self._pending_conditions
            if condition.operator not in SUBQUERY_OPERATORS
            and condition.collect_variables() == {node}
        ]

    def _list_required_edges(self, node: str, edges: list[EdgePattern]) -> list[EdgePattern]:
        """Return the `edges` that need an edge at `node`, those that name a relation first."""
        incident = [edge for edge in edges if edge.min_hops and node in (edge.start, edge.end)]
        return sorted(incident, key=lambda edge: edge.name not in self._relations_by_edge)

    def _plan_expansion(
        self, edge: EdgePattern, source: str, expanded_edges: list[EdgePattern]
    ) -> ExpandStep:
        target = edge.end if source == edge.start else edge.start
        relations = self._relations_by_edge.get(edge.name)
        return ExpandStep(
            edge,
            source,
            target,
            edge_filters=[
                EdgeFilter(edge_type, relations, edge.is_undirected)
                for edge_type in edge.edge_types
            ],
            conditions=self._conditions_by_edge[edge.name],
            target_names=self._names_by_node.get(target),
            distinct_from=[
                other.name for other in expanded_edges if self._can_overlap(edge, other)
            ],
        )

    def _can_overlap(self, edge: EdgePattern, other: EdgePattern) -> bool:
        """Return whether two edge patterns of one MATCH clause could match the same edge."""
        if edge.clause_id != other.clause_id or set(edge.edge_types).isdisjoint(other.edge_types):
            return False
        relations = self._relations_by_edge.get(edge.name)
        if relations is None:
            return True
        return not relations.isdisjoint(self._relations_by_edge.get(other.name, relations))


def _restrict_values(
    allowed_values: dict[str, frozenset[str]], variable: str, values: frozenset[str]
) -> None:
    allowed_values[variable] = allowed_values.get(variable, values) & values


def _is_storable_name(value: Any) -> bool:
    """Return whether `value` is a non-empty string with no lone surrogate."""
    return (
        isinstance(value, str) and value != "" and value == value.encode(errors="ignore").decode()
    )
