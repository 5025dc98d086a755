"""The mined rules and their counts, against brute-force enumeration."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest

from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.rules.constants import mine_constant_rules
from kgstore.learning.rules.path_mining import mine_path_rules

ENTITY_COUNT, RELATION_COUNT = 12, 2
MIN_PATH_HITS, MIN_CONSTANT_HITS = 1.5, 1.2


@pytest.fixture(params=range(3))
def weights(request):
    """Return a random graph, as the weight of each triple."""
    rng = np.random.default_rng(request.param)
    triples = rng.integers(0, [ENTITY_COUNT, RELATION_COUNT, ENTITY_COUNT], (26, 3))
    triples = np.unique(triples, axis=0).tolist()
    return dict(zip(map(tuple, triples), rng.choice([0.5, 1], len(triples)), strict=True))


def build_adjacency(weights):
    return Adjacency.from_triples(
        np.array(list(weights)), np.array(list(weights.values())), ENTITY_COUNT, RELATION_COUNT
    )


def add_inverse_edges(weights):
    return weights | {
        (object_, relation + RELATION_COUNT, subject): weight
        for (subject, relation, object_), weight in weights.items()
    }


def find_pairs_by_body(weights, max_length):
    """Return the end points of the simple paths with each sequence of directed relations."""
    edges = add_inverse_edges(weights)
    paths = [((), (entity,)) for entity in range(ENTITY_COUNT)]
    pairs_by_body = defaultdict(set)
    for _ in range(max_length):
        paths = [
            ((*body, relation), (*entities, target))
            for body, entities in paths
            for source, relation, target in edges
            if source == entities[-1] and target not in entities
        ]
        for body, entities in paths:
            pairs_by_body[body].add((entities[0], entities[-1]))
    return pairs_by_body


def test_mine_path_rules_matches_brute_force(weights):
    with ThreadPoolExecutor(2) as pool:
        rules = mine_path_rules(build_adjacency(weights), 10**6, pool, seed=0)

    max_length = rules.body.shape[1]
    expected = {}
    for body, pairs in find_pairs_by_body(weights, max_length).items():
        for head in range(RELATION_COUNT):
            hits = sum(weights.get((subject, head, object_), 0) for subject, object_ in pairs)
            if body != (head,) and hits >= MIN_PATH_HITS:
                expected[head, body] = (hits, len(pairs))
    actual = {
        (head, tuple(body[body >= 0].tolist())): (hits.sum(), tries.sum())
        for head, body, hits, tries in zip(
            rules.head.tolist(), rules.body, rules.hits, rules.tries, strict=True
        )
    }
    assert max_length >= 3
    assert actual == expected != {}


def test_mine_constant_rules_matches_brute_force(weights):
    with ThreadPoolExecutor(2) as pool:
        rules = mine_constant_rules(build_adjacency(weights), pool)

    answers_by_query = defaultdict(Counter)
    for (anchor, relation, answer), weight in add_inverse_edges(weights).items():
        answers_by_query[2 * RELATION_COUNT * anchor + relation][answer] = weight
    expected = {}
    for head, body in permutations(answers_by_query, 2):
        hits = sum(answers_by_query[head][answer] for answer in answers_by_query[body])
        if hits >= MIN_CONSTANT_HITS:
            expected[head, body] = (hits, len(answers_by_query[body]))
    actual = {
        tuple(rules.query_key[[head, body]].tolist()): (hits, rules.query_size[body])
        for head, body, hits in zip(rules.heads, rules.body, rules.hits, strict=True)
    }
    assert actual == expected != {}
