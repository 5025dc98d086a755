"""The public rank functions, against brute-force counts."""

import math

import numpy as np
import pytest

from kgstore import (
    DistMult,
    EmbeddingTable,
    TransE,
    hits_at_k,
    mean_rank,
    mean_reciprocal_rank,
    rank_head,
    rank_tail,
)
from kgstore.errors import BadIndexError, InputError
from tests.support.reference_embeddings import (
    EMBEDDING_MODELS,
    ENTITY_COUNT,
    TRIPLES,
    compute_reference_score,
    create_random_table,
)

ALL_ENTITIES = range(ENTITY_COUNT)
CANDIDATES = range(0, ENTITY_COUNT, 2)


@pytest.fixture(scope="module", params=EMBEDDING_MODELS, ids=repr)
def table(request):
    return create_random_table(request.param)


@pytest.fixture(scope="module")
def tail_ranks(table):
    return np.array([rank_tail(table, *triple, ALL_ENTITIES) for triple in TRIPLES])


def find_higher_candidates(table, triple, column):
    """Return the candidates that outscore `triple` when substituted in `column`."""
    true_score = compute_reference_score(table, *triple)
    return {
        entity
        for entity in CANDIDATES
        if compute_reference_score(table, *triple[:column], entity, *triple[column + 1 :])
        > true_score
    }


def find_known_tails(triple):
    return {tail for head, relation, tail in TRIPLES if [head, relation] == triple[:2]}


@pytest.mark.parametrize(("rank", "column"), [(rank_head, 0), (rank_tail, 2)])
def test_rank_counts_higher_candidates(table, rank, column):
    expected = [1 + len(find_higher_candidates(table, triple, column)) for triple in TRIPLES]
    assert [rank(table, *triple, CANDIDATES) for triple in TRIPLES] == expected


@pytest.mark.parametrize("known_as", ["triples", "entities"])
def test_rank_tail_filters_known(table, known_as):
    for triple in TRIPLES:
        known_tails = find_known_tails(triple)
        known = TRIPLES if known_as == "triples" else known_tails
        expected = 1 + len(find_higher_candidates(table, triple, 2) - known_tails)
        assert rank_tail(table, *triple, CANDIDATES, known) == expected


def test_rank_head_filters_known(table):
    ranks = {
        rank_head(table, *triple, CANDIDATES, find_higher_candidates(table, triple, 0))
        for triple in TRIPLES
    }
    assert ranks == {1}


def test_mean_rank_averages_tail_ranks(table, tail_ranks):
    assert mean_rank(table, TRIPLES, ALL_ENTITIES) == pytest.approx(tail_ranks.mean())


def test_mean_reciprocal_rank_averages_tail_ranks(table, tail_ranks):
    expected = (1 / tail_ranks).mean()
    assert mean_reciprocal_rank(table, TRIPLES, ALL_ENTITIES) == pytest.approx(expected)


def test_hits_at_k_counts_tail_ranks(table, tail_ranks):
    assert hits_at_k(table, TRIPLES, ALL_ENTITIES, 10) == (tail_ranks <= 10).mean()


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, 1), ({"ties": "best"}, 1), ({"ties": "mean"}, 5.5), ({"ties": "worst"}, 10)],
)
def test_rank_tail_tie_policy(options, expected):
    constant_table = EmbeddingTable.zeros(DistMult(), 2, 10, 1)
    assert rank_tail(constant_table, 0, 0, 1, range(10), **options) == expected


@pytest.mark.parametrize(
    ("function", "arguments", "error", "message"),
    [
        (rank_tail, (0, 0, ENTITY_COUNT, [1]), BadIndexError, "entity index .* got 40"),
        (rank_head, (0, 0, 1, [-1]), BadIndexError, "entity index .* got -1"),
        (rank_tail, (0, 0, 1, []), InputError, "candidates must not be empty"),
        (mean_rank, ([], [1]), InputError, "triples must not be empty"),
        (mean_rank, ([(0, 0)], [1]), InputError, r"triples must be three indices .* got \(0, 0\)"),
        (hits_at_k, ([(0, 0, 1)], [1], 0), InputError, "k must be >= 1, got 0"),
    ],
)
def test_metrics_invalid_argument(function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(create_random_table(TransE()), *arguments)


def test_rank_tail_invalid_ties():
    with pytest.raises(InputError, match="ties must be one of mean, best, worst, got 'random'"):
        rank_tail(create_random_table(TransE()), 0, 0, 1, [2], ties="random")


@pytest.mark.parametrize("model", EMBEDDING_MODELS, ids=repr)
@pytest.mark.parametrize("entity", [1, 2], ids=["answer", "candidate"])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_rank_tail_non_finite_score(model, entity, value):
    table = create_random_table(model)
    table.entities[entity] = value
    with pytest.raises(InputError, match="not finite"):
        rank_tail(table, 0, 0, 1, ALL_ENTITIES)
