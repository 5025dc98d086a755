"""Cypher's operators and built-in functions, with its rules for null."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from kgstore.query_engine.language.values import (
    TYPE_RANKS,
    Node,
    Ternary,
    evaluate_and,
    evaluate_not,
    evaluate_or,
    make_sort_key,
    require_list,
    require_ternary,
)

type Function = Callable[..., Any]

_COMPARABLE_RANKS = {TYPE_RANKS[value_type] for value_type in (list, str, bool, float)}
_MAX_DECIMAL_EXPONENT = 308  # that of the largest float


def _is_equal(left: Any, right: Any) -> Ternary:
    """Evaluate `left = right`. Unlike in Python, a Boolean never equals a number."""
    if left is None or right is None:
        return None
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and evaluate_and(map(_is_equal, left, right, strict=False))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _is_member(value: Any, items: Any) -> Ternary:
    if items is None:
        return None
    return evaluate_or(_is_equal(value, item) for item in require_list(items))


def _compare_values(comparison: Callable[[Any, Any], bool], left: Any, right: Any) -> Ternary:
    """Apply `comparison` to two values of the same ordered type. Any other pair gives null."""
    left_key, right_key = make_sort_key(left), make_sort_key(right)
    left_rank, right_rank = left_key[0], right_key[0]
    if left_rank != right_rank or left_rank not in _COMPARABLE_RANKS:
        return None
    return comparison(left_key, right_key)


def _test_strings(predicate: Callable[[str, str], bool], left: Any, right: Any) -> Ternary:
    return predicate(left, right) if isinstance(left, str) and isinstance(right, str) else None


def _match_regex(text: str, pattern: str) -> bool:
    """Match all of `text`. Arrow's engine runs in linear time, so it cannot outlast the timeout."""
    from pyarrow.compute import match_substring_regex

    return bool(match_substring_regex(text, rf"\A(?:{pattern})\z").as_py())


def _apply_arithmetic(operation: Function, *operands: Any) -> Any:
    for operand in operands:
        if type(operand) not in (int, float):
            raise TypeError(f"{operand!r} is not a number")
    return operation(*operands)


def _add_values(left: Any, right: Any) -> Any:
    """Evaluate `+`, which concatenates if either operand is a list or a string."""
    if isinstance(left, list) or isinstance(right, list):
        return _wrap_scalar(left) + _wrap_scalar(right)
    if isinstance(left, str) or isinstance(right, str):
        return _to_string(left) + _to_string(right)
    return _apply_arithmetic(operator.add, left, right)


def _wrap_scalar(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _divide_numbers(dividend: float, divisor: float) -> float:
    """Divide, truncating toward zero if both operands are integers."""
    quotient = dividend / divisor
    return int(quotient) if isinstance(dividend, int) and isinstance(divisor, int) else quotient


def _compute_remainder(dividend: float, divisor: float) -> float:
    """Return the remainder, which has the sign of `dividend`, unlike that of Python's `%`."""
    remainder = math.fmod(dividend, divisor)
    return int(remainder) if isinstance(dividend, int) and isinstance(divisor, int) else remainder


def _round_number(number: float, digits: float = 0) -> Any:
    """Round half up, as Cypher does; Python rounds half to even."""
    return math.floor(number * 10.0**digits + 0.5) / 10.0**digits


def _to_string(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise TypeError(f"only a string, a number or a Boolean converts to a string, got {value!r}")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _to_number(convert: Callable[[Decimal], Any], value: Any) -> Any:
    """Convert `value`, or return null if it is malformed or beyond the range of a float."""
    try:
        number = Decimal(value)
        return convert(number) if number.adjusted() <= _MAX_DECIMAL_EXPONENT else None
    except ValueError, ArithmeticError:
        return None


def _get_item(items: Any, index: Any) -> Any:
    length = len(require_list(items))
    return items[index] if -length <= index < length else None


def _propagate_null(function: Function) -> Function:
    """Wrap `function` so that it returns null if any argument is null."""
    return lambda *args: None if None in args else function(*args)


_ARITHMETIC_OPERATORS: dict[str, Function] = {
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide_numbers,
    "modulo": _compute_remainder,
    "exponentiate": math.pow,
    "negate": operator.neg,
}
_NULL_PROPAGATING_OPERATORS: dict[str, Function] = {
    "add": _add_values,
    "index": _get_item,
    "slice": lambda items, start, stop: require_list(items)[start:stop],
    "xor": lambda left, right: require_ternary(left) != require_ternary(right),
    **{
        name: partial(_apply_arithmetic, operation)
        for name, operation in _ARITHMETIC_OPERATORS.items()
    },
}
OPERATORS: dict[str, Function] = {
    "=": _is_equal,
    "<>": lambda left, right: evaluate_not(_is_equal(left, right)),
    "<": partial(_compare_values, operator.lt),
    "<=": partial(_compare_values, operator.le),
    ">": partial(_compare_values, operator.gt),
    ">=": partial(_compare_values, operator.ge),
    "in": _is_member,
    "not": evaluate_not,
    "is_null": lambda value: value is None,
    "is_not_null": lambda value: value is not None,
    "starts_with": partial(_test_strings, str.startswith),
    "ends_with": partial(_test_strings, str.endswith),
    "contains": partial(_test_strings, operator.contains),
    "regex_match": partial(_test_strings, _match_regex),
    "list": lambda *items: list(items),
    "map": lambda *entries: dict(zip(entries[::2], entries[1::2], strict=True)),
    **{name: _propagate_null(function) for name, function in _NULL_PROPAGATING_OPERATORS.items()},
}
"""The operators that evaluate all their operands, by `Expression.operator`."""

_NULL_PROPAGATING_FUNCTIONS: dict[str, Function] = {
    "abs": abs,
    "endnode": lambda edge: Node(edge.object),
    "head": lambda items: _get_item(items, 0),
    "last": lambda items: _get_item(items, -1),
    "length": lambda path: len(path.edges),
    "nodes": lambda path: list(path.nodes),
    "relationships": lambda path: list(path.edges),
    "round": _round_number,
    "size": len,
    "split": lambda text, separator: str.split(text, separator),
    "startnode": lambda edge: Node(edge.subject),
    "tofloat": partial(_to_number, float),
    "tointeger": partial(_to_number, int),
    "tolower": str.lower,
    "tostring": _to_string,
    "toupper": str.upper,
    "trim": lambda text: str.strip(text),
    "type": lambda edge: edge.edge_type,
}
FUNCTIONS: dict[str, Function] = {
    "coalesce": lambda *values: next((value for value in values if value is not None), None),
    **{name: _propagate_null(function) for name, function in _NULL_PROPAGATING_FUNCTIONS.items()},
}
"""The built-in functions, by lowercase name."""
