"""Array type aliases, and the array operations that several packages share."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgstore.errors import InputError
from kgstore.parameters import format_parameter

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

SIDES = ("both", "tail", "head")


def expand_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Concatenate the half-open ranges, and return each element's range index and its value.

    Example:
        >>> expand_ranges(np.array([5, 0]), np.array([7, 1]))
        (array([0, 0, 1]), array([5, 6, 0]))
    """
    lengths = stops - starts
    range_indices = np.repeat(np.arange(len(starts)), lengths)
    output_offsets = np.cumsum(lengths) - lengths
    return range_indices, np.arange(len(range_indices)) + (starts - output_offsets)[range_indices]


def build_queries(triples: Ints, relation_count: int, side: str = "both") -> Ints:
    """Convert triples of shape (facts, 3) to rows of (anchor, directed relation, answer).

    Among R relations, the fact (s, r, o) answers the tail query (s, r, ?) with o, and the head
    query (o, r + R, ?) with s. With `side="both"`, all tail queries precede all head queries.
    """
    tail_queries: Ints = triples.reshape(-1, 3).astype(np.int64)
    head_queries: Ints = tail_queries[:, ::-1] + np.array([0, relation_count, 0])
    match side:
        case "tail":
            return tail_queries
        case "head":
            return head_queries
        case "both":
            return np.concatenate([tail_queries, head_queries])
    raise InputError(f"{format_parameter('side')} must be one of {', '.join(SIDES)}, got {side!r}")


def invert_relations(relations: Ints, directed_count: int) -> Ints:
    """Return the opposite direction of each directed relation; see `build_queries`."""
    return (relations + directed_count // 2) % directed_count


def find_sorted_indices(sorted_array: Ints, values: Ints) -> Ints:
    """Return the first index of each of `values` in `sorted_array`, or -1 if it is absent."""
    starts = np.searchsorted(sorted_array, values)
    stops = np.searchsorted(sorted_array, values, side="right")
    return np.where(starts < stops, starts, -1)


def sigmoid(log_odds: Floats) -> Floats:
    """Convert log-odds to probabilities, without overflow."""
    probabilities: Floats = np.exp(-np.logaddexp(0.0, -log_odds))
    return probabilities


def softmax(scores: Floats) -> Floats:
    """Convert scores to probabilities that sum to 1 along the last axis, without overflow."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probabilities: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return probabilities


def encode_json_array(value: object) -> NDArray[np.uint8]:
    """Serialize `value` as JSON in a byte array, so that it can be stored with other arrays."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def decode_json_array(array: NDArray[Any]) -> Any:
    """Deserialize the result of `encode_json_array`."""
    return json.loads(array.tobytes())
