"""A base model trained without one fold, which scores triples that it did not see.

`queries` has rows of (anchor, directed relation, answer), unless stated otherwise.
"""

from concurrent.futures import Executor
from typing import NamedTuple, Protocol

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, build_queries
from kgstore.learning.audit.negative_sampling import NegativeSampler
from kgstore.learning.evaluation.ranks import split_into_blocks
from kgstore.learning.graph.adjacency import HUB_DEGREE
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.ranking import feature_columns as columns
from kgstore.learning.ranking.features import Featurizer
from kgstore.learning.ranking.queries import decode_query_keys, encode_query_keys

# The numbers of hard negatives: by embedding score, and by path rules.
_TRAINING_CANDIDATE_COUNTS = (24, 8)
_SCORING_CANDIDATE_COUNTS = (6, 2)
_MASKED_LOG_ODDS = -30.0
_PRIOR_FACT_COUNT = 2
_SIGNAL_COLUMNS = [
    *columns.locate_side_columns(
        columns.EMBEDDING_SCORE,
        columns.CONSTANT_CONFIDENCE_TOP,
        columns.ANSWER_COUNT,
        columns.ANCHOR_DEGREE,
    ),
    columns.PATH_CONFIDENCE_TOP,
]


class TripleScorer(Protocol):
    """Maps features, of shape (queries, candidates, features), to log-odds."""

    def score_with_ranker(self, features: Floats, relations: Ints) -> Floats:
        """Return the log-odds of being a held-out fact, of shape (queries, candidates)."""

    def score_with_discriminator(self, features: Floats, triples: Ints) -> Floats:
        """Return the log-odds of being a fact and not a corrupted one, of shape (triples,)."""


class FoldScores(NamedTuple):
    """A fold model's scores, with a row for each triple."""

    signals: Floats
    """With the columns of `calibration.feature_keys.SIGNALS`."""
    preferred_objects: Ints
    """The best other object if it outscores the triple's, and otherwise -1."""


class FoldModel:
    """Builds candidate sets and scores triples with a base model trained on `training_triples`.

    With `by_pairs`, whole entity pairs are held out, so no held-out answer is adjacent to its
    anchor. Adjacent entities are then excluded as negatives too, or adjacency would leak the label.
    """

    def __init__(
        self,
        featurizer: Featurizer,
        training_triples: Ints,
        rng: np.random.Generator,
        *,
        by_pairs: bool,
    ) -> None:
        self.featurizer = featurizer
        self._degrees = featurizer.graph.degrees
        self._entity_count = len(self._degrees)
        self._relation_count = featurizer.graph.directed_count // 2
        self._unseen_entities = np.flatnonzero(self._degrees == 0)
        self._training_answers = KnownAnswers(training_triples, self._relation_count)
        # Adjacent pairs are indexed as the answers of a single symmetric relation, number 0.
        pairs = (training_triples if by_pairs else training_triples[:0]).astype(np.int64)
        pairs[:, 1] = 0
        self._neighbors = KnownAnswers(np.concatenate([pairs, pairs[:, ::-1]]), 1)
        self.sampler = NegativeSampler(
            training_triples, self._entity_count, self._relation_count, rng
        )

    def is_scorable(self, triples: Ints) -> Bools:
        """Mark the triples whose entities and relation all occur in the training triples."""
        query_counts = np.bincount(self.featurizer.graph.relation, minlength=self._relation_count)
        has_entities = (self._degrees[triples[:, ::2]] > 0).all(axis=1)
        return np.asarray(has_entities & (query_counts[triples[:, 1]] > 0))

    def estimate_cardinality_likelihood(self, triples: Ints) -> Floats:
        """Estimate how often a true fact has other answers to a query, where this triple does.

        The result is the lower value of the triple's two queries, and 1 if neither has an answer.
        It is available even for a triple that is not scorable.
        """
        graph, answer_counts = self.featurizer.graph, self.featurizer.graph.answer_counts
        shared_counts = np.where(answer_counts > 1, answer_counts, 0)
        totals = np.bincount(graph.relation, answer_counts, graph.directed_count)
        shared_totals = np.bincount(graph.relation, shared_counts, graph.directed_count)
        shared_fractions = (shared_totals + _PRIOR_FACT_COUNT) / (totals + _PRIOR_FACT_COUNT)
        anchors, relations, _ = build_queries(triples, self._relation_count).T
        has_answer = graph.find_queries(anchors, relations) >= 0
        likelihoods = np.where(has_answer, shared_fractions[relations], 1)
        return np.asarray(likelihoods.reshape(2, -1).min(axis=0))

    def is_valid_negative(
        self, queries: Ints, candidates: Ints, true_answers: KnownAnswers
    ) -> Bools:
        """Mark the false `candidates` that only their features distinguish from a held-out fact."""
        anchors, relations = queries[:, 0], queries[:, 1]
        is_true = true_answers.contains_answers(anchors, relations, candidates)
        is_adjacent = self._neighbors.contains_answers(anchors, np.zeros_like(anchors), candidates)
        is_seen = (candidates >= 0) & (self._degrees[candidates] > 0)
        return np.asarray(is_seen & ~is_true & ~is_adjacent)

    def drop_hub_queries(self, queries: Ints) -> Ints:
        """Drop the queries of hubs, which traverse the whole graph, unless that leaves none."""
        remaining: Ints = queries[self._degrees[queries[:, 0]] <= HUB_DEGREE]
        return remaining if len(remaining) else queries

    def build_candidate_sets(
        self,
        queries: Ints,
        sampled_negatives: Ints,
        true_answers: KnownAnswers,
        pool: Executor,
        *,
        add_hard_negatives: bool,
    ) -> tuple[Floats, Ints]:
        """Return the features and the candidates: each query's answer, then negatives or -1.

        `sampled_negatives` has shape (queries, negatives).
        """

        def build_block(rows: Ints) -> tuple[Floats, Ints]:
            block, negatives = queries[rows], sampled_negatives[rows]
            if add_hard_negatives:
                hard = self._select_hard_negatives(block, true_answers, *_TRAINING_CANDIDATE_COUNTS)
                negatives = np.column_stack([hard, negatives])
            negatives.sort()
            is_duplicate = np.diff(negatives, prepend=-1) == 0
            negatives[is_duplicate | ~self.is_valid_negative(block, negatives, true_answers)] = -1
            anchors, relations, answers = block.T
            candidates = np.column_stack([answers, negatives])
            return self.featurizer.compute_features(anchors, relations, candidates), candidates

        blocks = split_into_blocks(np.arange(len(queries)), self._entity_count)
        features, candidates = zip(*pool.map(build_block, blocks), strict=True)
        return np.concatenate(features), np.concatenate(candidates)

    def score_triples(self, triples: Ints, scorer: TripleScorer, pool: Executor) -> FoldScores:
        """Score each triple alone, and against the best other objects and other subjects."""
        triple_scores = self._score_individually(triples, scorer, pool)
        log_odds, other_signals = triple_scores[:, :1], triple_scores[:, 1:]
        queries = build_queries(triples, self._relation_count)
        alternatives, alternative_log_odds = self._score_alternatives(queries, scorer, pool)

        # By triple and side: the log of its softmax probability among the alternatives.
        alternative_totals = np.logaddexp.reduce(alternative_log_odds, axis=1).reshape(2, -1).T
        margins = log_odds - np.logaddexp(log_odds, alternative_totals)

        tail_rows = np.arange(len(triples))
        best_slots = alternative_log_odds[tail_rows].argmax(axis=1)
        is_outscored = alternative_log_odds[tail_rows, best_slots] > log_odds[:, 0]
        return FoldScores(
            signals=np.column_stack([log_odds, margins, other_signals]),
            preferred_objects=np.where(is_outscored, alternatives[tail_rows, best_slots], -1),
        )

    def _score_individually(self, triples: Ints, scorer: TripleScorer, pool: Executor) -> Floats:
        """Return rows of the ranker's log-odds, the discriminator's, and `_SIGNAL_COLUMNS`."""

        def score_block(block: Ints) -> Floats:
            features = self.featurizer.compute_triple_features(block)
            return np.column_stack(
                [
                    scorer.score_with_ranker(features, block[:, 1]),
                    scorer.score_with_discriminator(features, block),
                    features[:, 0, _SIGNAL_COLUMNS],
                ]
            )

        order = np.argsort(triples[:, 1], kind="stable")
        scores = np.concatenate(list(pool.map(score_block, split_into_blocks(triples[order]))))
        return scores[np.argsort(order)]

    def _score_alternatives(
        self, queries: Ints, scorer: TripleScorer, pool: Executor
    ) -> tuple[Ints, Floats]:
        """Return the best other answers to each query, and the ranker's log-odds for them."""

        def score_block(block: Ints) -> tuple[Ints, Floats]:
            anchors, relations = block.T
            candidates = self._select_hard_negatives(
                block, self._training_answers, *_SCORING_CANDIDATE_COUNTS
            )
            features = self.featurizer.compute_features(anchors, relations, candidates)
            return candidates, scorer.score_with_ranker(features, relations % self._relation_count)

        entity_count = self._entity_count
        keys, key_indices = np.unique(encode_query_keys(queries, entity_count), return_inverse=True)
        blocks = split_into_blocks(decode_query_keys(keys, entity_count), entity_count)
        candidate_blocks, log_odds_blocks = zip(*pool.map(score_block, blocks), strict=True)
        candidates = np.concatenate(candidate_blocks)[key_indices]
        log_odds = np.concatenate(log_odds_blocks)[key_indices]
        log_odds[(candidates < 0) | (candidates == queries[:, 2:])] = _MASKED_LOG_ODDS
        return candidates, log_odds

    def _select_hard_negatives(
        self, queries: Ints, known_answers: KnownAnswers, embedding_count: int, rule_count: int
    ) -> Ints:
        anchors, relations = queries[:, 0], queries[:, 1]
        excluded_answers = [
            known_answers.find_answers(anchors, relations),
            self._neighbors.find_answers(anchors, np.zeros_like(anchors)),
        ]
        candidates, _ = self.featurizer.select_candidates(
            anchors,
            relations,
            excluded_answers,
            self._unseen_entities,
            embedding_count=embedding_count,
            rule_count=rule_count,
        )
        return candidates
