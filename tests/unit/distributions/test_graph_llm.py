"""`GraphLLM`: distributions from counted and from likelihood-weighted replies."""

import math
import random
from itertools import cycle

import numpy as np
import pytest

from kgstore import GraphLLM
from kgstore.errors import InputError

AB, AC, XY = ("a", "r", "b"), ("a", "r", "c"), ("x", "s", "y")
TEXTS = ["a r b"] * 7 + ["a r c"] * 3
LOG_PROBS = np.log([0.7] * 7 + [0.3] * 3) - 5000  # so low that `exp` would underflow


def parse_reply(text):
    return [tuple(statement.split()) for statement in text.split(";") if statement.strip()]


def build_llm(texts, **options):
    replies = cycle(texts)
    return GraphLLM(lambda prompt: next(replies), parse_reply, **options)


def test_sample_graphs_returns_one_graph_per_reply():
    assert build_llm(["a r b", ""]).sample_graphs("p", 4) == [{AB}, set(), {AB}, set()]


@pytest.mark.parametrize("seed", range(10))
def test_distribution_of_counted_graphs_has_exact_marginals(seed):
    rng = random.Random(seed)
    graphs = [rng.sample([AB, AC, XY], rng.randrange(4)) for _ in range(rng.randint(1, 30))]
    distribution = build_llm([]).distribution("unused", graphs=graphs)
    assert distribution.probs.sum() == pytest.approx(1)
    for triple in (AB, AC, XY):
        expected = len([graph for graph in graphs if triple in graph]) / len(graphs)
        assert distribution.fact_probability(triple) == expected


def test_distribution_merges_replies_with_equal_triples():
    distribution = build_llm(["a r b; a r c", "a r c; a r b", "a r b", ""], n=8).distribution("p")
    assert dict(zip(distribution.graphs, distribution.probs, strict=True)) == {
        frozenset({AB, AC}): 0.5,
        frozenset({AB}): 0.25,
        frozenset(): 0.25,
    }


@pytest.mark.parametrize("texts", [TEXTS, None])
def test_distribution_counts_likelihood_of_repeated_text_once(texts):
    distribution = build_llm(TEXTS).distribution("p", texts=texts, log_probs=LOG_PROBS)
    assert distribution.edge_marginals() == pytest.approx({AB: 0.7, AC: 0.3})


def test_distribution_without_texts_sums_every_likelihood():
    graphs = map(parse_reply, TEXTS)
    distribution = build_llm([]).distribution("p", graphs=graphs, log_probs=LOG_PROBS)
    assert distribution.fact_probability(AB) == pytest.approx(4.9 / 5.8)


@pytest.mark.parametrize("log_probs", [[0.0], [math.nan, 0], [-math.inf] * 2, [math.inf, 0]])
def test_distribution_rejects_invalid_log_probs(log_probs):
    with pytest.raises(InputError, match="log_probs must"):
        build_llm([]).distribution("p", texts=["a r b", ""], log_probs=log_probs)
