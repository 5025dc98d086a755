"""`EmbeddingTable` and the embedding models, against their formulas."""

import numpy as np
import pytest

from kgstore import EmbeddingTable, RotatE, TransE
from kgstore.errors import BadIndexError, InputError
from tests.support.reference_embeddings import (
    EMBEDDING_MODELS,
    TRIPLES,
    compute_reference_score,
    create_random_table,
)


@pytest.fixture(params=EMBEDDING_MODELS, ids=repr)
def table(request):
    return create_random_table(request.param)


def test_score_scalars_match_formula(table):
    expected = [compute_reference_score(table, *triple) for triple in TRIPLES]
    assert [table.score(*triple) for triple in TRIPLES] == pytest.approx(expected)


def test_score_arrays_match_formula(table):
    expected = [compute_reference_score(table, *triple) for triple in TRIPLES]
    assert table.score(*np.transpose(TRIPLES)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("triple", "message"),
    [
        ((-1, 0, 0), "entity index must be between 0 and 39, got -1"),
        ((0, 3, 0), "relation index must be between 0 and 2, got 3"),
        ((0.5, 0, 0), "entity indices must be integers, got float64"),
    ],
)
def test_score_invalid_index(triple, message):
    with pytest.raises(BadIndexError, match=message):
        create_random_table(TransE()).score(*triple)


@pytest.mark.parametrize("parameter", ["dim", "entities", "relations"])
def test_zeros_empty_size(parameter):
    sizes = {"dim": 1, "entities": 1, "relations": 1} | {parameter: 0}
    with pytest.raises(InputError, match=f"{parameter} must be >= 1, got 0"):
        EmbeddingTable.zeros(TransE(), **sizes)


@pytest.mark.parametrize("model_class", [TransE, RotatE])
def test_distance_model_invalid_norm(model_class):
    with pytest.raises(InputError, match="p must be 1 or 2, got 3"):
        model_class(p=3)
