"""Measures how well probabilities match labels.

In every function, the probabilities, 0/1 `labels` and `weights` have shape (examples,).
"""

import numpy as np

from kgstore.arrays import Floats
from kgstore.records import Quality, ReliabilityBin, Yield

_BIN_COUNT = 10
_YIELD_POINT_COUNT = 50


def measure_quality(probabilities: Floats, labels: Floats, weights: Floats) -> Quality:
    """Compute the weighted Brier score, expected calibration error and ROC AUC."""
    bins = compute_reliability_bins(probabilities, labels, weights)
    return Quality(
        brier=compute_brier_score(probabilities, labels, weights),
        calibration_error=compute_calibration_error(bins),
        auc=_compute_auc(probabilities, labels, weights),
    )


def compute_brier_score(probabilities: Floats, labels: Floats, weights: Floats) -> float:
    return float(np.average((probabilities - labels) ** 2, weights=weights))


def compute_yield_curve(scores: Floats, labels: Floats, weights: Floats) -> list[Yield]:
    """Return the selected fraction and its precision at descending thresholds, about 2% apart."""
    negated_thresholds, threshold_indices = np.unique(-scores, return_inverse=True)
    selected_weights = np.bincount(threshold_indices, weights).cumsum()
    true_weights = np.bincount(threshold_indices, weights * labels).cumsum()
    total_weight = selected_weights[-1]
    fractions = np.linspace(1 / _YIELD_POINT_COUNT, 1, _YIELD_POINT_COUNT)
    return [
        Yield(
            -float(negated_thresholds[index]),
            float(selected_weights[index] / total_weight),
            float(true_weights[index] / selected_weights[index]),
        )
        for index in np.unique(np.searchsorted(selected_weights, fractions * total_weight))
    ]


def compute_reliability_bins(
    probabilities: Floats, labels: Floats, weights: Floats
) -> list[ReliabilityBin]:
    """Return the mean predicted and observed rates in each nonempty bin of width 0.1."""
    bin_indices = np.minimum((probabilities * _BIN_COUNT).astype(int), _BIN_COUNT - 1)
    bins = []
    for index in np.unique(bin_indices).tolist():
        is_in_bin = bin_indices == index
        bins.append(
            ReliabilityBin(
                lower=index / _BIN_COUNT,
                upper=(index + 1) / _BIN_COUNT,
                count=round(float(weights[is_in_bin].sum())),
                predicted=float(np.average(probabilities, weights=weights * is_in_bin)),
                observed=float(np.average(labels, weights=weights * is_in_bin)),
            )
        )
    return bins


def compute_calibration_error(bins: list[ReliabilityBin]) -> float:
    """Return the mean absolute difference of predicted and observed rates, weighted by count."""
    total_error = sum(bin_.count * abs(bin_.predicted - bin_.observed) for bin_ in bins)
    return total_error / sum(bin_.count for bin_ in bins)


def _compute_auc(probabilities: Floats, labels: Floats, weights: Floats) -> float:
    """Return the probability that a true example outranks a false one. A tie counts as half."""
    _, ranks = np.unique(probabilities, return_inverse=True)
    true_weights = np.bincount(ranks, weights * labels)
    false_weights = np.bincount(ranks, weights * (1 - labels))
    outranked_weights = np.cumsum(false_weights) - false_weights / 2
    return float(true_weights @ outranked_weights / (true_weights.sum() * false_weights.sum()))
