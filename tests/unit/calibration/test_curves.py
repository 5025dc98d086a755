"""`ProbabilityCalibrator` and `fit_fact_calibrator`, compared with scikit-learn."""

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from kgstore import GraphDistribution, ProbabilityCalibrator, fit_fact_calibrator
from kgstore.errors import InputError, NotEnoughDataError

GRID = np.linspace(0.02, 0.98, 25)


def generate_overconfident_scores(seed, count):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(0.01, 0.99, count).round(2)
    return scores, rng.random(count) < scores**2


def compute_platt_features(scores):
    return scores[:, None]


def compute_beta_features(scores):
    return np.column_stack([np.log(scores), -np.log(1 - scores)])


@pytest.mark.parametrize("method", ["isotonic", "platt", "beta"])
def test_predict_returns_true_rate_of_equal_scores(method):
    calibrator = ProbabilityCalibrator(method).fit([0.6] * 10, [True] * 9 + [False])
    assert calibrator.predict(0.6) == pytest.approx(0.9, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_fit_isotonic_matches_scikit_learn(seed):
    scores, labels = generate_overconfident_scores(seed, 200)
    expected = IsotonicRegression(out_of_bounds="clip").fit(scores, labels).predict(GRID)
    assert ProbabilityCalibrator().fit(scores, labels).predict(GRID) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("method", "compute_features"),
    [("platt", compute_platt_features), ("beta", compute_beta_features)],
)
def test_fit_logistic_method_matches_scikit_learn(method, compute_features):
    scores, labels = generate_overconfident_scores(0, 20_000)
    oracle = LogisticRegression(alpha=1e-9, tol=1e-9).fit(compute_features(scores), labels)
    expected = oracle.predict_proba(compute_features(GRID))[:, 1]
    actual = ProbabilityCalibrator(method).fit(scores, labels).predict(GRID)
    assert actual == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("method", ["platt", "beta"])
def test_fit_on_separable_labels_avoids_extreme_probabilities(method):
    low, high = ProbabilityCalibrator(method).fit([0, 0, 1, 1], [0, 0, 1, 1]).predict([0, 1])
    assert 0.05 < low < high < 0.95


def test_fit_fact_calibrator_calibrates_edge_marginals():
    distributions = [
        GraphDistribution([{(subject, "r", "often")}, {(subject, "r", "rarely")}], [0.8, 0.2])
        for subject in "abcd"
    ]
    true_triples = {(subject, "r", "often") for subject in "bcd"}
    calibrator = fit_fact_calibrator(distributions, lambda triple: triple in true_triples)
    assert distributions[0].calibrated_edge_marginals(calibrator) == {
        ("a", "r", "often"): 0.75,
        ("a", "r", "rarely"): 0.0,
    }


def test_constructor_rejects_unknown_method():
    with pytest.raises(InputError, match=r"method must be one of .* got 'cubic'"):
        ProbabilityCalibrator("cubic")


def test_predict_before_fit_raises():
    with pytest.raises(NotEnoughDataError, match="call fit"):
        ProbabilityCalibrator().predict(0.5)


@pytest.mark.parametrize(
    ("method", "scores", "labels", "message"),
    [
        ("isotonic", [], [], r"shapes \(0,\) and \(0,\)"),
        ("isotonic", [0.1, 0.2], [True], r"shapes \(2,\) and \(1,\)"),
        ("isotonic", [np.nan], [True], "scores must be finite, got nan"),
        ("isotonic", [0.5], [2], "labels must be true or false, got 2"),
        ("beta", [1.5], [True], r"scores must be from 0 to 1.* got 1\.5"),
    ],
)
def test_fit_rejects_invalid_arguments(method, scores, labels, message):
    with pytest.raises(InputError, match=message):
        ProbabilityCalibrator(method).fit(scores, labels)
