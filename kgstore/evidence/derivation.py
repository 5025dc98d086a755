"""Derives a fact's stored properties from its evidence."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple, Protocol

from kgstore.evidence.basis import CALIBRATED_BASIS, CERTAIN_BASIS, RAW_BASIS, VERDICT_BASIS
from kgstore.evidence.fact_evidence import FactEvidence, SchemaContext


class FactProperties(NamedTuple):
    """The derived properties of a `FACT` edge, under their stored names."""

    sources: tuple[str, ...]
    confidence: float | None
    marginal: float | None
    plausibility: float | None
    verdict: bool | None
    p_true: float | None
    probability: float
    basis: str


class FactGroup(NamedTuple):
    """The facts that share a subject and a relation, by object."""

    subject: str
    relation: str
    facts: dict[str, FactProperties]


class FactCalibrator(Hashable, Protocol):
    """The part of `calibration.calibrator.Calibrator` that derivation uses."""

    def predict_p_true(self, evidence: FactEvidence, context: SchemaContext | None) -> float | None:
        """Return the calibrated probability, or None if no model covers the evidence."""


def derive_fact(
    evidence: FactEvidence,
    verdict: bool | None = None,
    calibrator: FactCalibrator | None = None,
    context: SchemaContext | None = None,
) -> FactProperties:
    """Return a fact's properties, before exclusive objects are normalized."""
    if evidence.sample_supports or evidence.audit or context:
        return _compute_properties(evidence, verdict, calibrator, context)
    return _compute_properties_cached(evidence, verdict, calibrator, context)


def select_probability(
    evidence: FactEvidence, verdict: bool | None, p_true: float | None
) -> tuple[float, str]:
    """Return a fact's probability and its basis: the first in order of precedence that applies."""
    if verdict is not None:
        return float(verdict), VERDICT_BASIS
    if evidence.is_certain:
        return 1.0, CERTAIN_BASIS
    if p_true is not None:
        return p_true, CALIBRATED_BASIS
    return evidence.raw_probability, RAW_BASIS


def _compute_properties(
    evidence: FactEvidence,
    verdict: bool | None,
    calibrator: FactCalibrator | None,
    context: SchemaContext | None,
) -> FactProperties:
    p_true = None if calibrator is None else calibrator.predict_p_true(evidence, context)
    probability, basis = select_probability(evidence, verdict, p_true)
    return FactProperties(
        sources=tuple(sorted(evidence.sources)),
        confidence=evidence.confidence,
        marginal=evidence.marginal,
        plausibility=evidence.audit.plausibility if evidence.audit else None,
        verdict=verdict,
        p_true=p_true,
        probability=probability,
        basis=basis,
    )


# Most facts of one file have equal evidence.
_compute_properties_cached = lru_cache(maxsize=2**14)(_compute_properties)
