"""The embedding loss and its optimizer, against numerical gradients."""

import numpy as np
import pytest
from scipy.special import logsumexp

from kgstore.learning.embeddings.adagrad import update_rows
from kgstore.learning.embeddings.loss import NegativeSample, compute_gradients
from tests.support.reference_embeddings import (
    EMBEDDING_MODELS,
    compute_numerical_gradient,
    create_random_table,
)


@pytest.mark.parametrize("model", EMBEDDING_MODELS, ids=repr)
def test_compute_gradients_matches_numerical_gradient(model):
    rng = np.random.default_rng(1)
    table = create_random_table(model, dim=3, entity_count=7, relation_count=4)
    entities, relations = table.entities, table.relations
    queries, weights = rng.integers(0, [7, 4, 7], (6, 3)), rng.random(6)
    sampled, log_probabilities = np.array([0, 2, 3, 5]), np.log(rng.random(4))

    def compute_loss():
        loss = 0
        for (head, relation, tail), weight in zip(queries, weights, strict=True):
            positive = table.score(head, relation, tail)
            negatives = (table.score(head, relation, sampled) - log_probabilities)[sampled != tail]
            loss += weight * (logsumexp([positive, *negatives]) - positive)
        return loss

    negatives = NegativeSample(sampled, entities[sampled], log_probabilities)
    gradients = compute_gradients(model, entities, relations, queries, weights, negatives)

    entity_gradient, relation_gradient = np.zeros_like(entities), np.zeros_like(relations)
    np.add.at(entity_gradient, queries[:, 0], gradients.heads)
    np.add.at(entity_gradient, queries[:, 2], gradients.tails)
    np.add.at(entity_gradient, sampled, gradients.negatives)
    np.add.at(relation_gradient, queries[:, 1], gradients.relations)
    for gradient, vectors in ((entity_gradient, entities), (relation_gradient, relations)):
        assert gradient == pytest.approx(
            compute_numerical_gradient(compute_loss, vectors), abs=1e-3
        )


@pytest.mark.parametrize("component_count", [1, 2])
def test_update_rows_applies_summed_gradient_and_n3_penalty(component_count):
    rng = np.random.default_rng(0)
    vectors, gradients = rng.normal(size=(3, 4)), rng.normal(size=(3, 4))
    rows, penalties = np.array([2, 0, 2]), np.array([0.1, 0.2, 0.3])

    def compute_loss():
        moduli = np.linalg.norm(vectors[rows].reshape(3, -1, component_count), axis=2)
        return (gradients * vectors[rows]).sum() + penalties @ (moduli**3).sum(axis=1)

    updated = vectors.astype(np.float32)
    update_rows(
        updated,
        np.ones((3, 4), np.float32),
        rows,
        np.argsort(rows),
        gradients.astype(np.float32),
        penalties.astype(np.float32),
        np.float32(0.5),
        component_count,
        np.zeros(4, np.float32),
    )

    gradient = compute_numerical_gradient(compute_loss, vectors)
    assert updated == pytest.approx(vectors - 0.5 * gradient / np.sqrt(1 + gradient**2), abs=1e-5)
