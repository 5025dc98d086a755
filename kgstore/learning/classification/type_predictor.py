"""Predicting types from the network, the recursive rules and a user's added rules together."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.learning.classification.classifier import Classifier
from kgstore.learning.classification.propagation import propagate_types
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.overrides import RuleOverrides
from kgstore.learning.rules.syntax import CountedRule

_MIN_LISTED_PROBABILITY = 0.01


class TypePredictions(NamedTuple):
    """The predictions for one batch of entities."""

    entities: Ints
    probabilities: Floats
    """Shape (entities, types)."""
    features: Any
    """Sparse, of shape (entities, features)."""
    deciding_rules: dict[tuple[int, int], CountedRule]
    """The recursive or added rule that derives a type, by row and type."""


class TypePredictor:
    """Predicts the types of `targets`, which are ascending entity indices.

    Types that recursive rules derive override the network, and are features of their neighbors. A
    target's stored types never affect its own prediction, though they may affect another target's.
    """

    def __init__(
        self, classifier: Classifier, graph: NamedGraph, targets: Ints, overrides: RuleOverrides
    ) -> None:
        self._classifier = classifier
        self._targets = targets
        self._build_rule = cache(classifier.build_rule)
        assignments = graph.type_assignments
        masked_graph = graph.replace_types(assignments[~np.isin(assignments[:, 0], targets)])
        subject_mask = None if classifier.closed_world else masked_graph.is_typed
        self._added_rules = [
            masked_graph.count_rule(rule, subject_mask=subject_mask)
            for rule in overrides.added
            if rule.head.type in classifier.types
        ]
        recursive_rules = [
            counted for counted in classifier.recursive_rules if overrides.is_allowed(counted.rule)
        ]
        recursive_rules += filter(self._is_reliable_recursive_rule, self._added_rules)
        self._derivations = propagate_types(masked_graph, recursive_rules)
        self._derived_types = np.array(sorted(self._derivations), np.int64).reshape(-1, 2)
        is_untyped = ~np.isin(self._derived_types[:, 0], assignments[:, 0])
        all_assignments = np.concatenate([assignments, self._derived_types[is_untyped]])
        self._graph = graph.replace_types(all_assignments)

    def predict_batches(self) -> Iterator[TypePredictions]:
        batches = self._classifier.feature_space.split_into_batches(self._graph, self._targets)
        return map(self._predict_batch, batches)

    def predict_top_types(self, top: int) -> Iterator[tuple[int, int, float, CountedRule | None]]:
        """Yield the entity, type, probability and best rule for each target's `top` types.

        After an entity's first type, those with a negligible probability are omitted.
        """
        for batch in self.predict_batches():
            top_types = np.argsort(-batch.probabilities, axis=1, kind="stable")[:, :top]
            top_probabilities = np.take_along_axis(batch.probabilities, top_types, axis=1)
            is_listed = top_probabilities >= _MIN_LISTED_PROBABILITY
            is_listed[:, :1] = True
            rows, ranks = np.nonzero(is_listed)
            types = top_types[rows, ranks]
            features = self._classifier.find_best_features(batch.features, rows, types)
            columns = (batch.entities[rows], rows, types, top_probabilities[rows, ranks], features)
            for entity, row, type_index, probability, feature in zip(
                *(column.tolist() for column in columns), strict=True
            ):
                rule = batch.deciding_rules.get((row, type_index))
                if rule is None and feature >= 0:
                    rule = self._build_rule(feature, type_index)
                yield entity, type_index, probability, rule

    def _is_reliable_recursive_rule(self, counted: CountedRule) -> bool:
        body = counted.rule.body
        is_recursive = len(body) == 1 and body[0].type in self._classifier.types
        return is_recursive and counted.support > counted.tries / 2

    def _predict_batch(self, entities: Ints) -> TypePredictions:
        by_network, features = self._classifier.predict_types(self._graph, entities)
        by_rules = np.zeros_like(by_network)
        deciding_rules = {}
        derived_types = self._derived_types[np.isin(self._derived_types[:, 0], entities)]
        rows = np.searchsorted(entities, derived_types[:, 0]).tolist()
        for row, (entity, type_index) in zip(rows, derived_types.tolist(), strict=True):
            cell = row, type_index
            by_rules[cell], deciding_rules[cell] = self._derivations[entity, type_index]
        for counted in self._added_rules:
            type_index = self._classifier.types.index(str(counted.rule.head.type))
            matches = self._graph.find_satisfying_rows(counted.rule.body, entities, entities)
            for row in matches.tolist():
                cell = row, type_index
                if counted.confidence > max(by_rules[cell], by_network[cell]):
                    by_rules[cell], deciding_rules[cell] = counted.confidence, counted
        probabilities = self._combine_probabilities(by_network, by_rules)
        return TypePredictions(entities, probabilities, features, deciding_rules)

    def _combine_probabilities(self, by_network: Floats, by_rules: Floats) -> Floats:
        """Raise `by_network` to `by_rules`; exclusive types divide the remaining probability."""
        if not self._classifier.exclusive:
            return np.maximum(by_rules, by_network)
        # Where rules derive several types, the network decides.
        has_one_derived_type = np.count_nonzero(by_rules, axis=1) == 1
        is_decided = (by_rules > by_network) & has_one_derived_type[:, None]
        decided, undecided = by_rules * is_decided, by_network * ~is_decided
        residual = 1 - decided.sum(axis=1, keepdims=True)
        undecided_total = undecided.sum(axis=1, keepdims=True).clip(1e-12)
        return np.asarray(decided + residual * undecided / undecided_total)
