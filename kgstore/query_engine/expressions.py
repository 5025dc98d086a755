"""Evaluates expressions over the nodes and edges of a subgraph, by compiling them to closures."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kgstore.errors import KgstoreError, QueryError
from kgstore.parameters import format_parameter
from kgstore.query_engine.language.functions import FUNCTIONS, OPERATORS
from kgstore.query_engine.language.syntax import APPLY, FOR_ALL_EDGES, LOOP_OPERATORS, Expression
from kgstore.query_engine.language.values import (
    Edge,
    Node,
    Path,
    Ternary,
    evaluate_and,
    evaluate_not,
    evaluate_or,
    evaluate_single,
    require_list,
    require_ternary,
)
from kgstore.query_engine.subgraph import PRELOADED_PROPERTIES, Subgraph

type Scope = Mapping[str, Any]
"""The value of each variable."""
type _Closure = Callable[[Scope], Any]

_LOGICAL_REDUCERS: dict[str, Callable[[Iterable[Ternary]], Ternary]] = {
    **dict.fromkeys(["and", "all", FOR_ALL_EDGES], evaluate_and),
    **dict.fromkeys(["or", "any"], evaluate_or),
    "none": lambda operands: evaluate_not(evaluate_or(operands)),
    "single": evaluate_single,
}


class ExpressionEvaluator:
    """Evaluates the expressions of one query, given the values of its parameters."""

    def __init__(self, graph: Subgraph, parameters: Mapping[str, Any]) -> None:
        self._graph, self._parameters, self.deadline = graph, parameters, graph.deadline

    def evaluate_constant(self, expression: Expression) -> Any:
        """Evaluate an expression that has no free variables."""
        [value] = self.evaluate_rows(expression, [{}])
        return value

    def evaluate_rows(self, expression: Expression, scopes: list[Scope]) -> list[Any]:
        """Evaluate `expression` in each scope, after loading the properties that it reads."""
        if any(
            term.operator == "property" and term.value not in PRELOADED_PROPERTIES
            for term in expression.iterate_terms()
        ):
            self._graph.load_properties(value for scope in scopes for value in scope.values())
        try:
            evaluate = self._compile_expression(expression)
            return [evaluate(scope) for scope in self.deadline.iterate_items(scopes)]
        except KgstoreError:
            raise
        except (TypeError, ValueError, ArithmeticError, AttributeError) as error:
            raise QueryError(f"an expression cannot be evaluated: {error}") from error

    def _compile_expression(self, expression: Expression) -> _Closure:
        """Return a function that evaluates `expression` in a scope."""
        self.deadline.raise_if_expired()
        operator, value = expression.operator, expression.value
        args = [self._compile_expression(arg) for arg in expression.args]
        match operator:
            case "literal":
                return lambda scope: value
            case "parameter":
                parameter_value = self._get_parameter(value)
                return lambda scope: parameter_value
            case "variable":
                return lambda scope: scope[value]
            case "property":
                get_property, [owner] = self._graph.get_property, args
                return lambda scope: get_property(owner(scope), value)
            case "in" if strings := _evaluate_string_set(expression.args[1], args[1]):
                return lambda scope: _is_in_string_set(args[0](scope), strings)
            case "and" | "or":
                return lambda scope: _LOGICAL_REDUCERS[operator](arg(scope) for arg in args)
            case "case":
                return lambda scope: _evaluate_case(args, scope)
            case "path":
                return lambda scope: _build_path(*(arg(scope) for arg in args))
            case _ if operator == APPLY:
                return lambda scope: value(args[0](scope))
            case _ if operator in LOOP_OPERATORS:
                return lambda scope: self._evaluate_loop(operator, value, args, scope)
        function = FUNCTIONS[value.lower()] if operator == "call" else OPERATORS[operator]
        return lambda scope: function(*[arg(scope) for arg in args])

    def _get_parameter(self, name: str) -> Any:
        if name not in self._parameters:
            raise QueryError(
                f"the query needs a value for ${name}; pass it in {format_parameter('parameters')}"
            )
        return _convert_parameter(self._parameters[name], name)

    def _evaluate_loop(
        self, operator: str, loop_variable: str, args: list[_Closure], scope: Scope
    ) -> Any:
        """Evaluate a quantifier or a list comprehension. A single edge counts as a list."""
        items, predicate = args[0](scope), args[1]
        if items is None:
            return None
        items = [items] if isinstance(items, Edge) else require_list(items)
        item_scopes = ({**scope, loop_variable: item} for item in items)
        self.deadline.raise_if_expired()
        if operator == "comprehension":
            project = args[2]
            return [project(inner) for inner in item_scopes if require_ternary(predicate(inner))]
        return _LOGICAL_REDUCERS[operator](map(predicate, item_scopes))


def _evaluate_string_set(expression: Expression, closure: _Closure) -> frozenset[str]:
    """Return the items of a constant list of strings, for hash lookups; else an empty set."""
    items = None if expression.collect_variables() else closure({})
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return frozenset(items)
    return frozenset()


def _is_in_string_set(value: Any, strings: frozenset[str]) -> Ternary:
    return None if value is None else isinstance(value, str) and value in strings


def _build_path(start: Node, *segments: Edge | list[Edge]) -> Path:
    """Build a path from its start node and the values of its edge variables."""
    edges: list[Edge] = []
    for segment in segments:
        edges += segment if isinstance(segment, list) else [segment]
    nodes = [start]
    for edge in edges:
        nodes.append(Node(edge.object if edge.subject == nodes[-1].id else edge.subject))
    return Path(tuple(nodes), tuple(edges))


def _evaluate_case(args: list[_Closure], scope: Scope) -> Any:
    """Evaluate a CASE, whose `args` are pairs of condition and result, then the default."""
    for condition, result in zip(args[::2], args[1::2], strict=False):
        if require_ternary(condition(scope)):
            return result(scope)
    return args[-1](scope)


def _convert_parameter(value: Any, name: str) -> Any:
    """Convert the Python value of the parameter `name` to a Cypher value."""
    if isinstance(value, list | tuple | set | frozenset):
        return [_convert_parameter(item, name) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _convert_parameter(item, name) for key, item in value.items()}
    if value is None:
        return None
    for scalar_type in (bool, int, float, str):
        if isinstance(value, scalar_type):
            return scalar_type(value)
    raise QueryError(
        f"${name} must be a string, a number, a Boolean, or a list or map of those, got {value!r}"
    )
