"""Out-of-fold scores of a trained ranker, for its validation MRR and its calibration."""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.learning.evaluation.ranks import split_into_blocks
from kgstore.learning.ranking.examples import RankerExamples
from kgstore.learning.ranking.odds import OddsCurve, fit_odds_curve, match_quantiles
from kgstore.learning.ranking.ranker import Ranker


class ValidationScores(NamedTuple):
    """Every field but `ranks` has a value for each candidate of a query that `infer` evaluates."""

    out_of_fold_log_odds: Floats
    """From the network that did not train on the candidate."""
    ensemble_log_odds: Floats
    positive_weights: Floats
    """The number of missing facts that a held-out candidate represents."""
    negative_weights: Floats
    """The number of false triples that any other candidate represents."""
    ranks: Floats
    """The out-of-fold rank of each held-out fact that is in its candidate set."""

    @classmethod
    def from_batches(cls, batches: Iterable[ValidationScores]) -> ValidationScores:
        """Concatenate any number of batches."""
        empty = [np.empty(0, np.float32) for _ in cls._fields]
        return cls._make(map(np.concatenate, zip(empty, *batches, strict=True)))

    def scale_weights(self, factor: float) -> ValidationScores:
        """Return a copy with the weights multiplied by `factor`."""
        return self._replace(
            positive_weights=factor * self.positive_weights,
            negative_weights=factor * self.negative_weights,
        )

    def fit_curve(self, coverage: float) -> OddsCurve:
        """Fit the curve from the ensemble's log-odds to probabilities.

        The facts that are really missing were negatives in training, so only out-of-fold log-odds
        treat them as they treat the held-out facts. Those are mapped to the ensemble's scale by
        quantile.
        """
        log_odds = match_quantiles(
            self.out_of_fold_log_odds, self.ensemble_log_odds, self.negative_weights
        )
        return fit_odds_curve(log_odds, self.positive_weights, self.negative_weights, coverage)


def validate_ranker(ranker: Ranker, examples: RankerExamples, pool: Executor) -> ValidationScores:
    """Score `examples` with the ensemble, and with the network that did not train on each."""

    def validate_block(rows: Ints) -> ValidationScores:
        block = examples.select_queries(rows)
        log_odds_by_fold = ranker.predict_by_fold(block.features, block.relations)
        out_of_fold = np.take_along_axis(log_odds_by_fold, block.folds[None], axis=0)[0]
        is_positive = block.labels > 0

        # One network, that of the positive's fold, scores both it and its query's negatives.
        queries, slots = np.nonzero(is_positive)
        negatives_by_fold = np.where(block.is_valid & ~is_positive, log_odds_by_fold, -np.inf)
        negative_log_odds = negatives_by_fold[block.folds[queries, slots], queries]
        ranks = 1.0 + (negative_log_odds >= out_of_fold[queries, slots, None]).sum(axis=1)

        weights = block.query_weights[:, None] * block.is_valid
        positive_weights = weights * block.labels * np.exp(-block.log_odds_offsets)[:, None]
        negative_weights = weights * ~is_positive
        is_inferred = weights > 0
        return ValidationScores(
            out_of_fold[is_inferred],
            log_odds_by_fold.mean(axis=0)[is_inferred],
            positive_weights[is_inferred],
            negative_weights[is_inferred],
            ranks,
        )

    blocks = split_into_blocks(np.arange(examples.query_count))
    return ValidationScores.from_batches(pool.map(validate_block, blocks))


def measure_mrr(ranker: Ranker, examples: RankerExamples, pool: Executor) -> float | None:
    """Return the out-of-fold MRR, or None if `examples` has no held-out fact.

    A fact outside its candidate set has a reciprocal rank of 0.
    """
    if not examples.held_out_counts.any():
        return None
    ranks = validate_ranker(ranker, examples, pool).ranks
    return float((1 / ranks).sum() / examples.held_out_counts.sum())
