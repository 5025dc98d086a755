"""Summaries of ranks, on examples computed by hand."""

import math

import numpy as np
import pytest

from kgstore.learning.evaluation.metrics import (
    compute_chance_mrr,
    rank_true_types,
    summarize_ranks_by_relation,
)


def test_summarize_ranks_by_relation_omits_untested_relations():
    rows = summarize_ranks_by_relation(np.array([1.0, 4.0, 2.0]), np.array([0, 2, 0]), "abc")
    assert [(row.relation, row.mrr) for row in rows] == [("a", 0.75), ("c", 0.25)]


def test_compute_chance_mrr_three_candidates():
    assert compute_chance_mrr(3) == pytest.approx((1 + 1 / 2 + 1 / 3) / 3)


@pytest.mark.parametrize(
    ("is_true", "expected"),
    [([True, True, False], 1), ([False, True, False], 3), ([False, False, False], math.inf)],
    ids=["best true type", "tie", "no true type"],
)
def test_rank_true_types_one_entity(is_true, expected):
    assert rank_true_types(np.array([[0.6, 0.2, 0.2]]), np.array([is_true])).tolist() == [expected]
