"""The optimizers that the ranker and the type network share."""

import numpy as np
import pytest

from kgstore.learning.optimizer import Adam, RowwiseAdagrad, sample_batches


def test_sample_batches_uses_each_row_once_per_epoch():
    batches = sample_batches(6, batch_size=4, step_count=3, rng=np.random.default_rng(0))
    assert batches.shape == (3, 4)
    assert np.sort(batches.reshape(2, 6)).tolist() == [list(range(6))] * 2


def test_adam_minimizes_quadratic():
    weights, target = np.zeros(2), np.array([1.0, -2.0])
    optimizer = Adam([weights])
    for _ in range(300):
        optimizer.apply_gradients([weights - target], 0.05)
    assert weights == pytest.approx(target, abs=1e-3)


def test_rowwise_adagrad_updates_only_selected_rows():
    weights = np.zeros((2, 2), np.float32)
    RowwiseAdagrad(weights).apply_gradient(np.array([1]), np.array([[3, 4]], np.float32), 0.5)
    step = 0.5 / np.sqrt(0.01 + (9 + 16) / 2)
    assert weights == pytest.approx(np.array([[0, 0], [-3 * step, -4 * step]]))
