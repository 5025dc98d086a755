"""Lineage as a Boolean circuit, in which paths that meet share all later gates.

A gate is a disjunction of terms. A term is the conjunction of an earlier gate, its prefix, with
one operand: an event, another gate, or a negated gate. So millions of proofs take only one term
for each hop.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints, expand_ranges
from kgstore.errors import QueryError

TRUE, FALSE = 0, 1
"""The ids of the two constant gates."""
_MAX_TERMS = 20_000_000


class OperandKind(Enum):
    """What the operands of a layer's terms refer to."""

    EVENT = auto()
    GATE = auto()
    NEGATED_GATE = auto()


class _Layer(NamedTuple):
    """Consecutive gates that depend only on earlier layers."""

    first_gate: int
    term_offsets: Ints
    """Shape (gates + 1,): the index of each gate's first term, and then the term count."""
    prefixes: Ints
    kind: OperandKind
    operands: Ints

    @property
    def gate_count(self) -> int:
        return len(self.term_offsets) - 1

    @property
    def gates(self) -> slice:
        return slice(self.first_gate, self.first_gate + self.gate_count)


class Semiring(NamedTuple):
    """The values of the constant gates, and the operations for OR, AND and NOT."""

    zero: Any
    one: Any
    add: np.ufunc
    multiply: np.ufunc
    negate: Callable[[Any], Any]


VITERBI = Semiring(0.0, 1.0, np.maximum, np.multiply, lambda probability: 1 - probability)
"""Approximates the best proof's probability: 1 only if a gate is certain, 0 only if impossible."""


class Circuit:
    """An append-only lineage circuit. Gates are numbered in the order of their creation."""

    def __init__(self) -> None:
        self.gate_count = 2  # TRUE and FALSE
        self.term_count = 0
        self._layers: list[_Layer] = []
        self._first_gates: list[int] = []

    def add_gates(
        self, prefixes: Ints, kind: OperandKind, operands: Ints, starts: Ints | None = None
    ) -> Ints:
        """Add a layer of gates, and return their ids.

        Args:
            prefixes: Shape (terms,): the prefix gate of each term.
            kind: What `operands` refer to.
            operands: Shape (terms,).
            starts: Shape (gates,): each gate's first term. By default each term is a gate.
        """
        term_count = len(prefixes)
        offsets = np.arange(term_count + 1) if starts is None else np.append(starts, term_count)
        check_match_count(self.term_count + term_count, _MAX_TERMS)
        first_gate = self.gate_count
        if term_count:
            layer = _Layer(first_gate, offsets, prefixes, kind, operands)
            self._layers.append(layer)
            self._first_gates.append(first_gate)
            self.gate_count += layer.gate_count
            self.term_count += term_count
        return np.arange(first_gate, self.gate_count)

    def add_disjunctions(self, gates: Ints, starts: Ints) -> Ints:
        """Return the OR of each run of `gates`; `starts` has the first index of each run."""
        if len(starts) == len(gates):
            return gates
        return self.add_gates(gates, OperandKind.GATE, np.full(len(gates), TRUE), starts)

    def add_conjunctions(self, proofs: Sequence[Sequence[int]]) -> Ints:
        """Return the AND of each proof's literals: an event id, or `~gate` for a negated gate."""
        gates = np.full(len(proofs), TRUE)
        for index in range(max(map(len, proofs), default=0)):
            rows = np.array([row for row, proof in enumerate(proofs) if index < len(proof)])
            literals = np.array([proofs[row][index] for row in rows])
            is_event = literals >= 0
            for kind, selected_rows, operands in (
                (OperandKind.EVENT, rows[is_event], literals[is_event]),
                (OperandKind.NEGATED_GATE, rows[~is_event], ~literals[~is_event]),
            ):
                gates[selected_rows] = self.add_gates(gates[selected_rows], kind, operands)
        return gates

    def get_terms(self, gate: int) -> tuple[OperandKind, list[int], list[int]]:
        """Return the operand kind, the prefixes and the operands of the terms of `gate`."""
        layer = self._layers[bisect_right(self._first_gates, gate) - 1]
        index = gate - layer.first_gate
        start, stop = layer.term_offsets[index : index + 2].tolist()
        return layer.kind, layer.prefixes[start:stop].tolist(), layer.operands[start:stop].tolist()

    def evaluate_gates(self, semiring: Semiring, event_values: Any) -> Any:
        """Compute values of shape (gates, ...) from `event_values`, of shape (events, ...)."""
        values = np.empty((self.gate_count, *event_values.shape[1:]), event_values.dtype)
        values[TRUE], values[FALSE] = semiring.one, semiring.zero
        for layer in self._layers:
            terms = (event_values if layer.kind is OperandKind.EVENT else values)[layer.operands]
            if layer.kind is OperandKind.NEGATED_GATE:
                terms = semiring.negate(terms)
            semiring.multiply(terms, values[layer.prefixes], out=terms)
            if len(terms) > layer.gate_count:
                terms = semiring.add.reduceat(terms, layer.term_offsets[:-1])
            values[layer.gates] = terms
        return values

    def count_proofs(self, event_count: int, max_proofs: int) -> Floats:
        """Count every gate's proofs. Negating a gate with over `max_proofs` gives infinity."""
        counting = Semiring(
            0, 1, np.add, np.multiply, lambda counts: np.where(counts > max_proofs, np.inf, 1)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            proof_counts: Floats = self.evaluate_gates(counting, np.ones(event_count))
        return proof_counts

    def extract_subcircuit(self, gates: Ints) -> tuple[Circuit, Ints, Ints]:
        """Copy the part of the circuit that `gates` depend on, renumbering gates and events.

        Returns:
            The subcircuit, the ids of `gates` in it, and the original id of each of its events.
        """
        is_needed = np.zeros(self.gate_count, bool)
        is_needed[[TRUE, FALSE]] = is_needed[gates] = True
        layers = []
        for layer in reversed(self._layers):
            indices = np.flatnonzero(is_needed[layer.gates])
            offsets = layer.term_offsets
            term_gates, terms = expand_ranges(offsets[indices], offsets[indices + 1])
            prefixes, operands = layer.prefixes[terms], layer.operands[terms]
            is_needed[prefixes] = True
            if layer.kind is not OperandKind.EVENT:
                is_needed[operands] = True
            starts = np.searchsorted(term_gates, range(len(indices)))
            layers.append((prefixes, layer.kind, operands, starts))

        used_events = [operands for _, kind, operands, _ in layers if kind is OperandKind.EVENT]
        events = np.unique(np.concatenate([np.empty(0, gates.dtype), *used_events]))
        new_gate_ids = np.cumsum(is_needed) - 1
        subcircuit = Circuit()
        for prefixes, kind, operands, starts in reversed(layers):
            is_event = kind is OperandKind.EVENT
            new_operands = np.searchsorted(events, operands) if is_event else new_gate_ids[operands]
            subcircuit.add_gates(new_gate_ids[prefixes], kind, new_operands, starts)
        return subcircuit, new_gate_ids[gates], events


def check_match_count(match_count: int, max_count: int) -> None:
    """Raise `QueryError` if there are more partial matches than memory allows."""
    if match_count > max_count:
        raise QueryError(
            f"the query has over {max_count:,} partial matches; name an entity or a relation, "
            "return or count less of the path, or lower the minimum length"
        )
