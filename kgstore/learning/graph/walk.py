"""Enumerating the simple paths from one entity, for mining, ranking and explanation.

A path's *body* is its sequence of directed relations.
"""

from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.kernels import compile_kernel
from kgstore.learning.graph.adjacency import Adjacency

MAX_PATHS = 2**21

# The states of a trie's nodes: no selected body reaches the node, the selected bodies that reach
# it all end there, or one continues to a child.
NODE_DISABLED = 0
NODE_LEAF = 1
NODE_INTERNAL = 2

_HASH_BODY_MULTIPLIER = 1_000_003
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


class Trie(NamedTuple):
    """A prefix tree of bodies. Node 0 is the empty body; siblings are contiguous and sorted."""

    parent: Ints
    relation: Ints
    """The directed relation that leads from the parent to the node."""
    child_offsets: Ints
    """Shape (nodes + 1,): the first child of each node."""


EMPTY_TRIE = Trie(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64))
NO_NODE_STATES: Ints = np.empty(0, np.int8)
"""The node states of `EMPTY_TRIE`."""


class PathBuffer(NamedTuple):
    """Preallocated arrays, indexed by path, for the paths from one entity. Path 0 is empty."""

    end: Ints
    """The last entity."""
    body: Ints
    parent: Ints
    """The path without its last step."""
    length: Ints
    probabilities: Floats
    """Shape (capacity, 2): that a random walk along the body takes the path, from either end."""
    multiplicity: Ints
    """Set by `merge_parallel_paths`."""
    slots: Ints
    """The hash table of `merge_parallel_paths`."""


def allocate_path_buffer(capacity: int = MAX_PATHS) -> PathBuffer:
    return PathBuffer(
        end=np.empty(capacity, np.int32),
        body=np.empty(capacity, np.int64),
        parent=np.empty(capacity, np.int32),
        length=np.empty(capacity, np.int8),
        probabilities=np.empty((capacity, 2), np.float64),
        multiplicity=np.empty(capacity, np.int32),
        slots=np.empty(4 * capacity, np.int32),
    )


def build_trie(bodies: Ints, directed_count: int) -> tuple[Trie, Ints]:
    """Return the trie of `bodies`, and the node at which each body ends.

    `bodies` has shape (bodies, steps), and is padded with -1.
    """
    nodes = np.zeros(len(bodies), np.int64)
    parents, relations = [np.array([-1])], [np.array([-1])]
    node_count = 1
    for steps in bodies.T:
        has_step = steps >= 0
        keys, key_indices = np.unique(
            nodes[has_step] * directed_count + steps[has_step], return_inverse=True
        )
        nodes[has_step] = node_count + key_indices
        node_count += len(keys)
        parents.append(keys // directed_count)
        relations.append(keys % directed_count)
    parent = np.concatenate(parents)
    child_offsets = np.searchsorted(parent, np.arange(node_count + 1))
    return Trie(parent, np.concatenate(relations), child_offsets), nodes


def enable_all_nodes(trie: Trie) -> Ints:
    """Return the node states under which every body in `trie` is followed."""
    return np.where(np.diff(trie.child_offsets) > 0, NODE_INTERNAL, NODE_LEAF).astype(np.int8)


@compile_kernel
def enumerate_paths(
    graph: Adjacency,
    trie: Trie,
    node_states: Ints,
    depth: int,
    start: int,
    end_mask: Bools,
    paths: PathBuffer,
) -> int:
    """Fill `paths` with the simple paths from `start`, breadth first, and return their number.

    The paths follow the enabled nodes of `trie`, and `paths.body` is the node. With `EMPTY_TRIE`,
    they are all paths of at most `depth` steps, and `paths.body` is a *body code*: the relations,
    each plus 1, as the digits of a number in base `directed_count + 1`.

    A path that cannot be extended is listed only if `end_mask`, of shape (entities,), has its end.
    The search stops when `paths` is full.
    """
    end, body, parent, length = paths.end, paths.body, paths.parent, paths.length
    probabilities = paths.probabilities
    edge_offsets, query_offsets, targets = graph.edge_offsets, graph.query_offsets, graph.target
    end[0], body[0], parent[0], length[0] = start, 0, 0, 0
    probabilities[0, 0] = probabilities[0, 1] = 1
    has_trie = len(trie.parent) > 0
    count, path = 1, -1
    while path + 1 < count:
        path += 1
        if (node_states[body[path]] != NODE_INTERNAL) if has_trie else (length[path] == depth):
            continue
        entity = end[path]
        if path and not graph.is_traversable[entity]:
            continue
        child = trie.child_offsets[body[path]] if has_trie else 0
        child_stop = trie.child_offsets[body[path] + 1] if has_trie else 0
        for query in range(query_offsets[entity], query_offsets[entity + 1]):
            relation = graph.relation[query]
            if has_trie:
                # The queries and the children are both sorted by relation: merge them.
                while child < child_stop and trie.relation[child] < relation:
                    child += 1
                if child == child_stop:
                    break
                if trie.relation[child] != relation or node_states[child] == NODE_DISABLED:
                    continue
                next_body = child
                is_last_step = node_states[child] == NODE_LEAF
            else:
                next_body = body[path] * (graph.directed_count + 1) + relation + 1
                is_last_step = length[path] + 1 == depth
            for edge in range(edge_offsets[query], edge_offsets[query + 1]):
                target = targets[edge]
                if is_last_step and not end_mask[target]:
                    continue
                prefix = path
                while prefix and end[prefix] != target:
                    prefix = parent[prefix]
                if end[prefix] == target:  # The path would have a cycle.
                    continue
                if count == len(end):
                    return count
                end[count], body[count], parent[count] = target, next_body, path
                length[count] = length[path] + 1
                probabilities[count, 0] = probabilities[path, 0] * graph.step_probabilities[edge, 0]
                probabilities[count, 1] = probabilities[path, 1] * graph.step_probabilities[edge, 1]
                count += 1
    return count


@compile_kernel
def merge_parallel_paths(paths: PathBuffer, path_count: int, end_mask: Bools) -> None:
    """Merge the paths that have the same body and end into the first of them.

    That path gets their number as its `multiplicity`, and the sums of their `probabilities`. The
    others, and all paths whose end is not in `end_mask`, get multiplicity 0.
    """
    end, body, multiplicity, slots = paths.end, paths.body, paths.multiplicity, paths.slots
    table_size = 2
    while table_size < 2 * path_count:
        table_size *= 2
    for slot in range(table_size):
        slots[slot] = 0
    for path in range(1, path_count):
        multiplicity[path] = 0
        if not end_mask[end[path]]:
            continue
        hash_value = ((body[path] * _HASH_BODY_MULTIPLIER + end[path]) * _HASH_MULTIPLIER) >> 32
        slot = hash_value & (table_size - 1)
        while slots[slot] and (body[slots[slot]] != body[path] or end[slots[slot]] != end[path]):
            slot = (slot + 1) & (table_size - 1)
        if slots[slot]:
            paths.probabilities[slots[slot], 0] += paths.probabilities[path, 0]
            paths.probabilities[slots[slot], 1] += paths.probabilities[path, 1]
        else:
            slots[slot] = path
        multiplicity[slots[slot]] += 1
