"""The parser of `ask`."""

import math
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore.errors import QueryError
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.language.parser import parse_query
from kgstore.query_engine.language.syntax import Expression, make_literal

deterministic = settings(derandomize=True, deadline=None, max_examples=60)
TOKENS = st.sampled_from(
    [
        *("MATCH", "WHERE", "RETURN", "UNION", "NOT", "AND", "IN", "AS", "LIMIT", "EXISTS {", "}"),
        *("(a)", "(b)", "-->", "-[f*1..2]-", "a", "b.name", "count(*)", "$p", "'s'", "1", "*"),
        *("=", "<", ",", "(", ")", "[", "]", "|"),
    ]
)
BINARY_OPERATORS = {
    "+": ("add", 1),
    "-": ("subtract", 1),
    "*": ("multiply", 2),
    "/": ("divide", 2),
    "^": ("exponentiate", 3),
}
"""The name and the precedence of each symbol."""


def parse_branch(text):
    [branch] = parse_query(text, Deadline(math.inf)).branches
    return branch


def parse_expression(text):
    return parse_branch(f"RETURN {text} AS result").columns["result"]


def nest_expression(template, depth):
    text = "1"
    for _ in range(depth):
        text = template.replace("?", text)
    return f"RETURN {text}"


@deterministic
@given(st.text(), st.sampled_from("'\""))
def test_parse_query_round_trips_string(text, quote):
    escaped = text.replace("\\", "\\\\").replace(quote, "\\" + quote)
    assert parse_expression(quote + escaped + quote) == make_literal(text)


@deterministic
@given(st.integers(0, 2**63 - 1) | st.floats(0, allow_infinity=False).map(abs))
def test_parse_query_round_trips_number(number):
    value = parse_expression(repr(number)).value
    assert (value, type(value)) == (number, type(number))


@deterministic
@given(st.text(min_size=1))
def test_parse_query_round_trips_quoted_identifier(name):
    assert parse_expression(f"$`{name.replace('`', '``')}`") == Expression("parameter", value=name)


@deterministic
@given(st.sampled_from(list(BINARY_OPERATORS)), st.sampled_from(list(BINARY_OPERATORS)))
def test_parse_query_applies_operator_precedence(left, right):
    left_name, left_precedence = BINARY_OPERATORS[left]
    right_name, right_precedence = BINARY_OPERATORS[right]
    one, two, three = map(make_literal, (1, 2, 3))
    if left_precedence >= right_precedence:
        expected = Expression(right_name, (Expression(left_name, (one, two)), three))
    else:
        expected = Expression(left_name, (one, Expression(right_name, (two, three))))
    assert parse_expression(f"1 {left} 2 {right} 3") == expected


@deterministic
@given(
    st.lists(st.integers(0, 30), min_size=2, max_size=2).map(sorted),
    st.sampled_from(["-[*%d..%d]->", "-->{%d,%d}"]),
)
def test_parse_query_reads_hop_range(bounds, template):
    [edge] = parse_branch(f"MATCH (a){template % tuple(bounds)}(b)").pattern.edges
    assert [edge.min_hops, edge.max_hops] == bounds


@settings(deterministic, max_examples=200)
@given(
    st.sampled_from(["", "RETURN ", "MATCH (a) WHERE "]), st.text() | st.lists(TOKENS).map(" ".join)
)
def test_parse_query_raises_only_query_error(prefix, text):
    with suppress(QueryError):
        assert parse_query(prefix + text, Deadline(math.inf)).branches


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (nest_expression("CASE ? WHEN 1 THEN 1 WHEN 2 THEN 2 END", 40), "too deeply"),
        (nest_expression("(0 < ? < 2)", 40), "too deeply"),
        ("MATCH ()" + "--()" * 5000, "at most 500 nodes"),
        ("MATCH () " * 5000, "at most 500 nodes"),
    ],
    ids=["case", "comparison", "chain", "clauses"],
)
def test_parse_query_rejects_oversized_query(query, message):
    with pytest.raises(QueryError, match=message):
        parse_branch(query)
