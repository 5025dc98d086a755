"""The plausibility of each fact, given the rest of the graph.

Base models, each trained without one fold, supply the examples from which two networks learn to
distinguish held-out facts from negatives. Plausibility is the probability that a triple is such a
fact and not a corrupted one, under equal priors.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, build_queries, sigmoid
from kgstore.calibration import feature_keys
from kgstore.calibration.feature_keys import SIGNALS
from kgstore.calibration.logistic import fit_logistic_regression
from kgstore.errors import NotEnoughDataError
from kgstore.kernels import open_thread_pool
from kgstore.learning.audit.fold_model import FoldModel
from kgstore.learning.audit.scorers import AuditScorers, HeldOutFold, ScorerTrainer
from kgstore.learning.embeddings.trainer import train_embeddings
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.ranking.base_model import build_base_model
from kgstore.learning.ranking.budget import AuditBudget
from kgstore.learning.ranking.features import Featurizer
from kgstore.learning.ranking.timing import log_duration
from kgstore.learning.rules.path_mining import mine_path_rules

logger = logging.getLogger(__name__)

CONTEXT_FOLD = -1
"""The fold of the triples that every fold model trains on, such as types."""

_RANKER_SIGNALS = slice(
    SIGNALS.index(feature_keys.GRAPH_OBJECT_MARGIN),
    SIGNALS.index(feature_keys.GRAPH_SUBJECT_MARGIN) + 1,
)
_DISCRIMINATOR_SIGNALS = slice(
    SIGNALS.index(feature_keys.GRAPH_NEGATIVE_MARGIN),
    SIGNALS.index(feature_keys.GRAPH_NEGATIVE_MARGIN) + 1,
)
_MAX_CALIBRATION_FACTS = 20_000
_MIN_HELD_OUT_FACTS = 10
_FOLD_MODEL_PROGRESS = 0.65  # the fraction of the progress bar


class AuditResult(NamedTuple):
    """The result of an audit. Each array has a row for each triple."""

    plausibility: Floats
    signals: Floats
    """With the columns of `SIGNALS`; NaN if the triple's fold model lacks one of its names."""
    preferred_objects: Ints
    """The best other object if it outscores the triple's, and otherwise -1."""
    fold_models: list[FoldModel]
    """By fold."""


@dataclass
class Auditor:
    """Scores each triple with a model that did not train on it.

    Unless `budget.by_pairs`, only the triples of fold `budget.fold_count` are scored, by a model
    that trains on all the others.
    """

    budget: AuditBudget
    triples: Ints
    """Shape (triples, 3). `weights` and `folds` have shape (triples,)."""
    weights: Floats
    folds: Ints
    entity_count: int
    relation_count: int
    literals: Ints
    seed: int
    report_progress: Callable[[float], None]

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(self.seed)
        self._true_answers = KnownAnswers(self.triples[self.weights > 0], self.relation_count)

    def score_triples(self) -> AuditResult:
        """Train the fold models and the scorers, and compute the plausibility of the triples.

        Raises:
            NotEnoughDataError: If too few held-out facts can be scored.
        """
        budget, triple_count = self.budget, len(self.triples)
        logger.info("Auditing %d triples with %d fold models", triple_count, budget.model_count)
        models = [self._train_fold_model(fold) for fold in range(budget.model_count)]
        held_out_folds = [self._sample_held_out(fold, model) for fold, model in enumerate(models)]
        held_out_count = sum(len(held_out.triples) for held_out in held_out_folds)
        if held_out_count < _MIN_HELD_OUT_FACTS:
            raise NotEnoughDataError(
                f"an audit needs {_MIN_HELD_OUT_FACTS} facts between entities that also have "
                f"other facts, got {held_out_count}"
            )

        signals = np.full((triple_count, len(SIGNALS)), np.nan, np.float32)
        preferred_objects, fallback_odds = np.full(triple_count, -1), np.ones(triple_count)
        positive_signals, negative_signals = [], []
        with open_thread_pool() as pool:
            trainer = ScorerTrainer(
                self._true_answers, self.relation_count, self._rng, pool, self.seed
            )
            with log_duration(logger, "Trained the scorers on %d held-out facts", held_out_count):
                ranker = trainer.fit_ranker(
                    _truncate_folds(held_out_folds, budget.max_ranker_facts)
                )
                discriminator = trainer.fit_discriminator(
                    _truncate_folds(held_out_folds, budget.max_discriminator_facts)
                )
            for fold, held_out in enumerate(held_out_folds):
                model, is_audited = held_out.model, self._mask_audited_triples(fold)
                fallback_odds[is_audited] = model.estimate_cardinality_likelihood(
                    self.triples[is_audited]
                )
                rows = np.flatnonzero(is_audited & model.is_scorable(self.triples))
                positives = held_out.triples[: _MAX_CALIBRATION_FACTS // budget.model_count]
                negatives = self._corrupt_triples(positives, model)
                triples = np.concatenate([self.triples[rows], positives, negatives])
                if not len(triples):
                    continue
                scorers = AuditScorers(ranker, discriminator, model.sampler, held_out.fold)
                with log_duration(
                    logger, "Scored %d triples with fold model %d", len(triples), fold
                ):
                    scores = model.score_triples(triples, scorers, pool)
                negatives_start = len(rows) + len(positives)
                signals[rows] = scores.signals[: len(rows)]
                preferred_objects[rows] = scores.preferred_objects[: len(rows)]
                positive_signals.append(scores.signals[len(rows) : negatives_start])
                negative_signals.append(scores.signals[negatives_start:])
                scoring_progress = (1 - _FOLD_MODEL_PROGRESS) * (fold + 1) / budget.model_count
                self.report_progress(_FOLD_MODEL_PROGRESS + scoring_progress)

        log_odds = _combine_signals(
            signals, np.concatenate(positive_signals), np.concatenate(negative_signals)
        )
        plausibility = sigmoid(np.where(np.isnan(log_odds), np.log(fallback_odds), log_odds))
        return AuditResult(plausibility, signals, preferred_objects, models)

    def _mask_audited_triples(self, fold: int) -> Bools:
        """Mark the triples whose plausibility the model for `fold` computes."""
        if self.budget.by_pairs or fold == self.budget.fold_count:
            return np.asarray(self.folds == fold)
        return np.zeros(len(self.folds), bool)

    def _train_fold_model(self, fold: int) -> FoldModel:
        """Train embeddings and rules on the triples outside `fold`."""
        budget = self.budget

        def report_fold_progress(fraction: float) -> None:
            self.report_progress(_FOLD_MODEL_PROGRESS * (fold + fraction) / budget.model_count)

        is_training = (self.folds != fold) & (self.weights > 0)
        triples, weights = self.triples[is_training], self.weights[is_training]
        if not len(triples):
            # Training needs at least one triple, so it gets a placeholder.
            triples, weights = np.zeros_like(self.triples[:1]), np.ones(1)
        table = train_embeddings(
            budget.hyperparameters,
            build_queries(triples, self.relation_count),
            np.tile(weights, 2),
            self.entity_count,
            self.relation_count,
            seed=self.seed,
            report_progress=report_fold_progress,
        )
        graph = Adjacency.from_triples(
            triples, weights, self.entity_count, self.relation_count, self.literals
        )
        with (
            log_duration(
                logger, "Learned rules for fold model %d from %d facts", fold, len(triples)
            ),
            open_thread_pool() as pool,
        ):
            path_rules = mine_path_rules(graph, budget.max_paths, pool, self.seed)
            base = build_base_model(table, path_rules, graph, pool)
        return FoldModel(Featurizer(base, graph), triples, self._rng, by_pairs=budget.by_pairs)

    def _sample_held_out(self, fold: int, model: FoldModel) -> HeldOutFold:
        """Sample the scorable facts of `fold`, with probabilities proportional to their weights."""
        is_training_fold = fold < self.budget.fold_count
        is_eligible = (self.folds == fold) & model.is_scorable(self.triples) & is_training_fold
        max_weight = self.weights[self.folds != CONTEXT_FOLD].max()
        is_sampled = self._rng.random(len(self.triples)) * max_weight < self.weights
        triples = self._rng.permutation(self.triples[is_eligible & is_sampled])
        return HeldOutFold(model, triples, fold if self.budget.by_pairs else None)

    def _corrupt_triples(self, triples: Ints, model: FoldModel) -> Ints:
        """Return about one negative for each triple, with its object or its subject replaced."""
        queries = build_queries(triples, self.relation_count)
        queries[:, 2:] = model.sampler.sample_answers(queries[:, 1], 1)
        is_negative = model.is_valid_negative(queries, queries[:, 2:], self._true_answers)[:, 0]
        tail_queries, head_queries = np.split(queries, 2)
        corrupted_subjects = head_queries[:, ::-1] - [0, self.relation_count, 0]
        corrupted = np.concatenate([tail_queries, corrupted_subjects])
        is_sampled = self._rng.random(len(corrupted)) < 0.5
        return np.asarray(corrupted[is_negative & is_sampled])


def _truncate_folds(folds: list[HeldOutFold], max_facts: int) -> list[HeldOutFold]:
    """Drop the empty folds, and divide `max_facts` equally between the others."""
    folds = [fold for fold in folds if len(fold.triples)]
    return [fold._replace(triples=fold.triples[: max_facts // len(folds)]) for fold in folds]


def _combine_signals(signals: Floats, positives: Floats, negatives: Floats) -> Floats:
    """Average the calibrated log-odds of the ranker and of the discriminator.

    One regression on sampled negatives would favor the discriminator, but real errors are often
    hard negatives. Each array has the columns of `SIGNALS`.
    """
    log_odds = [
        _calibrate_signals(signals[:, columns], positives[:, columns], negatives[:, columns])
        for columns in (_RANKER_SIGNALS, _DISCRIMINATOR_SIGNALS)
    ]
    return np.asarray(np.mean(log_odds, axis=0))


def _calibrate_signals(signals: Floats, positives: Floats, negatives: Floats) -> Floats:
    """Fit a class-balanced logistic regression, and return its log-odds for `signals`."""
    class_sizes = [len(positives), len(negatives)]
    # Platt's smoothed targets keep the result away from 0 and 1 if the classes are separable.
    targets = np.repeat([1 - 1 / (len(positives) + 2), 1 / (len(negatives) + 2)], class_sizes)
    weights = np.repeat(1 / np.maximum(class_sizes, 1), class_sizes)
    intercept, *slopes = fit_logistic_regression(
        np.concatenate([positives, negatives]), targets, weights, nonnegative_slopes=True
    )
    return np.asarray(intercept + signals @ np.array(slopes))
