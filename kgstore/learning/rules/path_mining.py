"""Mining path rules, and computing their confidences."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from kgstore.arrays import Floats, Ints, find_sorted_indices
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.path_finder import PathFinder, estimate_path_counts
from kgstore.learning.graph.walk import build_trie
from kgstore.learning.rules.path_counting import count_hits, count_tries
from kgstore.learning.rules.paths import (
    BUCKET_COUNT,
    PathRules,
    decode_bodies,
    get_multiplicity_bucket,
    reverse_bodies,
)
from kgstore.learning.rules.syntax import MIN_CONFIDENCE, OBJECT, SMOOTHING_TRIES

logger = logging.getLogger(__name__)

_MIN_DEPTH = 2
_MAX_DEPTH = 6
_MIN_HITS = 1.5
_MAX_RULES_PER_RELATION = 20_000
_MAX_MEAN_PATHS_PER_ENTITY = 100_000
_MIN_SAMPLE_FRACTION = 0.33  # Longer rules are not worth counting on fewer of the entities.
_MAX_PATHS_PER_RULE = 1e8
_MAX_RULE_CODE = 2**60
_MAX_CHUNKS = 16
_EDGES_PER_CHUNK = 2000


def mine_path_rules(graph: Adjacency, max_paths: float, pool: Executor, seed: int) -> PathRules:
    """Mine the longest rules that enumerating `max_paths` paths allows.

    On a large graph, the counts are extrapolated from a random sample of the entities.
    """
    depth, sample_fraction = _choose_depth(graph, max_paths)
    sample_size = int(np.ceil(sample_fraction * graph.entity_count))
    starts = np.random.default_rng(seed).permutation(graph.entity_count)[:sample_size]
    chunks = np.array_split(starts, min(_MAX_CHUNKS, 1 + len(graph.target) // _EDGES_PER_CHUNK))
    logger.info(
        "Mining path rules of up to %d steps from %d of %d entities",
        depth,
        sample_size,
        graph.entity_count,
    )
    heads, bodies, hits = _find_frequent_rules(graph, depth, chunks, pool)
    logger.info("Counting the tries of %d candidate path rules", len(heads))
    rules = _select_best_rules(_build_rules(graph, heads, bodies, hits, chunks, pool))
    logger.info("Kept %d path rules", len(rules.head))
    return rules


def count_path_rules(graph: Adjacency, heads: Ints, bodies: Ints, pool: Executor) -> PathRules:
    """Count rules from every entity.

    `heads` has shape (rules,), and `bodies` has shape (rules, steps) and is padded with -1.
    """
    entity_count = graph.entity_count
    entities = np.arange(entity_count)
    edge_keys = np.repeat(graph.query_keys, graph.answer_counts) * entity_count + graph.target
    hits = np.zeros((len(heads), 2, BUCKET_COUNT))
    for rule, head in enumerate(heads):
        finder = PathFinder(graph, bodies[rule : rule + 1], _MAX_PATHS_PER_RULE)
        paths = finder.find_paths(entities)
        head_keys = (paths.start_row * graph.directed_count + head) * entity_count + paths.end
        edges = find_sorted_indices(edge_keys, head_keys)
        is_hit = edges >= 0
        buckets = list(map(get_multiplicity_bucket, paths.multiplicity[is_hit].tolist()))
        hits[rule] = np.bincount(np.array(buckets, int), graph.weight[edges[is_hit]], BUCKET_COUNT)
    return _build_rules(graph, heads, bodies, hits, np.array_split(entities, _MAX_CHUNKS), pool)


def _choose_depth(graph: Adjacency, max_paths: float) -> tuple[int, float]:
    """Return the maximum body length, and the fraction of the entities to start paths from."""
    estimates = estimate_path_counts(graph)
    depth, path_counts = 1, next(estimates)
    # A body code and a head relation together must fit in one integer.
    while depth < _MAX_DEPTH and (graph.directed_count + 1) ** (depth + 2) < _MAX_RULE_CODE:
        longer_counts = next(estimates)
        is_within_budget = (
            _MIN_SAMPLE_FRACTION * longer_counts.sum() < max_paths
            and longer_counts.mean() < _MAX_MEAN_PATHS_PER_ENTITY
        )
        if depth >= _MIN_DEPTH and not is_within_budget:
            break
        depth, path_counts = depth + 1, longer_counts
    return depth, min(1.0, max_paths / max(1.0, float(path_counts.sum())))


def _find_frequent_rules(
    graph: Adjacency, depth: int, chunks: Sequence[Ints], pool: Executor
) -> tuple[Ints, Ints, Floats]:
    """Return the heads, bodies and hits of the rules with enough hits from `chunks`.

    The hits have shape (rules, 2, buckets): as counted from subjects, and from objects.
    """
    directed_count = graph.directed_count
    counts = count_hits(graph, depth, chunks, pool)
    sides, heads = np.divmod(counts.head, directed_count // 2)
    bodies = decode_bodies(counts.body_code, depth, directed_count)
    bodies[sides == OBJECT] = reverse_bodies(bodies[sides == OBJECT], directed_count)
    _, body_ids = build_trie(bodies, directed_count)
    _, first_rows, rule_by_row = np.unique(
        body_ids * directed_count + heads, return_index=True, return_inverse=True
    )
    hits = np.zeros((len(first_rows), 2, BUCKET_COUNT))
    hits[rule_by_row, sides, counts.bucket] = counts.hits
    is_frequent = hits.sum(axis=(1, 2)) >= 2 * _MIN_HITS
    rows = first_rows[is_frequent]
    return heads[rows], bodies[rows], hits[is_frequent]


def _build_rules(
    graph: Adjacency,
    heads: Ints,
    bodies: Ints,
    hits: Floats,
    chunks: Sequence[Ints],
    pool: Executor,
) -> PathRules:
    """Count the tries that correspond to `hits`, and scale both from `chunks` to all entities."""
    counts = count_tries(graph, heads, bodies, chunks, pool)
    start_count = sum(map(len, chunks))
    hits_by_side = hits.sum(axis=2)
    return PathRules(
        head=heads.astype(np.int32),
        body=bodies.astype(np.int32),
        hits=(hits.mean(axis=1) * graph.entity_count / start_count).astype(np.float32),
        tries=(counts.tries.mean(axis=1) * graph.entity_count / start_count).astype(np.float32),
        pca_confidence=(hits_by_side / (counts.pca_tries + SMOOTHING_TRIES)).astype(np.float32),
        hits_per_walk=(hits_by_side / (counts.walks + SMOOTHING_TRIES)).astype(np.float32),
    )


def _select_best_rules(rules: PathRules) -> PathRules:
    """Keep each relation's best rules, by the geometric mean of confidence and PCA confidence."""
    scores = np.sqrt(rules.confidence * rules.pca_confidence.max(axis=1))
    order = np.lexsort((-scores, rules.head))
    sorted_heads = rules.head[order]
    ranks = np.arange(len(order)) - np.searchsorted(sorted_heads, sorted_heads)
    is_kept = (ranks < _MAX_RULES_PER_RELATION) & (scores[order] >= MIN_CONFIDENCE)
    return rules.select_rows(order[is_kept])
