"""Bit-parallel evaluation of a circuit in many possible worlds: one bit of a word for each."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgstore.arrays import Bools, Floats, Ints
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.lineage.circuit import Circuit, Semiring
from kgstore.query_engine.lineage.events import EventTable

type _Words = NDArray[np.uint64]

_WORD_BITS = 64
_ALL_ONES = ~np.uint64(0)
_BITWISE = Semiring(0, _ALL_ONES, np.bitwise_or, np.bitwise_and, np.invert)
_MIN_WORDS, _MAX_WORDS = 16, 256
_OPERATION_BUDGET = 1.5e8  # operations on words
_MAX_WORDS_IN_MEMORY = 8_000_000
_MAX_WORDS_IN_CACHE = 2**15
_PROBABILITY_BITS = 20
_Z_95 = 1.959964


class WorldCounts(NamedTuple):
    """The number of sampled worlds in which each gate holds, out of `world_count`."""

    true_counts: Ints
    world_count: int

    def compute_interval(self) -> tuple[Floats, Floats]:
        """Return the bounds of each gate's 95% Wilson score interval."""
        true_counts, world_count = self
        center = true_counts + _Z_95**2 / 2
        margin = _Z_95 * np.sqrt(true_counts * (1 - true_counts / world_count) + _Z_95**2 / 4)
        low = (center - margin) / (world_count + _Z_95**2)
        high = (center + margin) / (world_count + _Z_95**2)
        return np.where(true_counts > 0, low, 0), np.where(true_counts < world_count, high, 1)


def evaluate_in_worlds(
    circuit: Circuit, gates: Ints, world_count: int, get_world_mask: Callable[[int], Bools]
) -> Floats:
    """Return the fraction of `world_count` worlds in which each gate holds.

    `get_world_mask` returns whether an event holds in each world, with shape (world_count,).
    """
    subcircuit, gates, used_events = circuit.extract_subcircuit(gates)
    masks = [*map(get_world_mask, used_events.tolist()), np.ones(world_count, bool)]
    words = _pack_bits(np.array(masks))
    # The last row excludes the padding bits, in which a negated gate would hold.
    gate_words = subcircuit.evaluate_gates(_BITWISE, words)[gates] & words[-1]
    return np.asarray(np.bitwise_count(gate_words).sum(axis=1) / world_count)


def sample_worlds(
    circuit: Circuit, gates: Ints, events: EventTable, seed: int, deadline: Deadline
) -> WorldCounts:
    """Sample as many worlds as the budget allows, and count those in which each gate holds."""
    subcircuit, gates, used_events = circuit.extract_subcircuit(gates)
    probabilities = np.array(events.probabilities)[used_events]
    rng = np.random.default_rng(seed)
    intervals_by_group = defaultdict(list)
    for event, (group, low, high) in events.assign_intervals(used_events.tolist()).items():
        intervals_by_group[group].append((np.searchsorted(used_events, event), low, high))

    operations_per_word = subcircuit.term_count + _PROBABILITY_BITS * len(used_events) + 1
    word_count = int(np.clip(_OPERATION_BUDGET / operations_per_word, _MIN_WORDS, _MAX_WORDS))
    batch_size = max(1, _MAX_WORDS_IN_MEMORY // (subcircuit.term_count + 1))
    true_counts = np.zeros(len(gates), np.int64)
    for start in range(0, word_count, batch_size):
        deadline.raise_if_expired()
        width = min(batch_size, word_count - start)
        event_words = _sample_bernoulli_words(probabilities, width, rng)
        for intervals in intervals_by_group.values():
            rows, lows, highs = map(np.array, zip(*intervals, strict=True))
            uniforms = rng.random(_WORD_BITS * width)
            is_inside = (lows[:, None] <= uniforms) & (uniforms < highs[:, None])
            event_words[rows] = _pack_bits(is_inside)
        gate_words = subcircuit.evaluate_gates(_BITWISE, event_words)[gates]
        true_counts += np.bitwise_count(gate_words).sum(axis=1, dtype=np.int64)
    return WorldCounts(true_counts, _WORD_BITS * word_count)


def _sample_bernoulli_words(probabilities: Floats, width: int, rng: np.random.Generator) -> _Words:
    """Sample words of shape (events, width), whose bits are 1 with their row's probability.

    Each binary digit of a probability, least significant first, combines the row with uniform
    bits: by OR for a 1, which halves the probability of a 0 bit, and by AND for a 0.
    """
    fixed_point = np.rint(probabilities * 2**_PROBABILITY_BITS).astype(np.int64)
    result = np.full((len(probabilities), width), _ALL_ONES)
    uncertain_rows = np.flatnonzero(fixed_point < 2**_PROBABILITY_BITS)
    batch_size = max(1, _MAX_WORDS_IN_CACHE // width)
    for start in range(0, len(uncertain_rows), batch_size):
        rows = uncertain_rows[start : start + batch_size]
        words = np.zeros((len(rows), width), np.uint64)
        for bit in range(_PROBABILITY_BITS):
            uniform_bits = rng.bit_generator.random_raw(words.shape)
            digit_mask = (fixed_point[rows, None] >> bit & 1).astype(np.uint64) * _ALL_ONES
            words = (words & uniform_bits) | (digit_mask & (words | uniform_bits))
        result[rows] = words
    return result


def _pack_bits(masks: Bools) -> _Words:
    """Pack `masks`, of shape (rows, worlds), into words that are padded with zeros."""
    padded = np.pad(masks, ((0, 0), (0, -masks.shape[1] % _WORD_BITS)))
    return np.packbits(padded, axis=1).view(np.uint64)
