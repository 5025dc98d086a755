"""Link prediction without embeddings: the ablation that measures the rules' contribution.

Rules overlap, so the sum of their confidences ranks poorly. A ranker combines them instead.
"""

import numpy as np

from kgstore.arrays import Floats, Ints, build_queries
from kgstore.kernels import open_thread_pool
from kgstore.learning.evaluation.ranks import map_blocks
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.graph.snapshot import FOLD_COUNT
from kgstore.learning.graph.top_k import select_top_k
from kgstore.learning.ranking import feature_columns as columns
from kgstore.learning.ranking.examples import RankerExamples
from kgstore.learning.ranking.predictor import LinkPredictor, promote_candidates
from kgstore.learning.ranking.queries import decode_query_keys, encode_query_keys
from kgstore.learning.ranking.ranker import Ranker
from kgstore.learning.ranking.ranker_training import train_ranker
from kgstore.learning.rules.scoring import RuleScorer
from kgstore.learning.rules.syntax import SMOOTHING_TRIES

_CANDIDATE_COUNT = 48
_MIN_TRAINING_QUERIES, _MAX_TRAINING_QUERIES = 400, 8000
_PRIOR_WEIGHT = 0.05
_PRIOR_EPSILON, _SCORE_EPSILON = 1e-4, 1e-3


def _build_rule_feature_mask() -> Floats:
    """Return 1 for each feature that is computed from rules, and 0 for the others."""
    mask = np.zeros(columns.FEATURE_COUNT, np.float32)
    mask[: columns.DIRECT_EDGE_COUNT] = 1
    side_columns = columns.locate_side_columns(
        *columns.CONSTANT_CONFIDENCE_COLUMNS,
        columns.CONSTANT_RULE_COUNT,
        *columns.PATH_PCA_COLUMNS,
        *columns.WALK_COLUMNS,
    )
    mask[side_columns] = 1
    return mask


_RULE_FEATURE_MASK = _build_rule_feature_mask()


class RulesOnlyPredictor:
    """Ranks by a predictor's rules: with `ranker`, or else by the best rule that applies."""

    def __init__(self, predictor: LinkPredictor, ranker: Ranker | None = None) -> None:
        from scipy.sparse import csr_array

        self._predictor, self._ranker = predictor, ranker
        graph, index = predictor.graph, predictor.featurizer.index
        self._scorer = RuleScorer(graph, index.path_index, index.constant_rules)
        self._relation_count = graph.directed_count // 2
        edge_relations = np.repeat(graph.relation, graph.answer_counts)
        query_counts = np.bincount(graph.relation)[edge_relations] + SMOOTHING_TRIES
        self._priors = csr_array(
            (graph.weight / query_counts, (edge_relations, graph.target)),
            (graph.directed_count, len(graph.degrees)),
            np.float32,
        )
        """By directed relation r and entity c: the confidence of r(X, c) with an empty body."""

    def score_all(self, anchors: Ints, relations: Ints) -> Floats:
        """Return scores of shape (queries, entities)."""
        scores = self._score_by_best_rule(anchors, relations)
        if self._ranker is None:
            return scores
        candidates = self._select_supported_entities(anchors, relations, scores)
        features = self._compute_features(anchors, relations, scores, candidates)
        log_odds = self._ranker.predict_log_odds(features, relations % self._relation_count)
        known = self._predictor.known_answers.find_answers(anchors, relations)
        return promote_candidates(scores, candidates, log_odds, known)

    def fit_ranker(self, held_out: Ints) -> Ranker | None:
        """Train a ranker on triples that the graph lacks, or return None if they are too few."""
        queries = np.random.default_rng(0).permutation(
            build_queries(held_out, self._relation_count)
        )
        if len(queries) < _MIN_TRAINING_QUERIES:
            return None
        queries = queries[:_MAX_TRAINING_QUERIES]
        queries = queries[np.argsort(queries[:, 1], kind="stable")]
        held_out_answers = KnownAnswers(held_out, self._relation_count)
        batches = map_blocks(
            lambda block: self._build_examples(block, held_out_answers),
            queries,
            len(self._predictor.is_present),
        )
        examples = RankerExamples.from_batches(batches)
        batches.clear()  # Frees their memory.
        with open_thread_pool() as pool:
            return train_ranker(examples, self._relation_count, pool, seed=0)

    def _build_examples(self, queries: Ints, held_out_answers: KnownAnswers) -> RankerExamples:
        """Label one answer in each row of `queries`, and mask the other held-out answers."""
        entity_count = len(self._predictor.is_present)
        keys, key_indices = np.unique(encode_query_keys(queries, entity_count), return_inverse=True)
        anchors, relations = decode_query_keys(keys, entity_count).T
        scores = self._score_by_best_rule(anchors, relations)
        candidates = self._select_supported_entities(anchors, relations, scores)
        features = self._compute_features(anchors, relations, scores, candidates)

        anchors, relations, answers = queries.T
        features, candidates = features[key_indices], candidates[key_indices]
        is_answer = candidates == answers[:, None]
        is_held_out = held_out_answers.contains_answers(anchors, relations, candidates)
        return RankerExamples(
            features,
            is_valid=is_answer | ((candidates >= 0) & ~is_held_out),
            labels=is_answer.astype(np.float32),
            folds=((anchors[:, None] + candidates) % FOLD_COUNT).astype(np.int8),
            relations=relations % self._relation_count,
            query_weights=np.ones(len(queries), np.float32),
            log_odds_offsets=np.zeros(len(queries), np.float32),
            held_out_counts=np.ones(len(queries), int),
        )

    def _score_by_best_rule(self, anchors: Ints, relations: Ints) -> Floats:
        scores = self._scorer.score_all(anchors, relations)
        priors = self._priors[relations].tocoo()
        scores[priors.row, priors.col] += _PRIOR_WEIGHT * priors.data
        return scores

    def _select_supported_entities(self, anchors: Ints, relations: Ints, scores: Floats) -> Ints:
        """Return each query's top unknown entities with a positive score, padded with -1."""
        eligible_scores = np.where(scores > 0, scores, -np.inf)
        eligible_scores[self._predictor.known_answers.find_answers(anchors, relations)] = -np.inf
        candidates = np.empty((len(anchors), _CANDIDATE_COUNT), np.int32)
        for query_scores, query_candidates in zip(eligible_scores, candidates, strict=True):
            select_top_k(query_scores, query_candidates)
        return candidates

    def _compute_features(
        self, anchors: Ints, relations: Ints, scores: Floats, candidates: Ints
    ) -> Floats:
        """Return the rule features, then the prior, the best rule's score and the direction."""
        features = self._predictor.featurizer.compute_features(anchors, relations, candidates)
        relations = np.broadcast_to(relations[:, None], candidates.shape)
        priors = self._priors[relations.ravel(), candidates.clip(0).ravel()]
        candidate_scores = np.take_along_axis(scores, candidates, axis=1)
        extra_features = [
            np.log(_PRIOR_EPSILON + priors.reshape(candidates.shape)),
            np.log(_SCORE_EPSILON + candidate_scores),
            candidate_scores,
            relations >= self._relation_count,
        ]
        return np.concatenate(
            [features * _RULE_FEATURE_MASK, np.stack(extra_features, axis=2)],
            axis=2,
            dtype=np.float32,
        )
