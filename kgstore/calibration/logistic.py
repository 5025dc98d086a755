"""Weighted logistic regression."""

from typing import Any

import numpy as np

from kgstore.arrays import Floats


def fit_logistic_regression(
    features: Floats, targets: Floats, weights: Floats, *, nonnegative_slopes: bool = False
) -> list[float]:
    """Return the intercept and then the slopes of an unregularized logistic regression.

    `features` has shape (rows, features). `targets`, from 0 to 1, and `weights` have shape (rows,).
    """
    weights = weights / weights.sum()
    means = weights @ features
    deviations = np.sqrt(weights @ (features - means) ** 2)
    deviations[np.ptp(features, axis=0) == 0] = np.inf  # a constant feature gets a slope of 0
    design = np.column_stack([np.ones(len(features)), (features - means) / deviations])
    coefficients = minimize_log_loss(
        design, targets, weights, nonnegative_slopes=nonnegative_slopes
    )
    slopes = coefficients[1:] / deviations
    intercept = float(coefficients[0] - slopes @ means)
    return [intercept, *slopes.tolist()]


def minimize_log_loss(
    design: Any,
    targets: Floats,
    weights: Floats,
    *,
    offsets: Floats | float = 0,
    ridge: float = 0,
    nonnegative_slopes: bool = False,
) -> Floats:
    """Return the coefficients, of shape (columns,), that minimize the weighted log loss.

    Args:
        design: Dense or sparse, of shape (rows, columns). The first column is the intercept.
        targets: Shape (rows,), from 0 to 1.
        weights: Shape (rows,).
        offsets: Added to the log-odds; a scalar or of shape (rows,).
        ridge: The strength of the L2 penalty on all coefficients.
        nonnegative_slopes: Whether to constrain every coefficient but the first to be >= 0.
    """
    from scipy.optimize import minimize

    transposed = design.T
    column_count = design.shape[1]

    def compute_loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = offsets + design @ coefficients
        softplus = np.logaddexp(0, log_odds)
        loss = weights @ (softplus - targets * log_odds) + ridge * coefficients @ coefficients / 2
        probabilities = -np.expm1(-softplus)
        residuals = weights * (probabilities - targets)
        return float(loss), transposed @ residuals + ridge * coefficients

    coefficients: Floats = minimize(
        compute_loss_and_gradient,
        np.zeros(column_count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None)] + [(0, None)] * (column_count - 1) if nonnegative_slopes else None,
        options={"ftol": 1e-8} if ridge else {"ftol": 1e-15, "gtol": 1e-11},
    ).x
    return coefficients
