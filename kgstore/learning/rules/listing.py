"""Looking up mined rules: the most confident ones, and those that derive a triple."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints, expand_ranges, find_sorted_indices
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.walk import PathBuffer, allocate_path_buffer, enumerate_paths
from kgstore.learning.rules.constants import ConstantRules
from kgstore.learning.rules.paths import PathIndex, PathRules, select_rules
from kgstore.learning.rules.syntax import Condition, LogicRule, Step

type Term = str | int
"""A variable's name, or an entity's index."""
type Atom = tuple[Term, int, Term]
"""A subject, a relation's index and an object."""

_INNER_VARIABLES = "ABCDEFGHIJ"


class Clause(NamedTuple):
    """A mined rule as atoms, with its counts at training time."""

    head: Atom
    body: list[Atom]
    hits: float
    tries: float
    confidence: float

    def to_rule(self, entities: Sequence[str], relations: Sequence[str]) -> LogicRule:
        """Convert the indices to the names in `entities` and `relations`."""

        def build_condition(atoms: list[Atom]) -> Condition:
            steps = []
            term: Term = "X"
            for subject, relation, object_ in atoms:
                backward = subject != term
                steps.append(Step(relations[relation], backward))
                term = subject if backward else object_
            entity = None if isinstance(term, str) else entities[term]
            return Condition(tuple(steps), joins=term == "Y", entity=entity)

        return LogicRule(build_condition([self.head]), (build_condition(self.body),))


class Grounding(NamedTuple):
    """A rule, and facts that satisfy its body."""

    clause: Clause
    facts: list[Atom]


class RuleCatalog:
    """A model's path rules and constant rules, over a graph."""

    def __init__(
        self,
        graph: Adjacency,
        path_rules: PathRules,
        path_index: PathIndex,
        constant_rules: ConstantRules,
    ) -> None:
        self._graph = graph
        self._path_rules = path_rules
        self._path_index = path_index
        self._constant_rules = constant_rules
        self._relation_count = graph.directed_count // 2
        self._query_keys = graph.query_keys
        self._degrees = graph.degrees

    def list_top_rules(
        self, relation: int | None, top: int, *, with_constants: bool
    ) -> list[Clause]:
        """Return the `top` most confident rules for `relation`, or for any if it is None."""
        path_rules = self._path_rules
        rules = np.flatnonzero((path_rules.head == relation) | (relation is None))
        top_rules = rules[_argsort_top(path_rules.confidence[rules], top)]
        clauses = [self._build_path_clause(rule) for rule in top_rules]
        if with_constants:
            clauses += self._list_top_constant_rules(relation, top)
        return sorted(clauses, key=lambda clause: -clause.confidence)[:top]

    def find_groundings(
        self, subject: int, relation: int, object_: int, top: int
    ) -> list[Grounding]:
        """Return the `top` most confident rules that derive a triple, with one grounding each."""
        groundings = [
            *self._ground_path_rules(subject, relation, object_, top),
            *self._ground_constant_rules(subject, relation, object_, top),
            *self._ground_constant_rules(object_, relation + self._relation_count, subject, top),
        ]
        return sorted(groundings, key=lambda grounding: -grounding.clause.confidence)[:top]

    def _list_top_constant_rules(self, relation: int | None, top: int) -> list[Clause]:
        """Return the most confident constant rules, omitting those whose constant has no facts."""
        constant_rules = self._constant_rules
        anchors, relations = np.divmod(constant_rules.query_key, self._graph.directed_count)
        has_facts = self._degrees[anchors] > 0
        has_relation = (relations % self._relation_count == relation) | (relation is None)
        heads = constant_rules.heads
        rules = np.flatnonzero((has_facts & has_relation)[heads] & has_facts[constant_rules.body])
        top_rules = rules[_argsort_top(constant_rules.compute_confidence(rules), top)]
        return [self._build_constant_clause(heads[rule], rule, "X") for rule in top_rules]

    def _ground_path_rules(
        self, subject: int, relation: int, object_: int, top: int
    ) -> list[Grounding]:
        """Ground each of the most confident path rules with its most probable path."""
        index, paths = self._path_index, allocate_path_buffer()
        node_states, rule_by_node = index.allocate_selection()
        select_rules(index, relation, node_states, rule_by_node)
        end_mask = np.zeros(self._graph.entity_count, bool)
        end_mask[object_] = True
        count = enumerate_paths(self._graph, index.trie, node_states, 0, subject, end_mask, paths)
        rule_by_path = rule_by_node[paths.body[:count]]
        matches = np.flatnonzero((paths.end[:count] == object_) & (rule_by_path >= 0))
        matches = matches[np.argsort(-paths.probabilities[matches].prod(axis=1), kind="stable")]
        rules, first_matches = np.unique(rule_by_path[matches], return_index=True)
        best_paths = matches[first_matches]
        return [
            Grounding(self._build_path_clause(rules[row]), self._trace_path(paths, best_paths[row]))
            for row in _argsort_top(index.confidence[rules], top)
        ]

    def _trace_path(self, paths: PathBuffer, path: int) -> list[Atom]:
        """Return the facts along `path`, from its start."""
        facts = []
        while path:
            parent = paths.parent[path]
            relation = self._path_index.trie.relation[paths.body[path]]
            facts.append(self._build_atom(int(paths.end[parent]), relation, int(paths.end[path])))
            path = parent
        return facts[::-1]

    def _ground_constant_rules(
        self, anchor: int, relation: int, answer: int, top: int
    ) -> list[Grounding]:
        """Ground the rules whose head is the query (`anchor`, `relation`), with X as `answer`."""
        graph, constant_rules = self._graph, self._constant_rules
        head_key = np.array([anchor * graph.directed_count + relation])
        heads = find_sorted_indices(constant_rules.query_key, head_key)
        if heads[0] < 0:
            return []
        offsets = constant_rules.rule_offsets
        _, rules = expand_ranges(offsets[heads], offsets[heads + 1])
        answer_edges = slice(*graph.edge_offsets[graph.query_offsets[answer : answer + 2]])
        answered_keys = self._query_keys[graph.reverse_query[answer_edges]]
        rules = rules[np.isin(constant_rules.query_key[constant_rules.body[rules]], answered_keys)]
        return [
            Grounding(
                self._build_constant_clause(heads[0], rule, "X"),
                self._build_constant_clause(heads[0], rule, answer).body,
            )
            for rule in rules[_argsort_top(constant_rules.compute_confidence(rules), top)]
        ]

    def _build_atom(self, source: Term, directed_relation: np.integer, target: Term) -> Atom:
        backward, relation = divmod(int(directed_relation), self._relation_count)
        return (target, relation, source) if backward else (source, relation, target)

    def _build_path_clause(self, rule: np.integer) -> Clause:
        path_rules = self._path_rules
        steps = path_rules.body[rule][path_rules.body[rule] >= 0]
        terms = ["X", *_INNER_VARIABLES[: len(steps) - 1], "Y"]
        return Clause(
            head=("X", int(path_rules.head[rule]), "Y"),
            body=[
                self._build_atom(terms[index], step, terms[index + 1])
                for index, step in enumerate(steps)
            ],
            hits=float(path_rules.hits[rule].sum()),
            tries=float(path_rules.tries[rule].sum()),
            confidence=float(self._path_index.confidence[rule]),
        )

    def _build_constant_clause(self, head: np.integer, rule: np.integer, answer: Term) -> Clause:
        constant_rules = self._constant_rules
        body = constant_rules.body[rule]

        def build_query_atom(query: np.integer) -> Atom:
            anchor, relation = divmod(constant_rules.query_key[query], self._graph.directed_count)
            return self._build_atom(int(anchor), relation, answer)

        return Clause(
            head=build_query_atom(head),
            body=[build_query_atom(body)],
            hits=float(constant_rules.hits[rule]),
            tries=float(constant_rules.query_size[body]),
            confidence=float(constant_rules.compute_confidence(np.array([rule]))[0]),
        )


def _argsort_top(values: Floats, top: int) -> Ints:
    """Return the indices of the `top` highest `values`, highest first; ties keep their order."""
    return np.argsort(-values, kind="stable")[:top]
