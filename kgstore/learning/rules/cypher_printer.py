"""Formatting a rule as a Cypher query that reproduces its counts."""

from collections.abc import Collection, Mapping
from itertools import combinations, pairwise

from kgstore.learning.rules.syntax import LogicRule, Step
from kgstore.learning.rules.variables import BoundPath, assign_variables


class CypherFormatter:
    """Formats rules for one graph, whose paths pass through neither `hubs` nor literals."""

    def __init__(
        self, inverse_relations: Mapping[str, str], hubs: Collection[str], has_literals: bool
    ) -> None:
        self._inverse_relations = inverse_relations
        self._hubs = sorted(hubs)
        self._has_literals = has_literals

    def format_query(self, rule: LogicRule, *, typed_only: bool) -> str:
        """Return a query with a row for each try of `rule`, in which `known` is true for a hit.

        With `typed_only`, subjects that have no type are excluded.
        """
        head, (first_path, *other_paths) = assign_variables(rule)
        columns = {"x": "subject", "y": "object"} if rule.head.joins else {"x": "subject"}
        lines = [self._format_match(first_path), f"WITH DISTINCT {', '.join(columns)}"]
        predicates = ["size(x.types) > 0"] if typed_only else []
        predicates += map(self._format_predicate, other_paths)
        if predicates:
            lines.append(f"WHERE {' AND '.join(predicates)}")
        projections = ", ".join(f"{node}.name AS {column}" for node, column in columns.items())
        lines.append(f"RETURN {projections}, {self._format_predicate(head)} AS known")
        return "\n".join(lines)

    def _format_predicate(self, path: BoundPath) -> str:
        if path.condition.steps:
            predicate = f"EXISTS {{ {self._format_match(path)} }}"
        else:
            [predicate] = _format_end_predicates(path)
        return f"NOT {predicate}" if path.condition.negated else predicate

    def _format_match(self, path: BoundPath) -> str:
        condition = path.condition
        nodes = [variable.lower() for variable in path.variables]
        pattern, predicates = f"({nodes[0]}:KgEntity)", []
        for step, (source, target) in zip(condition.steps, pairwise(nodes), strict=True):
            edge_pattern, edge_predicates = self._format_step(step, source, target)
            pattern += f"{edge_pattern}({target}:KgEntity)"
            predicates += edge_predicates
        if len(condition.steps) > 1 or condition.joins or condition.type:
            predicates += [f"{left}.name <> {right}.name" for left, right in combinations(nodes, 2)]
        for inner_node in nodes[1:-1]:
            if self._has_literals:
                predicates.append(f"{inner_node}.datatype IS NULL")
            predicates += [f"{inner_node}.name <> {_quote_string(hub)}" for hub in self._hubs]
        predicates += _format_end_predicates(path)
        return f"MATCH {pattern} WHERE {' AND '.join(predicates)}"

    def _format_step(self, step: Step, source: str, target: str) -> tuple[str, list[str]]:
        """Return the pattern and predicates of an edge that matches `step`, or its inverse."""
        edge = f"{source}{target}_"
        inverse = self._inverse_relations.get(step.relation)
        undirected = f"-[{edge}:FACT {{relation: {_quote_string(step.relation)}}}]-"
        is_possible = f"{edge}.probability > 0"
        if inverse is None:
            return f"<{undirected}" if step.backward else f"{undirected}>", [is_possible]
        if inverse == step.relation:
            return undirected, [is_possible]
        subject, object_ = (target, source) if step.backward else (source, target)
        either_direction = " OR ".join(
            f"{edge}.relation = {_quote_string(relation)} AND startNode({edge}) = {node}"
            for relation, node in ((step.relation, subject), (inverse, object_))
        )
        return f"-[{edge}:FACT]-", [f"({either_direction})", is_possible]


def _format_end_predicates(path: BoundPath) -> list[str]:
    """Return the test of the type or name of the last entity of `path`, if it has one."""
    condition, node = path.condition, path.variables[-1].lower()
    if condition.type:
        return [f"{_quote_string(condition.type)} IN {node}.types"]
    if condition.entity:
        return [f"{node}.name = {_quote_string(condition.entity)}"]
    return []


def _quote_string(text: str) -> str:
    """Return a Cypher expression whose value is `text`."""
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    if "\\u" not in text:
        return f"'{escaped}'"
    # Neo4j decodes a backslash and u even after another backslash, so that pair is never written.
    return "('" + escaped.replace("\\u", "\\' + 'u") + "')"
