"""The ranker: an ensemble of small networks from features to the log-odds of a held-out fact.

`relations` has shape (queries,) and is not directed.
"""

from typing import NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints


class RankerActivations(NamedTuple):
    """The result of a forward pass."""

    log_odds: Floats
    """Shape (queries, candidates)."""
    first_hidden: Floats
    """Shape (queries * candidates, units), as is `second_hidden`."""
    second_hidden: Floats


class RankerNetwork(NamedTuple):
    """Two ReLU layers plus a linear skip connection, each with terms specific to the relation.

    The stored keys depend on the order of the fields.
    """

    first_weights: Floats
    first_bias: Floats
    relation_bias: Floats
    """By relation: added to `first_bias`."""
    second_weights: Floats
    second_bias: Floats
    output_weights: Floats
    skip_weights: Floats
    relation_skip_weights: Floats
    """By relation: added to `skip_weights`."""
    output_bias: Floats

    def compute_activations(self, inputs: Floats, relations: Ints) -> RankerActivations:
        """Run the forward pass on `inputs` of shape (queries, candidates, features)."""
        query_count, candidate_count, feature_count = inputs.shape
        first = inputs.reshape(-1, feature_count) @ self.first_weights
        first = first.reshape(query_count, candidate_count, -1)
        first += (self.first_bias + self.relation_bias[relations])[:, None]
        first = np.maximum(first, 0, out=first).reshape(query_count * candidate_count, -1)
        second = first @ self.second_weights
        second += self.second_bias
        np.maximum(second, 0, out=second)
        skip_weights = self.skip_weights + self.relation_skip_weights[relations]
        skip = (inputs @ skip_weights[:, :, None])[..., 0]
        log_odds = (second @ self.output_weights).reshape(skip.shape) + skip + self.output_bias
        return RankerActivations(log_odds, first, second)

    def compute_gradients(
        self, inputs: Floats, relations: Ints, activations: RankerActivations, upstream: Floats
    ) -> RankerNetwork:
        """Backpropagate `upstream`, a gradient on the log-odds, to every parameter."""
        _, first, second = activations
        flat_upstream = upstream.ravel()
        second_gradient = (second > 0) * self.output_weights
        second_gradient *= flat_upstream[:, None]
        first_gradient = second_gradient @ self.second_weights.T
        first_gradient *= first > 0
        ones = np.ones(inputs.shape[1], inputs.dtype)
        bias_gradient_by_query = ones @ first_gradient.reshape(*upstream.shape, -1)
        skip_gradient_by_query = (upstream[:, None, :] @ inputs)[:, 0]
        relation_bias = np.zeros_like(self.relation_bias)
        relation_skip_weights = np.zeros_like(self.relation_skip_weights)
        np.add.at(relation_bias, relations, bias_gradient_by_query)
        np.add.at(relation_skip_weights, relations, skip_gradient_by_query)
        return RankerNetwork(
            first_weights=inputs.reshape(len(flat_upstream), -1).T @ first_gradient,
            first_bias=bias_gradient_by_query.sum(axis=0),
            relation_bias=relation_bias,
            second_weights=first.T @ second_gradient,
            second_bias=np.ones_like(flat_upstream) @ second_gradient,
            output_weights=flat_upstream @ second,
            skip_weights=skip_gradient_by_query.sum(axis=0),
            relation_skip_weights=relation_skip_weights,
            output_bias=flat_upstream.sum(keepdims=True),
        )


class Ranker(NamedTuple):
    """One network for each fold. `features` has shape (queries, candidates, features)."""

    feature_means: Floats
    feature_scales: Floats
    networks: RankerNetwork
    """The networks, stacked along a new first axis of every array."""

    def get_network(self, fold: int) -> RankerNetwork:
        """Return a writable view of the network that does not train on `fold`."""
        return RankerNetwork._make(array[fold] for array in self.networks)

    def standardize_features(self, features: Floats) -> Floats:
        """Return the inputs of the networks."""
        inputs = features - self.feature_means
        inputs *= self.feature_scales
        return inputs

    def predict_by_fold(self, features: Floats, relations: Ints) -> Floats:
        """Return every network's log-odds, of shape (folds, queries, candidates)."""
        inputs = self.standardize_features(features)
        networks = map(self.get_network, range(len(self.networks.output_bias)))
        return np.array(
            [network.compute_activations(inputs, relations).log_odds for network in networks]
        )

    def predict_out_of_fold(self, features: Floats, relations: Ints, fold: int) -> Floats:
        """Return the log-odds, of shape (queries, candidates), of the network for `fold`."""
        inputs = self.standardize_features(features)
        return self.get_network(fold).compute_activations(inputs, relations).log_odds

    def predict_log_odds(self, features: Floats, relations: Ints) -> Floats:
        """Return the mean log-odds of the networks, of shape (queries, candidates)."""
        log_odds: Floats = self.predict_by_fold(features, relations).mean(axis=0)
        return log_odds
