"""Similarity functions between query vectors and entity vectors: dot product or negated distance.

The Numba kernels are imported on first use, so that importing an embedding model stays fast.
"""

from abc import ABC, abstractmethod
from typing import override

import numpy as np

from kgstore.arrays import Floats

_NORM_EPSILON = 1e-12
_DISTANCE_EPSILON = 1e-4


class Comparison(ABC):
    """A similarity function and its gradients. The last axis of each array is the vector."""

    @abstractmethod
    def score_pairs(self, queries: Floats, entities: Floats) -> Floats:
        """Score each query against the entity in the same row, with broadcasting."""

    @abstractmethod
    def compute_pair_gradients(self, queries: Floats, entities: Floats) -> tuple[Floats, Floats]:
        """Return the gradients of `score_pairs` with respect to `queries` and `entities`."""

    @abstractmethod
    def score_matrix(self, queries: Floats, entities: Floats) -> Floats:
        """Score every query against every entity. The result has shape (queries, entities)."""

    @abstractmethod
    def compute_matrix_gradients(
        self, queries: Floats, entities: Floats, scores: Floats, upstream: Floats
    ) -> tuple[Floats, Floats]:
        """Backpropagate `upstream`, a gradient on the `scores` from `score_matrix`."""


class DotProduct(Comparison):
    """The dot product."""

    @override
    def score_pairs(self, queries: Floats, entities: Floats) -> Floats:
        return _dot_rows(queries, entities)

    @override
    def compute_pair_gradients(self, queries: Floats, entities: Floats) -> tuple[Floats, Floats]:
        return entities, queries

    @override
    def score_matrix(self, queries: Floats, entities: Floats) -> Floats:
        return queries @ entities.T

    @override
    def compute_matrix_gradients(
        self, queries: Floats, entities: Floats, scores: Floats, upstream: Floats
    ) -> tuple[Floats, Floats]:
        return upstream @ entities, upstream.T @ queries


class _GroupNormDistance(Comparison):
    """The negated sum of the L2 norms of equal-sized groups of the difference's components."""

    @abstractmethod
    def _group_components(self, differences: Floats) -> Floats:
        """Reshape (..., width) to (..., groups, group size)."""

    @override
    def score_pairs(self, queries: Floats, entities: Floats) -> Floats:
        groups = self._group_components(queries - entities)
        scores: Floats = -np.sqrt(_dot_rows(groups, groups)).sum(axis=-1)
        return scores

    @override
    def compute_pair_gradients(self, queries: Floats, entities: Floats) -> tuple[Floats, Floats]:
        groups = self._group_components(queries - entities)
        norms = np.sqrt(_dot_rows(groups, groups) + _NORM_EPSILON)
        directions = (groups / norms[..., None]).reshape(queries.shape)
        return -directions, directions


class EuclideanDistance(_GroupNormDistance):
    """The negated L2 distance."""

    @override
    def _group_components(self, differences: Floats) -> Floats:
        return differences[..., None, :]

    @override
    def score_matrix(self, queries: Floats, entities: Floats) -> Floats:
        squares = (-2 * queries) @ entities.T
        squares += _dot_rows(queries, queries)[:, None]
        squares += _dot_rows(entities, entities)
        distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        scores: Floats = np.negative(distances, out=distances)
        return scores

    @override
    def compute_matrix_gradients(
        self, queries: Floats, entities: Floats, scores: Floats, upstream: Floats
    ) -> tuple[Floats, Floats]:
        coefficients = upstream / (_DISTANCE_EPSILON - scores)
        return (
            coefficients @ entities - coefficients.sum(axis=1)[:, None] * queries,
            coefficients.T @ queries - coefficients.sum(axis=0)[:, None] * entities,
        )


class ManhattanDistance(_GroupNormDistance):
    """The negated L1 distance."""

    @override
    def _group_components(self, differences: Floats) -> Floats:
        return differences[..., None]

    @override
    def score_matrix(self, queries: Floats, entities: Floats) -> Floats:
        from kgstore.learning.embeddings.distance_kernels import compute_manhattan_scores

        return compute_manhattan_scores(queries, entities)

    @override
    def compute_matrix_gradients(
        self, queries: Floats, entities: Floats, scores: Floats, upstream: Floats
    ) -> tuple[Floats, Floats]:
        from kgstore.learning.embeddings.distance_kernels import compute_manhattan_gradients

        return compute_manhattan_gradients(queries, entities, upstream)


class ModulusDistance(_GroupNormDistance):
    """The negated L1 distance between complex vectors: the sum of the difference's moduli."""

    @override
    def _group_components(self, differences: Floats) -> Floats:
        return differences.reshape(*differences.shape[:-1], -1, 2)

    @override
    def score_matrix(self, queries: Floats, entities: Floats) -> Floats:
        from kgstore.learning.embeddings.distance_kernels import compute_modulus_scores

        return compute_modulus_scores(queries, entities)

    @override
    def compute_matrix_gradients(
        self, queries: Floats, entities: Floats, scores: Floats, upstream: Floats
    ) -> tuple[Floats, Floats]:
        from kgstore.learning.embeddings.distance_kernels import compute_modulus_gradients

        return compute_modulus_gradients(queries, entities, upstream)


def _dot_rows(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i->...", left, right)
    return products
