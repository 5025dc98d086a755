"""Finding the paths from many entities, as arrays."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.kernels import compile_kernel
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.walk import (
    EMPTY_TRIE,
    MAX_PATHS,
    NO_NODE_STATES,
    PathBuffer,
    Trie,
    allocate_path_buffer,
    build_trie,
    enable_all_nodes,
    enumerate_paths,
    merge_parallel_paths,
)

_START_ROW, _BODY, _END, _MULTIPLICITY = range(4)
_COLUMN_COUNT = 4
_UNLIMITED_PATHS = 2**62


class PathEndpoints(NamedTuple):
    """One row for each distinct start, body and end of a path."""

    start_row: Ints
    """An index into the starts."""
    body: Ints
    end: Ints
    multiplicity: Ints
    """The number of paths with this start, body and end."""


class PathFinder:
    """Follows paths from many entities, within a budget.

    Args:
        graph: The graph to traverse.
        bodies_or_depth: Either bodies of shape (bodies, steps), padded with -1, which the result
            refers to by row; or a maximum length, and then every path is followed, and the result
            has the body codes of `enumerate_paths`.
        max_paths: No further start is visited once this many paths have been enumerated.
        max_paths_per_start: The limit for one start.

    Attributes:
        visited_start_count: The number of starts that the last search visited.
        path_count: The number of paths that all searches have enumerated.
        is_exhaustive: False once either limit has truncated a search.
    """

    def __init__(
        self,
        graph: Adjacency,
        bodies_or_depth: Ints | int,
        max_paths: float = np.inf,
        max_paths_per_start: int = MAX_PATHS,
    ) -> None:
        self._graph = graph
        self._max_paths = max_paths
        self._max_paths_per_start = max_paths_per_start
        self._trie = EMPTY_TRIE
        self._node_states = NO_NODE_STATES
        self._depth = 0
        self._body_by_node = None
        if isinstance(bodies_or_depth, int):
            self._depth = bodies_or_depth
        else:
            self._trie, end_nodes = build_trie(bodies_or_depth, graph.directed_count)
            self._node_states = enable_all_nodes(self._trie)
            self._body_by_node = np.full(len(self._node_states), -1)
            self._body_by_node[end_nodes] = np.arange(len(end_nodes))
        self.visited_start_count = 0
        self.path_count = 0
        self.is_exhaustive = True

    def find_paths(self, starts: Ints) -> PathEndpoints:
        """Return the paths from the entities in `starts`, in that order."""
        empty = np.empty((_COLUMN_COUNT, 0), np.int64)
        batches = [empty, *self._iter_batches(np.array(starts, np.int64))]
        return PathEndpoints._make(np.concatenate(batches, axis=1))

    def _iter_batches(self, starts: Ints) -> Iterator[Ints]:
        """Yield the columns of `PathEndpoints`, of shape (4, rows), a full buffer at a time."""
        all_entities = np.ones(self._graph.entity_count, bool)
        paths = allocate_path_buffer(self._max_paths_per_start)
        output = np.empty((_COLUMN_COUNT, 2 * self._max_paths_per_start), np.int64)
        self.visited_start_count = 0
        while self.visited_start_count < len(starts) and self.path_count < self._max_paths:
            remaining_paths = int(min(_UNLIMITED_PATHS, self._max_paths - self.path_count)) + 1
            start_count, row_count, path_count, is_truncated = _collect_endpoints(
                self._graph,
                self._trie,
                self._node_states,
                self._depth,
                starts[self.visited_start_count :],
                remaining_paths,
                all_entities,
                paths,
                output,
            )
            batch = output[:, :row_count].copy()
            batch[_START_ROW] += self.visited_start_count
            self.visited_start_count += start_count
            self.path_count += path_count
            self.is_exhaustive &= not is_truncated
            if self._body_by_node is not None:
                batch[_BODY] = self._body_by_node[batch[_BODY]]
                batch = batch[:, batch[_BODY] >= 0]
            yield batch
        self.is_exhaustive &= self.visited_start_count == len(starts)


def estimate_path_counts(graph: Adjacency) -> Iterator[Floats]:
    """Yield the approximate number of paths from each entity: of length 1, then 2, and so on."""
    degrees = graph.degrees
    edge_anchors = np.repeat(np.arange(len(degrees)), degrees)
    # A path does not leave an entity by the edge that it arrived on.
    continuing_fraction = graph.is_traversable * (1 - 1 / degrees.clip(1))
    path_counts = degrees.astype(float)
    while True:
        yield path_counts
        counts_by_edge = (path_counts * continuing_fraction)[graph.target]
        path_counts = np.bincount(edge_anchors, counts_by_edge, len(degrees)).astype(float)


@compile_kernel
def _collect_endpoints(
    graph: Adjacency,
    trie: Trie,
    node_states: Ints,
    depth: int,
    starts: Ints,
    max_paths: int,
    all_entities: Bools,
    paths: PathBuffer,
    output: Ints,
) -> tuple[int, int, int, bool]:
    """Fill `output`, of shape (4, twice the capacity of `paths`), until it is half full.

    Return the numbers of starts visited, rows written and paths enumerated, and whether any start
    had more paths than `paths` holds.
    """
    capacity = len(paths.end)
    start_count, row_count, total_paths, is_truncated = 0, 0, 0, False
    while start_count < len(starts) and row_count <= capacity and total_paths < max_paths:
        start = starts[start_count]
        path_count = enumerate_paths(graph, trie, node_states, depth, start, all_entities, paths)
        merge_parallel_paths(paths, path_count, all_entities)
        for path in range(1, path_count):
            if paths.multiplicity[path]:
                output[_START_ROW, row_count] = start_count
                output[_BODY, row_count] = paths.body[path]
                output[_END, row_count] = paths.end[path]
                output[_MULTIPLICITY, row_count] = paths.multiplicity[path]
                row_count += 1
        start_count = start_count + 1
        total_paths = total_paths + path_count
        is_truncated = is_truncated or path_count == capacity
    return start_count, row_count, total_paths, is_truncated
