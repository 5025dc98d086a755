"""A trained classifier of entity types, and the settings for training one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from kgstore.arrays import Floats, Ints, expand_ranges
from kgstore.errors import InputError
from kgstore.learning.classification.features import FeatureSpace
from kgstore.learning.classification.network import TypeNetwork, convert_logits
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.syntax import SMOOTHING_TRIES, Condition, CountedRule, LogicRule
from kgstore.parameters import format_parameter


@dataclass(frozen=True)
class TypeSettings:
    """The options for training a classifier."""

    closed_world: bool = False
    """Whether an entity with no type is a negative example of every type."""
    shots: float | None = None
    """The number of examples of each type or, below 1, the fraction of all examples."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.shots is not None and not 0 < self.shots < np.inf:
            raise InputError(
                f"{format_parameter('shots')} must be a count, or a fraction between 0 and 1, "
                f"got {self.shots}"
            )


@dataclass
class Classifier:
    """Predicts types in a graph that numbers its relations and types as `feature_space` does."""

    feature_space: FeatureSpace
    feature_keys: Ints
    """Shape (features,), ascending."""
    tries: Ints
    """Shape (features,): the number of examples that have the feature."""
    hits: Any
    """Sparse, of shape (features, types): the number of those that have the type."""
    network: TypeNetwork
    inverse_temperature: float
    exclusive: bool
    """Whether an entity is assumed to have exactly one type."""
    closed_world: bool
    recursive_rules: list[CountedRule]
    """Rules whose body ends at a type, which almost always hold and cover most of their head."""
    conjunctive_rules: list[CountedRule]
    examples: list[str]
    """The names of the entities that it was trained on."""

    @property
    def relations(self) -> list[str]:
        return self.feature_space.relations

    @property
    def types(self) -> list[str]:
        return self.feature_space.types

    def predict_types(self, graph: NamedGraph, entities: Ints) -> tuple[Floats, Any]:
        """Return probabilities, of shape (entities, types), and the sparse features behind them.

        An entity's own types are not among its features.
        """
        occurrences = self.feature_space.extract_features(graph, entities)
        inputs = occurrences.to_inputs(self.feature_keys, len(entities))
        logits = self.inverse_temperature * self.network.compute_logits(inputs)
        return convert_logits(logits, exclusive=self.exclusive), inputs[:, :-1]

    def build_rule(self, feature: int, type_index: int) -> CountedRule:
        """Build the rule that `feature` implies a type, with its counts on the examples."""
        condition = self.feature_space.decode_key(int(self.feature_keys[feature]))
        rule = LogicRule(Condition(type=self.types[type_index]), (condition,))
        return CountedRule(rule, int(self.hits[feature, type_index]), int(self.tries[feature]))

    def list_top_rules(
        self, type_index: int | None, top: int, with_constants: bool
    ) -> list[CountedRule]:
        """Return the recursive and conjunctive rules, then the `top` rules of one feature.

        They are for the type `type_index`, or for all types if that is None.
        """
        confidence = self._confidence.tocoo()
        features, types = confidence.row, confidence.col
        keys = self.feature_keys[features]
        is_selected = (types == type_index) | (type_index is None)
        if not with_constants:
            is_selected &= ~self.feature_space.has_constant_end(keys)
        entries = np.flatnonzero(is_selected)
        top_entries = entries[np.lexsort((keys[entries], -confidence.data[entries]))[:top]]
        rules = [
            counted
            for counted in (*self.recursive_rules, *self.conjunctive_rules)
            if type_index is None or counted.rule.head.type == self.types[type_index]
        ]
        rules += [self.build_rule(features[entry], types[entry]) for entry in top_entries]
        return list(dict.fromkeys(rules))

    def find_best_features(self, features: Any, rows: Ints, types: Ints) -> Ints:
        """Return the feature in `features[rows[i]]` that best predicts `types[i]`, or -1."""
        pairs, entries = expand_ranges(features.indptr[rows], features.indptr[rows + 1])
        best_features = np.full(len(rows), -1)
        if len(pairs):
            candidates = features.indices[entries]
            confidence = self._confidence[candidates, types[pairs]]
            order = np.lexsort((-candidates, confidence))
            order = order[confidence[order] > 0]
            best_features[pairs[order]] = candidates[order]  # The last assignment is the best.
        return best_features

    @cached_property
    def _confidence(self) -> Any:
        """Sparse, of shape (features, types). Wildcard features are not rules, and have none."""
        scales = (self.feature_keys >= 0) / (self.tries + SMOOTHING_TRIES)
        confidence = (sparse.diags_array(scales) @ self.hits).tocsr()
        confidence.eliminate_zeros()
        return confidence
