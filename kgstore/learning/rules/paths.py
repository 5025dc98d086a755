"""Path rules as arrays: r(X, Y) <- a(X, A), b(A, Y), with each step in either direction.

A rule's *tries* are the pairs of entities that its body connects, and its *hits* are the summed
probabilities of the head's facts among them.
"""

from typing import NamedTuple, Self

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, invert_relations
from kgstore.kernels import compile_kernel
from kgstore.learning.graph.walk import NODE_DISABLED, NODE_INTERNAL, NODE_LEAF, Trie, build_trie
from kgstore.learning.rules.syntax import SMOOTHING_TRIES

BUCKET_COUNT = 4


@compile_kernel
def get_multiplicity_bucket(multiplicity: int) -> int:
    """Map a number of parallel paths to its bucket: 1, 2, 3 to 5, or more.

    A pair that many paths connect is more likely to be a fact, so buckets are counted separately.
    """
    if multiplicity == 1:
        return 0
    if multiplicity == 2:
        return 1
    return 2 if multiplicity < 6 else 3


class PathRules(NamedTuple):
    """Path rules and their counts, one to a row."""

    head: Ints
    """Shape (rules,): the relation."""
    body: Ints
    """Shape (rules, steps): the directed relations from subject to object, padded with -1."""
    hits: Floats
    """Shape (rules, buckets)."""
    tries: Floats
    """Shape (rules, buckets)."""
    pca_confidence: Floats
    """Shape (rules, 2): the confidence among the subjects, and among the objects, that have any
    fact of the head's relation (the partial completeness assumption)."""
    hits_per_walk: Floats
    """Shape (rules, 2): the hits per random walk along the body, from subjects and from objects."""

    @property
    def confidence(self) -> Floats:
        confidence: Floats = self.hits.sum(axis=1) / (self.tries.sum(axis=1) + SMOOTHING_TRIES)
        return confidence

    def select_rows(self, rows: Bools | Ints) -> PathRules:
        return PathRules._make(column[rows] for column in self)


def reverse_bodies(bodies: Ints, directed_count: int) -> Ints:
    """Return `bodies`, of shape (bodies, steps) and padded with -1, traversed from their ends."""
    lengths = (bodies >= 0).sum(axis=1, keepdims=True)
    source_columns = lengths - 1 - np.arange(bodies.shape[1])
    steps = np.take_along_axis(bodies, source_columns.clip(0), axis=1)
    return np.where(source_columns >= 0, invert_relations(steps, directed_count), -1)


def decode_bodies(codes: Ints, depth: int, directed_count: int) -> Ints:
    """Convert the body codes of `enumerate_paths` to shape (codes, depth), padded with -1."""
    base = directed_count + 1
    digits = codes[:, None] // base ** np.arange(depth) % base
    # The lowest digit is the last step, so the digits describe the path from its end.
    from_end = np.where(digits > 0, invert_relations(digits - 1, directed_count), -1)
    return reverse_bodies(from_end, directed_count)


def build_bidirectional_trie(
    heads: Ints, bodies: Ints, directed_count: int
) -> tuple[Trie, Ints, Ints]:
    """Build a trie of rules from their subjects, followed by the same rules from their objects.

    Return the trie, and the end node and directed head relation of each of those 2 * rules rows.
    """
    both_bodies = np.concatenate([bodies, reverse_bodies(bodies, directed_count)])
    trie, nodes = build_trie(both_bodies, directed_count)
    return trie, nodes, np.concatenate([heads, invert_relations(heads, directed_count)])


class PathIndex(NamedTuple):
    """Path rules, indexed by the directed relation of the query that they answer.

    Each rule has two entries: one from its subject, and one from its object.
    """

    trie: Trie
    entry_offsets: Ints
    """Shape (directed relations + 1,): the first entry of each."""
    node: Ints
    """Shape (entries,): the trie node at which the body ends."""
    rule: Ints
    """Shape (entries,): the row in `PathRules`."""
    confidence: Floats
    """Shape (rules,)."""
    bucket_confidence: Floats
    """Shape (rules, buckets): smoothed toward `confidence`."""
    pca_confidence: Floats
    hits_per_walk: Floats

    @classmethod
    def from_rules(cls, rules: PathRules, directed_count: int) -> Self:
        trie, nodes, heads = build_bidirectional_trie(rules.head, rules.body, directed_count)
        order = np.argsort(heads, kind="stable")
        confidence = rules.confidence
        smoothed_hits = rules.hits + SMOOTHING_TRIES * confidence[:, None]
        return cls(
            trie=trie,
            entry_offsets=np.searchsorted(heads[order], np.arange(directed_count + 1)),
            node=nodes[order],
            rule=np.tile(np.arange(len(rules.head)), 2)[order],
            confidence=confidence,
            bucket_confidence=smoothed_hits / (rules.tries + SMOOTHING_TRIES),
            pca_confidence=rules.pca_confidence,
            hits_per_walk=rules.hits_per_walk,
        )

    def allocate_selection(self) -> tuple[Ints, Ints]:
        """Allocate the `node_states` and `rule_by_node` that `select_rules` fills."""
        node_count = len(self.trie.parent)
        return np.empty(node_count, np.int8), np.empty(node_count, np.int32)


@compile_kernel
def select_rules(index: PathIndex, relation: int, node_states: Ints, rule_by_node: Ints) -> None:
    """Enable only the trie nodes that the rules for the directed `relation` pass through.

    `rule_by_node` gets the rule that ends at each node, or -1.
    """
    for node in range(len(node_states)):
        node_states[node] = NODE_DISABLED
        rule_by_node[node] = -1
    for entry in range(index.entry_offsets[relation], index.entry_offsets[relation + 1]):
        node = index.node[entry]
        rule_by_node[node] = index.rule[entry]
        node_states[node] = max(node_states[node], NODE_LEAF)
        while node and node_states[index.trie.parent[node]] != NODE_INTERNAL:
            node = index.trie.parent[node]
            node_states[node] = NODE_INTERNAL
