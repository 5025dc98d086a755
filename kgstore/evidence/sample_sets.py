"""Counts the triples in the usable replies to one prompt."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

from kgstore.evidence.schema import Schema
from kgstore.evidence.source_records import Prompt
from kgstore.resolution.names import Triple

UNNAMED_LLM = "(unnamed)"


class ResolvedSample(NamedTuple):
    """A stored reply whose surface forms have been resolved to names."""

    id: str
    llm: str | None
    outcome: str
    prompt: Prompt
    surface_triples: Sequence[Sequence[str]]
    """The triples as the reply wrote them."""
    triples: Sequence[Triple]
    """The resolved triples, parallel to `surface_triples`."""
    sources: set[str]

    @property
    def graph(self) -> frozenset[Triple]:
        return frozenset(self.triples)


class SampleSet:
    """The usable replies to one prompt. A reply that has a fact's inverse counts for the fact."""

    def __init__(self, samples: Sequence[ResolvedSample], schema: Schema) -> None:
        self.samples = samples
        self.schema = schema
        self.llms = frozenset(sample.llm or UNNAMED_LLM for sample in samples)
        self._statistics: dict[object, Any] = {}
        self._supports_by_llms: dict[frozenset[str], dict[Triple, SampleSupport]] = {}

    @cached_property
    def min_prompt_id(self) -> str:
        """A deterministic identifier, for breaking ties between sample sets."""
        return min(prompt.id for prompt in {sample.prompt for sample in self.samples})

    @cached_property
    def graphs(self) -> list[frozenset[Triple]]:
        """The triples of each sample, together with their inverse triples."""
        if not self.schema.inverses:
            return [sample.graph for sample in self.samples]
        get_equivalents = self.schema.get_equivalent_triples
        return [frozenset().union(*map(get_equivalents, sample.triples)) for sample in self.samples]

    @cached_property
    def triple_counts(self) -> Counter[Triple]:
        """The number of samples that contain each triple or its inverse."""
        return Counter(triple for graph in self.graphs for triple in graph)

    def get_statistics[Statistics](self, compute: Callable[[SampleSet], Statistics]) -> Statistics:
        """Return `compute(self)`, which is cached for the lifetime of the sample set."""
        if compute not in self._statistics:
            self._statistics[compute] = compute(self)
        return cast(Statistics, self._statistics[compute])

    def compute_supports(self) -> list[SampleSupport]:
        """Return the support for each triple that some sample asserts."""
        origins_by_triple: defaultdict[Triple, set[tuple[str, str]]] = defaultdict(set)
        for sample in self.samples:
            sample_origins = [(source, sample.llm or UNNAMED_LLM) for source in sample.sources]
            for triple in sample.triples:
                origins_by_triple[triple].update(sample_origins)
        supports = []
        for triple, origins in origins_by_triple.items():
            sources, llms = zip(*origins, strict=True)
            supports.append(SampleSupport(self, triple, frozenset(sources), frozenset(llms)))
        return supports

    def get_supports_from_llms(self, llms: frozenset[str]) -> dict[Triple, SampleSupport]:
        """Return the support for each triple among only the samples of `llms`."""
        if llms not in self._supports_by_llms:
            samples = [sample for sample in self.samples if (sample.llm or UNNAMED_LLM) in llms]
            supports = SampleSet(samples, self.schema).compute_supports()
            self._supports_by_llms[llms] = {support.triple: support for support in supports}
        return self._supports_by_llms[llms]


class SampleSupport(NamedTuple):
    """The support for one triple in a sample set, with the sources and LLMs that assert it."""

    sample_set: SampleSet
    triple: Triple
    sources: frozenset[str]
    llms: frozenset[str]

    @property
    def counts(self) -> tuple[int, int]:
        """The number of samples that contain the triple, and the number of all samples."""
        return self.sample_set.triple_counts[self.triple], len(self.sample_set.samples)

    @property
    def marginal(self) -> float:
        count, sample_count = self.counts
        return count / sample_count

    @property
    def smoothed_marginal(self) -> float:
        """The marginal if one more sample lacked the triple; never 1."""
        count, sample_count = self.counts
        return count / (sample_count + 1)

    def restrict_to_llms(self, llms: frozenset[str]) -> SampleSupport | None:
        """Return the support among the samples of `llms`, or None if none of them asserts it."""
        if self.sample_set.llms <= llms:
            return self
        return self.sample_set.get_supports_from_llms(llms).get(self.triple)
