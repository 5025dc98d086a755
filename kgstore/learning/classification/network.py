"""The neural network that maps an entity's path features to the logits of its types."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kgstore.arrays import Floats, Ints, sigmoid, softmax
from kgstore.learning.optimizer import RowwiseAdagrad, sample_batches

HIDDEN_SIZE = 128
_MAX_BATCH_SIZE = 256
_MIN_BATCHES_PER_EPOCH = 4
_EPOCHS = 8
_MIN_STEPS = 60
_MAX_STEPS = 1200
_LEARNING_RATE = 0.04
_DROPOUT_RATE = 0.4
_INITIAL_SCALE = 0.03
_L2_PENALTY = 1.5
_PENALTY_REFERENCE_SIZE = 250  # More examples bring more rare features, which need more penalty.


class TypeNetwork(NamedTuple):
    """A linear model, plus a hidden layer that captures interactions between features."""

    input_weights: Floats
    """Shape (features + 1, hidden + types). The last row is the bias."""
    output_weights: Floats
    """Shape (hidden, types)."""

    def compute_logits(self, inputs: Any) -> Floats:
        """Map sparse `inputs`, of shape (entities, features + 1), to shape (entities, types)."""
        logits, _ = self.compute_activations(inputs)
        return logits

    def compute_activations(self, inputs: Any) -> tuple[Floats, Floats]:
        """Return the logits, and the activations of the hidden layer."""
        hidden, linear = np.split(inputs @ self.input_weights, [len(self.output_weights)], axis=1)
        hidden = np.maximum(hidden, 0)
        return linear + hidden @ self.output_weights, hidden


def convert_logits(logits: Floats, *, exclusive: bool) -> Floats:
    """Convert `logits` to probabilities, which sum to 1 in each row if types are `exclusive`."""
    return softmax(logits) if exclusive else sigmoid(logits)


def train_network(inputs: Any, labels: Any, *, exclusive: bool, seed: int) -> TypeNetwork:
    """Fit a network with Adagrad, updating only the rows of the features in each batch.

    `inputs`, of shape (examples, features + 1), and `labels`, (examples, types), are sparse.
    """
    rng = np.random.default_rng(seed)
    example_count, input_size = inputs.shape
    network = _initialize_network(input_size, labels, exclusive, rng)
    input_optimizer = RowwiseAdagrad(network.input_weights)
    output_optimizer = RowwiseAdagrad(network.output_weights)
    # Divided among the examples that have a feature, the penalty is that of one Gaussian prior.
    penalty = _L2_PENALTY * max(1, example_count / _PENALTY_REFERENCE_SIZE) ** (1 / 3)
    feature_counts = np.bincount(inputs.indices, minlength=input_size)
    feature_penalties = (penalty / feature_counts.clip(1)).astype(np.float32)
    feature_penalties[-1] = 0  # the bias
    batch_size = min(_MAX_BATCH_SIZE, math.ceil(example_count / _MIN_BATCHES_PER_EPOCH))
    output_penalty = np.float32(penalty * batch_size / example_count)
    step_count = int(np.clip(_EPOCHS * example_count / batch_size, _MIN_STEPS, _MAX_STEPS))

    for step, rows in enumerate(sample_batches(example_count, batch_size, step_count, rng)):
        batch, features, batch_counts = _build_dropout_batch(inputs[rows], rng)
        weights = network.input_weights[features]
        logits, hidden = network._replace(input_weights=weights).compute_activations(batch)
        targets = labels[rows].toarray()
        if exclusive:
            targets /= targets.sum(axis=1, keepdims=True)
        errors = convert_logits(logits, exclusive=exclusive) - targets
        hidden_errors = (errors @ network.output_weights.T) * (hidden > 0)
        input_gradient = batch.T @ np.column_stack([hidden_errors, errors])
        batch_penalties = (feature_penalties[features] * batch_counts).astype(np.float32)
        input_gradient += batch_penalties[:, None] * weights
        output_gradient = hidden.T @ errors + output_penalty * network.output_weights
        # The rate is constant for half of the steps, and then decays linearly.
        learning_rate = _LEARNING_RATE * min(1, 2 * (1 - step / step_count))
        input_optimizer.apply_gradient(features, input_gradient, learning_rate)
        output_optimizer.apply_gradient(np.arange(HIDDEN_SIZE), output_gradient, learning_rate)
    return network


def _initialize_network(
    input_size: int, labels: Any, exclusive: bool, rng: np.random.Generator
) -> TypeNetwork:
    """Draw the hidden layer's weights, and set each type's bias to its smoothed frequency."""
    example_count, type_count = labels.shape
    input_weights = np.zeros((input_size, HIDDEN_SIZE + type_count), np.float32)
    noise = rng.standard_normal((input_size, HIDDEN_SIZE), np.float32)
    input_weights[:, :HIDDEN_SIZE] = _INITIAL_SCALE * noise
    priors = (labels.sum(axis=0) + 0.5) / (example_count + 1)
    input_weights[-1, HIDDEN_SIZE:] = np.log(priors if exclusive else priors / (1 - priors))
    output_weights = _INITIAL_SCALE * rng.standard_normal((HIDDEN_SIZE, type_count), np.float32)
    return TypeNetwork(input_weights, output_weights)


def _build_dropout_batch(inputs: Any, rng: np.random.Generator) -> tuple[Any, Ints, Ints]:
    """Apply dropout to `inputs`, except to the bias, and remove the columns that have no entry.

    Return the matrix, and the original index and the number of entries of each of its columns.
    """
    row_count, input_size = inputs.shape
    features, columns, counts = np.unique(inputs.indices, return_inverse=True, return_counts=True)
    factors = (rng.random(len(inputs.data)) >= _DROPOUT_RATE) / np.float32(1 - _DROPOUT_RATE)
    values = inputs.data * np.where(inputs.indices == input_size - 1, 1, factors).astype(np.float32)
    return csr_array((values, columns, inputs.indptr), (row_count, len(features))), features, counts
