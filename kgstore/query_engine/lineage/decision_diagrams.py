"""Weighted model counting by compilation to a sentential decision diagram, within a node budget."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from kgstore.arrays import Floats
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.lineage.events import EventTable, ExclusiveGroup

type Proof = frozenset[int]
"""A conjunction of literals. A literal is an event id, or `~gate` for a negated gate."""

_MAX_NODES_PER_FORMULA = 50_000
_MAX_NODES_PER_QUERY = 2_000_000
_MAX_VARIABLES = 512
_MIN_DENOMINATOR = 1e-300


class BudgetExceededError(Exception):
    """A decision diagram is too large, so the probability must be estimated."""


class DiagramCompiler:
    """Compiles disjunctions of proofs with PySDD, and counts their weighted models."""

    def __init__(
        self, events: EventTable, list_proofs: Callable[[int], list[Proof]], deadline: Deadline
    ) -> None:
        self._events, self._list_proofs, self._deadline = events, list_proofs, deadline
        self._remaining_nodes = _MAX_NODES_PER_QUERY
        self._node_limit = 0
        self._formulas_by_literal: dict[int, Any] = {}

    def compute_probability(self, proofs: list[Proof]) -> float:
        """Return the probability that any of `proofs` holds, or raise `BudgetExceededError`."""
        if self._remaining_nodes <= 0:
            raise BudgetExceededError
        self._deadline.raise_if_expired()
        manager, proofs = self._manager, _order_proofs(proofs)
        weights = self._encode_events(list(dict.fromkeys(self._iterate_events(proofs))))
        initial_node_count = manager.count()
        self._node_limit = initial_node_count + _MAX_NODES_PER_FORMULA
        try:
            counter = self._compile_disjunction(proofs).wmc(log_mode=False)
            # PySDD orders the literals -n, ..., -1, 1, ..., n.
            counter.set_literal_weights_from_array(np.append(1 - weights[::-1], weights))
            return min(1.0, float(counter.propagate()))
        finally:
            self._remaining_nodes -= manager.count() - initial_node_count
            self._formulas_by_literal.clear()
            if manager.count() > _MAX_NODES_PER_FORMULA:
                del self._manager

    @cached_property
    def _manager(self) -> Any:
        """The SDD manager. It is reused, since creating it takes longer than a small formula."""
        from pysdd.sdd import SddManager, Vtree

        return SddManager.from_vtree(Vtree(_MAX_VARIABLES, vtree_type="right"))

    def _iterate_events(self, proofs: list[Proof]) -> Iterator[int]:
        """Yield the events in `proofs`, including those under negated gates."""
        for proof in proofs:
            for literal in sorted(proof):
                if literal >= 0:
                    yield literal
                else:
                    yield from self._iterate_events(self._list_proofs(~literal))

    def _encode_events(self, events: list[int]) -> Floats:
        """Give each event a formula over independent Boolean variables.

        An exclusive group has a variable for each gap between consecutive interval bounds: its
        uniform variable is below a bound if it is below the previous one, or else in the gap.

        Returns:
            The probability of each variable, with shape (`_MAX_VARIABLES`,).
        """
        intervals = self._events.assign_intervals(events)
        bounds_by_group: defaultdict[ExclusiveGroup, set[float]] = defaultdict(set)
        for group, low, high in intervals.values():
            bounds_by_group[group] |= {low, high}
        weights: list[float] = []

        def add_variable(probability: float) -> Any:
            if len(weights) == _MAX_VARIABLES:
                raise BudgetExceededError
            weights.append(probability)
            return self._manager.literal(len(weights))

        is_below: dict[tuple[ExclusiveGroup, float], Any] = {}
        for event in events:
            if event not in intervals:
                self._formulas_by_literal[event] = add_variable(self._events.probabilities[event])
                continue
            group, event_low, event_high = intervals[event]
            for low, high in pairwise(sorted(bounds_by_group.pop(group, ()))):
                is_below_low = is_below.setdefault((group, low), self._manager.false())
                gap_probability = min(1, (high - low) / max(1 - low, _MIN_DENOMINATOR))
                is_below[group, high] = is_below_low | add_variable(gap_probability)
            formula = is_below[group, event_high] & ~is_below[group, event_low]
            self._formulas_by_literal[event] = formula
        return np.pad(weights, (0, _MAX_VARIABLES - len(weights)))

    def _compile_disjunction(self, proofs: list[Proof]) -> Any:
        """Build the diagram of the OR of `proofs`, whose events are already encoded."""
        manager, formulas = self._manager, self._formulas_by_literal
        disjunction = manager.false()
        for proof in reversed(proofs):
            conjunction = manager.true()
            for literal in proof:
                if literal not in formulas:
                    formulas[literal] = ~self._compile_disjunction(self._list_proofs(~literal))
                conjunction &= formulas[literal]
            disjunction |= conjunction
            if manager.count() > self._node_limit:
                raise BudgetExceededError
        return disjunction


def _order_proofs(proofs: list[Proof]) -> list[Proof]:
    """Order `proofs` to keep the diagram narrow.

    Its width grows with the number of literals that are in both earlier and later proofs. So the
    next proof is one that has the literal with the fewest remaining proofs.
    """
    remaining_by_literal = defaultdict(set)
    for index, proof in enumerate(proofs):
        for literal in proof:
            remaining_by_literal[literal].add(index)
    order: dict[int, None] = {}
    for first_index in range(len(proofs)):
        heap = [(0, first_index)]
        while heap:
            _, index = heapq.heappop(heap)
            if index in order:
                continue
            order[index] = None
            for literal in proofs[index]:
                remaining = remaining_by_literal[literal]
                remaining.discard(index)
                if remaining:
                    heapq.heappush(heap, (len(remaining), min(remaining)))
    return [proofs[index] for index in order]
