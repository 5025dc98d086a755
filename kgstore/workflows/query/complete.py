"""`complete`: the facts that match a prefix, in the store or in one prompt's sampled graphs."""

from kgstore.records import Completion
from kgstore.resolution.names import clean_name
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.completions import read_completions
from kgstore.validation import validate_top


def complete_prefix(
    graph: Graph, entity: str, relation: str | None, *, reverse: bool, top: int | None
) -> list[Completion]:
    """Return the stored facts whose subject, or with `reverse` whose object, is `entity`."""
    role = "object" if reverse else "subject"
    exact_names = {
        role: clean_name(entity, "entity"),
        "relation": None if relation is None else clean_name(relation, "relation"),
    }
    with graph.reading():
        # Exact names are the usual case, and need only one statement and no further imports.
        if completions := read_completions(graph, exact_names, validate_top(top)):
            return completions
        from kgstore.readers.names import resolve_user_name

        resolved_names = {
            role: resolve_user_name(graph, "entity", entity),
            "relation": relation and resolve_user_name(graph, "relation", relation),
        }
        if resolved_names == exact_names:
            return []
        return read_completions(graph, resolved_names, validate_top(top))


def complete_from_prompt(
    graph: Graph,
    prompt: str | tuple[str, str],
    entity: str,
    relation: str | None,
    *,
    reverse: bool,
    top: int | None,
) -> list[Completion]:
    """Return the completions of a prefix in the distribution of the graphs of `prompt`."""
    # This module is imported at start-up, so these load on first use.
    from kgstore.distributions.graph_distribution import GraphDistribution
    from kgstore.readers.names import read_titles, resolve_user_name
    from kgstore.readers.prompt_samples import find_prompt

    step = -1 if reverse else 1  # `triple[::step]` starts with `entity`
    with graph.reading():
        evidence_reader, prompt_key = find_prompt(graph, prompt)
        samples = evidence_reader.after.get_usable_samples(prompt_key)
        if not any(sample.graph for sample in samples):
            return []
        prefix = [resolve_user_name(graph, "entity", entity)]
        if relation is not None:
            prefix.append(resolve_user_name(graph, "relation", relation))
        distribution = GraphDistribution.from_samples(
            [triple[::step] for triple in sample.graph] for sample in samples
        )
        fractions = {
            (*prefix, *(suffix if relation is None else [suffix]))[::step]: fraction
            for suffix, fraction in distribution.query(*prefix)[: validate_top(top)]
        }
        entities = (name for subject, _, object_ in fractions for name in (subject, object_))
        entity_titles = read_titles(graph, "entity", entities)
        relation_titles = read_titles(graph, "relation", (name for _, name, _ in fractions))

    marginals, completions = distribution.edge_marginals(), []
    for (subject, relation_name, object_), fraction in fractions.items():
        triple = subject, relation_name, object_
        supporting_samples = (sample for sample in samples if triple in sample.triples)
        completions.append(
            Completion(
                *triple,
                probability=marginals[triple[::step]],
                share=fraction,
                basis="prompt",
                marginal=marginals[triple[::step]],
                p_true=None,
                sources=sorted({name for sample in supporting_samples for name in sample.sources}),
                subject_title=entity_titles.get(subject),
                relation_title=relation_titles.get(relation_name),
                object_title=entity_titles.get(object_),
            )
        )
    return completions
