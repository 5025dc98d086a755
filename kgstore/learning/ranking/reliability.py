"""The reliability diagram of a model's predicted probabilities."""

from dataclasses import replace

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.calibration.metrics import compute_reliability_bins
from kgstore.learning.evaluation.ranks import map_blocks
from kgstore.learning.ranking.predictor import LinkPredictor
from kgstore.learning.ranking.queries import find_answer_indices, sample_queries
from kgstore.records import ReliabilityBin

_MIN_PROBABILITY = 0.1
_MAX_QUERIES = 16_000


def measure_reliability(
    predictor: LinkPredictor, test_triples: Ints, missing_per_test_fact: float
) -> list[ReliabilityBin]:
    """Bin the predictions for a sample of `infer`'s queries, and count the test facts in each bin.

    Args:
        predictor: A predictor whose graph excludes `test_triples`.
        test_triples: The true triples, of shape (facts, 3).
        missing_per_test_fact: How many missing facts each test fact represents; at least 1.
    """
    entity_count = len(predictor.is_present)
    queries, query_weights = sample_queries(
        predictor.featurizer, test_triples, _MAX_QUERIES, _MAX_QUERIES, np.random.default_rng(0)
    )
    is_inferred = query_weights > 0
    queries, query_weights = queries[is_inferred], query_weights[is_inferred]

    def predict_block(rows: Ints) -> Floats:
        """Return the probability, label and weight of each prediction, of shape (3, count)."""
        candidates, log_odds = predictor.score_candidates(*queries[rows].T)
        is_true = find_answer_indices(queries[rows], candidates, test_triples, entity_count) >= 0
        probabilities = predictor.model.curve.to_probability(log_odds)
        weights = np.broadcast_to(query_weights[rows, None], is_true.shape)
        is_counted = (candidates >= 0) & (probabilities >= _MIN_PROBABILITY)
        return np.stack([probabilities, is_true, weights])[:, is_counted]

    blocks = map_blocks(predict_block, np.arange(len(queries)), entity_count)
    probabilities, labels, weights = np.concatenate([np.empty((3, 0)), *blocks], axis=1)
    return [
        replace(bin_, observed=min(1.0, bin_.observed * missing_per_test_fact))
        for bin_ in compute_reliability_bins(probabilities, labels, weights)
    ]
