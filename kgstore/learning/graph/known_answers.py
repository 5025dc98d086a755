"""An index from queries to their known answers."""

import numpy as np

from kgstore.arrays import Bools, Ints, build_queries, expand_ranges, find_sorted_indices


class KnownAnswers:
    """The answers that `triples`, of shape (facts, 3), give to each query."""

    def __init__(self, triples: Ints, relation_count: int) -> None:
        self._directed_count = 2 * relation_count
        anchors, relations, answers = build_queries(triples, relation_count).T
        self._stride = int(answers.max(initial=0)) + 1
        self._keys = np.sort(self._compute_base_keys(anchors, relations) + answers)

    def find_answers(self, anchors: Ints, relations: Ints) -> tuple[Ints, Ints]:
        """Return the query's row and the answer, for every known answer of the queries.

        `anchors` and `relations` have shape (queries,).
        """
        base_keys = self._compute_base_keys(anchors, relations)
        starts, stops = np.searchsorted(self._keys, [base_keys, base_keys + self._stride])
        rows, positions = expand_ranges(starts, stops)
        return rows, self._keys[positions] - base_keys[rows]

    def contains_answers(self, anchors: Ints, relations: Ints, candidates: Ints) -> Bools:
        """Return whether each of `candidates`, of shape (queries, width), is a known answer."""
        keys = self._compute_base_keys(anchors, relations)[:, None] + candidates
        is_in_range = (candidates >= 0) & (candidates < self._stride)
        return is_in_range & (find_sorted_indices(self._keys, keys) >= 0)

    def _compute_base_keys(self, anchors: Ints, relations: Ints) -> Ints:
        """Return the key that answer 0 would have, for each query."""
        return (anchors.astype(np.int64) * self._directed_count + relations) * self._stride
