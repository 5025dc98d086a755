"""The ranker's training data: candidate sets of queries, labeled with held-out facts."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, build_queries
from kgstore.learning.evaluation.ranks import split_into_blocks
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.graph.snapshot import FOLD_COUNT, FactArrays
from kgstore.learning.ranking.feature_columns import FEATURE_COUNT
from kgstore.learning.ranking.features import (
    EMBEDDING_CANDIDATE_COUNT,
    RULE_CANDIDATE_COUNT,
    Featurizer,
)
from kgstore.learning.ranking.queries import find_answer_indices, sample_queries

_RANDOM_NEGATIVE_COUNT = 4  # per query, so that the ranker also learns from easy negatives
_CALIBRATION_BATCH_SIZE = 4096  # queries
_NEGATIVE_QUERIES_PER_FACT = 0.7
_MIN_BUDGETED_FACTS = 4000
_HASH_MULTIPLIER, _HASH_SHIFT = 0x2545F4914F6CDD1D, 40


class RankerExamples(NamedTuple):
    """Labeled candidate sets. Every field has a row for each query."""

    features: Floats
    """Shape (queries, candidates, features)."""
    is_valid: Bools
    """Shape (queries, candidates): false for padding."""
    labels: Floats
    """Shape (queries, candidates): the weight of a held-out fact, or 0 for a negative."""
    folds: Ints
    """Shape (queries, candidates): the network that does not train on the triple.

    A triple has the same fold wherever it occurs.
    """
    relations: Ints
    """The relation, without its direction."""
    query_weights: Floats
    """The number of `infer`'s queries that this one represents."""
    log_odds_offsets: Floats
    """The log of the ratio of its graph's held-out rate to the assumed missing rate."""
    held_out_counts: Ints
    """The number of held-out answers, whether or not they are candidates."""

    @property
    def query_count(self) -> int:
        return len(self.relations)

    @classmethod
    def from_batches(cls, batches: Iterable[RankerExamples]) -> RankerExamples:
        """Concatenate the queries of one or more batches."""
        return cls._make(map(np.concatenate, zip(*batches, strict=True)))

    def select_queries(self, rows: Ints | slice) -> RankerExamples:
        """Index every field with `rows`."""
        return RankerExamples._make(array[rows] for array in self)


class ExampleBuilder:
    """Samples queries on the featurizer's graph, and labels their candidates with `held_out`."""

    def __init__(
        self,
        featurizer: Featurizer,
        held_out: FactArrays,
        known_answers: KnownAnswers,
        missing_rate: float,
        seed: int,
    ) -> None:
        self._featurizer, self._held_out, self._known_answers = featurizer, held_out, known_answers
        self._relation_count = featurizer.graph.directed_count // 2
        self._held_out_queries = build_queries(held_out.triples, self._relation_count)
        fact_count = len(featurizer.graph.target) / 2
        held_out_rate = max(1, len(held_out.triples)) / fact_count
        self._log_odds_offset = np.log(held_out_rate / missing_rate)
        self._rng = np.random.default_rng(seed)

    def build_training_examples(self, max_queries: int, pool: Executor) -> RankerExamples:
        """Sample up to `max_queries` head and tail queries with held-out answers, and negatives."""
        fact_count = min(max_queries, max(_MIN_BUDGETED_FACTS, len(self._held_out.triples)))
        negative_count = int(_NEGATIVE_QUERIES_PER_FACT * fact_count)
        queries, query_weights = sample_queries(
            self._featurizer, self._held_out_queries, max_queries, negative_count, self._rng
        )
        return self._build_examples(queries, query_weights, pool)

    def generate_calibration_examples(
        self, max_queries: int, pool: Executor
    ) -> Iterator[RankerExamples]:
        """Yield a sample of `infer`'s queries in batches, since it is too large for memory."""
        tail_queries = self._held_out_queries[: len(self._held_out.triples)]
        queries, query_weights = sample_queries(
            self._featurizer, tail_queries, max_queries, max_queries, self._rng
        )
        inferred_rows = np.flatnonzero(query_weights > 0)
        for start in range(0, len(inferred_rows), _CALIBRATION_BATCH_SIZE):
            rows = inferred_rows[start : start + _CALIBRATION_BATCH_SIZE]
            yield self._build_examples(queries[rows], query_weights[rows], pool)

    def _build_examples(
        self, queries: Ints, query_weights: Floats, pool: Executor
    ) -> RankerExamples:
        """Select, featurize and label the candidates of rows of (anchor, directed relation)."""
        held_out, relation_count = self._held_out, self._relation_count
        candidates, features = self._featurize_queries(queries, pool)
        entity_count = len(self._featurizer.graph.degrees)
        answers = find_answer_indices(queries, candidates, self._held_out_queries, entity_count)
        # The appended zero serves index -1: the negatives.
        labels = np.append(np.tile(held_out.weights, 2), 0).astype(np.float32)[answers]
        answer_folds = np.append(np.tile(held_out.folds, 2), 0).astype(np.int8)[answers]
        negative_folds = _hash_to_folds(queries, candidates, relation_count)
        answered_rows, _ = KnownAnswers(held_out.triples, relation_count).find_answers(*queries.T)
        return RankerExamples(
            features,
            is_valid=candidates >= 0,
            labels=labels,
            folds=np.where(answers >= 0, answer_folds, negative_folds),
            relations=queries[:, 1] % relation_count,
            query_weights=query_weights.astype(np.float32),
            log_odds_offsets=np.full(len(queries), self._log_odds_offset, np.float32),
            held_out_counts=np.bincount(answered_rows, minlength=len(queries)),
        )

    def _featurize_queries(self, queries: Ints, pool: Executor) -> tuple[Ints, Floats]:
        """Return each query's candidates, followed by random negatives, and their features."""
        featurizer = self._featurizer
        entity_count = len(featurizer.graph.degrees)
        negatives = _sample_random_negatives(len(queries), entity_count, self._rng)
        selected_count = min(EMBEDDING_CANDIDATE_COUNT, entity_count) + RULE_CANDIDATE_COUNT
        candidates = np.empty((len(queries), selected_count + negatives.shape[1]), np.int64)
        features = np.empty((*candidates.shape, FEATURE_COUNT), np.float32)

        def fill_block(rows: Ints) -> None:
            anchors, relations = queries[rows].T
            known = self._known_answers.find_answers(anchors, relations)
            selected, scores = featurizer.select_candidates(anchors, relations, [known])
            is_duplicate = (negatives[rows, :, None] == selected[:, None, :]).any(axis=2)
            is_known = np.take_along_axis(scores, negatives[rows], axis=1) == -np.inf
            usable_negatives = np.where(is_duplicate | is_known, -1, negatives[rows])
            candidates[rows] = np.column_stack([selected, usable_negatives])
            features[rows] = featurizer.compute_features(anchors, relations, candidates[rows])

        list(pool.map(fill_block, split_into_blocks(np.arange(len(queries)), entity_count)))
        return candidates, features


def _hash_to_folds(queries: Ints, candidates: Ints, relation_count: int) -> Ints:
    """Assign each candidate triple a fold that does not depend on the query's direction."""
    anchors, relations = queries[:, :1], queries[:, 1:] % relation_count
    symmetric_keys = (anchors + 1) * (candidates + 1) + anchors + candidates
    hashes = (symmetric_keys * relation_count + relations) * _HASH_MULTIPLIER
    folds: Ints = ((hashes >> _HASH_SHIFT) % FOLD_COUNT).astype(np.int8)
    return folds


def _sample_random_negatives(query_count: int, entity_count: int, rng: np.random.Generator) -> Ints:
    """Sample distinct entities for each query: one from each of several index ranges."""
    range_count = min(_RANDOM_NEGATIVE_COUNT, entity_count)
    bounds = np.linspace(0, entity_count, range_count + 1).astype(int)
    return rng.integers(bounds[:-1], bounds[1:], (query_count, range_count))
