"""Cypher's graph values, the ordering of all values, and three-valued logic."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

type Ternary = bool | None
"""A truth value of three-valued logic, in which None is Cypher's null."""


@dataclass(frozen=True, slots=True)
class Node:
    """An entity, by its id in the query's `Subgraph`."""

    id: int

    def __repr__(self) -> str:
        return "an entity"


@dataclass(frozen=True, slots=True)
class Edge:
    """An edge and its two nodes, by their ids in the query's `Subgraph`."""

    id: int
    edge_type: str
    subject: int
    object: int

    def __repr__(self) -> str:
        return "an edge"


@dataclass(frozen=True, slots=True)
class Path:
    """A sequence of nodes, and the edges between consecutive ones."""

    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]


TYPE_RANKS = {dict: 0, Node: 1, Edge: 2, list: 3, Path: 4, str: 5, bool: 6, int: 7, float: 7}
"""The order of values of different types. It is the first item of a sort key."""
_NAN_RANK = 8
_NULL_RANK = 9


def make_sort_key(value: Any) -> tuple[Any, ...]:
    """Return a key that orders any two values, null last, and is equal for DISTINCT duplicates."""
    rank = TYPE_RANKS.get(type(value), _NULL_RANK)
    if isinstance(value, str):
        return rank, value
    if isinstance(value, list | Path):
        items = value if isinstance(value, list) else value.nodes + value.edges
        return rank, *map(make_sort_key, items)
    if isinstance(value, dict):
        return rank, *sorted((key, make_sort_key(item)) for key, item in value.items())
    if value != value:  # true only of NaN
        return (_NAN_RANK,)
    return rank, value.id if isinstance(value, Node | Edge) else value


def evaluate_or(operands: Iterable[Ternary]) -> Ternary:
    """Return true if an operand is true, else null if one is null, else false."""
    result: Ternary = False
    for operand in operands:
        if require_ternary(operand):
            return True
        if operand is None:
            result = None
    return result


def evaluate_not(operand: Ternary) -> Ternary:
    """Negate `operand`. The negation of null is null."""
    return None if require_ternary(operand) is None else not operand


def evaluate_and(operands: Iterable[Ternary]) -> Ternary:
    """Return false if an operand is false, else null if one is null, else true."""
    return evaluate_not(evaluate_or(map(evaluate_not, operands)))


def evaluate_single(operands: Iterable[Ternary]) -> Ternary:
    """Return whether exactly one operand is true, or null if that depends on a null operand."""
    values = [require_ternary(operand) for operand in operands]
    true_count = values.count(True)
    if true_count < 2 and None in values:
        return None
    return true_count == 1


def require_ternary(value: Any) -> Ternary:
    """Return `value`, or raise `TypeError` unless it is a Boolean or null."""
    if value is not None and not isinstance(value, bool):
        raise TypeError(f"{value!r} is not true, false or null")
    return value


def require_list(value: Any) -> list[Any]:
    """Return `value`, or raise `TypeError` unless it is a list."""
    if not isinstance(value, list):
        raise TypeError(f"{value!r} is not a list")
    return value
