"""Cross-validation and the report of `CalibrationDataset.select_model`."""

import random

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from kgstore.calibration.model_selection import CalibrationDataset, CalibrationExample
from kgstore.errors import NotEnoughDataError
from kgstore.evidence.fact_evidence import FactEvidence, SchemaContext


def build_dataset(rows):
    """Build a dataset from (subject, confidence, label) rows."""
    examples = [
        CalibrationExample(
            (subject, "r", f"o{index}"),
            FactEvidence(assertions=(("source", confidence),)),
            SchemaContext("r", f"o{index}"),
            label=label,
            weight=1,
        )
        for index, (subject, confidence, label) in enumerate(rows)
    ]
    return CalibrationDataset("confidence", examples, None)


def test_select_model_reports_quality_of_raw_scores():
    rng = random.Random(0)
    scores = [0.25, 0.5, 0.75, 1.0] * 150
    labels = [rng.random() < 0.8 * score**2 for score in scores]
    subjects = [f"s{index // 4}" for index in range(len(scores))]
    _, report = build_dataset(zip(subjects, scores, labels, strict=True)).select_model("isotonic")
    assert report.before.brier == pytest.approx(brier_score_loss(labels, scores))
    assert report.before.auc == pytest.approx(roc_auc_score(labels, scores))
    assert report.before.calibration_error == pytest.approx(np.mean(scores) - np.mean(labels))


def test_select_model_holds_out_whole_subjects():
    true_indices = random.Random(0).sample(range(20), 10)
    rows = [(f"s{index}", index / 20, index in true_indices) for index in range(20)]
    _, report = build_dataset(rows * 10).select_model("isotonic")
    assert report.after.brier > 0.25


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([(f"s{index}", 0.5, index % 2) for index in range(19)], id="too few"),
        pytest.param([(f"s{index}", 0.5, True) for index in range(40)], id="one class"),
        pytest.param([("s", 0.5, index % 2) for index in range(40)], id="one subject"),
    ],
)
def test_select_model_rejects_insufficient_verdicts(rows):
    with pytest.raises(NotEnoughDataError, match=r"at least 20 verdicts.*3 true and 3 false"):
        build_dataset(rows).select_model(None)
