"""Gradients of the embedding loss: a sampled softmax over negatives that a batch shares."""

from typing import NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.learning.embeddings.models import EmbeddingModel

_MIN_LOGIT = -40.0  # lower logits yield denormal numbers, which slow down a matrix product


class NegativeSample(NamedTuple):
    """Distinct entities in ascending order, and the log of each one's sampling probability."""

    indices: Ints
    vectors: Floats
    log_probabilities: Floats


class BatchGradients(NamedTuple):
    """The gradient of the summed loss, with a row for each query, or for each negative."""

    heads: Floats
    relations: Floats
    tails: Floats
    negatives: Floats


def compute_gradients(
    model: EmbeddingModel,
    entity_vectors: Floats,
    relation_vectors: Floats,
    queries: Ints,
    weights: Floats,
    negatives: NegativeSample,
) -> BatchGradients:
    """Differentiate the weighted cross-entropy of the answers, with the log-Q correction.

    `queries` has rows of (head, directed relation, tail), and `weights` has shape (queries,).
    """
    head_rows, relation_rows, tail_rows = queries.T
    heads, tails = entity_vectors[head_rows], entity_vectors[tail_rows]
    relations = relation_vectors[relation_rows]
    comparison = model.comparison
    query_vectors = model.tail_query(heads, relations)
    negative_scores = comparison.score_matrix(query_vectors, negatives.vectors)
    positive_scores = comparison.score_pairs(query_vectors, tails)

    logits = negative_scores - negatives.log_probabilities
    # A query's answer is not a negative for that query.
    columns = np.searchsorted(negatives.indices, tail_rows).clip(max=len(negatives.indices) - 1)
    accidental_hits = np.flatnonzero(negatives.indices[columns] == tail_rows)
    logits[accidental_hits, columns[accidental_hits]] = -np.inf
    max_logits = np.maximum(logits.max(axis=1), positive_scores)
    logits -= max_logits[:, None]
    negative_upstream = np.exp(np.maximum(logits, _MIN_LOGIT, out=logits), out=logits)
    negative_mass = negative_upstream @ np.ones(logits.shape[1], logits.dtype)
    scale = weights / (negative_mass + np.exp(positive_scores - max_logits))
    negative_upstream *= scale[:, None]
    positive_upstream = -(scale * negative_mass)[:, None]

    query_gradients, negative_gradients = comparison.compute_matrix_gradients(
        query_vectors, negatives.vectors, negative_scores, negative_upstream
    )
    query_slopes, tail_slopes = comparison.compute_pair_gradients(query_vectors, tails)
    query_gradients += positive_upstream * query_slopes
    return BatchGradients(
        heads=model.head_gradient(relations, query_gradients),
        relations=model.relation_gradient(heads, relations, query_gradients),
        tails=positive_upstream * tail_slopes,
        negatives=negative_gradients,
    )
