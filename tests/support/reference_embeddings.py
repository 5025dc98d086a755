"""Reference implementations of the embedding scores and of differentiation."""

import cmath

import numpy as np

from kgstore import ComplEx, DistMult, EmbeddingTable, RotatE, TransE

EMBEDDING_MODELS = [TransE(p=1), TransE(p=2), DistMult(), ComplEx(), RotatE(p=1), RotatE(p=2)]
ENTITY_COUNT, RELATION_COUNT = 40, 3
TRIPLES = np.random.default_rng(1).integers(0, [6, RELATION_COUNT, ENTITY_COUNT], (25, 3)).tolist()
_STEP = 1e-6


def create_random_table(model, dim=5, entity_count=ENTITY_COUNT, relation_count=RELATION_COUNT):
    table = EmbeddingTable.zeros(model, dim, entity_count, relation_count)
    rng = np.random.default_rng(0)
    table.entities[:] = rng.normal(size=table.entities.shape)
    table.relations[:] = rng.normal(size=table.relations.shape)
    return table


def compute_reference_score(table, head, relation, tail):
    """Score one triple by the formula in the model's paper."""
    h, r, t = table.entities[head], table.relations[relation], table.entities[tail]
    match table.model:
        case DistMult():
            return sum(h * r * t)
        case ComplEx():
            return sum(_to_complex(h) * _to_complex(r) * _to_complex(t).conjugate()).real
        case RotatE():
            rotations = [cmath.exp(1j * angle) for angle in r]
            differences = _to_complex(h) * rotations - _to_complex(t)
        case TransE():
            differences = h + r - t
    return -(sum(abs(differences) ** table.model.p) ** (1 / table.model.p))


def compute_numerical_gradient(compute_loss, array):
    """Differentiate `compute_loss()` with respect to `array`, by central differences."""
    gradient = np.zeros_like(array)
    for index in np.ndindex(array.shape):
        original = array[index]
        array[index] = original + _STEP
        upper_loss = compute_loss()
        array[index] = original - _STEP
        gradient[index] = (upper_loss - compute_loss()) / (2 * _STEP)
        array[index] = original
    return gradient


def _to_complex(vector):
    return vector[::2] + 1j * vector[1::2]
