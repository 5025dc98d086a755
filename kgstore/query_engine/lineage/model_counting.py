"""Exact weighted model counting: independent parts by arithmetic, the rest by decision diagram."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import combinations

from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.lineage.circuit import FALSE, TRUE, Circuit, OperandKind
from kgstore.query_engine.lineage.decision_diagrams import DiagramCompiler, Proof
from kgstore.query_engine.lineage.events import EventTable
from kgstore.resolution.components import find_connected_components

_MAX_ABSORBED_LENGTH = 5  # absorption enumerates the subsets of a proof


class ModelCounter:
    """Computes the exact probability of a gate from its disjunctive normal form, its proofs."""

    def __init__(self, circuit: Circuit, events: EventTable, deadline: Deadline) -> None:
        self._circuit, self._events, self._deadline = circuit, events, deadline
        self._proofs_by_gate: dict[int, list[Proof]] = {TRUE: [frozenset()], FALSE: []}
        self._probabilities_by_gate: dict[int, float] = {}
        self._variables_by_literal: dict[int, set[Hashable]] = {}
        self._compiler = DiagramCompiler(events, self.list_proofs, deadline)

    def compute_probability(self, gate: int) -> float:
        """Return the probability of `gate`, or raise `BudgetExceededError`."""
        if gate not in self._probabilities_by_gate:
            self._probabilities_by_gate[gate] = self._count_models(self.list_proofs(gate))
        return self._probabilities_by_gate[gate]

    def list_proofs(self, gate: int) -> list[Proof]:
        """Return the distinct proofs of `gate`. They omit certain events."""
        if (proofs := self._proofs_by_gate.get(gate)) is not None:
            return proofs
        kind, prefixes, operands = self._circuit.get_terms(gate)
        proofs, probabilities = [], self._events.probabilities
        for prefix, operand in zip(prefixes, operands, strict=True):
            prefix_proofs = self.list_proofs(prefix)
            if kind is OperandKind.GATE:
                proofs += [
                    left | right for left in prefix_proofs for right in self.list_proofs(operand)
                ]
            elif kind is OperandKind.EVENT and probabilities[operand] >= 1:
                proofs += prefix_proofs
            else:
                literals = {operand if kind is OperandKind.EVENT else ~operand}
                proofs += [proof | literals for proof in prefix_proofs]
        if len(proofs) > 1:
            proofs = list(dict.fromkeys(proofs))
        self._proofs_by_gate[gate] = proofs
        return proofs

    def _count_models(self, proofs: list[Proof]) -> float:
        """Return the probability that any of `proofs` holds, decomposing them where possible."""
        if not all(proofs):  # an empty proof always holds
            return 1.0
        if self._are_independent([literal for proof in proofs for literal in proof]):
            return _compute_noisy_or(
                math.prod(map(self._compute_literal_probability, proof)) for proof in proofs
            )
        self._deadline.raise_if_expired()
        proofs = _remove_absorbed_proofs(proofs)
        components = self._split_independent_proofs(proofs)
        if len(components) > 1:
            return _compute_noisy_or(map(self._count_models, components))
        if factors := self._find_common_factors(proofs):
            factor_probability = math.prod(map(self._compute_literal_probability, factors))
            return factor_probability * self._count_models([proof - factors for proof in proofs])
        return self._compiler.compute_probability(proofs)

    def _compute_literal_probability(self, literal: int) -> float:
        if literal < 0:
            return 1 - self.compute_probability(~literal)
        return self._events.probabilities[literal]

    def _are_independent(self, literals: list[int]) -> bool:
        variables: list[int] | list[Hashable] = literals
        if self._events.exclusive_groups or min(literals, default=0) < 0:
            variables = self._list_variables(literals)
        return len(set(variables)) == len(variables)

    def _get_variables(self, literal: int) -> Iterable[Hashable]:
        """Return the random variables of `literal`. Literals that share none are independent."""
        if literal >= 0:
            return self._events.exclusive_groups.get(literal) or (literal,)
        if literal not in self._variables_by_literal:
            nested_literals = frozenset().union(*self.list_proofs(~literal))
            self._variables_by_literal[literal] = {literal, *self._list_variables(nested_literals)}
        return self._variables_by_literal[literal]

    def _list_variables(self, literals: Iterable[int]) -> list[Hashable]:
        return [variable for literal in literals for variable in self._get_variables(literal)]

    def _split_independent_proofs(self, proofs: list[Proof]) -> list[list[Proof]]:
        """Partition `proofs` into groups that share no random variable."""
        components = find_connected_components([self._list_variables(proof) for proof in proofs])
        return [[proofs[index] for index in component] for component in components]

    def _find_common_factors(self, proofs: list[Proof]) -> Proof:
        """Return the literals that are in every proof and independent of all other literals."""
        literals = frozenset().union(*proofs)
        literals_by_variable = defaultdict(list)
        for literal in literals:
            for variable in self._get_variables(literal):
                literals_by_variable[variable].append(literal)
        dependent_literals = {
            literal
            for group in literals_by_variable.values()
            if len(group) > 1
            for literal in group
        }
        return literals.intersection(*proofs) - dependent_literals


def _compute_noisy_or(probabilities: Iterable[float]) -> float:
    """Return the probability that any of several independent events holds."""
    total = 0.0
    for probability in probabilities:
        total += probability * (1 - total)
    return total


def _remove_absorbed_proofs(proofs: list[Proof]) -> list[Proof]:
    """Remove each short proof that is a proper superset of another proof."""
    proof_set, lengths = set(proofs), {len(proof) for proof in proofs}
    return [
        proof
        for proof in proofs
        if len(proof) > _MAX_ABSORBED_LENGTH
        or not any(
            frozenset(subset) in proof_set
            for length in lengths
            if length < len(proof)
            for subset in combinations(proof, length)
        )
    ]
