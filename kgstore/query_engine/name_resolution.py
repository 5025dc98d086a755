"""Resolves the names in a query, and validates its property keys.

Type inference gives each expression a shape, which says where its value has nodes, edges or stored
names. A user's value that is compared with a stored name is then resolved as a name of that kind.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from decimal import Decimal
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, Protocol

from kgstore.errors import QueryError, UnknownNameError
from kgstore.query_engine.expressions import ExpressionEvaluator
from kgstore.query_engine.language.labels import suggest_keywords, validate_edge_types
from kgstore.query_engine.language.syntax import (
    APPLY,
    FOR_ALL_EDGES,
    LOOP_OPERATORS,
    SUBQUERY_OPERATORS,
    Branch,
    Expression,
    Pattern,
    Query,
    SortKey,
    make_literal,
)

type Shape = str | tuple[Shape, ...] | dict[str, Shape] | None
"""A scalar's kind, a list's item shapes (repeated), a map's value shapes, or None if unknown."""
type ShapeScope = Mapping[str, Shape]

_NODE, _EDGE, _EDGE_TYPE = "node", "edge", "edge type"
_INPUT = "input"
"""The shape of a value that is made of literals and parameters."""
_NAME_KINDS = ("entity", "relation", "type", "title")
_NAME_SHAPES: dict[str, Shape] = {
    "name": "entity",
    "title": "title",
    "types": ("type",),
    "relation": "relation",
    "sources": (None,),
}
_EMPTY_DEFAULTS = (make_literal(None), make_literal(""), Expression("list"))
_FUNCTION_SHAPES: dict[str, Shape] = {
    "nodes": (_NODE,),
    "relationships": (_EDGE,),
    "startnode": _NODE,
    "endnode": _NODE,
    "type": _EDGE_TYPE,
}


class NameResolver(Protocol):
    """Looks up stored names, and lists the valid property keys."""

    entity_properties: Collection[str]
    edge_properties: Collection[str]

    def resolve_names(self, kind: Any, texts: Collection[str]) -> Mapping[str, str]:
        """Map each text to a stored name, or raise `UnknownNameError`."""

    def resolve_titles(self, texts: Collection[str]) -> Mapping[str, tuple[str, bool]]:
        """Map each text to its entity's title and True, or else to its name and False."""


class _TypedExpression(NamedTuple):
    """A resolved expression and its inferred shape."""

    expression: Expression
    shape: Shape


class QueryResolver:
    """Rewrites one query to use stored names."""

    def __init__(self, names: NameResolver, evaluator: ExpressionEvaluator) -> None:
        self._names, self._evaluator = names, evaluator
        self._untitled_count = 0

    def resolve_query(self, query: Query) -> Query:
        """Replace the names that the user wrote in `query` by stored names."""
        branches, column_shapes = [], dict[str, list[Shape]]()
        for branch in query.branches:
            pattern, scope = self._resolve_pattern(branch.pattern, {})
            columns = {}
            for name, expression in branch.columns.items():
                columns[name], shape = self._resolve_expression(expression, scope)
                column_shapes.setdefault(name, []).append(shape)
            branches.append(Branch(pattern, columns))
        scope = {name: _unify_shapes(shapes) for name, shapes in column_shapes.items()}
        sort_keys = [
            SortKey(self._resolve_expression(key, scope).expression, is_descending)
            for key, is_descending in query.sort_keys
        ]
        return query._replace(branches=branches, sort_keys=sort_keys)

    def _resolve_pattern(
        self, pattern: Pattern, outer_scope: ShapeScope
    ) -> tuple[Pattern, ShapeScope]:
        """Resolve the conditions of `pattern`, and return it with the shapes of its variables."""
        scope: dict[str, Shape] = {**outer_scope, **dict.fromkeys(pattern.nodes, _NODE)}
        scope |= {
            edge.name: (_EDGE,) if edge.is_variable_length else _EDGE for edge in pattern.edges
        }
        conditions = (
            self._resolve_expression(condition, scope).expression
            for condition in pattern.conditions
        )
        return pattern._replace(conditions=tuple(conditions)), scope

    def _resolve_expression(self, expression: Expression, scope: ShapeScope) -> _TypedExpression:
        """Resolve the names in `expression`, bottom-up, and infer its shape."""
        self._evaluator.deadline.raise_if_expired()
        operator, value = expression.operator, expression.value
        if operator == "variable":
            return _TypedExpression(expression, scope.get(value))
        if operator in SUBQUERY_OPERATORS:
            pattern, _ = self._resolve_pattern(value, scope)
            return _TypedExpression(expression._replace(value=pattern), None)
        args = [self._resolve_expression(arg, scope) for arg in expression.args[:1]]
        if operator in LOOP_OPERATORS:
            item_shape = _EDGE if operator == FOR_ALL_EDGES else _get_item_shape(args[0].shape)
            scope = {**scope, value: item_shape}
        args += [self._resolve_expression(arg, scope) for arg in expression.args[1:]]
        if operator in ("=", "<>", "in"):
            args = self._resolve_comparison(operator, *args)
        elif operator in ("contains", "starts_with", "ends_with", "regex_match"):
            _require_scalar(args[0].shape, "a string")
        expression = expression._replace(args=tuple(arg.expression for arg in args))
        if all(arg.shape == _INPUT for arg in _get_value_args(operator, args)):
            return _TypedExpression(expression, _INPUT)
        return _TypedExpression(
            expression, self._infer_shape(expression, [arg.shape for arg in args])
        )

    def _infer_shape(self, expression: Expression, shapes: list[Shape]) -> Shape:
        """Infer the shape of `expression` from the `shapes` of its arguments."""
        is_call = expression.operator == "call"
        operator = expression.value.lower() if is_call else expression.operator
        match operator:
            case "property":
                return self._get_property_shape(shapes[0], expression.value)
            case "list":
                return tuple(shapes)
            case "map":
                keys = (key.value for key in expression.args[::2])
                return dict(zip(keys, shapes[1::2], strict=True))
            case "comprehension":
                return (shapes[2],)
            case "index" | "head" | "last":
                return _get_item_shape(shapes[0])
            case "slice":
                return (_get_item_shape(shapes[0]),)
            case "add" if any(isinstance(shape, tuple) for shape in shapes):
                items = (
                    _get_item_shape(shape) if isinstance(shape, tuple) else shape
                    for shape in shapes
                )
                return (_unify_shapes(items),)
            case "coalesce" | "case":
                results = [*zip(expression.args, shapes, strict=True)]
                results = _get_value_args(operator, results)
                return _unify_shapes(shape for arg, shape in results if arg not in _EMPTY_DEFAULTS)
            case "tostring" | "trim" if shapes[0] in _NAME_KINDS:
                return shapes[0]
        return _FUNCTION_SHAPES.get(operator)

    def _get_property_shape(self, owner: Shape, key: str) -> Shape:
        """Return the shape of `owner.key`, or raise `UnknownNameError` for an invalid key."""
        if isinstance(owner, dict):
            return owner.get(key)
        if owner not in (_NODE, _EDGE):
            return None
        keys = self._names.entity_properties if owner == _NODE else self._names.edge_properties
        if key not in keys:
            noun = "an entity" if owner == _NODE else "an edge"
            raise UnknownNameError(
                f"{noun} has no property {key!r}{suggest_keywords(key, keys)}; "
                f"its properties are {', '.join(keys)}"
            )
        return _NAME_SHAPES.get(key)

    def _resolve_comparison(
        self, operator: str, left: _TypedExpression, right: _TypedExpression
    ) -> list[_TypedExpression]:
        """Resolve each operand of =, <> or IN by the other operand's shape."""
        untitled_count = self._untitled_count
        if operator == "in":
            shapes = [_get_item_shape(right.shape), (left.shape,)]
        else:
            shapes = [right.shape, left.shape]
        operands = [
            self._resolve_inputs(operand, shape, allow_empty=operator == "<>")
            for operand, shape in zip((left, right), shapes, strict=True)
        ]
        if self._untitled_count > untitled_count:
            return [_fall_back_to_name(operand) for operand in operands]
        return operands

    def _resolve_inputs(
        self, operand: _TypedExpression, other: Shape, *, allow_empty: bool
    ) -> _TypedExpression:
        """Resolve the parts of `operand` that come from the user, by the other operand's shape."""
        expression, shape = operand
        if shape == _INPUT and _is_resolvable(other):
            resolve = partial(self._resolve_value, other, allow_empty)
            if expression.collect_variables():  # as in a loop over the user's values
                return _TypedExpression(Expression(APPLY, (expression,), resolve), shape)
            return _TypedExpression(
                make_literal(resolve(self._evaluator.evaluate_constant(expression))), shape
            )
        if expression.operator == "list" and isinstance(shape, tuple) and isinstance(other, tuple):
            items = (
                self._resolve_inputs(
                    _TypedExpression(item, shape[index]),
                    other[index % len(other)],
                    allow_empty=allow_empty,
                ).expression
                for index, item in enumerate(expression.args)
            )
            return _TypedExpression(expression._replace(args=tuple(items)), shape)
        return operand

    def _resolve_value(self, shape: Shape, allow_empty: bool, value: Any) -> Any:
        """Resolve the names in `value`, with one lookup for each kind of name."""
        names: dict[str, dict[str, None]] = {}

        def collect_name(kind: str, text: str) -> str:
            names.setdefault(kind, {})[text] = None
            return text

        if value is None or (value == "" and (allow_empty or shape == "title")):
            return value
        _map_names(shape, value, collect_name)
        stored = {kind: self._resolve_texts(kind, texts) for kind, texts in names.items()}
        return _map_names(shape, value, lambda kind, text: stored[kind][text])

    def _resolve_texts(self, kind: str, texts: Collection[str]) -> Mapping[str, str]:
        if kind == _EDGE_TYPE:
            validate_edge_types(texts)
            return {text: text for text in texts}
        if kind != "title":
            return self._names.resolve_names(kind, texts)
        titles = self._names.resolve_titles(texts)
        self._untitled_count += sum(not is_title for _, is_title in titles.values())
        return {text: title for text, (title, _) in titles.items()}


def _get_value_args[Arg](operator: str, args: list[Arg]) -> list[Arg]:
    """Return the arguments that make up a result; the conditions of a CASE only choose one."""
    return [*args[1::2], args[-1]] if operator == "case" else args


def _map_names(shape: Shape, value: Any, convert: Callable[[str, str], str]) -> Any:
    """Apply `convert` to the kind and text of each part of `value` that `shape` makes a name."""
    if value is None or not _is_resolvable(shape):
        return value
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            return value
        return {key: _map_names(shape.get(key), item, convert) for key, item in value.items()}
    if not isinstance(value, list):
        _require_scalar(shape, repr(value))
    if isinstance(shape, tuple):
        return [
            _map_names(item_shape, item, convert)
            for item_shape, item in zip(cycle(shape), value, strict=False)
        ]
    if shape in (_NODE, _EDGE):
        key = "name" if shape == _NODE else "relation"
        raise QueryError(f"a whole {shape} never equals {value!r}; compare its .{key}")
    if isinstance(value, list | dict):
        raise QueryError(f"a name never equals {value!r}; to test for several names, use IN")
    return convert(str(shape), _format_name(value))


def _format_name(value: str | float) -> str:
    """Write a number or a Boolean as the name that a file or a reply would give it."""
    if isinstance(value, float):
        return format(Decimal(repr(value)).normalize(), "f")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _require_scalar(shape: Shape, operand: str) -> None:
    if isinstance(shape, tuple):
        raise QueryError(
            f"a list is compared with {operand}, which is not a list; test for an item with IN, "
            "as in 'Person' IN x.types"
        )


def _is_resolvable(shape: Shape) -> bool:
    if isinstance(shape, tuple | dict):
        return any(map(_is_resolvable, shape.values() if isinstance(shape, dict) else shape))
    return shape in (*_NAME_KINDS, _EDGE_TYPE, _NODE, _EDGE)


def _get_item_shape(shape: Shape) -> Shape:
    if isinstance(shape, tuple):
        return _unify_shapes(shape)
    return _INPUT if shape == _INPUT else None


def _unify_shapes(shapes: Iterable[Shape]) -> Shape:
    """Return the shape of a value that may have any of `shapes`."""
    first, *others = [*shapes] or [None]
    if all(shape == first for shape in others):
        return first
    return "title" if first == "title" and others == ["entity"] else None


def _fall_back_to_name(operand: _TypedExpression) -> _TypedExpression:
    """Let `x.title` match an entity that has no title, when the user named one."""
    title = operand.expression
    if (title.operator, operand.shape) != ("property", "title"):
        return operand
    return _TypedExpression(
        Expression("call", (title, title._replace(value="name")), "coalesce"), "title"
    )
