"""Calibration curves, which map one score to the probability of being true."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from kgstore.arrays import Floats, sigmoid
from kgstore.calibration.logistic import fit_logistic_regression
from kgstore.distributions.graph_distribution import Edge, GraphDistribution
from kgstore.errors import InputError, NotEnoughDataError
from kgstore.parameters import format_parameter

CURVE_METHODS = ("platt", "beta", "isotonic")
_BETA_MARGIN = 1e-3  # marginals of exactly 1 are common, and the beta curve takes log(1 - score)
_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Curve:
    """A fitted curve: isotonic `values` at `knots`, or a logistic intercept and slopes."""

    method: str
    values: Sequence[float]
    knots: Sequence[float] = ()

    def __call__(self, scores: Floats) -> Floats:
        """Return the probabilities, in the shape of `scores`."""
        if self.method == "isotonic":
            return np.asarray(np.interp(scores, self.knots, self.values))
        intercept, *slopes = self.values
        return sigmoid(intercept + _expand_scores(self.method, scores) @ np.array(slopes))


def validate_method(method: str, *extra_methods: str) -> None:
    """Raise `InputError` unless `method` is in `CURVE_METHODS` or `extra_methods`."""
    methods = CURVE_METHODS + extra_methods
    if method not in methods:
        raise InputError(
            f"{format_parameter('method')} must be one of {', '.join(methods)}, got {method!r}"
        )


def fit_curve(method: str, scores: Floats, labels: Floats, weights: Floats | None = None) -> Curve:
    """Fit a curve to `scores`, 0/1 `labels` and `weights`, all of shape (examples,)."""
    from scipy.optimize import isotonic_regression

    weights = np.ones(len(scores)) if weights is None else weights
    knots, knot_indices = np.unique(scores, return_inverse=True)
    knot_weights = np.bincount(knot_indices, weights).astype(float)
    true_rates = np.bincount(knot_indices, labels * weights) / knot_weights
    if method == "isotonic":
        fit = isotonic_regression(true_rates, weights=knot_weights)
        block_ends = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
        return Curve(method, fit.x[block_ends].tolist(), knots[block_ends].tolist())

    # Label smoothing keeps separable data from giving 0 and 1. Smoothing toward the base rate
    # preserves the mean.
    smoothing = 2 / (len(scores) + 2)
    targets = (1 - smoothing) * true_rates + smoothing * np.average(labels, weights=weights)
    coefficients = fit_logistic_regression(
        _expand_scores(method, knots), targets, knot_weights, nonnegative_slopes=method == "beta"
    )
    return Curve(method, coefficients)


def _expand_scores(method: str, scores: Floats) -> Floats:
    """Return the logistic features on a new last axis: one for `platt`, and two for `beta`."""
    if method == "platt":
        return scores[..., None]
    clipped = np.clip(scores, _BETA_MARGIN, 1 - _BETA_MARGIN)
    return np.stack([np.log(clipped), -np.log1p(-clipped)], axis=-1)


class ProbabilityCalibrator:
    """Learns the probability that an item is true from its score.

    Args:
        method: `isotonic`, `platt` or `beta`.

    Raises:
        InputError: `method` is unknown.

    Example:
        >>> ProbabilityCalibrator().fit([0.5] * 10, [True] * 9 + [False]).predict(0.5)
        0.9
    """

    def __init__(self, method: str = "isotonic") -> None:
        validate_method(method)
        self.method = method
        self._curve: Curve | None = None

    def fit(self, scores: ArrayLike, labels: ArrayLike) -> Self:
        """Fit the curve, replacing any earlier fit.

        Args:
            scores: Finite scores of shape (examples,). For `beta`, they must be from 0 to 1.
            labels: Whether each example is true, of the same shape.

        Returns:
            This calibrator.

        Raises:
            InputError: There is no example, the shapes differ, or a value is out of range.

        Example:
            >>> ProbabilityCalibrator().fit([0.2, 0.8], [False, True]).predict(0.8)
            1.0
        """
        score_array = self._to_score_array(scores)
        label_array = np.asarray(labels, dtype=np.float64)
        if score_array.ndim != 1 or score_array.shape != label_array.shape or not len(score_array):
            raise InputError(
                "scores and labels must be nonempty 1-dimensional arrays of equal length, "
                f"got shapes {score_array.shape} and {label_array.shape}"
            )
        invalid_labels = label_array[~np.isin(label_array, (0, 1))]
        if invalid_labels.size:
            raise InputError(f"labels must be true or false, got {invalid_labels[0]:g}")
        self._curve = fit_curve(self.method, score_array, label_array)
        return self

    @overload
    def predict(self, scores: float) -> float: ...
    @overload
    def predict(self, scores: Sequence[float] | Floats) -> Floats: ...
    def predict(self, scores: ArrayLike) -> Any:
        """Convert scores to probabilities of being true.

        Args:
            scores: One score, or an array of them.

        Returns:
            A float for one score, or else an array of the same shape.

        Raises:
            NotEnoughDataError: `fit` has not been called.
            InputError: A score is not finite or, for `beta`, not from 0 to 1.

        Example:
            >>> calibrator = ProbabilityCalibrator().fit([0, 1], [False, True])
            >>> calibrator.predict([0.25, 2]).tolist()
            [0.25, 1.0]
        """
        if self._curve is None:
            raise NotEnoughDataError("call fit before predict")
        probabilities = self._curve(self._to_score_array(scores))
        return probabilities if probabilities.ndim else float(probabilities)

    def _to_score_array(self, scores: ArrayLike) -> Floats:
        """Convert `scores` to floats, or raise `InputError` if the method cannot use them."""
        array = np.asarray(scores, dtype=np.float64)
        nonfinite = array[~np.isfinite(array)]
        if nonfinite.size:
            raise InputError(f"scores must be finite, got {nonfinite[0]}")
        if self.method == "beta":
            out_of_range = array[np.abs(array - 0.5) > 0.5 + _ROUNDING_TOLERANCE]
            if out_of_range.size:
                raise InputError(
                    f"scores must be from 0 to 1 for beta calibration, got {out_of_range[0]}"
                )
        return array


def fit_fact_calibrator(
    distributions: Iterable[GraphDistribution],
    truth: Callable[[Edge], bool],
    *,
    method: str = "isotonic",
) -> ProbabilityCalibrator:
    """Fit a calibrator to the marginal of every triple in every distribution.

    Args:
        distributions: The distributions whose edge marginals are the scores.
        truth: Returns whether a triple is true.
        method: `isotonic`, `platt` or `beta`.

    Returns:
        The fitted calibrator.

    Raises:
        InputError: The distributions contain no triple, or `method` is unknown.

    Example:
        >>> distribution = GraphDistribution([[("a", "r", "b"), ("a", "r", "c")]], [1])
        >>> fit_fact_calibrator([distribution], lambda triple: "b" in triple).predict(1.0)
        0.5
    """
    calibrator = ProbabilityCalibrator(method)
    scores, labels = [], []
    for distribution in distributions:
        for edge, marginal in distribution.edge_marginals().items():
            scores.append(marginal)
            labels.append(bool(truth(edge)))
    return calibrator.fit(scores, labels)
