"""A store's fitted calibrator: a curve or a context model for each kind of score."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from kgstore.calibration.context_model import ContextModel, FeatureRow
from kgstore.calibration.curves import Curve
from kgstore.calibration.score_kinds import SCORE_KINDS, get_origins, get_score, restrict_evidence
from kgstore.evidence.fact_evidence import FactEvidence, SchemaContext
from kgstore.resolution.names import NameKind
from kgstore.stored_keys import StoredKeys

CONTEXT_METHOD = "context"
AUDITED_METHOD = "audited context"


def compute_probability_margin(verdict_count: int) -> float:
    """Return how close to 0 or 1 that many verdicts justify, by Laplace's rule of succession."""
    return 1 / (verdict_count + 2)


@dataclass(frozen=True)
class ScoreCalibrator:
    """The fitted models for one kind of score. It has a `curve` or a `context_model`."""

    verdict_count: int
    curve: Curve | None = None
    context_model: ContextModel | None = None
    audited_model: ContextModel | None = None
    """Takes precedence for the facts that have audit signals."""
    covered_names: list[str] | None = None
    """The LLMs or sources whose evidence the models use; None for all."""

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> ScoreCalibrator:
        models = {
            key: model_keys.decode(stored[key])
            for key, model_keys in _MODEL_KEYS.items()
            if stored.get(key)
        }
        return _SCORE_CALIBRATOR_KEYS.decode(stored | models)

    def to_stored(self) -> dict[str, Any]:
        stored = _SCORE_CALIBRATOR_KEYS.encode(self)
        return stored | {
            key: model_keys.encode(stored[key])
            for key, model_keys in _MODEL_KEYS.items()
            if stored[key]
        }

    @property
    def method(self) -> str:
        if self.audited_model:
            return AUDITED_METHOD
        return self.curve.method if self.curve else CONTEXT_METHOD

    @property
    def context_models(self) -> list[ContextModel]:
        return [model for model in (self.context_model, self.audited_model) if model]

    @cached_property
    def covered_origins(self) -> frozenset[str] | None:
        return None if self.covered_names is None else frozenset(self.covered_names)

    def predict_p_true(
        self, score_kind: str, evidence: FactEvidence, context: SchemaContext | None
    ) -> float | None:
        """Return a probability strictly between 0 and 1, or None if no covered score exists."""
        evidence = restrict_evidence(score_kind, evidence, self.covered_origins)
        score = get_score(score_kind, evidence)
        if score is None:
            return None
        model = self.context_model
        if self.audited_model and evidence.has_audit_signals:
            model = self.audited_model
        if model and context:
            row = FeatureRow.from_evidence(score_kind, evidence, context)
            # The sigmoid, in a form that cannot overflow.
            probability = (1 + math.tanh(model.compute_log_odds(row) / 2)) / 2
        else:
            assert self.curve is not None
            probability = float(self.curve(np.array(score)))
        margin = compute_probability_margin(self.verdict_count)
        return min(max(probability, margin), 1 - margin)


@dataclass(frozen=True)
class FitRecord:
    """The options and inputs of a calibration, from which `forget` can repeat it."""

    method: str | None
    closed_world: bool
    extend: bool
    sources: list[str]
    """The names of the sources that supplied its examples."""


_SCORE_CALIBRATOR_KEYS = StoredKeys(
    ScoreCalibrator, "verdicts", "curve", "context", "audited", "covers"
)
_CONTEXT_MODEL_KEYS = StoredKeys(ContextModel, "centres", "knots", "weights", "by_relation")
_MODEL_KEYS: dict[str, StoredKeys[Any]] = {
    "curve": StoredKeys(Curve, "method", "values", "knots"),
    "context": _CONTEXT_MODEL_KEYS,
    "audited": _CONTEXT_MODEL_KEYS,
}
_FIT_KEYS = StoredKeys(FitRecord, "method", "closed_world", "extend", "sources")


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Maps a fact's evidence to `p_true`. It is hashed by identity, for `derive_fact`'s cache."""

    by_score_kind: dict[str, ScoreCalibrator]
    """By `marginal` or `confidence`."""
    revision: int
    """The store's revision after the calibrator was applied."""
    fit: FitRecord | None = None
    """None in a calibrator from 0.3.0 or earlier."""

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        by_score_kind = {
            score_kind: ScoreCalibrator.from_stored(stored_calibrator)
            for score_kind, stored_calibrator in stored["curves"].items()
        }
        fit = _FIT_KEYS.decode(stored["fit"]) if stored.get("fit") else None
        return cls(by_score_kind, stored["revision"], fit)

    def to_json(self) -> str:
        stored = {
            "curves": {
                score_kind: calibrator.to_stored()
                for score_kind, calibrator in self.by_score_kind.items()
            },
            "revision": self.revision,
            "fit": _FIT_KEYS.encode(self.fit) if self.fit else None,
        }
        return json.dumps(stored, sort_keys=True)

    @cached_property
    def uses_context(self) -> bool:
        """Whether `predict_p_true` needs a `SchemaContext`."""
        return any(calibrator.context_models for calibrator in self.by_score_kind.values())

    def predict_p_true(self, evidence: FactEvidence, context: SchemaContext | None) -> float | None:
        """Return the maximum over the kinds of score, as the raw probability does, or None."""
        probabilities = (
            calibrator.predict_p_true(score_kind, evidence, context)
            for score_kind, calibrator in self.by_score_kind.items()
        )
        return max((value for value in probabilities if value is not None), default=None)

    def find_uncovered_origins(self, evidence: FactEvidence) -> set[str]:
        """Return the LLMs and sources in `evidence` that the calibrator ignores."""
        uncovered: set[str] = set()
        for score_kind in SCORE_KINDS:
            calibrator = self.by_score_kind.get(score_kind)
            covered = calibrator.covered_origins if calibrator else frozenset()
            if covered is not None:
                uncovered |= get_origins(score_kind, evidence) - covered
        return uncovered

    def list_names(self) -> set[tuple[NameKind, str]]:
        """Return the relations and objects that have specific weights."""
        names: set[tuple[NameKind, str]] = set()
        for calibrator in self.by_score_kind.values():
            for model in calibrator.context_models:
                names.update(model.iter_names())
        return names
