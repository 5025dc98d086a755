"""Probability distributions over graphs, where a graph is a set of triples."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from kgstore.errors import InputError

type Edge = tuple[Any, ...]
type Graph = frozenset[Edge]
type Triples = Iterable[Iterable[Hashable]]

_PROBABILITY_SUM_TOLERANCE = 1e-6


class MarginalCalibrator(Protocol):
    """A fitted map from scores to probabilities, such as `ProbabilityCalibrator`."""

    def predict(self, scores: Sequence[float]) -> Iterable[float]:
        """Return one probability for each of `scores`."""


def canonical_graph(triples: Triples) -> Graph:
    """Convert triples to a hashable graph that ignores their order and duplicates.

    Args:
        triples: The triples, each an iterable of hashable values.

    Returns:
        A frozenset of tuples.

    Raises:
        InputError: A triple is a string or bytes.

    Example:
        >>> canonical_graph([["a", "r", "b"], ("a", "r", "b")])
        frozenset({('a', 'r', 'b')})
    """
    edges = list(triples)
    for edge in edges:
        if isinstance(edge, str | bytes):
            raise InputError(f"triples must contain sequences of names, got the string {edge!r}")
    return frozenset(map(tuple, edges))


class GraphDistribution:
    """A finite set of distinct graphs, each with its probability.

    Args:
        graphs: The distinct graphs, each an iterable of triples.
        probs: One probability for each graph.

    Attributes:
        graphs: The graphs, as `canonical_graph` returns them.
        probs: The probabilities, of shape (graphs,).

    Raises:
        InputError: A graph is repeated, or `probs` is not a distribution over `graphs`.

    Example:
        >>> both = [("a", "r", "b"), ("a", "r", "c")]
        >>> GraphDistribution([both, both[:1]], [0.25, 0.75]).query("a", "r")
        [('b', 0.8), ('c', 0.2)]
    """

    def __init__(self, graphs: Iterable[Triples], probs: ArrayLike) -> None:
        self.graphs = [canonical_graph(graph) for graph in graphs]
        self.probs = np.array(probs, dtype=np.float64)
        graph_count, distinct_count = len(self.graphs), len(set(self.graphs))
        if self.probs.shape != (graph_count,):
            raise InputError(
                f"probs must have shape ({graph_count},) to match graphs, got {self.probs.shape}"
            )
        if distinct_count < graph_count:
            raise InputError(
                f"graphs must be distinct, got {distinct_count} distinct among {graph_count}"
            )
        is_normalized = abs(self.probs.sum() - 1) <= _PROBABILITY_SUM_TOLERANCE
        if not (is_normalized and (self.probs >= 0).all()):
            raise InputError(f"probs must be >= 0 and sum to 1, got {self.probs}")
        self._weights: list[float] = self.probs.tolist()

    @classmethod
    def from_weights(cls, weights: Mapping[Graph, float]) -> GraphDistribution:
        """Normalize counts or likelihoods to a distribution.

        Args:
            weights: A nonnegative weight for each graph. With counts, marginals are exactly k / n.

        Returns:
            The distribution that is proportional to `weights`.

        Raises:
            InputError: A weight is negative, or none is positive.

        Example:
            >>> graph = canonical_graph([("a", "r", "b")])
            >>> GraphDistribution.from_weights({graph: 3, frozenset(): 1}).probs.tolist()
            [0.75, 0.25]
        """
        total = math.fsum(weights.values())
        if not total > 0:
            raise InputError(
                f"a distribution needs at least one sample: weights must sum to > 0, got {total}"
            )
        distribution = cls(weights, [weight / total for weight in weights.values()])
        distribution._weights = list(weights.values())
        return distribution

    @classmethod
    def from_samples(cls, graphs: Iterable[Triples]) -> GraphDistribution:
        """Build the empirical distribution of sampled graphs.

        Args:
            graphs: The samples, each an iterable of triples. They may repeat.

        Returns:
            The distribution in which every sample has the same weight.

        Raises:
            InputError: `graphs` is empty.

        Example:
            >>> GraphDistribution.from_samples([[("a", "r", "b")], [], [], []]).probs.tolist()
            [0.25, 0.75]
        """
        return cls.from_weights(Counter(map(canonical_graph, graphs)))

    def marginalize[Value: Hashable](
        self, outcome: Callable[[Graph], Value]
    ) -> list[tuple[Value, float]]:
        """Compute the distribution of a function of the graph.

        Args:
            outcome: Maps a graph to a hashable value.

        Returns:
            (value, probability) pairs, the most probable first.

        Example:
            >>> GraphDistribution([[("a", "r", "b")], []], [0.75, 0.25]).marginalize(len)
            [(1, 0.75), (0, 0.25)]
        """
        return _sort_by_probability(self._sum_probabilities(lambda graph: [outcome(graph)]))

    def entropy(self, outcome: Callable[[Graph], Hashable] = frozenset) -> float:
        """Compute the entropy of a function of the graph.

        Args:
            outcome: Maps a graph to a hashable value. The default is the graph itself.

        Returns:
            The entropy in nats.

        Example:
            >>> round(GraphDistribution([[("a", "r", "b")], []], [0.5, 0.5]).entropy(), 3)
            0.693
        """
        return _compute_entropy(probability for _, probability in self.marginalize(outcome))

    def edge_marginals(self) -> dict[Edge, float]:
        """Compute the marginal probability of every triple that occurs.

        Returns:
            For each triple, the total probability of the graphs that contain it.

        Example:
            >>> GraphDistribution([[("a", "r", "b")], []], [0.75, 0.25]).edge_marginals()
            {('a', 'r', 'b'): 0.75}
        """
        return self._sum_probabilities(lambda graph: graph)

    def fact_probability(self, triple: Iterable[Hashable]) -> float:
        """Compute the marginal probability of one triple.

        Args:
            triple: A subject, a relation and an object.

        Returns:
            The total probability of the graphs that contain `triple`; 0 if none does.

        Example:
            >>> distribution = GraphDistribution([[("a", "r", "b")], []], [0.75, 0.25])
            >>> distribution.fact_probability(("a", "r", "b"))
            0.75
        """
        edge = tuple(triple)
        return self._sum_probabilities(lambda graph: graph & {edge}).get(edge, 0.0)

    def calibrated_edge_marginals(self, calibrator: MarginalCalibrator) -> dict[Edge, float]:
        """Convert every triple's marginal to the probability that the triple is true.

        Args:
            calibrator: A fitted `ProbabilityCalibrator`.

        Returns:
            The calibrated probability of each triple that occurs.

        Raises:
            NotEnoughDataError: `calibrator` has not been fitted.

        Example:
            >>> from kgstore import ProbabilityCalibrator
            >>> calibrator = ProbabilityCalibrator().fit([1.0, 1.0], [True, False])
            >>> GraphDistribution([[("a", "r", "b")]], [1]).calibrated_edge_marginals(calibrator)
            {('a', 'r', 'b'): 0.5}
        """
        marginals = self.edge_marginals()
        probabilities = calibrator.predict(list(marginals.values()))
        return dict(zip(marginals, map(float, probabilities), strict=True))

    def query(self, *prefix: Hashable) -> list[tuple[Any, float]]:
        """Complete the triples that start with `prefix`.

        Args:
            *prefix: The leading parts of a triple, such as a subject and a relation.

        Returns:
            (completion, probability) pairs, the most probable first. The probabilities are the
            marginals, normalized to sum to 1. A completion of several parts is a tuple.

        Example:
            >>> GraphDistribution([[("a", "r", "b")], []], [0.75, 0.25]).query("a")
            [(('r', 'b'), 1.0)]
        """
        marginals = {}
        for edge, marginal in self.edge_marginals().items():
            suffix = edge[len(prefix) :]
            if suffix and edge[: len(prefix)] == prefix:
                marginals[suffix[0] if len(suffix) == 1 else suffix] = marginal
        total = math.fsum(marginals.values())
        return _sort_by_probability(
            {completion: marginal / total for completion, marginal in marginals.items()}
        )

    def most_likely_graph(self) -> tuple[Graph, float]:
        """Find the mode of the distribution.

        Returns:
            The most probable graph and its probability.

        Example:
            >>> GraphDistribution([[("a", "r", "b")], []], [0.75, 0.25]).most_likely_graph()
            (frozenset({('a', 'r', 'b')}), 0.75)
        """
        index = int(self.probs.argmax())
        return self.graphs[index], float(self.probs[index])

    def _sum_probabilities[Value: Hashable](
        self, get_values: Callable[[Graph], Iterable[Value]]
    ) -> dict[Value, float]:
        """Return, for each value, the total probability of the graphs that produce it."""
        weights_by_value = defaultdict(list)
        for graph, weight in zip(self.graphs, self._weights, strict=True):
            if weight > 0:
                for value in get_values(graph):
                    weights_by_value[value].append(weight)
        total = math.fsum(self._weights)
        return {value: math.fsum(weights) / total for value, weights in weights_by_value.items()}


class Uncertainty(NamedTuple):
    """An ensemble's entropy in nats: `total` = `within` members + `between` them."""

    total: float
    within: float
    between: float


def split_uncertainty(
    distributions: Iterable[GraphDistribution], outcome: Callable[[Graph], Hashable]
) -> Uncertainty:
    """Decompose the entropy of a uniform mixture of distributions, as in BALD.

    Args:
        distributions: The members of the ensemble.
        outcome: Maps a graph to the hashable value whose entropy is measured.

    Returns:
        The `total` entropy, the mean entropy `within` members, and the mutual information
        `between` the member and the outcome.

    Raises:
        InputError: `distributions` is empty.

    Example:
        >>> members = [GraphDistribution([[("a", "r", name)]], [1]) for name in "bc"]
        >>> [round(entropy, 3) for entropy in split_uncertainty(members, frozenset)]
        [0.693, 0.0, 0.693]
    """
    members = list(distributions)
    if not members:
        raise InputError("distributions must contain at least one distribution, got 0")
    mixture: defaultdict[Hashable, float] = defaultdict(float)
    for member in members:
        for value, probability in member.marginalize(outcome):
            mixture[value] += probability / len(members)
    total = _compute_entropy(mixture.values())
    within = math.fsum(member.entropy(outcome) for member in members) / len(members)
    return Uncertainty(total, within, max(0.0, total - within))


def _compute_entropy(probabilities: Iterable[float]) -> float:
    terms = (
        probability * math.log(probability) for probability in probabilities if probability > 0
    )
    return max(0.0, -math.fsum(terms))


def _sort_by_probability[Value: Hashable](
    probabilities: Mapping[Value, float],
) -> list[tuple[Value, float]]:
    # Ties are broken by text: values need not be comparable, and set order varies between runs.
    values = sorted(probabilities, key=lambda value: (-probabilities[value], str(value)))
    return [(value, probabilities[value]) for value in values]
