"""Bidirectional search for bodies that are too long to enumerate.

The search starts from the subjects of three facts at once, and keeps only the bodies that all three
can follow; likewise from their objects. Where the two frontiers reach the same three entities, one
body connects all three facts.
"""

from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Ints, expand_ranges, find_sorted_indices, invert_relations
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.path_finder import PathFinder
from kgstore.learning.rules.syntax import OBJECT, SUBJECT

MAX_BODY_LENGTH = 8
_WALKER_COUNT = 3
_MAX_BODIES = 3
_MIN_PAIRS = 4 * _WALKER_COUNT
_MAX_BRANCHING = 64
_MAX_MATCHES_PER_STATE = 8
_MAX_CANDIDATES = 2000
_CHECKED_PAIR_COUNT = 40
_MAX_PATHS_PER_START = 2**15
_MIN_HITS = 3
_MIN_RECALL = 0.2
# Far below a useful confidence, since a subject's other objects count as misses in the check.
_MIN_PRECISION = 0.3 / 30
_STATE_COST = 10  # A search state takes as long as this many enumerated paths.
_STATE_HASH_BASE = 0x2545F491


class _Frontier(NamedTuple):
    """The search states at one depth. In a state, every walker has followed the same body."""

    entities: Ints
    """Shape (states, walkers)."""
    previous_entities: Ints
    """Shape (states, walkers)."""
    body: Ints
    """Shape (states, depth)."""

    @property
    def state_count(self) -> int:
        return len(self.entities)

    @property
    def depth(self) -> int:
        return int(self.body.shape[1])

    def select_states(self, states: Bools | slice) -> _Frontier:
        return _Frontier._make(column[states] for column in self)


class LongPathSearch:
    """Searches for bodies of at least `min_length` steps that imply one relation.

    `first_steps` has the directed relations that a path may start with, from the subjects and from
    the objects. An empty array allows all.
    """

    def __init__(
        self, graph: Adjacency, min_length: int, first_steps: list[Ints], rng: np.random.Generator
    ) -> None:
        self._graph = graph
        self._min_length = min_length
        self._first_steps = first_steps
        self._rng = rng
        self._query_keys = graph.query_keys
        self._answer_counts = graph.answer_counts
        self._remaining_budget = 0.0

    def find_bodies(self, pairs: Ints, budget: float, trial_count: int) -> list[Ints]:
        """Return bodies that connect many of `pairs`, of shape (facts, 2), and few other pairs.

        `budget` is in paths. The search also stops when two thirds of `pairs` are connected.
        """
        bodies: list[Ints] = []
        self._remaining_budget = budget
        min_pairs = max(_MIN_PAIRS, len(pairs) / 3)
        for _ in range(trial_count):
            if len(pairs) < min_pairs or self._remaining_budget <= 0 or len(bodies) >= _MAX_BODIES:
                break
            pairs = self._rng.permutation(pairs)
            candidates = self._find_common_bodies(pairs[:_WALKER_COUNT])
            if not len(candidates):
                continue
            body = self._select_best_body(candidates, pairs[_WALKER_COUNT:])
            if body is not None:
                bodies.append(body)
                pairs = self._drop_connected_pairs(pairs, body)
        return bodies

    def _drop_connected_pairs(self, pairs: Ints, body: Ints) -> Ints:
        finder = PathFinder(self._graph, body[None], max_paths_per_start=_MAX_PATHS_PER_START)
        paths = finder.find_paths(pairs[:, SUBJECT])
        is_hit = paths.end == pairs[paths.start_row, OBJECT]
        return np.delete(pairs, paths.start_row[is_hit], axis=0)

    def _find_common_bodies(self, pairs: Ints) -> Ints:
        """Return bodies, padded with -1, that connect all `pairs`, of shape (walkers, 2)."""
        empty_body = np.empty((1, 0), np.int64)
        frontiers = [
            _Frontier(ends[None], ends[None], empty_body) for ends in pairs.T.astype(np.int64)
        ]
        bodies = [np.empty((0, MAX_BODY_LENGTH), np.int64)]
        for length in range(1, MAX_BODY_LENGTH + 1):
            side = _choose_side(*frontiers)
            frontier = self._expand_frontier(frontiers[side], pairs)
            first_steps = self._first_steps[side]
            if frontier.depth == 1 and len(first_steps):
                frontier = frontier.select_states(np.isin(frontier.body[:, 0], first_steps))
            if not frontier.state_count:
                break
            frontiers[side] = frontier
            if length >= self._min_length:
                padding = ((0, 0), (0, MAX_BODY_LENGTH - length))
                bodies.append(np.pad(self._join_frontiers(*frontiers), padding, constant_values=-1))
        return np.concatenate(bodies)[:_MAX_CANDIDATES]

    def _expand_frontier(self, frontier: _Frontier, pairs: Ints) -> _Frontier:
        """Take every step that all walkers can; return no states if that is over the budget."""
        graph = self._graph
        is_expandable = graph.is_traversable[frontier.entities].all(axis=1) | (frontier.depth == 0)
        expandable_states = np.flatnonzero(is_expandable)
        lead_entities = frontier.entities[expandable_states, 0]
        query_starts = graph.query_offsets[lead_entities]
        query_stops = graph.query_offsets[lead_entities + 1]
        if not self._spend_budget((query_stops - query_starts).sum()):
            return frontier.select_states(slice(0))
        rows, lead_queries = expand_ranges(query_starts, query_stops)
        states, queries = self._find_common_queries(frontier, expandable_states[rows], lead_queries)

        branch_counts = self._answer_counts[queries].astype(float).prod(axis=1)
        branch_counts = np.where(branch_counts <= _MAX_BRANCHING, branch_counts, 0).astype(np.int64)
        if not self._spend_budget(branch_counts.sum()):
            return frontier.select_states(slice(0))
        rows, branches = expand_ranges(np.zeros_like(branch_counts), branch_counts)
        entities = np.empty((len(rows), _WALKER_COUNT), np.int64)
        for walker in range(_WALKER_COUNT):
            # A branch's index has one digit, in a mixed radix, for each walker's answer.
            walker_queries = queries[rows, walker]
            branches, answers = np.divmod(branches, self._answer_counts[walker_queries])
            entities[:, walker] = graph.target[graph.edge_offsets[walker_queries] + answers]

        states = states[rows]
        recent_entities = [frontier.previous_entities[states], frontier.entities[states]]
        is_acyclic = (entities != recent_entities).all(axis=(0, 2))
        is_acyclic &= (entities[:, :, None] != pairs).all(axis=(1, 2))
        rows, states = rows[is_acyclic], states[is_acyclic]
        body = np.column_stack([frontier.body[states], graph.relation[queries[rows, 0]]])
        return _Frontier(entities[is_acyclic], frontier.entities[states], body)

    def _find_common_queries(
        self, frontier: _Frontier, states: Ints, lead_queries: Ints
    ) -> tuple[Ints, Ints]:
        """Keep the rows in which every walker has the relation of the first walker's query.

        Return their states, and their queries, of shape (rows, walkers).
        """
        graph = self._graph
        queries = lead_queries[:, None]
        for walker in range(1, _WALKER_COUNT):
            relations = graph.relation[queries[:, 0]]
            keys = frontier.entities[states, walker] * graph.directed_count + relations
            walker_queries = find_sorted_indices(self._query_keys, keys)
            has_query = walker_queries >= 0
            states = states[has_query]
            queries = np.column_stack([queries, walker_queries])[has_query]
        return states, queries

    def _spend_budget(self, state_count: float) -> bool:
        """Charge for `state_count` states and return true, if as much budget remains."""
        cost = _STATE_COST * state_count
        if cost > self._remaining_budget / 2:
            return False
        self._remaining_budget -= cost
        return True

    def _join_frontiers(self, forward: _Frontier, backward: _Frontier) -> Ints:
        """Return the distinct bodies of the pairs of states that are at the same entities."""
        multipliers = _STATE_HASH_BASE ** np.arange(_WALKER_COUNT)
        forward_hashes = forward.entities @ multipliers
        backward_hashes = backward.entities @ multipliers
        order = np.argsort(backward_hashes)
        starts = np.searchsorted(backward_hashes[order], forward_hashes, "left")
        stops = np.searchsorted(backward_hashes[order], forward_hashes, "right")
        matched = np.flatnonzero(stops > starts)[:_MAX_CANDIDATES]
        stops = np.minimum(stops, starts + _MAX_MATCHES_PER_STATE)
        rows, positions = expand_ranges(starts[matched], stops[matched])
        suffixes = invert_relations(
            backward.body[order[positions], ::-1], self._graph.directed_count
        )
        return np.unique(np.column_stack([forward.body[matched[rows]], suffixes]), axis=0)

    def _select_best_body(self, candidates: Ints, pairs: Ints) -> Ints | None:
        """Return the candidate that best predicts the first of `pairs`, if it is good enough."""
        pairs = pairs[:_CHECKED_PAIR_COUNT]
        finder = PathFinder(self._graph, candidates, max_paths_per_start=_MAX_PATHS_PER_START)
        paths = finder.find_paths(pairs[:, SUBJECT])
        self._remaining_budget -= finder.path_count
        tries = np.bincount(paths.body, minlength=len(candidates))
        hits = np.bincount(paths.body, paths.end == pairs[paths.start_row, OBJECT], len(candidates))
        best = int((hits * hits / tries.clip(1)).argmax())
        min_hits = max(_MIN_HITS, _MIN_RECALL * len(pairs), _MIN_PRECISION * tries[best])
        return candidates[best] if hits[best] >= min_hits else None


def _choose_side(forward: _Frontier, backward: _Frontier) -> int:
    """Return the side to expand: each of them once, and then the one with fewer states."""
    if forward.depth == 0:
        return SUBJECT
    if backward.depth == 0 or backward.state_count < forward.state_count:
        return OBJECT
    return SUBJECT
