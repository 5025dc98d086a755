"""Selects the largest set of facts whose precision the verdicts can guarantee."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, pdtr

from kgstore.arrays import Bools, Floats, Ints
from kgstore.calibration.calibrator import AUDITED_METHOD, CONTEXT_METHOD
from kgstore.calibration.model_selection import (
    MIN_VERDICT_COUNT,
    CalibrationDataset,
    CalibrationExample,
    find_covered_origins,
)
from kgstore.calibration.score_kinds import SCORE_KINDS
from kgstore.errors import NotEnoughDataError

_SIGNIFICANCE_LEVEL = 0.05
_MAX_THRESHOLD_COUNT = 200
_INELIGIBLE_SCORE = -1.0
_SCORE_BUCKET_COUNT = 5
_MIN_RELATIVE_SAMPLING_RATE = 0.2  # `review` samples some facts at a fifth of the mean rate
_UNDERSAMPLING_P_VALUE = 0.05
_SAMPLE_SIZE_FACTORS = np.geomspace(1.1, 100, 100)


class PrecisionGuarantee(NamedTuple):
    """The facts above a threshold, and the verdicts that support their precision."""

    is_selected: Bools
    """Of shape (examples,)."""
    verdict_count: int
    """The number of verdicts on the selected facts."""
    observed_precision: float


def select_at_precision(
    examples: Sequence[CalibrationExample], precision: float
) -> PrecisionGuarantee:
    """Select as many examples as have `precision` with 95% confidence.

    Each fact is scored by a model that saw no verdict on its subject. Thresholds are tested in
    descending order until one fails (fixed-sequence testing), which needs no multiple-testing
    correction. The first is the one most likely to pass according to the scores, not the verdicts.

    Raises:
        NotEnoughDataError: No threshold passes.
    """
    scores = np.where(
        _find_represented_examples(examples), _predict_held_out_scores(examples), _INELIGIBLE_SCORE
    )
    labeled_indices = [
        index for index, example in enumerate(examples) if example.weight and scores[index] >= 0
    ]
    _validate_verdict_count(len(labeled_indices), precision)
    labeled = [examples[index] for index in labeled_indices]
    labeled_scores = scores[labeled_indices]
    labels = np.array([example.label for example in labeled], float)
    weights = np.array([example.weight for example in labeled], float)
    _, subject_ids = np.unique([example.subject for example in labeled], return_inverse=True)

    quantiles = np.linspace(0, 1, _MAX_THRESHOLD_COUNT)
    thresholds = np.unique(np.quantile(labeled_scores, quantiles, method="lower"))[::-1]
    selected_weights = weights * (labeled_scores >= thresholds[:, None])  # (thresholds, labeled)
    total_weights = selected_weights.sum(axis=1)
    sample_sizes = np.array([_compute_effective_size(row, subject_ids) for row in selected_weights])
    expected_precisions = selected_weights @ labeled_scores / total_weights
    observed_precisions = selected_weights @ labels / total_weights
    lower_bounds = _compute_lower_bounds(observed_precisions, sample_sizes)

    index = int(_compute_lower_bounds(expected_precisions, sample_sizes).argmax())
    if not lower_bounds[index] >= precision:
        advice = _advise_on_sample_size(precision, observed_precisions, sample_sizes, len(labeled))
        raise NotEnoughDataError(
            f"a precision of {precision:g} cannot be guaranteed; the verdicts show only "
            f"{math.floor(100 * lower_bounds[index]) / 100:g}. {advice}"
        )
    while index + 1 < len(thresholds) and lower_bounds[index + 1] >= precision:
        index += 1
    return PrecisionGuarantee(
        is_selected=scores >= thresholds[index],
        verdict_count=int(np.count_nonzero(selected_weights[index])),
        observed_precision=float(observed_precisions[index]),
    )


def _validate_verdict_count(verdict_count: int, precision: float) -> None:
    """Raise `NotEnoughDataError` if the verdicts would be too few even if all were true."""
    min_count = math.ceil(math.log(_SIGNIFICANCE_LEVEL) / math.log(precision))
    if verdict_count < min_count:
        raise NotEnoughDataError(
            f"a precision of {precision:g} cannot be guaranteed from {verdict_count:,} verdicts; "
            f"it takes at least {min_count - verdict_count:,} more from `kgstore review`, "
            "if all are true"
        )


def _predict_held_out_scores(examples: Sequence[CalibrationExample]) -> Floats:
    """Score each example; `_INELIGIBLE_SCORE` if the verdicts cover none of its origins."""
    scores = np.full(len(examples), _INELIGIBLE_SCORE)
    for score_kind in SCORE_KINDS:
        covered_origins = find_covered_origins(score_kind, examples)
        dataset = CalibrationDataset(score_kind, examples, covered_origins)
        indices = dataset.example_indices
        if not indices:
            continue
        probabilities = dataset.predict_held_out(CONTEXT_METHOD, clip=False)
        if np.count_nonzero(dataset.weights[dataset.is_audited]) >= MIN_VERDICT_COUNT:
            audited_probabilities = dataset.predict_held_out(AUDITED_METHOD, clip=False)
            probabilities = np.where(dataset.is_audited, audited_probabilities, probabilities)
        scores[indices] = np.maximum(scores[indices], probabilities)
    return scores


def _find_represented_examples(examples: Sequence[CalibrationExample]) -> Bools:
    """Mask out each stratum that has significantly too few verdicts, by a Poisson test.

    A stratum is a relation, a set of sources, or a bucket of raw probability.
    """
    indices_by_stratum: defaultdict[tuple[str, object], list[int]] = defaultdict(list)
    for index, example in enumerate(examples):
        _, relation, _ = example.triple
        bucket = int(_SCORE_BUCKET_COUNT * example.evidence.raw_probability)
        indices_by_stratum["relation", relation].append(index)
        indices_by_stratum["bucket", bucket].append(index)
        indices_by_stratum["sources", frozenset(example.evidence.sources)].append(index)
    is_labeled = np.array([example.weight > 0 for example in examples], bool)
    is_represented = np.ones(len(examples), bool)
    for indices in indices_by_stratum.values():
        expected_count = _MIN_RELATIVE_SAMPLING_RATE * is_labeled.mean() * len(indices)
        p_value = pdtr(is_labeled[indices].sum(), expected_count)
        is_represented[indices] &= p_value > _UNDERSAMPLING_P_VALUE
    return is_represented


def _compute_effective_size(weights: Floats, subject_ids: Ints) -> float:
    """Return Kish's effective sample size, from arrays of shape (verdicts,).

    Errors are correlated within a subject, so all the verdicts on one subject count as one.
    """
    return float(weights.sum() ** 2 / (np.bincount(subject_ids, weights) ** 2).sum())


def _compute_lower_bounds(precisions: Floats, sample_sizes: Floats) -> Floats:
    """Return one-sided Clopper-Pearson bounds. All arrays have shape (thresholds,)."""
    successes = (precisions * sample_sizes).clip(1e-9)
    failures = (1 - precisions).clip(0) * sample_sizes
    bounds: Floats = betaincinv(successes, failures + 1, _SIGNIFICANCE_LEVEL)
    return bounds


def _advise_on_sample_size(
    precision: float, observed_precisions: Floats, sample_sizes: Floats, verdict_count: int
) -> str:
    """Estimate how many more verdicts would suffice, if the observed precisions held."""
    for factor in _SAMPLE_SIZE_FACTORS:
        if (_compute_lower_bounds(observed_precisions, factor * sample_sizes) >= precision).any():
            additional_count = math.ceil((factor - 1) * verdict_count)
            return f"About {additional_count:,} more, from `kgstore review`, might suffice"
    return "More are unlikely to help, as even the most probable facts are too often false"
