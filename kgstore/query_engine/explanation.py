"""Explains answers by their most probable proofs, and by the facts that influence them most."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from kgstore.arrays import Ints
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.language.syntax import PREDICTED
from kgstore.query_engine.lineage.circuit import TRUE, VITERBI, Circuit, OperandKind
from kgstore.query_engine.lineage.events import EventTable
from kgstore.query_engine.lineage.probability import ProbabilityEvaluator

_CANDIDATE_PROOF_COUNT = 12
_CANDIDATE_GROWTH_FACTOR = 8
_MAX_CANDIDATE_FACTS = 24
_MAX_SEARCH_STEPS = 2000
_INFLUENCE_DIGITS = 12

type _OrderedProof = tuple[int, ...]
"""Literals in path order. A literal is an event id, or `~gate` for a negated gate."""
type _RankedProofs = dict[_OrderedProof, float]
"""Proofs with their probabilities, most probable first."""


class AnswerExplainer:
    """Builds the `proofs` and `decisive` columns of a result."""

    def __init__(
        self,
        circuit: Circuit,
        events: EventTable,
        evaluator: ProbabilityEvaluator,
        deadline: Deadline,
    ) -> None:
        self._circuit, self._events = circuit, events
        self._evaluator, self._deadline = evaluator, deadline
        self._best_scores = circuit.evaluate_gates(VITERBI, np.array(events.probabilities, float))

    def explain_answers(
        self, gates: Ints, is_exact: Sequence[bool], top: int
    ) -> list[dict[str, Any]]:
        """Return up to `top` proofs and decisive facts for each of `gates`, of shape (answers,)."""
        proofs = self._rank_proofs(gates.tolist(), top)
        decisive_facts: dict[int, list[dict[str, Any]]] = {}
        for exact in set(is_exact):
            group = {gate: proofs[gate] for gate in gates[np.equal(is_exact, exact)].tolist()}
            decisive_facts |= self._find_decisive_facts(group, estimate=not exact)
        return [
            {
                "proofs": [
                    self._describe_proof(proof, probability)
                    for proof, probability in islice(proofs[gate].items(), top)
                ],
                "decisive": decisive_facts[gate][:top],
            }
            for gate in self._deadline.iterate_items(gates.tolist())
        ]

    def _rank_proofs(self, gates: list[int], top: int) -> dict[int, _RankedProofs]:
        """Find each gate's most probable proofs, omitting the impossible ones.

        Probable facts may be mutually exclusive, so the search widens until `top` proofs remain.
        """
        ranked_proofs, candidate_count = {}, max(top, _CANDIDATE_PROOF_COUNT)
        while gates:
            candidates = {gate: self._find_minimal_proofs(gate, candidate_count) for gate in gates}
            all_proofs = [proof for proofs in candidates.values() for proof in proofs]
            bounds = self._evaluator.compute_probabilities(
                self._circuit.add_conjunctions(all_proofs)
            )
            probabilities = dict(zip(all_proofs, bounds.probability.tolist(), strict=True))
            for gate, proofs in candidates.items():
                ranked_proofs[gate] = {
                    proof: probabilities[proof]
                    for proof in sorted(proofs, key=lambda proof: -probabilities[proof])
                    if proof and probabilities[proof]
                }
            gates = [
                gate
                for gate, proofs in candidates.items()
                if len(proofs) == candidate_count and len(ranked_proofs[gate]) < top
            ]
            candidate_count *= _CANDIDATE_GROWTH_FACTOR
        return ranked_proofs

    def _find_minimal_proofs(self, gate: int, max_count: int) -> list[_OrderedProof]:
        """Return the best proofs of `gate`, skipping any superset of an earlier one."""
        proofs: list[_OrderedProof] = []
        for proof in self._search_proofs(gate):
            if not any(map(set(proof).issuperset, proofs)):
                proofs.append(proof)
            if len(proofs) == max_count:
                break
        return proofs

    def _search_proofs(self, gate: int) -> Iterator[_OrderedProof]:
        """Yield proofs by A* search, with each gate's Viterbi score as the heuristic.

        Ties go to the earliest unproven gate, whose proof is the nearest to completion.
        """
        scores, probabilities = self._best_scores, self._events.probabilities
        # Each entry has a negated upper bound on the score, the unproven gates and the literals.
        heap: list[tuple[float, tuple[int, ...], _OrderedProof]]
        heap = [(-scores[gate], () if gate == TRUE else (gate,), ())]
        for _ in range(_MAX_SEARCH_STEPS):
            if not heap:
                return
            priority, goals, literals = heapq.heappop(heap)
            if priority == 0:
                return
            self._deadline.raise_if_expired()
            if not goals:
                yield tuple(dict.fromkeys(literals))
                continue
            goal, other_goals = goals[0], goals[1:]
            kind, prefixes, operands = self._circuit.get_terms(goal)
            for prefix, operand in zip(prefixes, operands, strict=True):
                new_goals: tuple[int, ...] = (prefix,)
                if kind is OperandKind.EVENT:
                    score, new_literals = probabilities[operand], (operand, *literals)
                elif kind is OperandKind.NEGATED_GATE:
                    score, new_literals = 1 - scores[operand], (~operand, *literals)
                else:
                    score, new_literals = scores[operand], literals
                    new_goals = (prefix, operand)
                new_goals = tuple(subgoal for subgoal in new_goals if subgoal != TRUE)
                new_priority = priority * (scores[prefix] * score / scores[goal])
                heapq.heappush(heap, (new_priority, new_goals + other_goals, new_literals))

    def _iterate_events(self, proofs: Iterable[_OrderedProof]) -> Iterator[int]:
        """Yield the events in `proofs`, and those in the best proofs of their negated gates."""
        for proof in proofs:
            for literal in proof:
                if literal >= 0:
                    yield literal
                else:
                    negated_proofs = self._find_minimal_proofs(~literal, _CANDIDATE_PROOF_COUNT)
                    yield from self._iterate_events(negated_proofs)

    def _describe_proof(self, proof: _OrderedProof, probability: float) -> dict[str, Any]:
        negated_gates = tuple(literal for literal in proof if literal < 0)
        negated_events = dict.fromkeys(self._iterate_events([negated_gates]))
        return {
            "probability": probability,
            "facts": [self._describe_fact(literal) for literal in proof if literal >= 0],
            "unless": [self._describe_fact(event) for event in negated_events],
        }

    def _find_decisive_facts(
        self, proofs_by_gate: dict[int, _RankedProofs], *, estimate: bool
    ) -> dict[int, list[dict[str, Any]]]:
        """List each gate's uncertain facts by influence, with its probability given each verdict.

        The influence is the absolute covariance of the fact and the gate, which is proportional
        to the expected change that a verdict makes in the gate's probability.
        """
        pairs = []
        for gate, proofs in proofs_by_gate.items():
            events = dict.fromkeys(self._iterate_events(proofs))
            uncertain = (event for event in events if self._events.probabilities[event] < 1)
            pairs += [(gate, event) for event in islice(uncertain, _MAX_CANDIDATE_FACTS)]
        answer_gates, fact_events = np.array(pairs, np.int64).reshape(-1, 2).T
        prefixes = np.append(np.full(len(pairs), TRUE), answer_gates)
        fact_and_joint_gates = self._circuit.add_gates(
            prefixes, OperandKind.EVENT, np.tile(fact_events, 2)
        )
        bounds = self._evaluator.compute_probabilities(
            np.append(fact_and_joint_gates, answer_gates), estimate=estimate
        )
        p_fact, p_joint, p_answer = bounds.probability.reshape(3, -1)
        is_usable = (p_fact > 0) & (p_fact < 1)
        if not estimate:
            is_usable &= (bounds.low == bounds.high).reshape(3, -1).all(axis=0)
        covariances = np.abs(p_joint - p_answer * p_fact).round(_INFLUENCE_DIGITS)
        influences = np.where(is_usable, covariances, 0)

        facts_by_gate: dict[int, list[dict[str, Any]]] = {gate: [] for gate in proofs_by_gate}
        for row in np.argsort(-influences, kind="stable")[: np.count_nonzero(influences)].tolist():
            conditionals = (
                p_joint[row] / p_fact[row],
                (p_answer[row] - p_joint[row]) / (1 - p_fact[row]),
            )
            if_true, if_false = np.clip(conditionals, 0, 1).tolist()
            gate, event = pairs[row]
            fact = self._describe_fact(event) | {"if_true": if_true, "if_false": if_false}
            facts_by_gate[gate].append(fact)
        return facts_by_gate

    def _describe_fact(self, event: int) -> dict[str, Any]:
        edge_type, subject, relation, object_ = self._events.edge_keys[event]
        return {
            "subject": subject,
            "relation": relation,
            "object": object_,
            "probability": self._events.probabilities[event],
            "predicted": edge_type == PREDICTED,
        }
