"""Finds a prompt by what a user wrote, and reads its sampled graphs."""

from kgstore.errors import NotEnoughDataError, UnknownNameError
from kgstore.evidence.source_records import Prompt
from kgstore.readers.evidence_reader import EvidenceReader, PromptKey
from kgstore.readers.names import make_unknown_name_error
from kgstore.resolution.names import Triple, clean_name, make_name_key, sanitize_text
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.evidence import list_prompts, read_source_prompt_ids
from kgstore.storage.graph.sources import STATES_AFTER_CHANGE, SourceKind, list_sources

_MAX_LISTED_PROMPTS = 10
_SUMMARY_LENGTH = 40


def read_sampled_graphs(graph: Graph, prompt: str | tuple[str, str]) -> list[frozenset[Triple]]:
    """Return the graph of each usable reply to `prompt`."""
    evidence_reader, prompt_key = find_prompt(graph, prompt)
    return [
        frozenset(sample.graph) for sample in evidence_reader.after.get_usable_samples(prompt_key)
    ]


def find_prompt(graph: Graph, prompt: str | tuple[str, str]) -> tuple[EvidenceReader, PromptKey]:
    """Return a reader that has loaded the samples of `prompt`, and the prompt's key.

    `prompt` is an id, a text, a document's name, or a subject and a relation.

    Raises:
        UnknownNameError: No prompt matches, or several do.
        NotEnoughDataError: The prompt has no usable reply.
    """
    evidence_reader = EvidenceReader(graph)
    if isinstance(prompt, str):
        text = sanitize_text(prompt).strip()
        ids_by_key = _find_prompts_by_text(evidence_reader, text)
    else:
        text = " ".join(prompt)
        ids_by_key = _find_prompts_by_subject(evidence_reader, *prompt)
    if not ids_by_key:
        stored_prompts = list_prompts(graph)
        raise make_unknown_name_error(
            "prompt",
            text,
            {label: None for candidate in stored_prompts for label in candidate.get_labels()},
        )
    if len(ids_by_key) > 1:
        descriptions = [
            f"{prompt_id} ({_summarize_prompt(prompt_key)})"
            for prompt_key, prompt_id in ids_by_key.items()
        ]
        raise UnknownNameError(
            f"{len(ids_by_key)} prompts match {text!r}; name one by its id: "
            + ", ".join(sorted(descriptions)[:_MAX_LISTED_PROMPTS])
        )
    [prompt_key] = ids_by_key
    if not evidence_reader.after.get_usable_samples(prompt_key):
        count = len(evidence_reader.after.samples[prompt_key])
        raise NotEnoughDataError(f"none of the {count} replies to {text!r} is usable")
    return evidence_reader, prompt_key


def _find_prompts_by_text(evidence_reader: EvidenceReader, text: str) -> dict[PromptKey, str]:
    """Match an id, a text in any case or spacing, or a document; map each key to one id."""
    ids = evidence_reader.find_ids_by_key([make_name_key("prompt", text)], "prompts") | {text}
    if len(ids) == 1:
        sources = list_sources(evidence_reader.graph, STATES_AFTER_CHANGE)
        documents = [
            source.id
            for source in sources
            if (source.kind, source.name) == (SourceKind.DOCUMENT, text)
        ]
        ids |= read_source_prompt_ids(evidence_reader.graph, documents)
    evidence_reader.load_prompts(ids)
    ids &= evidence_reader.after.prompt_keys.keys()
    exact_ids = {
        prompt_id
        for prompt_id in ids
        if text in (prompt_id, *evidence_reader.prompts[prompt_id].get_labels())
    }
    return {
        evidence_reader.after.prompt_keys[prompt_id]: prompt_id for prompt_id in exact_ids or ids
    }


def _find_prompts_by_subject(
    evidence_reader: EvidenceReader, subject: str, relation: str
) -> dict[PromptKey, str]:
    """Match the question about `subject` and `relation`; map its key to one id."""
    subject = clean_name(subject, "subject")
    relation = clean_name(relation, "relation")
    evidence_reader.load_names(
        [make_name_key("entity", subject), make_name_key("relation", relation)]
    )
    prompt_key = evidence_reader.after.resolve_prompt_key(Prompt(None, None, subject, relation))
    evidence_reader.load_prompts(
        evidence_reader.find_ids_by_subject([prompt_key.subject or subject], "prompts")
    )
    return {
        key: prompt_id
        for prompt_id, key in evidence_reader.after.prompt_keys.items()
        if key == prompt_key
    }


def _summarize_prompt(prompt_key: PromptKey) -> str:
    return repr((prompt_key.passage or prompt_key.get_labels()[0])[:_SUMMARY_LENGTH])
