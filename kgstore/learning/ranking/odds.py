"""Calibration of the ranker's log-odds to the probability that a triple is a missing fact.

The ranker learns the probability p that a triple absent from training is a held-out fact. Assume
that the graph still lacks as many facts as were held out, with the same distribution. Then a
triple that is in neither set is a missing fact with probability p / (1 - p): the odds.

The test facts are absent from training too, so they are labeled as negatives although the store
has them. With k test facts per missing fact, odds of x correspond to a probability of
x / (1 - k x).
"""

from typing import NamedTuple

import numpy as np

from kgstore.arrays import Floats, sigmoid
from kgstore.calibration.logistic import fit_logistic_regression

_MAX_PROBABILITY = 0.99
_SOFT_MIN_SHARPNESS = 30
_MAX_EXPONENT = 20
_MAX_TEST_FRACTION = 0.9  # bounds k x
_OUTER_KNOT = 1e3
_POSITIVES_PER_SEGMENT, _MAX_SEGMENTS = 100, 12
_LOWER_TAIL_LOG_ODDS = -3.0
_BIN_DECIMALS = 2
_QUANTILE_COUNT = 200
_PRIOR_POINTS = np.linspace(-10, 2, 25)
_PRIOR_WEIGHT = 1.0
_MIN_SLOPE = 0.005  # so that a better candidate never has an equal probability
_EPSILON = 1e-12


class OddsCurve(NamedTuple):
    """A piecewise linear function of the log-odds, with equally many positives in each segment.

    The stored keys depend on the order of the fields.
    """

    knots: Floats
    coefficients: Floats
    """The intercept, then the slope of each segment."""
    coverage: Floats
    """A scalar: the fraction of the held-out answers that were in their candidate set."""
    test_ratio: Floats = np.zeros(())
    """A scalar: the number of test facts per missing fact."""

    def to_probability(self, log_odds: Floats) -> Floats:
        """Convert the ranker's log-odds, of any shape, to probabilities."""
        intercept, slopes = self.coefficients[0], self.coefficients[1:]
        calibrated = intercept + _expand_segments(self.knots, log_odds) @ slopes
        test_fraction = self.test_ratio * np.exp(calibrated.clip(max=_MAX_EXPONENT))
        calibrated -= np.log1p(-test_fraction.clip(max=_MAX_TEST_FRACTION))
        # A smooth minimum of the odds and the maximum probability, in log space.
        sharpness = _SOFT_MIN_SHARPNESS
        log_probabilities = (
            -np.logaddexp(-sharpness * calibrated, -sharpness * np.log(_MAX_PROBABILITY))
            / sharpness
        )
        return np.asarray(np.exp(log_probabilities))


def fit_odds_curve(
    log_odds: Floats, positive_weights: Floats, negative_weights: Floats, coverage: float
) -> OddsCurve:
    """Fit a monotonic curve. With few examples, a prior keeps it near the identity.

    The arrays have shape (candidates,). The weights are those of each candidate as a held-out
    fact and as a negative.
    """
    points, bins = np.unique(np.round(log_odds, _BIN_DECIMALS), return_inverse=True)
    prior_positives = _PRIOR_WEIGHT * sigmoid(_PRIOR_POINTS)
    prior_negatives = _PRIOR_WEIGHT - prior_positives
    positives = np.append(np.bincount(bins, positive_weights, len(points)), prior_positives)
    negatives = np.append(np.bincount(bins, negative_weights, len(points)), prior_negatives)
    totals = positives + negatives

    knots = _choose_knots(log_odds, positive_weights)
    segment_count = len(knots) - 1
    # A probability saturates near 1, so above the lower tail the slopes must not increase. Each is
    # therefore a sum of the nonnegative increments of its own and all later segments.
    increments_to_slopes = np.triu(np.ones((segment_count, segment_count)))
    tail_segments = np.flatnonzero(knots[1:] < _LOWER_TAIL_LOG_ODDS)
    increments_to_slopes[tail_segments] = np.eye(segment_count)[tail_segments]
    features = _expand_segments(knots, np.append(points, _PRIOR_POINTS)) @ increments_to_slopes
    intercept, *increments = fit_logistic_regression(
        features, positives / totals.clip(_EPSILON), totals, nonnegative_slopes=True
    )
    slopes = (increments_to_slopes @ increments).clip(_MIN_SLOPE)
    return OddsCurve(knots, np.append(intercept, slopes), np.array(coverage))


def match_quantiles(values: Floats, reference: Floats, weights: Floats) -> Floats:
    """Transform `values` monotonically to have the weighted distribution of `reference`.

    All arrays have the same shape, (candidates,).
    """
    if not weights.any():
        return values
    # Geometrically spaced from the top, since the few highest scores matter most.
    top_weights = np.geomspace(weights[weights > 0].min(), weights.sum(), _QUANTILE_COUNT)

    def compute_quantiles(scores: Floats) -> Floats:
        order = np.argsort(-scores)
        cumulative_weights = np.cumsum(weights[order], dtype=float)
        return np.asarray(np.interp(top_weights[::-1], cumulative_weights, scores[order]))

    quantiles = compute_quantiles(values)
    shifts = compute_quantiles(reference) - quantiles
    transformed: Floats = values + np.interp(values, quantiles, shifts)
    return transformed


def _choose_knots(log_odds: Floats, positive_weights: Floats) -> Floats:
    """Place knots at quantiles of the positives, as many as their effective sample size allows."""
    squared_norm = max(float(positive_weights @ positive_weights), _EPSILON)
    effective_size = positive_weights.sum() ** 2 / squared_norm
    segment_count = int(np.clip(effective_size // _POSITIVES_PER_SEGMENT, 1, _MAX_SEGMENTS))
    knots = np.array([-_OUTER_KNOT, _OUTER_KNOT])
    if segment_count == 1:
        return knots
    levels = np.arange(1, segment_count) / segment_count
    return np.insert(knots, 1, np.quantile(log_odds[positive_weights > 0], levels))


def _expand_segments(knots: Floats, log_odds: Floats) -> Floats:
    """Return, on a new last axis, the signed length of [0, value] within each segment."""
    lower, upper = knots[:-1], knots[1:]
    lengths: Floats = log_odds[..., None].clip(lower, upper) - np.clip(0, lower, upper)
    return lengths
