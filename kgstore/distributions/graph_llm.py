"""Treats a language model as a distribution over graphs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kgstore.arrays import Floats, softmax
from kgstore.distributions.graph_distribution import (
    Graph,
    GraphDistribution,
    Triples,
    canonical_graph,
)
from kgstore.errors import InputError


class GraphLLM:
    """Samples a language model's replies and parses each one into a graph.

    Args:
        generate: Returns one sampled reply to a prompt.
        parse: Returns the triples in a reply.
        n: The default number of replies to sample.

    Raises:
        InputError: `n` is less than 1.

    Example:
        >>> replies = iter(["a r b", "a r b", "a r b", "a r c"])
        >>> llm = GraphLLM(lambda prompt: next(replies), lambda reply: [reply.split()], n=4)
        >>> llm.distribution("What is a related to?").query("a", "r")
        [('b', 0.75), ('c', 0.25)]
    """

    def __init__(
        self, generate: Callable[[str], str], parse: Callable[[str], Triples], *, n: int = 10
    ) -> None:
        _validate_sample_count(n)
        self.generate = generate
        self.parse = parse
        self.n = n

    def sample_graphs(self, prompt: str, n: int | None = None) -> list[Graph]:
        """Sample new replies and parse them.

        Args:
            prompt: The text to pass to `generate`.
            n: The number of replies. The default is the constructor's.

        Returns:
            One graph for each reply.

        Raises:
            InputError: `n` is less than 1.

        Example:
            >>> llm = GraphLLM(lambda prompt: "a r b", lambda reply: [reply.split()])
            >>> llm.sample_graphs("What is a related to?", n=1)
            [frozenset({('a', 'r', 'b')})]
        """
        return [canonical_graph(self.parse(reply)) for reply in self._sample_replies(prompt, n)]

    def distribution(
        self,
        prompt: str,
        n: int | None = None,
        *,
        log_probs: ArrayLike | None = None,
        graphs: Iterable[Triples] | None = None,
        texts: Iterable[str] | None = None,
    ) -> GraphDistribution:
        """Estimate the distribution over graphs from `graphs`, `texts` or new replies.

        Args:
            prompt: The text to pass to `generate`, if neither `graphs` nor `texts` is given.
            n: The number of new replies. The default is the length of `log_probs`, or else the
                constructor's.
            log_probs: The log-likelihood of each sample. With it, a graph's weight is the sum of
                the likelihoods of its distinct replies, rather than its count.
            graphs: Samples that are already parsed.
            texts: Replies that are already sampled.

        Returns:
            The normalized distribution.

        Raises:
            InputError: There is no sample, the lengths differ, or `log_probs` has no finite
                maximum.

        Example:
            >>> llm = GraphLLM(str, lambda reply: [reply.split()])
            >>> texts = ["a r b", "a r b", "a r c"]
            >>> llm.distribution("", texts=texts, log_probs=[-1, -1, -1]).query("a", "r")
            [('b', 0.5), ('c', 0.5)]
        """
        log_likelihoods = None if log_probs is None else np.array(log_probs, np.float64, ndmin=1)
        replies = None if texts is None else list(texts)
        if graphs is None:
            if replies is None:
                if n is None and log_likelihoods is not None:
                    n = len(log_likelihoods)
                replies = self._sample_replies(prompt, n)
            graphs = map(self.parse, replies)
        samples = [canonical_graph(graph) for graph in graphs]
        if replies is not None and len(replies) != len(samples):
            raise InputError(
                f"texts and graphs must have equal lengths, got {len(replies)} and {len(samples)}"
            )
        if log_likelihoods is None:
            return GraphDistribution.from_samples(samples)
        return _weight_by_likelihood(samples, log_likelihoods, replies or range(len(samples)))

    def _sample_replies(self, prompt: str, n: int | None) -> list[str]:
        if n is not None:
            _validate_sample_count(n)
        return [self.generate(prompt) for _ in range(self.n if n is None else n)]


def _weight_by_likelihood(
    samples: Sequence[Graph], log_likelihoods: Floats, reply_keys: Sequence[Hashable]
) -> GraphDistribution:
    """Sum `log_likelihoods`, of shape (samples,), by graph. Equal `reply_keys` count once."""
    if log_likelihoods.shape != (len(samples),):
        raise InputError(
            f"log_probs must have one value for each of the {len(samples)} samples, "
            f"got shape {log_likelihoods.shape}"
        )
    if not samples or not np.isfinite(log_likelihoods.max()):
        raise InputError(
            f"log_probs must have a finite value, and no NaN or +inf, got {log_likelihoods}"
        )
    first_index_by_key: dict[Hashable, int] = {}
    for index, key in enumerate(reply_keys):
        first_index_by_key.setdefault(key, index)
    indices = list(first_index_by_key.values())
    weights: defaultdict[Graph, float] = defaultdict(float)
    for index, probability in zip(indices, softmax(log_likelihoods[indices]).tolist(), strict=True):
        weights[samples[index]] += probability
    return GraphDistribution.from_weights(weights)


def _validate_sample_count(n: int) -> None:
    if n < 1:
        raise InputError(f"n must be >= 1, got {n}")
