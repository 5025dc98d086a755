"""Kernels for the L1 distances, which cannot be computed as matrix products.

`queries` has shape (queries, width) and `entities` (entities, width). The scores and their
gradient, `upstream`, have shape (queries, entities).
"""

import numpy as np

from kgstore.arrays import Floats
from kgstore.kernels import compile_kernel

_TILE_SIZE = 32  # entities that stay in the L1 cache during one pass over the queries
_GRADIENT_TILE_SIZE = _TILE_SIZE // 2  # their gradients need cache space too
_NORM_EPSILON = 1e-12


def compute_manhattan_scores(queries: Floats, entities: Floats) -> Floats:
    """Return the negated L1 distance between every query and every entity."""
    scores = np.zeros((len(queries), len(entities)), queries.dtype)
    _fill_manhattan_scores(queries, entities, scores)
    return scores


def compute_manhattan_gradients(
    queries: Floats, entities: Floats, upstream: Floats
) -> tuple[Floats, Floats]:
    """Backpropagate through `compute_manhattan_scores` to `queries` and `entities`."""
    query_gradients, entity_gradients = np.zeros_like(queries), np.zeros_like(entities)
    _add_manhattan_gradients(queries, entities, upstream, query_gradients, entity_gradients)
    return query_gradients, entity_gradients


def compute_modulus_scores(queries: Floats, entities: Floats) -> Floats:
    """Return the negated L1 distance between every complex query and every complex entity."""
    scores = np.zeros((len(queries), len(entities)), queries.dtype)
    _fill_modulus_scores(_to_planar(queries), _to_planar(entities), scores)
    return scores


def compute_modulus_gradients(
    queries: Floats, entities: Floats, upstream: Floats
) -> tuple[Floats, Floats]:
    """Backpropagate through `compute_modulus_scores` to `queries` and `entities`."""
    queries, entities = _to_planar(queries), _to_planar(entities)
    query_gradients, entity_gradients = np.zeros_like(queries), np.zeros_like(entities)
    _add_modulus_gradients(queries, entities, upstream, query_gradients, entity_gradients)
    return _to_interleaved(query_gradients), _to_interleaved(entity_gradients)


def _to_planar(vectors: Floats) -> Floats:
    """Separate real and imaginary parts, as (vectors, 2, dim), so that the loops vectorize."""
    return np.ascontiguousarray(vectors.reshape(len(vectors), -1, 2).swapaxes(1, 2))


def _to_interleaved(vectors: Floats) -> Floats:
    return vectors.swapaxes(1, 2).reshape(len(vectors), -1)


@compile_kernel
def _fill_manhattan_scores(queries: Floats, entities: Floats, scores: Floats) -> None:
    for start in range(0, len(entities), _TILE_SIZE):
        for i in range(len(queries)):
            for j in range(start, min(start + _TILE_SIZE, len(entities))):
                distance = scores[i, j]  # zero, of the arrays' type
                for k in range(queries.shape[1]):
                    distance += abs(queries[i, k] - entities[j, k])
                scores[i, j] = -distance


@compile_kernel
def _add_manhattan_gradients(
    queries: Floats,
    entities: Floats,
    upstream: Floats,
    query_gradients: Floats,
    entity_gradients: Floats,
) -> None:
    for start in range(0, len(entities), _GRADIENT_TILE_SIZE):
        for i in range(len(queries)):
            for j in range(start, min(start + _GRADIENT_TILE_SIZE, len(entities))):
                coefficient = upstream[i, j]
                for k in range(queries.shape[1]):
                    gradient = coefficient if queries[i, k] > entities[j, k] else -coefficient
                    query_gradients[i, k] -= gradient
                    entity_gradients[j, k] += gradient


@compile_kernel
def _fill_modulus_scores(queries: Floats, entities: Floats, scores: Floats) -> None:
    for start in range(0, len(entities), _TILE_SIZE):
        for i in range(len(queries)):
            for j in range(start, min(start + _TILE_SIZE, len(entities))):
                distance = scores[i, j]  # zero, of the arrays' type
                for k in range(queries.shape[2]):
                    real = queries[i, 0, k] - entities[j, 0, k]
                    imaginary = queries[i, 1, k] - entities[j, 1, k]
                    distance += np.sqrt(real * real + imaginary * imaginary)
                scores[i, j] = -distance


@compile_kernel
def _add_modulus_gradients(
    queries: Floats,
    entities: Floats,
    upstream: Floats,
    query_gradients: Floats,
    entity_gradients: Floats,
) -> None:
    epsilon = np.float32(_NORM_EPSILON)
    for start in range(0, len(entities), _GRADIENT_TILE_SIZE):
        for i in range(len(queries)):
            for j in range(start, min(start + _GRADIENT_TILE_SIZE, len(entities))):
                for k in range(queries.shape[2]):
                    real = queries[i, 0, k] - entities[j, 0, k]
                    imaginary = queries[i, 1, k] - entities[j, 1, k]
                    modulus = np.sqrt(real * real + imaginary * imaginary + epsilon)
                    coefficient = upstream[i, j] / modulus
                    query_gradients[i, 0, k] -= coefficient * real
                    query_gradients[i, 1, k] -= coefficient * imaginary
                    entity_gradients[j, 0, k] += coefficient * real
                    entity_gradients[j, 1, k] += coefficient * imaginary
