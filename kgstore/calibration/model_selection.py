"""Fits calibration models to verdicts, and selects among them by cross-validation."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.calibration.calibrator import (
    AUDITED_METHOD,
    CONTEXT_METHOD,
    ScoreCalibrator,
    compute_probability_margin,
)
from kgstore.calibration.context_model import ContextModel, DesignMatrix, FeatureRow
from kgstore.calibration.curves import CURVE_METHODS, fit_curve
from kgstore.calibration.metrics import (
    compute_brier_score,
    compute_reliability_bins,
    compute_yield_curve,
    measure_quality,
)
from kgstore.calibration.score_kinds import get_origins, get_score, restrict_evidence
from kgstore.errors import NotEnoughDataError
from kgstore.evidence.fact_evidence import FactEvidence, SchemaContext
from kgstore.records import CurveReport, Influence
from kgstore.resolution.names import Triple

logger = logging.getLogger(__name__)

MIN_VERDICT_COUNT = 20
_MIN_VERDICTS_PER_CLASS = 3
_MIN_VERDICTS_PER_ORIGIN = 5
_MIN_SUBJECT_COUNT = 2
_FOLD_COUNT = 5
_MIN_REPORTED_INFLUENCE = 0.02
_BRIER_DECIMALS = 9  # scores that agree to this many decimals are tied


class CalibrationExample(NamedTuple):
    """An uncertain fact. Its `label` is used for training only if its `weight` is positive."""

    triple: Triple
    evidence: FactEvidence
    context: SchemaContext
    label: bool = False
    weight: float = 0

    @property
    def subject(self) -> str:
        return self.triple[0]


class CalibrationDataset:
    """The examples that have a score of one kind from `covered_origins` (None for any origin).

    Every array, in attributes and in methods, has one element for each of these examples.
    """

    def __init__(
        self,
        score_kind: str,
        examples: Sequence[CalibrationExample],
        covered_origins: frozenset[str] | None,
    ) -> None:
        self.score_kind = score_kind
        self.covered_origins = covered_origins
        self.example_indices: list[int] = []
        """The index of each of `self.examples` in the constructor's `examples`."""
        self.examples: list[CalibrationExample] = []
        scores = []
        for index, example in enumerate(examples):
            evidence = restrict_evidence(score_kind, example.evidence, covered_origins)
            score = get_score(score_kind, evidence)
            if score is not None:
                self.example_indices.append(index)
                self.examples.append(example._replace(evidence=evidence))
                scores.append(score)
        self.scores = np.array(scores, float)
        self.labels = np.array([example.label for example in self.examples], float)
        self.weights = np.array([example.weight for example in self.examples], float)
        self.is_audited: Bools = np.array(
            [example.evidence.has_audit_signals for example in self.examples], bool
        )
        self._design_matrices: dict[bool, DesignMatrix] = {}

    @cached_property
    def folds(self) -> Ints:
        """Each example's fold, by subject. The labeled subjects are spread evenly."""
        labeled_subjects = {example.subject for example in self.examples if example.weight}
        subjects = sorted(
            {example.subject for example in self.examples},
            key=lambda name: (name not in labeled_subjects, hashlib.sha256(name.encode()).digest()),
        )
        fold_by_subject = {subject: index % _FOLD_COUNT for index, subject in enumerate(subjects)}
        return np.array([fold_by_subject[example.subject] for example in self.examples], int)

    def get_design_matrix(self, *, audited: bool) -> DesignMatrix:
        """Return the cached design matrix, with or without the audit's features."""
        if audited not in self._design_matrices:
            self._design_matrices[audited] = DesignMatrix(self._feature_rows, audited=audited)
        return self._design_matrices[audited]

    def predict_held_out(self, method: str, *, clip: bool = True) -> Floats:
        """Return each example's probability from a fit that saw no verdict on its subject.

        With `clip`, probabilities are bounded away from 0 and 1 as a stored calibrator's are.
        """
        probabilities = np.empty(len(self.scores))
        for fold in np.unique(self.folds):
            is_held_out = self.folds == fold
            weights = self._prepare_weights(method, np.where(is_held_out, 0.0, self.weights))
            margin = compute_probability_margin(int(np.count_nonzero(weights))) if clip else 0
            predictions = self._fit_and_predict(method, weights)[is_held_out]
            probabilities[is_held_out] = predictions.clip(margin, 1 - margin)
        return probabilities

    def select_model(self, method: str | None) -> tuple[ScoreCalibrator, CurveReport]:
        """Fit `method` or, if it is None, the method with the lowest held-out Brier score.

        The simpler model wins a tie. With enough audited examples, the audited context model is
        a candidate too, unless `method` is a curve.

        Raises:
            NotEnoughDataError: There are too few verdicts, of either class, or too few subjects.
        """
        self._validate_verdict_counts()
        weights = _normalize_weights(self.weights)
        candidates = [method] if method else [*CURVE_METHODS, CONTEXT_METHOD]
        predictions = {candidate: self.predict_held_out(candidate) for candidate in candidates}

        def compute_loss(candidate: str) -> float:
            brier_score = compute_brier_score(predictions[candidate], self.labels, weights)
            return float(np.round(brier_score, _BRIER_DECIMALS))

        base_method = min(predictions, key=compute_loss)
        if CONTEXT_METHOD in candidates and self.is_audited.sum() >= MIN_VERDICT_COUNT:
            predictions[AUDITED_METHOD] = np.where(
                self.is_audited, self.predict_held_out(AUDITED_METHOD), predictions[base_method]
            )
        best_method = min(predictions, key=compute_loss)
        logger.info(
            "Selected %s for the %s, on %d verdicts", best_method, self.score_kind, len(weights)
        )
        calibrator, influences = self._fit_calibrator(
            dict.fromkeys([base_method, best_method]), weights
        )
        return calibrator, self._build_report(best_method, predictions, influences, weights)

    def _fit_calibrator(
        self, methods: Iterable[str], weights: Floats
    ) -> tuple[ScoreCalibrator, dict[str, float]]:
        """Fit `methods` on all the verdicts. The influences are the last context model's."""
        curve = None
        models: dict[str, ContextModel] = {}
        influences: dict[str, float] = {}
        for method in methods:
            if method in CURVE_METHODS:
                curve = fit_curve(method, self.scores, self.labels, weights)
                continue
            design = self.get_design_matrix(audited=method == AUDITED_METHOD)
            method_weights = self._prepare_weights(method, weights)
            coefficients = design.fit_coefficients(self.labels, method_weights)
            models[method] = design.build_model(coefficients)
            influences = design.compute_influences(coefficients)
        calibrator = ScoreCalibrator(
            verdict_count=len(weights),
            curve=curve,
            context_model=models.get(CONTEXT_METHOD),
            audited_model=models.get(AUDITED_METHOD),
            covered_names=None if self.covered_origins is None else sorted(self.covered_origins),
        )
        return calibrator, influences

    def _build_report(
        self,
        method: str,
        predictions: dict[str, Floats],
        influences: dict[str, float],
        weights: Floats,
    ) -> CurveReport:
        """Report the selected `method`, from the held-out `predictions` of every candidate."""
        qualities = {
            candidate: measure_quality(probabilities, self.labels, weights)
            for candidate, probabilities in predictions.items()
        }
        features = sorted(influences, key=lambda feature: -abs(influences[feature]))
        return CurveReport(
            evidence=self.score_kind,
            method=method,
            verdicts=len(weights),
            true=int(self.labels.sum()),
            before=measure_quality(self.scores, self.labels, weights),
            after=qualities[method],
            methods=qualities,
            reliability=compute_reliability_bins(predictions[method], self.labels, weights),
            yields=compute_yield_curve(predictions[method], self.labels, weights),
            yields_before=compute_yield_curve(self.scores, self.labels, weights),
            influences=[
                Influence(feature, influences[feature])
                for feature in features
                if abs(influences[feature]) >= _MIN_REPORTED_INFLUENCE
            ],
        )

    @cached_property
    def _feature_rows(self) -> list[FeatureRow]:
        return [
            FeatureRow.from_evidence(self.score_kind, example.evidence, example.context)
            for example in self.examples
        ]

    def _prepare_weights(self, method: str, weights: Floats) -> Floats:
        """Normalize `weights` over the examples that `method` trains on."""
        if method == AUDITED_METHOD:
            weights = np.where(self.is_audited, weights, 0.0)
        return _normalize_weights(weights)

    def _fit_and_predict(self, method: str, weights: Floats) -> Floats:
        """Fit on the examples of positive weight, and return the probabilities of all."""
        if method in CURVE_METHODS:
            mask = weights > 0
            curve = fit_curve(method, self.scores[mask], self.labels[mask], weights[mask])
            return curve(self.scores)
        design = self.get_design_matrix(audited=method == AUDITED_METHOD)
        return design.predict_probabilities(design.fit_coefficients(self.labels, weights))

    def _validate_verdict_counts(self) -> None:
        verdict_count = len(self.labels)
        true_count = int(self.labels.sum())
        false_count = verdict_count - true_count
        subject_count = len({example.subject for example in self.examples})
        if (
            verdict_count < MIN_VERDICT_COUNT
            or min(true_count, false_count) < _MIN_VERDICTS_PER_CLASS
            or subject_count < _MIN_SUBJECT_COUNT
        ):
            raise NotEnoughDataError(
                f"calibrating the {self.score_kind} needs at least {MIN_VERDICT_COUNT} verdicts on "
                f"facts that have one, with {_MIN_VERDICTS_PER_CLASS} true and "
                f"{_MIN_VERDICTS_PER_CLASS} false, over {_MIN_SUBJECT_COUNT} subjects; there are "
                f"{verdict_count}, with {true_count} true and {false_count} false, over "
                f"{subject_count}"
            )


def find_covered_origins(score_kind: str, examples: Sequence[CalibrationExample]) -> frozenset[str]:
    """Return the LLMs or sources with enough labeled facts or, if none has enough, with any."""
    counts: Counter[str] = Counter()
    for example in examples:
        if example.weight:
            counts.update(get_origins(score_kind, example.evidence))
    frequent = [origin for origin, count in counts.items() if count >= _MIN_VERDICTS_PER_ORIGIN]
    return frozenset(frequent or counts)


def _normalize_weights(weights: Floats) -> Floats:
    """Scale `weights` so that the mean of the nonzero ones is 1."""
    return weights * np.count_nonzero(weights) / weights.sum() if weights.any() else weights
