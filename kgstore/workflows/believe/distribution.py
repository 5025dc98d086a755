"""`distribution`: the empirical distribution of one prompt's sampled graphs."""

from kgstore.distributions.graph_distribution import GraphDistribution, split_uncertainty
from kgstore.evidence.source_records import count_outcomes
from kgstore.readers.prompt_samples import find_prompt
from kgstore.records import (
    Distribution,
    EntropySplit,
    LlmEntropy,
    Marginal,
    SampledGraph,
)
from kgstore.storage.graph.base import Graph


def describe_distribution(graph: Graph, prompt: str | tuple[str, str]) -> Distribution:
    """Return the graphs, edge marginals and entropies of the replies to `prompt`."""
    with graph.reading():
        evidence_reader, prompt_key = find_prompt(graph, prompt)
    samples = evidence_reader.after.get_usable_samples(prompt_key)
    distribution = GraphDistribution.from_samples(sample.graph for sample in samples)
    by_llm = {
        llm: GraphDistribution.from_samples(sample.graph for sample in samples if sample.llm == llm)
        for llm in sorted({sample.llm for sample in samples}, key=str)
    }
    ranked = distribution.marginalize(lambda triples: tuple(sorted(triples)))
    marginals = sorted(distribution.edge_marginals().items(), key=lambda item: (-item[1], item[0]))
    ranked_graphs = [SampledGraph(list(triples), probability) for triples, probability in ranked]
    return Distribution(
        prompt=prompt_key.get_labels()[0],
        samples=len(samples),
        outcomes=count_outcomes(
            sample.outcome for sample in evidence_reader.after.samples[prompt_key]
        ),
        entropy=distribution.entropy(),
        graphs=ranked_graphs,
        most_likely=ranked_graphs[0],
        passage=prompt_key.passage,
        uncertainty=EntropySplit(*split_uncertainty(by_llm.values(), frozenset)),
        llms=[
            LlmEntropy(
                llm, sum(sample.llm == llm for sample in samples), llm_distribution.entropy()
            )
            for llm, llm_distribution in by_llm.items()
        ],
        marginals=[
            Marginal(subject, relation, object_, marginal)
            for (subject, relation, object_), marginal in marginals
        ],
    )
