"""The precedence of bases, audit scores, and exclusive objects."""

import pytest

from kgstore.evidence.derivation import derive_fact, select_probability
from kgstore.evidence.exclusivity import normalize_exclusive_objects
from kgstore.evidence.fact_evidence import FactEvidence
from kgstore.evidence.source_records import AuditScores


def build_evidence(weight):
    return FactEvidence(assertions=(("source", weight),))


@pytest.mark.parametrize(
    ("weight", "verdict", "p_true", "expected"),
    [
        (None, False, 0.7, (0.0, "verdict")),
        (None, None, 0.7, (1.0, "certain")),
        (0.4, None, 0.7, (0.7, "calibrated")),
        (0.4, None, None, (0.4, "raw")),
    ],
)
def test_select_probability_follows_basis_precedence(weight, verdict, p_true, expected):
    assert select_probability(build_evidence(weight), verdict, p_true) == expected


def test_derive_fact_takes_highest_plausibility_of_merged_evidence():
    evidence = build_evidence(0.4)
    for plausibility in (0.0, 0.3, 0.1):
        evidence = evidence.merge_with(FactEvidence(audit=AuditScores(plausibility)))
    assert derive_fact(evidence).plausibility == 0.3


def test_audit_scores_are_stored_as_one_flat_list():
    scores = AuditScores(plausibility=0.7, signals=(0.1, 0.2))
    assert scores.to_stored() == [0.7, 0.1, 0.2]
    assert AuditScores.from_stored([0.7, 0.1, 0.2]) == scores


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        pytest.param({"a": 0.3, "b": 0.2}, [0.3, 0.2], id="sum below 1"),
        pytest.param({"a": 0.9, "b": 0.6}, [0.6, 0.4], id="sum above 1"),
        pytest.param({"a": None, "b": 0.6}, [1, 0], id="certain object"),
        pytest.param({"100": 0.9, "101": 0.6}, [0.9, 0.6], id="numbers within tolerance"),
    ],
)
def test_normalize_exclusive_objects_by_case(weights, expected):
    facts = {name: derive_fact(build_evidence(weight)) for name, weight in weights.items()}
    probabilities = normalize_exclusive_objects(facts, tolerance=0.05)
    assert list(probabilities.values()) == pytest.approx(expected)
