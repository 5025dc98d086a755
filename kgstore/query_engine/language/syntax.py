"""The syntax tree of a query."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kgstore.errors import QueryError

MAX_PATTERN_NODES = 500  # planning time is quadratic in the node count
FACT, PREDICTED = "FACT", "PREDICTED"
ANONYMOUS_PREFIX = " "
"""The first character of the name of a generated variable."""

FOR_ALL_EDGES = "for_all_edges"
"""The operator that tests `args[1]` on every edge of the variable `args[0]`, bound to `value`."""
HIDE_VARIABLES = "hide_variables"
"""The operator that hides the variables in `value` from `args[0]`: later clauses bind them."""
APPLY = "apply"
"""The operator that applies the Python function in `value` to `args[0]`."""
LOOP_OPERATORS = ("all", "any", "none", "single", "comprehension", FOR_ALL_EDGES)
"""The operators that bind the variable in `value` to each item of `args[0]`."""
SUBQUERY_OPERATORS = ("exists", "not_exists")


class Expression(NamedTuple):
    """An operator and its operands."""

    operator: str
    args: tuple[Expression, ...] = ()
    value: Any = None
    """A literal; the name of a variable, parameter, property or function; the `Pattern` of a
    subquery; or whether a count is DISTINCT."""

    def iterate_terms(self) -> Iterator[Expression]:
        """Yield this expression and all its subexpressions, in preorder."""
        yield self
        for arg in self.args:
            yield from arg.iterate_terms()

    def collect_variables(self) -> set[str]:
        """Return the names of the free variables."""
        if self.operator == "variable":
            return {self.value}
        arg_variables = [arg.collect_variables() for arg in self.args]
        if self.operator in LOOP_OPERATORS:
            list_variables, *body_variables = arg_variables
            return list_variables.union(*(names - {self.value} for names in body_variables))
        return set().union(*arg_variables)

    def split_conjuncts(self) -> list[Expression]:
        """Return the operands of nested ANDs, or else this expression alone."""
        if self.operator != "and":
            return [self]
        return [conjunct for arg in self.args for conjunct in arg.split_conjuncts()]


def make_literal(value: Any) -> Expression:
    return Expression("literal", value=value)


def make_variable(name: str) -> Expression:
    return Expression("variable", value=name)


def make_property_lookup(variable_name: str, key: str) -> Expression:
    return Expression("property", (make_variable(variable_name),), key)


def make_edge_condition(edge_name: str, predicate: Expression, loop_variable: str) -> Expression:
    """Build the condition that `predicate` holds for every edge of the variable `edge_name`."""
    return Expression(FOR_ALL_EDGES, (make_variable(edge_name), predicate), loop_variable)


class EdgePattern(NamedTuple):
    """A relationship pattern, directed from the node `start` to `end` unless `is_undirected`."""

    name: str
    start: str
    end: str
    is_undirected: bool
    edge_types: tuple[str, ...]
    min_hops: int
    max_hops: int
    is_variable_length: bool
    """If true, the variable `name` is bound to a list of edges."""
    is_written_backward: bool
    clause_id: int = 0
    """Identifies the MATCH clause, within which no edge is matched twice."""


class Pattern(NamedTuple):
    """The variables and conditions of any number of MATCH clauses."""

    nodes: tuple[str, ...] = ()
    edges: tuple[EdgePattern, ...] = ()
    conditions: tuple[Expression, ...] = ()
    paths: tuple[tuple[str, Expression], ...] = ()
    """The name of each path variable, and the expression that builds its value."""

    def __add__(self, other: Any) -> Pattern:
        if len(self.nodes) + len(other.nodes) > MAX_PATTERN_NODES:
            raise QueryError(
                f"the MATCH clauses of a query must have at most {MAX_PATTERN_NODES} nodes in total"
            )
        return Pattern._make(left + right for left, right in zip(self, other, strict=True))

    def list_declared_variables(self) -> list[str]:
        """Return the distinct names of the node and edge variables."""
        return list(dict.fromkeys([*self.nodes, *(edge.name for edge in self.edges)]))

    def collect_variables(self) -> set[str]:
        """Return the names of the variables that are declared, or read by a condition."""
        read_variables = (condition.collect_variables() for condition in self.conditions)
        return set(self.list_declared_variables()).union(*read_variables)


class Branch(NamedTuple):
    """One operand of a UNION, or the whole of a query that has none."""

    pattern: Pattern
    columns: dict[str, Expression]


class SortKey(NamedTuple):
    """One item of ORDER BY."""

    expression: Expression
    is_descending: bool


class Query(NamedTuple):
    """A validated query. The variables of its sort keys are the names of its columns."""

    branches: list[Branch]
    sort_keys: list[SortKey]
    skip: Expression | None
    limit: Expression | None
