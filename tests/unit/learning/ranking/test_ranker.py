"""The ranker's backpropagation, against numerical gradients."""

import numpy as np
import pytest

from kgstore.learning.ranking.ranker import RankerNetwork
from kgstore.learning.ranking.ranker_training import compute_loss_and_gradient
from tests.support.reference_embeddings import compute_numerical_gradient


def test_compute_gradients_matches_numerical_gradient():
    rng = np.random.default_rng(0)
    shapes = [(5, 4), (4,), (2, 4), (4, 3), (3,), (3,), (5,), (2, 5), (1,)]
    network = RankerNetwork._make(rng.normal(size=shape) for shape in shapes)
    inputs, relations = rng.normal(size=(3, 6, 5)), np.array([1, 0, 1])
    labels = rng.random((3, 6)) * (rng.random((3, 6)) < 0.3)
    is_valid, query_weights = rng.random((3, 6)) < 0.9, rng.random(3)

    def compute_loss():
        log_odds = network.compute_activations(inputs, relations).log_odds
        loss, _ = compute_loss_and_gradient(log_odds, is_valid, labels, query_weights)
        return loss

    activations = network.compute_activations(inputs, relations)
    _, upstream = compute_loss_and_gradient(activations.log_odds, is_valid, labels, query_weights)
    gradients = network.compute_gradients(inputs, relations, activations, upstream)

    for gradient, weights in zip(gradients, network, strict=True):
        assert gradient == pytest.approx(
            compute_numerical_gradient(compute_loss, weights), abs=1e-5
        )
