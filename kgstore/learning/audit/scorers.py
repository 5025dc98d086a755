"""The audit's two networks, and their training on held-out facts.

The ranker selects a query's answer among hard negatives. The discriminator distinguishes a fact
from a corrupted one, which needs other evidence: a true answer is often not the top-ranked one.
"""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints, build_queries
from kgstore.learning.audit.fold_model import FoldModel
from kgstore.learning.audit.negative_sampling import NegativeSampler
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.graph.snapshot import FOLD_COUNT
from kgstore.learning.ranking.examples import RankerExamples
from kgstore.learning.ranking.ranker import Ranker
from kgstore.learning.ranking.ranker_training import DEFAULT_BATCH_SIZE, train_ranker

_RANKER_NEGATIVE_COUNT = 24
_DISCRIMINATOR_NEGATIVE_COUNT = 3
_DISCRIMINATOR_QUERY_WEIGHT = 20  # raises the weight of the logistic loss
_DISCRIMINATOR_BATCHES_PER_EPOCH, _DISCRIMINATOR_MAX_BATCH_SIZE = 200, 256
_DISCRIMINATOR_OFFSET = 5.0  # a network's initial log-odds assume that positives are rare


class AuditScorers(NamedTuple):
    """Scores the triples of one fold with the networks that did not train on it."""

    ranker: Ranker
    discriminator: Ranker
    sampler: NegativeSampler
    fold: int | None
    """None if the triples are in no training fold."""

    def score_with_ranker(self, features: Floats, relations: Ints) -> Floats:
        """Return the log-odds of being a held-out fact, of shape (queries, candidates)."""
        if self.fold is None:
            return self.ranker.predict_log_odds(features, relations)
        return self.ranker.predict_out_of_fold(features, relations, self.fold % FOLD_COUNT)

    def score_with_discriminator(self, features: Floats, triples: Ints) -> Floats:
        """Return the log-odds of being a fact. `features` has shape (triples, 1, features)."""
        features = _append_sampling_features(features, triples[:, None], self.sampler)
        folds = _assign_network_folds(triples, self.fold)
        log_odds = np.empty(len(triples), np.float32)
        for fold in np.unique(folds):
            is_in_fold = folds == fold
            log_odds[is_in_fold] = self.discriminator.predict_out_of_fold(
                features[is_in_fold], triples[is_in_fold, 1], fold
            )[:, 0]
        return log_odds + _DISCRIMINATOR_OFFSET


class HeldOutFold(NamedTuple):
    """A fold model and facts that it did not see, from which the scorers' examples are built."""

    model: FoldModel
    triples: Ints
    """In random order."""
    fold: int | None
    """None if there are too few folds to give each network one."""


@dataclass
class ScorerTrainer:
    """Trains the ranker and the discriminator. `true_answers` are never used as negatives."""

    true_answers: KnownAnswers
    relation_count: int
    rng: np.random.Generator
    pool: Executor
    seed: int

    def fit_ranker(self, folds: Iterable[HeldOutFold]) -> Ranker:
        """Train on both queries of each held-out fact, against hard and sampled negatives."""
        examples = RankerExamples.from_batches(map(self._build_ranker_examples, folds))
        return train_ranker(examples, self.relation_count, self.pool, self.seed)

    def fit_discriminator(self, folds: Iterable[HeldOutFold]) -> Ranker:
        """Train on one random query of each held-out fact, against sampled negatives."""
        examples = RankerExamples.from_batches(map(self._build_discriminator_examples, folds))
        batch_size = examples.query_count // _DISCRIMINATOR_BATCHES_PER_EPOCH
        batch_size = min(max(batch_size, DEFAULT_BATCH_SIZE), _DISCRIMINATOR_MAX_BATCH_SIZE)
        return train_ranker(
            examples, self.relation_count, self.pool, self.seed, batch_size=batch_size
        )

    def _build_ranker_examples(self, held_out: HeldOutFold) -> RankerExamples:
        model = held_out.model
        queries = build_queries(held_out.triples, self.relation_count)
        queries = _sort_by_relation(model.drop_hub_queries(queries))
        negatives = model.sampler.sample_answers(queries[:, 1], _RANKER_NEGATIVE_COUNT)
        features, candidates = model.build_candidate_sets(
            queries, negatives, self.true_answers, self.pool, add_hard_negatives=True
        )
        return self._label_candidates(queries, features, candidates, held_out.fold)

    def _build_discriminator_examples(self, held_out: HeldOutFold) -> RankerExamples:
        model, fact_count = held_out.model, len(held_out.triples)
        rows = np.arange(fact_count) + fact_count * self.rng.integers(2, size=fact_count)
        queries = build_queries(held_out.triples, self.relation_count)[rows]
        queries = _sort_by_relation(model.drop_hub_queries(queries))
        negatives = model.sampler.sample_answers(queries[:, 1], _DISCRIMINATOR_NEGATIVE_COUNT)
        features, candidates = model.build_candidate_sets(
            queries, negatives, self.true_answers, self.pool, add_hard_negatives=False
        )
        anchors, relations = queries[:, :1], queries[:, 1:2]
        candidate_queries = np.stack(np.broadcast_arrays(anchors, relations, candidates), axis=2)
        return self._label_candidates(
            queries,
            _append_sampling_features(features, candidate_queries, model.sampler),
            candidates,
            held_out.fold,
            query_weight=_DISCRIMINATOR_QUERY_WEIGHT,
            log_odds_offset=_DISCRIMINATOR_OFFSET,
        )

    def _label_candidates(
        self,
        queries: Ints,
        features: Floats,
        candidates: Ints,
        fold: int | None,
        *,
        query_weight: float = 1,
        log_odds_offset: float = 0,
    ) -> RankerExamples:
        """Label the first candidate of each query as its only positive."""
        labels = np.zeros(candidates.shape, np.float32)
        labels[:, 0] = 1
        folds = _assign_network_folds(queries, fold).astype(np.int8)
        return RankerExamples(
            features,
            is_valid=candidates >= 0,
            labels=labels,
            folds=np.broadcast_to(folds[:, None], candidates.shape),
            relations=queries[:, 1] % self.relation_count,
            query_weights=np.full(len(queries), query_weight, np.float32),
            log_odds_offsets=np.full(len(queries), log_odds_offset, np.float32),
            held_out_counts=np.ones(len(queries), int),
        )


def _sort_by_relation(queries: Ints) -> Ints:
    return queries[np.argsort(queries[:, 1], kind="stable")]


def _assign_network_folds(triples: Ints, fold: int | None) -> Ints:
    """Return the network that holds out each triple: by `fold`, or else by its entity pair."""
    if fold is None:
        return (triples[:, 0] + triples[:, 2]) % FOLD_COUNT
    return np.full(len(triples), fold % FOLD_COUNT)


def _append_sampling_features(features: Floats, queries: Ints, sampler: NegativeSampler) -> Floats:
    """Append the sampler's two log-probabilities. `queries` has shape (queries, candidates, 3)."""
    log_probabilities = sampler.compute_log_probabilities(queries.reshape(-1, 3))
    log_probabilities = log_probabilities.reshape(*features.shape[:2], 2)
    return np.concatenate([features, log_probabilities], axis=2, dtype=np.float32)
