"""The two passes over a graph's paths that count the hits and the tries of path rules."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, find_sorted_indices
from kgstore.kernels import compile_kernel, to_int64
from kgstore.learning.graph.adjacency import Adjacency, get_edge_range
from kgstore.learning.graph.walk import (
    EMPTY_TRIE,
    MAX_PATHS,
    NO_NODE_STATES,
    PathBuffer,
    Trie,
    allocate_path_buffer,
    enable_all_nodes,
    enumerate_paths,
    merge_parallel_paths,
)
from kgstore.learning.rules.paths import (
    BUCKET_COUNT,
    build_bidirectional_trie,
    get_multiplicity_bucket,
)

_WALKS_COLUMN = BUCKET_COUNT
_LINK_RELATION = 0
_LINK_NEXT = 1

type _KeyedSums = tuple[Ints, Floats]
"""Distinct keys, and a sum for each."""


class HitCounts(NamedTuple):
    """One row for each combination of body, directed head relation and bucket that has hits."""

    body_code: Ints
    head: Ints
    bucket: Ints
    hits: Floats


class TryCounts(NamedTuple):
    """Counts by rule, and by side: from subjects, then from objects."""

    tries: Floats
    """Shape (rules, 2, buckets): the pairs that the body connects."""
    walks: Floats
    """Shape (rules, 2): the expected number of random walks that complete the body."""
    pca_tries: Floats
    """Shape (rules, 2): the pairs whose start has any fact of the head's relation."""


def count_hits(graph: Adjacency, depth: int, chunks: Sequence[Ints], pool: Executor) -> HitCounts:
    """Sum the weights of the facts whose ends a path of at most `depth` steps also connects.

    The paths start at the entities in `chunks`, each of which is one task for `pool`.
    """
    keys, hits = _merge_sums(pool.map(partial(_count_chunk_hits, graph, depth), chunks))
    rule_keys, buckets = np.divmod(keys, BUCKET_COUNT)
    body_codes, heads = np.divmod(rule_keys, graph.directed_count)
    return HitCounts(body_codes, heads, buckets, hits)


def count_tries(
    graph: Adjacency, heads: Ints, bodies: Ints, chunks: Sequence[Ints], pool: Executor
) -> TryCounts:
    """Count the tries of rules from the entities in `chunks`.

    `heads` has shape (rules,), and `bodies` has shape (rules, steps) and is padded with -1.
    """
    directed_count = graph.directed_count
    trie, nodes, directed_heads = build_bidirectional_trie(heads, bodies, directed_count)
    node_states = enable_all_nodes(trie)
    node_count = len(node_states)
    entry_keys = nodes * directed_count + directed_heads
    sorted_keys = np.sort(entry_keys)
    entry_nodes, entry_heads = np.divmod(sorted_keys, directed_count)
    entry_offsets = np.searchsorted(entry_nodes, np.arange(node_count + 1))

    def count_chunk(starts: Ints) -> tuple[Floats, Floats]:
        node_counts = np.zeros((node_count, BUCKET_COUNT + 1))
        pca_tries = np.zeros(len(entry_keys))
        _accumulate_tries(
            graph,
            trie,
            node_states,
            entry_offsets,
            entry_heads,
            starts,
            paths=allocate_path_buffer(),
            all_entities=np.ones(graph.entity_count, bool),
            end_counts=np.zeros(node_count, int),
            last_start_by_relation=np.full(directed_count, -1),
            node_counts=node_counts,
            pca_tries=pca_tries,
        )
        return node_counts, pca_tries

    chunk_node_counts, chunk_pca_tries = zip(*pool.map(count_chunk, chunks), strict=True)
    entry_counts = np.sum(chunk_node_counts, axis=0)[nodes]
    rule_counts = entry_counts.reshape(2, -1, BUCKET_COUNT + 1).swapaxes(0, 1)
    entry_pca_tries = np.sum(chunk_pca_tries, axis=0)[find_sorted_indices(sorted_keys, entry_keys)]
    return TryCounts(
        tries=rule_counts[..., :BUCKET_COUNT],
        walks=rule_counts[..., _WALKS_COLUMN],
        pca_tries=entry_pca_tries.reshape(2, -1).T,
    )


def _count_chunk_hits(graph: Adjacency, depth: int, starts: Ints) -> _KeyedSums:
    """Sum the hits from `starts`, by a key that packs the body code, the head and the bucket."""
    paths = allocate_path_buffer()
    is_neighbor = np.zeros(graph.entity_count, bool)
    first_link = np.full(graph.entity_count, -1)
    links = np.empty((graph.degrees.max(), 2), int)
    keys, weights = np.empty(MAX_PATHS, np.int64), np.empty(MAX_PATHS, np.float32)
    partial_sums = []
    while len(starts):
        start_count, hit_count = _collect_hits(
            graph,
            EMPTY_TRIE,
            NO_NODE_STATES,
            depth,
            starts,
            paths,
            is_neighbor,
            first_link,
            links,
            keys,
            weights,
        )
        partial_sums.append(_sum_by_key(keys[:hit_count], weights[:hit_count]))
        starts = starts[start_count:]
    return _merge_sums(partial_sums)


def _sum_by_key(keys: Ints, weights: Floats) -> _KeyedSums:
    distinct_keys, key_indices = np.unique(keys, return_inverse=True)
    return distinct_keys, np.bincount(key_indices, weights, len(distinct_keys)).astype(float)


def _merge_sums(partial_sums: Iterable[_KeyedSums]) -> _KeyedSums:
    empty = np.empty(0, np.int64), np.empty(0)
    keys, sums = zip(empty, *partial_sums, strict=True)
    return _sum_by_key(np.concatenate(keys), np.concatenate(sums))


@compile_kernel
def _collect_hits(
    graph: Adjacency,
    trie: Trie,
    node_states: Ints,
    depth: int,
    starts: Ints,
    paths: PathBuffer,
    is_neighbor: Bools,
    first_link: Ints,
    links: Ints,
    keys: Ints,
    weights: Floats,
) -> tuple[int, int]:
    """Fill `keys` and `weights` until half full; return the numbers of starts visited and of hits.

    `is_neighbor` and `first_link`, of shape (entities,), and `links`, of shape (max degree, 2), are
    scratch space. They hold a linked list of the edges from the current start to each entity.
    """
    start_count, hit_count = 0, 0
    while start_count < len(starts) and 2 * hit_count < len(keys):
        start = starts[start_count]
        start_count += 1
        edge_start, edge_stop = get_edge_range(graph, start)
        for query in range(graph.query_offsets[start], graph.query_offsets[start + 1]):
            for edge in range(graph.edge_offsets[query], graph.edge_offsets[query + 1]):
                target = graph.target[edge]
                links[edge - edge_start, _LINK_RELATION] = graph.relation[query]
                links[edge - edge_start, _LINK_NEXT] = first_link[target]
                first_link[target] = edge - edge_start
                is_neighbor[target] = True
        path_count = enumerate_paths(graph, trie, node_states, depth, start, is_neighbor, paths)
        merge_parallel_paths(paths, path_count, is_neighbor)
        for path in range(1, path_count):
            link = first_link[paths.end[path]] if paths.multiplicity[path] else -1
            while link >= 0 and hit_count < len(keys):
                head = links[link, _LINK_RELATION]
                if paths.body[path] != head + 1:  # Skip r(X, Y) <- r(X, Y).
                    rule_key = paths.body[path] * graph.directed_count + head
                    bucket = get_multiplicity_bucket(paths.multiplicity[path])
                    keys[hit_count] = rule_key * BUCKET_COUNT + bucket
                    weights[hit_count] = graph.weight[edge_start + link]
                    hit_count += 1
                link = links[link, _LINK_NEXT]
        for edge in range(edge_start, edge_stop):
            first_link[graph.target[edge]] = -1
            is_neighbor[graph.target[edge]] = False
    return start_count, hit_count


@compile_kernel
def _accumulate_tries(
    graph: Adjacency,
    trie: Trie,
    node_states: Ints,
    entry_offsets: Ints,
    entry_heads: Ints,
    starts: Ints,
    paths: PathBuffer,
    all_entities: Bools,
    end_counts: Ints,
    last_start_by_relation: Ints,
    node_counts: Floats,
    pca_tries: Floats,
) -> None:
    """Add the paths from `starts` to `node_counts`, of shape (nodes, buckets + 1), and `pca_tries`.

    An entry is a pair of a trie node and a head; `entry_offsets` has the first entry of each node.
    `end_counts`, of shape (nodes,), and `last_start_by_relation` are scratch space.
    """
    for start in starts:
        for query in range(graph.query_offsets[start], graph.query_offsets[start + 1]):
            last_start_by_relation[graph.relation[query]] = start
        path_count = enumerate_paths(
            graph, trie, node_states, to_int64(0), start, all_entities, paths
        )
        merge_parallel_paths(paths, path_count, all_entities)
        for path in range(1, path_count):
            if paths.multiplicity[path]:
                node = paths.body[path]
                node_counts[node, get_multiplicity_bucket(paths.multiplicity[path])] += 1
                node_counts[node, _WALKS_COLUMN] += paths.probabilities[path, 0]
                end_counts[node] += 1
        for path in range(1, path_count):
            node = paths.body[path]
            if end_counts[node]:
                for entry in range(entry_offsets[node], entry_offsets[node + 1]):
                    if last_start_by_relation[entry_heads[entry]] == start:
                        pca_tries[entry] += end_counts[node]
                end_counts[node] = 0
