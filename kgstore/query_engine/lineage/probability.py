"""The probabilities of gates: exact within a budget, and otherwise Monte Carlo estimates."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.lineage.circuit import VITERBI, Circuit
from kgstore.query_engine.lineage.decision_diagrams import BudgetExceededError
from kgstore.query_engine.lineage.events import EdgeKey, EventTable, InconsistentExclusivityError
from kgstore.query_engine.lineage.model_counting import ModelCounter
from kgstore.query_engine.lineage.possible_worlds import evaluate_in_worlds, sample_worlds

_MAX_PROOFS_PER_ANSWER = 10_000
_MAX_PROOFS_PER_QUERY = 300_000


class ProbabilityBounds(NamedTuple):
    """Probabilities with 95% intervals, each of shape (gates,). `low == high` if one is exact."""

    probability: Floats
    low: Floats
    high: Floats


class ProbabilityEvaluator(Protocol):
    """A distribution over possible worlds."""

    def compute_probabilities(self, gates: Ints, *, estimate: bool = False) -> ProbabilityBounds:
        """Compute the probability of each gate. `estimate` skips exact model counting."""


class PossibleWorldsEvaluator(NamedTuple):
    """Evaluates gates over all the possible worlds of the events."""

    circuit: Circuit
    events: EventTable
    deadline: Deadline
    seed: int

    def compute_probabilities(self, gates: Ints, *, estimate: bool = False) -> ProbabilityBounds:
        """Count models where the budget allows, and estimate the other gates' probabilities."""
        event_probabilities = np.array(self.events.probabilities, float)
        probabilities = self.circuit.evaluate_gates(VITERBI, event_probabilities)[gates]
        is_pending = (probabilities > 0) & (probabilities < 1)
        if not estimate and is_pending.any():
            counter = ModelCounter(self.circuit, self.events, self.deadline)
            for row in self.deadline.iterate_items(self._select_exact_rows(gates, is_pending)):
                try:
                    probabilities[row] = counter.compute_probability(int(gates[row]))
                except BudgetExceededError:
                    continue
                is_pending[row] = False
        low, high = probabilities.copy(), probabilities.copy()
        if is_pending.any():
            estimates = self._estimate_probabilities(gates[is_pending])
            probabilities[is_pending], low[is_pending], high[is_pending] = estimates
        return ProbabilityBounds(probabilities, low, high)

    def _select_exact_rows(self, gates: Ints, is_pending: Bools) -> list[int]:
        """Return the indices of the pending gates that fit the budget, fewest proofs first."""
        event_count = len(self.events.probabilities)
        proof_counts = self.circuit.count_proofs(event_count, _MAX_PROOFS_PER_ANSWER)[gates]
        rows = np.flatnonzero(is_pending & (proof_counts <= _MAX_PROOFS_PER_ANSWER))
        rows = rows[proof_counts[rows].argsort(kind="stable")]
        # Each gate's first proof is free, so any number of single-proof answers are exact.
        return list(rows[np.cumsum(proof_counts[rows] - 1) <= _MAX_PROOFS_PER_QUERY].tolist())

    def _estimate_probabilities(self, gates: Ints) -> Floats:
        """Return estimates, lower bounds and upper bounds, with shape (3, gates).

        Gates whose exclusive groups have no joint distribution are sampled separately.
        """
        try:
            counts = sample_worlds(self.circuit, gates, self.events, self.seed, self.deadline)
        except InconsistentExclusivityError:
            if len(gates) == 1:
                raise
            halves = np.array_split(gates, 2)
            return np.hstack([self._estimate_probabilities(half) for half in halves])
        return np.array([counts.true_counts / counts.world_count, *counts.compute_interval()])


class EmpiricalEvaluator(NamedTuple):
    """Evaluates gates exactly over one prompt's sampled graphs, as equally likely worlds."""

    circuit: Circuit
    events: EventTable
    world_count: int
    get_world_mask: Callable[[EdgeKey], Bools]
    """Returns whether an edge is in each world, with shape (world_count,)."""

    def compute_probabilities(self, gates: Ints, *, estimate: bool = False) -> ProbabilityBounds:
        """Return the fraction of the graphs in which each gate holds."""
        fractions = evaluate_in_worlds(
            self.circuit,
            gates,
            self.world_count,
            lambda event: self.get_world_mask(self.events.edge_keys[event]),
        )
        return ProbabilityBounds(fractions, fractions, fractions)
