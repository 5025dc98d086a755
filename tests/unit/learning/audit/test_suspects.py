"""The statistical tests behind an audit's suspects."""

import numpy as np
import pytest

from kgstore.learning.audit.suspects import (
    CardinalityStatistics,
    TypeOutlier,
    TypeStatistics,
    find_leading_rows,
    find_schema_violations,
    order_suspects,
)
from kgstore.learning.ranking.constraints import Constraints

# Subject 0 has three objects, and subject 4 has one.
TRIPLES = np.array([[0, 0, 1], [0, 0, 2], [0, 0, 3], [4, 0, 1]])


def test_find_leading_rows_prefers_weight_then_plausibility():
    weights, plausibility = np.array([0.5, 0.9, 0.9, 0.1]), np.array([0.9, 0.1, 0.2, 0.5])
    assert find_leading_rows(TRIPLES, 1, weights, plausibility).tolist() == [2, 2, 2, 3]


def test_find_schema_violations_exempts_leader_and_tolerated_object():
    constraints = Constraints({}, single_valued=np.array([True]))
    is_violation = find_schema_violations(
        TRIPLES, np.arange(4), np.array([2, 2, 2, 3]), constraints, lambda row: row == 1
    )
    assert is_violation.tolist() == [True, False, False, False]


def test_order_suspects_by_belief_violation_and_plausibility():
    rows = order_suspects(
        rows=np.arange(5),
        canonical_rows=np.array([0, 1, 2, 3, 3]),
        weights=np.array([0.1, 1, 1, 1, 1]),
        is_violation=np.array([True, False, True, False, False]),
        plausibility=np.array([0.0, 0.5, 0.9, 0.2, 0.2]),
    )
    assert rows.tolist() == [2, 3, 1, 0]


@pytest.mark.parametrize(("subject_count", "expected"), [(9, False), (10, True)])
def test_is_mostly_single_valued_needs_enough_subjects(subject_count, expected):
    triples = np.array([[subject, 0, 0] for subject in range(subject_count)])
    statistics = CardinalityStatistics(triples, 1, np.ones(subject_count))
    assert statistics.is_mostly_single_valued(0) is expected


@pytest.mark.parametrize(("entity", "expected"), [(0, TypeOutlier(0, 11)), (1, None)])
def test_find_outlier_only_rare_type(entity, expected):
    triples = np.array([[subject, 0, 20] for subject in range(12)])
    type_triples = np.array([[0, 1, 30], *([subject, 1, 31] for subject in range(1, 12))])
    assert TypeStatistics(triples, type_triples).find_outlier(entity, 0, 0) == expected
