"""The two kinds of score that are calibrated separately, and the origins of each.

A `MARGINAL` comes from replies, and its origins are LLMs. A `CONFIDENCE` comes from weighted
assertions, and its origins are sources. A model covers the origins that it was trained on.
"""

from kgstore.calibration.feature_keys import CONFIDENCE, MARGINAL
from kgstore.evidence.fact_evidence import FactEvidence

SCORE_KINDS = (MARGINAL, CONFIDENCE)


def get_score(score_kind: str, evidence: FactEvidence) -> float | None:
    """Return the fact's score of that kind, or None. A certain fact has no confidence score."""
    if score_kind == MARGINAL:
        return evidence.marginal
    return None if evidence.is_certain else evidence.confidence


def get_origins(score_kind: str, evidence: FactEvidence) -> set[str]:
    """Return the LLMs or sources that contribute to the fact's score of that kind."""
    if score_kind == MARGINAL:
        return {llm for support in evidence.sample_supports for llm in support.llms}
    return {source for source, weight in evidence.assertions if weight is not None}


def restrict_evidence(
    score_kind: str, evidence: FactEvidence, origins: frozenset[str] | None
) -> FactEvidence:
    """Drop the evidence of that kind that is not from `origins`. None keeps all of it."""
    if origins is None:
        return evidence
    if score_kind == MARGINAL:
        supports = (support.restrict_to_llms(origins) for support in evidence.sample_supports)
        return evidence._replace(sample_supports=tuple(filter(None, supports)))
    assertions = tuple(
        (source, weight)
        for source, weight in evidence.assertions
        if weight is None or source in origins
    )
    return evidence._replace(assertions=assertions)
