"""Searching for rules that enumeration of short paths misses: long, conjunctive or negated."""

import logging
from concurrent.futures import Executor
from itertools import islice

import numpy as np

from kgstore.arrays import Ints, expand_ranges
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.path_finder import estimate_path_counts
from kgstore.learning.rules.long_paths import MAX_BODY_LENGTH, LongPathSearch
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.paths import PathRules
from kgstore.learning.rules.refinement import refine_rule
from kgstore.learning.rules.syntax import LogicRule

logger = logging.getLogger(__name__)

_MIN_CONFIDENCE = 0.5
_MIN_CONFIDENCE_GAIN = 0.15
_MAX_REFINABLE_CONFIDENCE = 1 - _MIN_CONFIDENCE_GAIN
_MIN_FACTS_PER_RELATION = 30
_SAMPLE_SIZE = 2000
_MAX_REFINED_RULES = 3
_MAX_COVERING_RULES = 10
_MIN_RECALL = 0.1
_MIN_UNCOVERED_FRACTION = 0.2
_REFINEMENT_BUDGET_DIVISOR = 12
_LONG_PATH_BUDGET_FRACTION = 0.9
# Where facts are missing, few trials sample three facts whose long paths are all intact.
_PROMISING_TRIAL_COUNT = 60
_MAX_FIRST_STEPS = 2
_MIN_FIRST_STEP_FRACTION = 0.5
_MIN_FIRST_STEP_Z_SCORE = 4
_MAX_MEAN_THREE_STEP_PATHS = 3000  # For each entity; above this, conditions have two steps.


def search_rules(
    graph: NamedGraph, mined_rules: PathRules, budget: float, pool: Executor, seed: int
) -> list[LogicRule]:
    """Find rules for the facts that no confident one of `mined_rules` covers.

    `budget` is in paths, and is divided among the relations.
    """
    adjacency, relation_count = graph.adjacency, len(graph.relations)
    fact_counts = np.bincount(adjacency.relation, adjacency.answer_counts, relation_count)
    heads = np.flatnonzero(fact_counts[:relation_count] >= _MIN_FACTS_PER_RELATION).tolist()
    *_, three_step_paths = islice(estimate_path_counts(adjacency), 3)
    condition_depth = 3 if three_step_paths.mean() < _MAX_MEAN_THREE_STEP_PATHS else 2

    first_steps = _find_correlated_steps(adjacency)
    has_first_steps = np.array([len(steps) > 0 for steps in first_steps])
    is_promising = has_first_steps[:relation_count] & has_first_steps[relation_count:]
    trial_counts = np.where(is_promising, _PROMISING_TRIAL_COUNT, 1)
    budgets = budget * trial_counts / max(1, trial_counts[heads].sum())

    def search_relation(head: int) -> list[LogicRule]:
        head_rules = mined_rules.select_rows(mined_rules.head == head)
        search = _RelationSearch(graph, head, head_rules, np.random.default_rng([seed, head]))
        head_steps = [first_steps[head], first_steps[head + relation_count]]
        return search.find_rules(condition_depth, budgets[head], trial_counts[head], head_steps)

    logger.info("Searching for long and conjunctive rules for %d relations", len(heads))
    rules = [rule for head_rules in pool.map(search_relation, heads) for rule in head_rules]
    logger.info("Found %d long or conjunctive rules", len(rules))
    return rules


def _find_correlated_steps(graph: Adjacency) -> list[Ints]:
    """List, by directed relation, the steps that most of its anchors have and fewer others have.

    The body of a rule for the relation starts with such a step, and ends with one.
    """
    from scipy.sparse import csr_array

    has_relation = csr_array(
        (np.ones(len(graph.anchor)), (graph.relation, graph.anchor)),
        (graph.directed_count, graph.entity_count),
    )
    cooccurrences = (has_relation @ has_relation.T).tocoo()
    relations, steps = cooccurrences.row, cooccurrences.col
    anchor_counts = has_relation.sum(axis=1)
    # In a step's base rate, an entity counts once for each other relation that it has, since that
    # is how often it is among the anchors of a relation.
    other_anchor_counts = (anchor_counts.sum() - anchor_counts).clip(1)
    base_rates = (cooccurrences.sum(axis=0) - anchor_counts) / other_anchor_counts
    observed, expected = cooccurrences.data / anchor_counts[relations], base_rates[steps]
    variances = (expected * (1 - expected)).clip(1e-9) / anchor_counts[relations]
    z_scores = (observed - expected) / np.sqrt(variances)
    is_correlated = (
        (relations != steps)
        & (observed > _MIN_FIRST_STEP_FRACTION)
        & (z_scores > _MIN_FIRST_STEP_Z_SCORE)
    )
    order = np.flatnonzero(is_correlated)[np.argsort(-z_scores[is_correlated], kind="stable")]
    relations, steps = relations[order], steps[order]
    return [
        steps[relations == relation][:_MAX_FIRST_STEPS] for relation in range(graph.directed_count)
    ]


class _RelationSearch:
    """Sequential covering of a sample of one relation's facts."""

    def __init__(
        self, graph: NamedGraph, head: int, mined_rules: PathRules, rng: np.random.Generator
    ) -> None:
        self._graph = graph
        self._relation = graph.relations[head]
        self._mined_rules = mined_rules
        self._hits = mined_rules.hits.sum(axis=1)
        self._confidence = mined_rules.confidence
        self._rng = rng
        adjacency = graph.adjacency
        queries = np.flatnonzero(adjacency.relation == head)
        offsets = adjacency.edge_offsets
        rows, edges = expand_ranges(offsets[queries], offsets[queries + 1])
        pairs = np.column_stack([adjacency.anchor[queries[rows]], adjacency.target[edges]])
        self._fact_count = len(pairs)
        self._uncovered_pairs = rng.permutation(pairs)[:_SAMPLE_SIZE].astype(np.int64)
        self._sample_size = len(self._uncovered_pairs)

    def find_rules(
        self, condition_depth: int, budget: float, trial_count: int, first_steps: list[Ints]
    ) -> list[LogicRule]:
        """Refine the mined rules, and then search for long paths, until the sample is covered."""
        rows_by_hits = np.argsort(-self._hits, kind="stable")
        is_confident = self._confidence[rows_by_hits] >= _MIN_CONFIDENCE
        confident_rows = rows_by_hits[is_confident][:_MAX_COVERING_RULES]
        for row in confident_rows:
            if self._confidence[row] >= _MAX_REFINABLE_CONFIDENCE:
                self._drop_covered_pairs(self._get_mined_rule(row))
        rules = self._refine_rules(
            rows_by_hits, condition_depth, budget / _REFINEMENT_BUDGET_DIVISOR
        )
        for row in confident_rows:
            self._drop_covered_pairs(self._get_mined_rule(row))
        if not self._is_covered:
            long_path_budget = _LONG_PATH_BUDGET_FRACTION * budget
            rules += self._find_long_rules(long_path_budget, 1 + trial_count, first_steps)
        return rules

    @property
    def _is_covered(self) -> bool:
        return len(self._uncovered_pairs) < _MIN_UNCOVERED_FRACTION * self._sample_size

    def _refine_rules(self, rows: Ints, depth: int, budget_per_rule: float) -> list[LogicRule]:
        """Add conditions to the best of the mined `rows` that have high recall, low confidence."""
        hits, confidence = self._hits, self._confidence
        rows = rows[hits[rows] >= _MIN_RECALL * self._fact_count]
        rows = rows[np.argsort(-(hits * np.sqrt(confidence))[rows], kind="stable")]
        rules: list[LogicRule] = []
        for row in rows[confidence[rows] < _MAX_REFINABLE_CONFIDENCE][:_MAX_REFINED_RULES]:
            if self._is_covered:
                break
            path_rule = self._get_mined_rule(row)
            rule = refine_rule(self._graph, path_rule, depth, budget_per_rule, self._rng)
            min_confidence = max(confidence[row] + _MIN_CONFIDENCE_GAIN, _MIN_CONFIDENCE)
            if not rule.is_path and self._is_reliable(rule, min_confidence):
                if not any(map(rule.is_equivalent, rules)):
                    rules.append(rule)
                self._drop_covered_pairs(rule)
        return rules

    def _find_long_rules(
        self, budget: float, trial_count: int, first_steps: list[Ints]
    ) -> list[LogicRule]:
        """Search for reliable path rules that are longer than the mined ones."""
        min_length = self._mined_rules.body.shape[1] + 1
        if min_length > MAX_BODY_LENGTH:
            return []
        search = LongPathSearch(self._graph.adjacency, min_length, first_steps, self._rng)
        bodies = search.find_bodies(self._uncovered_pairs, budget, trial_count)
        rules = map(self._build_path_rule, bodies)
        return [rule for rule in rules if self._is_reliable(rule, _MIN_CONFIDENCE)]

    def _get_mined_rule(self, row: int) -> LogicRule:
        return self._build_path_rule(self._mined_rules.body[row])

    def _build_path_rule(self, body: Ints) -> LogicRule:
        return LogicRule.from_path(self._relation, self._graph.decode_steps(body))

    def _drop_covered_pairs(self, rule: LogicRule) -> None:
        subjects, objects = self._uncovered_pairs.T
        covered_rows = self._graph.find_satisfying_rows(rule.body, subjects, objects)
        self._uncovered_pairs = np.delete(self._uncovered_pairs, covered_rows, axis=0)

    def _is_reliable(self, rule: LogicRule, min_confidence: float) -> bool:
        counted = self._graph.count_rule(rule)
        return counted.exact and counted.is_trusted and counted.confidence >= min_confidence
