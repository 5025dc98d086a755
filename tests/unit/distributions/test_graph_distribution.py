"""`GraphDistribution`, `canonical_graph` and `split_uncertainty`."""

import math

import numpy as np
import pytest

from kgstore import GraphDistribution, canonical_graph, split_uncertainty
from kgstore.errors import InputError

AB, AC, XY = ("a", "r", "b"), ("a", "r", "c"), ("x", "s", "y")
ONE_BIT = math.log(2)


@pytest.fixture
def distribution():
    return GraphDistribution([{AB, AC}, {AB, XY}, set()], np.array([0.5, 0.3, 0.2]))


def test_canonical_graph_ignores_order_and_duplicates():
    assert canonical_graph([list(AB), AC, AB]) == frozenset({AC, AB})


def test_edge_marginals_sum_graphs_that_contain_each_triple(distribution):
    assert distribution.edge_marginals() == pytest.approx({AB: 0.8, AC: 0.5, XY: 0.3})


def test_fact_probability_accepts_a_list(distribution):
    assert distribution.fact_probability(list(AB)) == pytest.approx(0.8)


def test_fact_probability_of_absent_triple_is_zero(distribution):
    assert distribution.fact_probability(("a", "r", "z")) == 0


def test_most_likely_graph_returns_mode(distribution):
    assert distribution.most_likely_graph() == ({AB, AC}, 0.5)


def test_marginalize_sorts_outcomes_by_probability(distribution):
    assert distribution.marginalize(len) == [(2, pytest.approx(0.8)), (0, pytest.approx(0.2))]


def test_entropy_of_outcome_is_in_nats(distribution):
    assert distribution.entropy(len) == pytest.approx(-0.8 * math.log(0.8) - 0.2 * math.log(0.2))


def test_entropy_of_constant_outcome_is_zero(distribution):
    assert distribution.entropy(lambda graph: None) == 0


def test_query_normalizes_over_completions(distribution):
    expected = [("b", pytest.approx(8 / 13)), ("c", pytest.approx(5 / 13))]
    assert distribution.query("a", "r") == expected


def test_query_by_subject_returns_tuples(distribution):
    assert distribution.query("x") == [(("s", "y"), 1.0)]


def test_query_without_prefix_ranks_all_triples(distribution):
    assert [triple for triple, _ in distribution.query()] == [AB, AC, XY]


@pytest.mark.parametrize("prefix", [("unknown",), AB])
def test_query_without_completion_is_empty(distribution, prefix):
    assert distribution.query(*prefix) == []


@pytest.mark.parametrize(
    ("graphs", "probs", "message"),
    [
        ([{AB}, {AB}], [0.5, 0.5], "graphs must be distinct"),
        ([{AB}], [0.9], r"sum to 1, got \[0\.9\]"),
        ([{AB}, {AC}], [1.5, -0.5], "probs must be >= 0"),
        ([], [], "sum to 1"),
        ([{AB}], [math.nan], "nan"),
        ([{AB}], [0.5, 0.5], r"probs must have shape \(1,\)"),
        ([["abc"]], [1.0], "the string 'abc'"),
    ],
)
def test_constructor_rejects_invalid_distribution(graphs, probs, message):
    with pytest.raises(InputError, match=message):
        GraphDistribution(graphs, probs)


def test_split_uncertainty_of_disagreeing_members_is_between():
    members = [GraphDistribution([{triple}], [1.0]) for triple in (AB, AC)]
    assert split_uncertainty(members, frozenset) == pytest.approx((ONE_BIT, 0, ONE_BIT))


def test_split_uncertainty_of_equal_members_is_within():
    members = [GraphDistribution([{AB}, {AC}], [0.5, 0.5])] * 2
    assert split_uncertainty(members, frozenset) == pytest.approx((ONE_BIT, ONE_BIT, 0))
