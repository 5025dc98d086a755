"""`explain`: all the evidence for one triple, stored or not."""

from kgstore.evidence.basis import DECIDED_BASES, VERDICT_BASIS
from kgstore.evidence.derivation import FactProperties, select_probability
from kgstore.evidence.fact_evidence import FactEvidence
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.fact_evidence import FactEvidenceReader
from kgstore.readers.names import read_titles, resolve_user_name
from kgstore.records import Assertion, Explanation, FiredRule, PromptEvidence, Reply
from kgstore.serving.model_cache import ModelCache
from kgstore.serving.reasons import explain_prediction, list_fired_rules
from kgstore.serving.triple_scores import score_triples
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.evidence import read_reply_texts
from kgstore.storage.graph.facts import read_facts_by_triple

_MAX_RULES = 5


def explain_triple(cache: ModelCache, subject: str, relation: str, object_: str) -> Explanation:
    """Collect a triple's probability, sources, replies and, if there is a model, its rules."""
    graph = cache.graph
    with graph.reading():
        subject, object_ = (resolve_user_name(graph, "entity", name) for name in (subject, object_))
        relation = resolve_user_name(graph, "relation", relation)
        triple, evidence_reader = (subject, relation, object_), EvidenceReader(graph)
        evidence = (
            FactEvidenceReader(evidence_reader).read_by_triple([triple]).get(triple, FactEvidence())
        )
        verdict = evidence_reader.after.verdicts.get_verdict(*triple)
        stored = read_facts_by_triple(graph, evidence_reader.after.schema, [triple]).get(triple)

        probability, basis = (0.0, VERDICT_BASIS) if verdict is False else (None, "unknown")
        if stored:
            probability, basis = stored.probability, stored.basis
        rules: list[FiredRule] = []
        reason = _describe_conflict(stored, evidence) if stored else None
        if cache.has_model():
            model, [scored] = cache.get_active_model(), score_triples(cache, [triple])
            probability, basis = scored.probability, scored.basis
            [encoded] = model.encode_triples([triple])
            rules = list_fired_rules(model, encoded, _MAX_RULES) if encoded.min() >= 0 else []
            reason = explain_prediction(model, encoded) if basis == "predicted" else reason

        titles = read_titles(graph, "entity", triple[::2])
        return Explanation(
            *triple,
            subject_title=titles.get(subject),
            relation_title=read_titles(graph, "relation", [relation]).get(relation),
            object_title=titles.get(object_),
            probability=probability,
            basis=basis,
            stored=stored is not None,
            verdict=verdict,
            reason=reason,
            sources=list(stored.sources) if stored else [],
            assertions=[Assertion(*fields) for fields in dict.fromkeys(evidence.assertions)],
            prompts=_read_prompt_evidence(graph, evidence),
            rules=rules,
            plausibility=stored and stored.plausibility,
        )


def _describe_conflict(stored: FactProperties, evidence: FactEvidence) -> str | None:
    """Explain a probability that conflicting objects have lowered, or return None."""
    if stored.basis in DECIDED_BASES:
        return None
    unnormalized, _ = select_probability(evidence, stored.verdict, stored.p_true)
    if stored.probability >= unnormalized:
        return None
    return (
        f"Its probability before normalization is {unnormalized:.3f}, but the relation is "
        "single-valued and has conflicting objects."
    )


def _read_prompt_evidence(graph: Graph, evidence: FactEvidence) -> list[PromptEvidence]:
    """Return each prompt's replies that state the fact, by descending fraction of its replies."""
    prompts = []
    triples = {support.sample_set: support.triple for support in evidence.sample_supports}
    for sample_set, triple in triples.items():
        samples = sorted(
            sample
            for sample, sampled_graph in zip(sample_set.samples, sample_set.graphs, strict=True)
            if triple in sampled_graph
        )
        texts = read_reply_texts(graph, (sample.id for sample in samples))
        replies = [Reply(min(sample.sources), sample.llm, texts[sample.id]) for sample in samples]
        passage = "\n\n".join(sorted({sample.prompt.passage or "" for sample in samples})).strip()
        prompt = samples[0].prompt
        label, sample_count = prompt.get_labels()[-1], len(sample_set.samples)
        prompts.append(PromptEvidence(label, prompt.id, passage or None, sample_count, replies))
    return sorted(prompts, key=lambda row: (-len(row.replies) / row.samples, row.prompt, row.id))
