"""Negative sampling for the audit: mostly other answers of the same relation."""

import numpy as np

from kgstore.arrays import Floats, Ints, build_queries, invert_relations

# The relation's answers by frequency; its distinct answers; all entities.
_MIXTURE_WEIGHTS = (0.45, 0.45, 0.1)


class NegativeSampler:
    """Samples answers to a directed relation from a mixture of three distributions."""

    def __init__(
        self, triples: Ints, entity_count: int, relation_count: int, rng: np.random.Generator
    ) -> None:
        self._entity_count, self._relation_count, self._rng = entity_count, relation_count, rng
        _, relations, answers = build_queries(triples, relation_count).T
        keys = relations * entity_count + answers
        self._key_pools = np.sort(keys), np.unique(keys)

    def sample_answers(self, relations: Ints, count: int) -> Ints:
        """Return entities of shape (len(relations), count). They can include true answers."""
        shape = (len(relations), count)
        first_keys = relations * self._entity_count
        samples = []
        for keys in self._key_pools:
            starts, stops = np.searchsorted(keys, [first_keys, first_keys + self._entity_count])
            offsets = (self._rng.random(shape) * (stops - starts)[:, None]).astype(int)
            indices = (starts[:, None] + offsets).clip(max=len(keys) - 1)
            samples.append(keys[indices] % self._entity_count)
        samples.append(self._rng.integers(self._entity_count, size=shape))
        components = self._rng.choice(len(_MIXTURE_WEIGHTS), shape, p=_MIXTURE_WEIGHTS)
        return np.asarray(np.choose(components, samples))

    def compute_log_probabilities(self, queries: Ints) -> Floats:
        """Return the log-probabilities of sampling each triple's object and its subject.

        `queries` has rows of (anchor, directed relation, answer). The result has two columns.
        """
        anchors, relations, answers = queries.astype(np.int64).T
        inverses = invert_relations(relations, 2 * self._relation_count)
        probabilities = np.column_stack(
            [
                self._compute_probabilities(relations, answers),
                self._compute_probabilities(inverses, anchors),
            ]
        )
        is_head_query = (relations > inverses)[:, None]
        return np.log(np.where(is_head_query, probabilities[:, ::-1], probabilities))

    def _compute_probabilities(self, relations: Ints, answers: Ints) -> Floats:
        first_keys = relations * self._entity_count
        answer_keys = first_keys + answers
        component_probabilities = []
        for keys in self._key_pools:
            answer_counts = _count_in_ranges(keys, answer_keys, answer_keys + 1)
            totals = _count_in_ranges(keys, first_keys, first_keys + self._entity_count)
            component_probabilities.append(answer_counts / totals.clip(1))
        component_probabilities.append(np.full(len(answers), 1 / self._entity_count))
        return np.asarray(np.dot(_MIXTURE_WEIGHTS, component_probabilities))


def _count_in_ranges(sorted_keys: Ints, starts: Ints, stops: Ints) -> Ints:
    return np.searchsorted(sorted_keys, stops) - np.searchsorted(sorted_keys, starts)
