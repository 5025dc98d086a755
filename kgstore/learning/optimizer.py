"""Mini-batch sampling and the optimizers of the ranker and of the type network."""

import math
from collections.abc import Iterable

import numpy as np

from kgstore.arrays import Floats, Ints

_ADAM_MEAN_STEP = 0.1  # 1 - beta1
_ADAM_SQUARE_STEP = 0.01  # 1 - beta2
_ADAM_BETA2 = 0.99
_ADAM_EPSILON = 1e-5
_ADAGRAD_INITIAL_ACCUMULATOR = 1e-2


def sample_batches(
    row_count: int, batch_size: int, step_count: int, rng: np.random.Generator
) -> Ints:
    """Return row indices of shape (step_count, batch_size), reshuffled for every epoch."""
    epoch_count = step_count * batch_size // row_count + 1
    order: Ints = np.concatenate([rng.permutation(row_count) for _ in range(epoch_count)])
    return order[: step_count * batch_size].reshape(step_count, batch_size)


class Adam:
    """Adam (Kingma and Ba, 2015), with bias correction of the second moment only."""

    def __init__(self, parameters: Iterable[Floats]) -> None:
        self._parameters = list(parameters)
        self._means = [np.zeros_like(array) for array in self._parameters]
        self._squares = [np.zeros_like(array) for array in self._parameters]
        self._step_count = 0

    def apply_gradients(self, gradients: Iterable[Floats], learning_rate: float) -> None:
        """Update the parameters in place. `gradients` has their order and shapes."""
        self._step_count += 1
        learning_rate *= math.sqrt(1 - _ADAM_BETA2**self._step_count)
        for weights, gradient, mean, square in zip(
            self._parameters, gradients, self._means, self._squares, strict=True
        ):
            mean += _ADAM_MEAN_STEP * (gradient - mean)
            square += _ADAM_SQUARE_STEP * (gradient * gradient - square)
            weights -= learning_rate * mean / (np.sqrt(square) + _ADAM_EPSILON)


class RowwiseAdagrad:
    """Adagrad for a float32 matrix with sparse updates, with one accumulator for each row."""

    def __init__(self, weights: Floats) -> None:
        self._weights = weights
        self._squares = np.full((len(weights), 1), _ADAGRAD_INITIAL_ACCUMULATOR, np.float32)

    def apply_gradient(self, rows: Ints, gradient: Floats, learning_rate: float) -> None:
        """Update the distinct `rows` in place. Overwrites `gradient`, of shape (rows, columns)."""
        mean_squares = np.einsum("ij,ij->i", gradient, gradient)[:, None] / gradient.shape[1]
        self._squares[rows] += mean_squares
        gradient *= np.float32(learning_rate) / np.sqrt(self._squares[rows])
        self._weights[rows] -= gradient
