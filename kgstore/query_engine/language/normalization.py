"""Validates that a query has possible-worlds semantics, and rewrites it to a normal form."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kgstore.errors import QueryError
from kgstore.query_engine.language.functions import FUNCTIONS
from kgstore.query_engine.language.syntax import (
    ANONYMOUS_PREFIX,
    FOR_ALL_EDGES,
    HIDE_VARIABLES,
    LOOP_OPERATORS,
    Branch,
    Expression,
    Pattern,
    Query,
    SortKey,
    make_edge_condition,
    make_literal,
    make_variable,
)

type Substitutions = Mapping[Expression, Expression]

_RESERVED_COLUMNS = ("probability", "exact", "interval", "count_interval", "proofs", "decisive")
_AGGREGATES = ("sum", "avg", "min", "max", "collect", "stdev", "percentilecont", "percentiledisc")
_NONZERO_COUNT_TESTS = ((">", 0), (">=", 1), ("<>", 0))


class Column(NamedTuple):
    """One item of RETURN."""

    name: str
    expression: Expression


WILDCARD = Column("*", Expression("*"))


class ReturnClause(NamedTuple):
    """A RETURN clause as written. The default stands for an omitted one."""

    columns: Sequence[Column] = ()
    sort_keys: Sequence[SortKey] = ()
    skip: Expression | None = None
    limit: Expression | None = None


def normalize_query(operands: Sequence[tuple[Pattern, ReturnClause]]) -> Query:
    """Build a query from the operands of a UNION.

    The ORDER BY, SKIP and LIMIT of the last operand apply to the whole query.
    """
    branches = [_normalize_branch(pattern, clause.columns) for pattern, clause in operands]
    *earlier_clauses, last_clause = (clause for _, clause in operands)
    _validate_union(branches, earlier_clauses)

    aliases = {column.expression: make_variable(column.name) for column in last_clause.columns}
    sort_keys = [
        SortKey(_substitute_terms(key.expression, aliases), key.is_descending)
        for key in last_clause.sort_keys
    ]
    sort_scope = {*branches[-1].columns, "probability"}
    for key in sort_keys:
        _validate_expression(key.expression, sort_scope, "ORDER BY, which reads only the columns")
    for bound in filter(None, (last_clause.skip, last_clause.limit)):
        _validate_expression(bound, set(), "SKIP or LIMIT")
    return Query(branches, sort_keys, last_clause.skip, last_clause.limit)


def _validate_union(branches: list[Branch], earlier_clauses: list[ReturnClause]) -> None:
    if any(branch.columns.keys() != branches[-1].columns.keys() for branch in branches):
        columns = " and ".join(str(list(branch.columns)) for branch in branches)
        raise QueryError(f"each branch of a UNION must return the same columns, got {columns}")
    if any(clause.sort_keys or clause.skip or clause.limit for clause in earlier_clauses):
        raise QueryError("ask supports ORDER BY, SKIP and LIMIT only after a UNION's last branch")
    operators = [column.operator for branch in branches for column in branch.columns.values()]
    max_counts = 1 if len(branches) == 1 else 0
    if operators.count("count") > max_counts:
        raise QueryError("ask supports one count in a query, and none in a UNION")


def _normalize_branch(pattern: Pattern, columns: Sequence[Column]) -> Branch:
    """Expand `RETURN *` and path variables, and validate the columns."""
    paths = _get_path_substitutions(pattern)
    if columns and columns[0] == WILDCARD:
        columns = [*_expand_wildcard(pattern), *columns[1:]]
    duplicate = _find_duplicate([*(column.name for column in columns), *_RESERVED_COLUMNS])
    if duplicate is not None:
        raise QueryError(f"the result would have two columns {duplicate!r}; rename one with AS")
    if len(columns) == 1:
        [column] = columns
        if boolean_pattern := _rewrite_boolean_query(pattern, column.expression):
            pattern, columns = boolean_pattern, [Column(column.name, make_literal(True))]
    expressions = {name: _substitute_terms(expression, paths) for name, expression in columns}
    scope = set(pattern.list_declared_variables())
    for expression in expressions.values():
        operand = expression.args[0] if expression.operator == "count" else expression
        _validate_expression(operand, scope, "RETURN")
    return Branch(_normalize_pattern(pattern, set(), {}), expressions)


def _get_path_substitutions(pattern: Pattern) -> Substitutions:
    return {make_variable(name): path for name, path in pattern.paths}


def _expand_wildcard(pattern: Pattern) -> list[Column]:
    names = sorted({*pattern.list_declared_variables(), *dict(pattern.paths)})
    return [
        Column(name, make_variable(name)) for name in names if not name.startswith(ANONYMOUS_PREFIX)
    ]


def _find_duplicate(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _rewrite_boolean_query(pattern: Pattern, column: Expression) -> Pattern | None:
    """Return a pattern that matches when `column` is true, if it is EXISTS or `count(…) > 0`."""
    if _extract_subqueries(column) and not pattern.nodes:
        return Pattern(conditions=(column,))
    if len(column.args) != 2:
        return None
    left, right = column.args
    if left.operator == "count" and (column.operator, right.value) in _NONZERO_COUNT_TESTS:
        return pattern + Pattern(conditions=(Expression("is_not_null", left.args),))
    return None


def _normalize_pattern(
    pattern: Pattern, outer_scope: set[str], outer_paths: Substitutions
) -> Pattern:
    """Validate the conditions of `pattern`, and rewrite each to one that the planner accepts.

    A subquery becomes `exists` or `not_exists`, whose arguments are its correlated variables.
    """
    names = [edge.name for edge in pattern.edges] + [name for name, _ in pattern.paths]
    duplicate = _find_duplicate([*names, *outer_scope.union(pattern.nodes)])
    if duplicate is not None:
        raise QueryError(f"the variable {duplicate} is in two patterns; only a node may be reused")
    paths = {**outer_paths, **_get_path_substitutions(pattern)}
    conditions = []
    for condition in pattern.conditions:
        scope = outer_scope.union(pattern.list_declared_variables())
        if condition.operator == HIDE_VARIABLES:
            scope -= condition.value - outer_scope
            [condition] = condition.args
        if subqueries := _extract_subqueries(condition):
            for subquery, is_negated in subqueries:
                subquery = _normalize_pattern(subquery, scope, paths)
                correlated = tuple(map(make_variable, sorted(subquery.collect_variables() & scope)))
                operator = "not_exists" if is_negated else "exists"
                conditions.append(Expression(operator, correlated, subquery))
        else:
            condition = _substitute_terms(condition, paths)
            _validate_expression(condition, scope, "this part of WHERE")
            conditions += _push_down_to_edges(condition, pattern)
    return pattern._replace(conditions=tuple(conditions))


def _extract_subqueries(
    condition: Expression, is_negated: bool = False
) -> list[tuple[Pattern, bool]]:
    """Return each pattern and whether it is negated, if `condition` is a conjunction of EXISTS."""
    if condition.operator == "not":
        return _extract_subqueries(condition.args[0], not is_negated)
    if condition.operator == ("or" if is_negated else "and"):  # De Morgan's law
        operands = [_extract_subqueries(arg, is_negated) for arg in condition.args]
        return [subquery for operand in operands for subquery in operand] if all(operands) else []
    return [(condition.value, is_negated)] if condition.operator == "exists" else []


def _push_down_to_edges(condition: Expression, pattern: Pattern) -> list[Expression]:
    """Rewrite a condition on single edges to `FOR_ALL_EDGES`, which filters before expansion."""
    if edge_names := _find_quantified_edges(condition, pattern):
        _, body = condition.args
        is_universal = condition.operator == "all"
        predicates = body.split_conjuncts() if is_universal else [Expression("not", (body,))]
        return [
            make_edge_condition(name, predicate, condition.value)
            for name in edge_names
            for predicate in predicates
        ]
    names = condition.collect_variables()
    if condition.operator != FOR_ALL_EDGES and len(names) == 1:
        [name] = names
        if any(edge.name == name and not edge.is_variable_length for edge in pattern.edges):
            return [make_edge_condition(name, condition, name)]
    return [condition]


def _find_quantified_edges(condition: Expression, pattern: Pattern) -> list[str]:
    """Return the edge variables under an `all` or `none` that reads only its loop variable."""
    if condition.operator not in ("all", "none"):
        return []
    items, body = condition.args
    if not body.collect_variables() <= {condition.value}:
        return []
    operands = [items]
    if items.operator == "call" and items.value.lower() == "relationships":
        # The first argument of a path is its start node, and the others are its edges.
        operands = [edge for path in items.args for edge in path.args[1:]]
    edge_names = {edge.name for edge in pattern.edges}
    if all(operand.operator == "variable" and operand.value in edge_names for operand in operands):
        return [operand.value for operand in operands]
    return []


def _substitute_terms(expression: Expression, substitutions: Substitutions) -> Expression:
    """Replace the subexpressions in `substitutions`, unless a loop variable shadows them."""
    if substitutions and expression in substitutions:
        return substitutions[expression]
    body_substitutions = substitutions
    if expression.operator in LOOP_OPERATORS:
        body_substitutions = {
            term: replacement
            for term, replacement in substitutions.items()
            if expression.value not in term.collect_variables()
        }
    args = (
        _substitute_terms(arg, substitutions if index == 0 else body_substitutions)
        for index, arg in enumerate(expression.args)
    )
    return expression._replace(args=tuple(args))


def _validate_expression(expression: Expression, scope: set[str], location: str) -> None:
    """Reject subqueries, aggregates, unknown functions and variables outside `scope`."""
    for term in expression.iterate_terms():
        if term.operator == "exists":
            raise QueryError(
                f"ask does not support EXISTS or a pattern in {location}; make each a condition "
                "of WHERE, optionally after NOT, joined by AND"
            )
        if term.operator in ("count", "*"):
            raise QueryError(
                f"ask supports {term.operator} only as a whole column, not here in {location}"
            )
        if term.operator == "call" and term.value.lower() in _AGGREGATES:
            raise QueryError(
                f"ask does not support {term.value}(), whose value differs between possible "
                "worlds; only count has an expected value"
            )
        if term.operator == "call" and term.value.lower() not in FUNCTIONS:
            raise QueryError(f"ask has no function {term.value}(); it has {', '.join(FUNCTIONS)}")
    if undefined_names := expression.collect_variables() - scope:
        raise QueryError(f"the variable {min(undefined_names)} is not defined in {location}")
