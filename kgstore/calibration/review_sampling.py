"""Samples facts for review, favoring those whose verdicts would be most informative."""

from collections.abc import Sequence

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.calibration.model_selection import CalibrationDataset, CalibrationExample
from kgstore.calibration.score_kinds import SCORE_KINDS

_UNIFORM_FRACTION = 0.2
"""The fraction of the sampling probability that is uniform, which caps importance weights at 5."""
_PROBABILITY_DECIMALS = 4
_MAX_COLUMN_COUNT = 400
_MIN_PLANNED_VERDICT_COUNT = 25
_LOG_SAMPLING_TIME_BOUNDS = (-60, 30)


def compute_verdict_weights(sampling_probabilities: Floats, population_size: int) -> Floats:
    """Return the inverse inclusion probability of each verdict, scaled to a mean of 1.

    Sampling is without replacement, so the weights approach 1 as the population is exhausted.

    Args:
        sampling_probabilities: Shape (verdicts,). For a single draw, relative to the mean.
        population_size: The number of facts that could have been sampled.
    """
    from scipy.optimize import brentq

    if not 0 < len(sampling_probabilities) < population_size:
        return np.ones(len(sampling_probabilities))

    def compute_weights(log_time: float) -> Floats:
        # A fact with rate p has been sampled by time t with probability 1 - exp(-t p).
        return np.asarray(-1 / np.expm1(-np.exp(log_time) * sampling_probabilities))

    def compute_population_error(log_time: float) -> float:
        return float(compute_weights(log_time).sum() - population_size)

    weights = compute_weights(brentq(compute_population_error, *_LOG_SAMPLING_TIME_BOUNDS))
    return np.asarray(weights / weights.mean())


class ReviewSampler:
    """Samples unlabeled examples without replacement, refitting as verdicts are recorded."""

    def __init__(self, examples: Sequence[CalibrationExample], rng: np.random.Generator) -> None:
        datasets = (CalibrationDataset(score_kind, examples, None) for score_kind in SCORE_KINDS)
        self._datasets = [dataset for dataset in datasets if dataset.example_indices]
        self._labels = np.array([example.label for example in examples], float)
        self._weights = np.array([example.weight for example in examples], float)
        self._is_available = self._weights == 0
        self._rng = rng

    def record_verdict(self, index: int, verdict: bool | None, sampling_probability: float) -> None:
        """Record the verdict on the example at `index`; None if the reviewer skipped it."""
        self._labels[index] = bool(verdict)
        self._weights[index] = 0 if verdict is None else 1 / sampling_probability

    def sample_examples(self, count: int) -> tuple[Ints, Floats]:
        """Return the indices of at most `count` new examples, and their sampling probabilities.

        A sampling probability is for a single draw, and relative to the mean example's.
        """
        available = np.flatnonzero(self._is_available)
        if not len(available):
            return available, np.empty(0)
        utilities = np.zeros(len(self._is_available))
        for dataset in self._datasets:
            indices = dataset.example_indices
            utilities[indices] = np.maximum(utilities[indices], self._compute_utilities(dataset))
        probabilities = _UNIFORM_FRACTION + (1 - _UNIFORM_FRACTION) * utilities / utilities.mean()
        probabilities = probabilities.round(_PROBABILITY_DECIMALS)
        # The earliest exponential arrival times are a weighted sample without replacement.
        arrival_times = self._rng.exponential(1 / probabilities[available])
        sampled = available[np.argsort(arrival_times)[:count]]
        self._is_available[sampled] = False
        return sampled, probabilities[sampled]

    def _compute_utilities(self, dataset: CalibrationDataset) -> Floats:
        """Return the root expected squared change that each verdict makes to all probabilities.

        It uses the Laplace approximation on the largest columns, and is scaled to a mean of 1.
        """
        design = dataset.get_design_matrix(audited=True)
        labels = self._labels[dataset.example_indices]
        weights = self._weights[dataset.example_indices]
        probabilities = design.predict_probabilities(design.fit_coefficients(labels, weights))
        variances = probabilities * (1 - probabilities)
        squared_norms = design.matrix.power(2).sum(axis=0)
        columns = np.argsort(-squared_norms, kind="stable")[:_MAX_COLUMN_COUNT]
        matrix = design.matrix[:, columns].toarray()

        # More verdicts are about to be recorded, so the Hessian assumes twice the current number.
        planned_weights = weights + max(_MIN_PLANNED_VERDICT_COUNT, weights.sum()) / len(weights)
        hessian = np.eye(len(columns)) + (matrix.T * (variances * planned_weights)) @ matrix
        coefficient_changes = matrix @ np.linalg.inv(hessian)
        sensitivity = (matrix.T * variances**2) @ matrix
        squared_changes = ((coefficient_changes @ sensitivity) * coefficient_changes).sum(axis=1)
        utilities = np.sqrt(variances * squared_changes.clip(1e-30))
        return np.asarray(utilities / utilities.mean())
