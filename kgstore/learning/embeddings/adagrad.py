"""Sparse Adagrad for embedding vectors, with the N3 penalty (Lacroix et al., 2018)."""

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.kernels import compile_kernel

_EPSILON = 1e-14


@compile_kernel
def update_rows(
    vectors: Floats,
    accumulators: Floats,
    rows: Ints,
    order: Ints,
    gradients: Floats,
    penalties: Floats,
    learning_rate: np.float32,
    component_count: int,
    row_gradient: Floats,
) -> None:
    """Apply one Adagrad step to each distinct row, using the sum of its gradients.

    Args:
        vectors: The parameters, of shape (vectors, width). Updated in place.
        accumulators: The sums of squared gradients, of the same shape. Updated in place.
        rows: The row of `vectors` that each gradient belongs to, of shape (gradients,).
        order: The indices of the gradients to apply, with equal `rows` adjacent.
        gradients: Shape (gradients, width).
        penalties: Each gradient's coefficient on the sum of cubed moduli, of shape (gradients,).
        learning_rate: The step size.
        component_count: The real numbers in each dimension: 2 for complex vectors, else 1.
        row_gradient: A scratch buffer of zeros, of shape (width,).
    """
    width = vectors.shape[1]
    penalty = np.float32(0)
    for position in range(len(order)):
        entry = order[position]
        row = rows[entry]
        for k in range(width):
            row_gradient[k] += gradients[entry, k]
        penalty += np.float32(3) * penalties[entry]
        if position + 1 < len(order) and rows[order[position + 1]] == row:
            continue
        vector, accumulator = vectors[row], accumulators[row]
        if penalty > 0 and component_count == 2:
            for k in range(width // 2):
                real, imaginary = vector[2 * k], vector[2 * k + 1]
                decay = penalty * np.sqrt(real * real + imaginary * imaginary)
                row_gradient[2 * k] += decay * real
                row_gradient[2 * k + 1] += decay * imaginary
        elif penalty > 0:
            for k in range(width):
                row_gradient[k] += penalty * abs(vector[k]) * vector[k]
        for k in range(width):
            accumulator[k] += row_gradient[k] * row_gradient[k]
            vector[k] -= (
                learning_rate * row_gradient[k] / np.sqrt(accumulator[k] + np.float32(_EPSILON))
            )
            row_gradient[k] = 0
        penalty = np.float32(0)
