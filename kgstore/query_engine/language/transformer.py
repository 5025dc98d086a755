"""Transforms Lark's parse tree into the syntax tree of a query."""

from collections.abc import Iterable
from itertools import count, islice, pairwise
from typing import Any, NamedTuple, override

from lark import Token, Transformer, v_args

from kgstore.errors import QueryError
from kgstore.query_engine.language.labels import validate_edge_types, validate_node_labels
from kgstore.query_engine.language.normalization import (
    WILDCARD,
    Column,
    ReturnClause,
    normalize_query,
)
from kgstore.query_engine.language.syntax import (
    ANONYMOUS_PREFIX,
    FACT,
    HIDE_VARIABLES,
    PREDICTED,
    EdgePattern,
    Expression,
    Pattern,
    Query,
    SortKey,
    make_edge_condition,
    make_literal,
    make_property_lookup,
    make_variable,
)
from kgstore.query_engine.language.tokens import (
    HopRange,
    decode_hop_range,
    decode_identifier,
    decode_number,
    decode_string,
)

type _MapEntries = Iterable[tuple[str, Expression]]

_MAX_COPIED_TERMS = 20_000
_MAX_LIST_INDEX = 2**63 - 1
_SEQUENCE_RULES = ("columns", "sort_keys", "labels", "properties", "map_entry", "loop_header")


class _EdgeBody(NamedTuple):
    """The text between the brackets of an edge pattern."""

    name: str | None = None
    edge_types: list[str] | None = None
    hop_range: HopRange | None = None
    properties: _MapEntries | None = None
    where: Expression | None = None


@v_args(inline=True)
class QueryTransformer(Transformer[Token, Any]):
    """Has a callback for each rule in `grammar.py`. An omitted optional item is passed as None."""

    def __init__(self, text: str) -> None:
        super().__init__(visit_tokens=False)
        self._text = text
        self._ids = count()
        self._copied_term_count = 0

    @override
    def __default__(self, data: str, children: list[Any], meta: Any) -> Any:
        return children if data in _SEQUENCE_RULES else Expression(str(data), tuple(children))

    # Clauses

    def query(self, *branches: tuple[Pattern, ReturnClause]) -> Query:
        return normalize_query(branches)

    def branch(self, *clauses: Any) -> tuple[Pattern, ReturnClause]:
        by_type = {type(clause): clause for clause in clauses}
        return by_type.get(Pattern, Pattern()), by_type.get(ReturnClause, ReturnClause())

    def match_clauses(self, *clauses: Pattern) -> Pattern:
        """Join the clauses, hiding from each condition the variables of the later ones."""
        all_names = frozenset(sum(clauses, Pattern()).list_declared_variables())
        pattern = Pattern()
        for clause in clauses:
            later_names = all_names.difference((pattern + clause).list_declared_variables())
            conditions = tuple(
                Expression(HIDE_VARIABLES, (condition,), later_names)
                for condition in clause.conditions
            )
            pattern += clause._replace(conditions=conditions)
        return pattern

    def match_clause(self, *children: Any) -> Pattern:
        *path_patterns, where = children
        pattern, clause_id = sum(path_patterns, Pattern()), next(self._ids)
        return pattern._replace(
            edges=tuple(edge._replace(clause_id=clause_id) for edge in pattern.edges),
            conditions=pattern.conditions + _split_where(where),
        )

    def return_clause(self, columns: Any, sort_keys: Any, skip: Any, limit: Any) -> ReturnClause:
        return ReturnClause(columns, sort_keys or (), skip, limit)

    def column(self, column: Column, alias: str | None) -> Column:
        return Column(alias or column.name, column.expression)

    @v_args(meta=True)
    def column_expression(self, meta: Any, children: list[Expression]) -> Column:
        """Name a column after its variable, or else after its source text."""
        [expression] = children
        if expression.operator == "variable":
            return Column(expression.value, expression)
        return Column(self._text[meta.start_pos : meta.end_pos], expression)

    def wildcard(self) -> Column:
        return WILDCARD

    def sort_key(self, expression: Expression) -> SortKey:
        return SortKey(expression, is_descending=False)

    def descending_sort_key(self, expression: Expression) -> SortKey:
        return SortKey(expression, is_descending=True)

    # Patterns

    def path_pattern(self, name: str | None, operator: str | None, chain: Pattern) -> Pattern:
        if operator not in (None, "="):
            raise QueryError(f"expected = after the path variable {name}, got {operator}")
        if not name:
            return chain
        elements = (chain.nodes[0], *(edge.name for edge in chain.edges))
        path = Expression("path", tuple(map(make_variable, elements)))
        return chain._replace(paths=((name, path),))

    def chain(self, *children: Any) -> Pattern:
        """Connect alternating node and edge patterns."""
        node_patterns, edge_patterns = children[::2], children[1::2]
        pattern: Pattern = sum(node_patterns, Pattern())
        for (edge, conditions), ends in zip(edge_patterns, pairwise(pattern.nodes), strict=True):
            start, end = reversed(ends) if edge.is_written_backward else ends
            pattern += Pattern(edges=(edge._replace(start=start, end=end),), conditions=conditions)
        return pattern

    def node_body(
        self, name: str | None, labels: list[str] | None, properties: Any, where: Any
    ) -> Pattern:
        validate_node_labels(labels or ())
        name = name or self._generate_name()
        return Pattern((name,), conditions=_make_equalities(name, properties) + _split_where(where))

    def edge_pattern(
        self, left_arrow: Any, body: _EdgeBody | None, right_arrow: Any, quantifier: HopRange | None
    ) -> tuple[EdgePattern, tuple[Expression, ...]]:
        body = body or _EdgeBody()
        edge_types = body.edge_types or [FACT]
        validate_edge_types(edge_types)
        name = body.name or self._generate_name()
        hop_range = body.hop_range or quantifier
        min_hops, max_hops = hop_range or (1, 1)
        edge = EdgePattern(
            name,
            start="",  # `chain` sets both ends
            end="",
            is_undirected=bool(left_arrow) == bool(right_arrow),
            edge_types=tuple(sorted(set(edge_types))),
            min_hops=min_hops,
            max_hops=max_hops,
            is_variable_length=hop_range is not None,
            is_written_backward=bool(left_arrow and not right_arrow),
        )
        predicates = _make_equalities(name, body.properties) + _split_where(body.where)
        return edge, tuple(make_edge_condition(name, predicate, name) for predicate in predicates)

    def edge_body(self, *children: Any) -> _EdgeBody:
        return _EdgeBody(*children)

    def hop_range(self, lower: str | None, dots: str | None, upper: str | None) -> HopRange:
        return decode_hop_range(lower, dots, upper)

    def hop_quantifier(self, lower: str | None, comma: str | None, upper: str | None) -> HopRange:
        return decode_hop_range(lower or "0", comma, upper)

    # Names and literals

    def name(self, token: Token) -> str:
        return decode_identifier(token)

    def variable(self, name: str) -> Expression:
        return make_variable(name)

    def parameter(self, token: Token) -> Expression:
        return Expression("parameter", value=decode_identifier(token.removeprefix("$")))

    def number(self, token: Token) -> Expression:
        return make_literal(decode_number(token))

    def string(self, token: Token) -> Expression:
        return make_literal(decode_string(token))

    def true(self) -> Expression:
        return make_literal(True)

    def false(self) -> Expression:
        return make_literal(False)

    def null(self) -> Expression:
        return make_literal(None)

    def map_literal(self, entries: _MapEntries) -> Expression:
        """Build a map, whose arguments alternate between keys and values."""
        args = (arg for key, value in entries for arg in (make_literal(key), value))
        return Expression("map", tuple(args))

    # Expressions

    def map_projection(self, name: str, *keys: str) -> Expression:
        return self.map_literal((key, make_property_lookup(name, key)) for key in keys)

    def property_lookup(self, owner: Expression, key: str) -> Expression:
        return Expression("property", (owner,), key)

    def list_slice(self, items: Expression, start: Any, _dots: Token, stop: Any) -> Expression:
        bounds = start or make_literal(0), stop or make_literal(_MAX_LIST_INDEX)
        return Expression("slice", (items, *bounds))

    def comparison(self, *children: Any) -> Expression:
        """Rewrite a chain such as `a < b < c` to `a < b AND b < c`."""
        operands, operators = children[::2], children[1::2]
        for operand in operands[1:-1]:
            self._count_copies(operand, 1)
        comparisons = tuple(
            Expression(str(operator).replace("!=", "<>"), pair)
            for operator, pair in zip(operators, pairwise(operands), strict=True)
        )
        return comparisons[0] if len(comparisons) == 1 else Expression("and", comparisons)

    def label_predicate(self, name: str, label: str) -> Expression:
        if label in (FACT, PREDICTED):
            return Expression("=", (self.call("type", make_variable(name)), make_literal(label)))
        validate_node_labels([label])
        return Expression("is_not_null", (make_variable(name),))

    def comprehension(self, loop_header: Any, where: Any, projection: Any) -> Expression:
        token, items = loop_header
        name = str(token)
        args = items, where or make_literal(True), projection or make_variable(name)
        return Expression("comprehension", args, name)

    def quantified_predicate(self, quantifier: Token, name: str, *args: Expression) -> Expression:
        return Expression(quantifier.lower(), args, name)

    def call(self, name: str, *args: Expression) -> Expression:
        match name.lower(), args:
            case "exists", [arg]:
                return arg if arg.operator == "exists" else Expression("is_not_null", args)
            case "count", [_]:
                return Expression("count", args, False)
        return Expression("call", args, name)

    def wildcard_call(self, name: str) -> Expression:
        return self.call(name, make_literal(True))

    def distinct_call(self, name: str, arg: Expression) -> Expression:
        expression = self.call(name, arg)
        return expression._replace(value=True) if expression.operator == "count" else expression

    def case(self, operand: Expression | None, *children: Any) -> Expression:
        """Build a CASE, whose arguments are pairs of condition and result, then the default."""
        *args, default = children
        if operand:
            self._count_copies(operand, len(args) // 2 - 1)
            args[::2] = [Expression("=", (operand, value)) for value in args[::2]]
        return Expression("case", (*args, default or make_literal(None)))

    def exists(self, *children: Any) -> Expression:
        clauses = (child for child in children if isinstance(child, Pattern))
        return Expression("exists", value=self.match_clauses(*clauses))

    def pattern_predicate(self, *children: Any) -> Expression:
        return self.exists(self.match_clause(self.chain(*children), None))

    def _generate_name(self) -> str:
        return f"{ANONYMOUS_PREFIX}{next(self._ids)}"

    def _count_copies(self, expression: Expression, copy_count: int) -> None:
        """Limit the rewrites that copy an operand, since nested ones grow exponentially."""
        term_count = sum(1 for _ in islice(expression.iterate_terms(), _MAX_COPIED_TERMS))
        self._copied_term_count += term_count * copy_count
        if self._copied_term_count > _MAX_COPIED_TERMS:
            raise QueryError("the query nests CASE or chained comparisons too deeply")


def _make_equalities(name: str, properties: _MapEntries | None) -> tuple[Expression, ...]:
    """Rewrite the property map of the variable `name` to conditions."""
    return tuple(
        Expression("=", (make_property_lookup(name, key), value)) for key, value in properties or ()
    )


def _split_where(where: Expression | None) -> tuple[Expression, ...]:
    return tuple(where.split_conjuncts()) if where else ()
