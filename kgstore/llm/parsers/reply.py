"""Parsing of a reply's text into its outcome and triples."""

import re
from typing import NamedTuple

from kgstore.errors import InputError
from kgstore.evidence.source_records import Prompt, Sample
from kgstore.llm.parsers.bare_answers import parse_answers
from kgstore.llm.parsers.example_echoes import is_example_echo
from kgstore.llm.parsers.items import (
    EXAMPLE,
    MALFORMED,
    TEMPLATE,
    BrokenReplyError,
    Item,
    RawTriple,
    SkippedItem,
    skip_item,
)
from kgstore.llm.parsers.json_triples import Question, parse_json_triples, split_json_values
from kgstore.llm.parsers.placeholders import find_placeholder, is_no_value
from kgstore.llm.parsers.punctuation import strip_full_stop
from kgstore.llm.parsers.reasoning import strip_reasoning
from kgstore.llm.parsers.text_triples import parse_text_triples
from kgstore.resolution.names import Triple, clean_name, normalize_name, sanitize_text

FAILED_FINISH_REASONS = ("error", "abort")
"""The server stopped generating for a reason of its own, so a retry may succeed."""
_OUTCOME_BY_FINISH_REASON = {
    **dict.fromkeys(FAILED_FINISH_REASONS, "cut_off"),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), "cut_off"),
    "model_context_window_exceeded": "cut_off",
    **dict.fromkeys(("content_filter", "refusal", "safety", "recitation", "blocklist"), "refused"),
    **dict.fromkeys(("prohibited_content", "spii", "content_filtered"), "refused"),
}
_NEXT_INPUT = re.compile(r"^(?:\w+ )?(?:sentence|input|text|passage):[ \t]*(.{0,40})", re.I | re.M)
_REFUSAL = re.compile(
    r"\W{0,3}(?:I['\u2019]m sorry|I am sorry|Sorry|As an AI"
    r"|I (?:can ?not|can['\u2019]t|won['\u2019]t)|I(?:['\u2019]m| am) (?:unable|not able))\b"
)
_NO_FACTS = re.compile(
    r"\W{0,3}(?:there (?:are|is|were) no|no|the \w+( \w+)? (?:does not contain any|contains no))"
    r" (?:relevant |valid )?(?:triple|triplet|fact|relation|relationship)s?\b",
    re.IGNORECASE,
)


class ParsedReply(NamedTuple):
    """A reply as a sample, with the items that were dropped from it."""

    sample: Sample
    skipped_items: list[SkippedItem]
    """The items that gave no fact."""


def get_finish_outcome(finish_reason: str | None) -> str | None:
    """Return the outcome of an incomplete reply, or None for a complete one."""
    # Gemini appends a category, as in `content_filter: PROHIBITED_CONTENT`.
    return _OUTCOME_BY_FINISH_REASON.get((finish_reason or "").partition(":")[0].strip().lower())


def parse_reply(
    prompt: Prompt,
    llm: str | None,
    settings: str | None,
    text: str,
    finish_reason: str | None,
    *,
    has_default_example: bool = False,
) -> ParsedReply:
    """Parse a reply into its outcome and its distinct triples, in the reply's order."""
    sample = Sample(prompt, llm, settings, text, finish_reason, "unreadable", [], [])
    items = get_finish_outcome(finish_reason) or _parse_items(text, prompt)
    if isinstance(items, str):
        return ParsedReply(sample._replace(outcome=items), [])

    items = [_filter_item(item, prompt, has_default_example) for item in items]
    raw_triples = [item for item in items if isinstance(item, RawTriple)]
    skipped_items = list(dict.fromkeys(item for item in items if isinstance(item, SkippedItem)))
    # An unfilled template does not say that there are no facts, as a missing value does.
    is_blank = items and all(item.reason in (MALFORMED, TEMPLATE) for item in skipped_items)
    if not raw_triples and is_blank:
        return ParsedReply(sample._replace(outcome=_classify_prose(text)), skipped_items)
    try:
        triples, entity_types = _clean_triples(raw_triples, prompt)
    except InputError:
        return ParsedReply(sample, [])
    outcome = "graph" if triples else "empty"
    sample = sample._replace(outcome=outcome, triples=triples, entity_types=entity_types)
    return ParsedReply(sample, skipped_items)


def _parse_items(reply: str, prompt: Prompt) -> list[Item] | str:
    """Return the items, or else the outcome of a reply that has none."""
    text = strip_reasoning(reply)
    if text is None:
        return "cut_off"
    question = (prompt.subject, prompt.relation) if prompt.subject and prompt.relation else None
    if question and (answers := parse_answers(text)) is not None:
        # `None` alone is the usual way to give no answer, so it is not reported.
        is_none = [answer.lower().strip('.*"') for answer in answers] == ["none"]
        return [] if is_none else [RawTriple(*question, answer) for answer in answers]
    if "\n" not in text.strip() and "," not in text and is_no_value(text):
        return []
    try:
        items = _parse_any_notation(_strip_invented_input(text, prompt), question)
        items = _parse_any_notation(text, question) if items is None else items
    except BrokenReplyError as error:
        return "cut_off" if error.is_truncated else "unreadable"
    return _classify_prose(text) if items is None else items


def _classify_prose(text: str) -> str:
    """Return the outcome of a reply with no items: `empty`, `refused` or `unreadable`."""
    text = (strip_reasoning(text) or "").lstrip()
    if _NO_FACTS.match(text) or is_no_value(text):
        return "empty"
    return "refused" if _REFUSAL.match(text) else "unreadable"


def _parse_any_notation(text: str, question: Question | None) -> list[Item] | None:
    """Parse JSON, or else the text around it. Return None if neither has items.

    JSON is never read as text, so JSON of an unknown shape gives no triples.
    """
    json_values, prose = split_json_values(text)
    json_items = parse_json_triples(json_values, question)
    if json_items or (question and "ANSWER:" in text):
        return json_items
    return parse_text_triples(prose) or json_items


def _strip_invented_input(text: str, prompt: Prompt) -> str:
    """Truncate `text` at a labelled input that is not in the prompt.

    A model that does not stop invents the next input, and gives its triples too.
    """
    for label in _NEXT_INPUT.finditer(text):
        if normalize_name(label[1].strip(" \"'“”*`.")) not in normalize_name(
            f"{prompt.text} {prompt.passage}"
        ):
            return text[: label.start()]
    return text


def _filter_item(item: Item, prompt: Prompt, has_default_example: bool) -> Item:
    """Mark a placeholder or an echo of an example as skipped."""
    if isinstance(item, RawTriple):
        if reason := find_placeholder(item, prompt):
            item = skip_item(item, reason)
        elif is_example_echo(item, prompt, has_default_example=has_default_example):
            item = skip_item(item, EXAMPLE)
        else:
            return item
    return item._replace(text=sanitize_text(item.text))


def _clean_triples(
    raw_triples: list[RawTriple], prompt: Prompt
) -> tuple[list[Triple], list[tuple[str, str]]]:
    """Return the distinct triples, and the pairs of an entity and its type."""
    triples, entity_types = [], set()
    for triple in raw_triples:
        subject, object_ = (
            _clean_entity_name(name, prompt) for name in (triple.subject, triple.object)
        )
        triples.append((subject, clean_name(triple.relation), object_))
        for name, type_ in ((subject, triple.subject_type), (object_, triple.object_type)):
            if type_ and not is_no_value(type_) and type_ not in ("...", "…"):
                entity_types.add((name, clean_name(type_)))
    return list(dict.fromkeys(triples)), sorted(entity_types)


def _clean_entity_name(text: str, prompt: Prompt) -> str:
    """Normalize a name, and remove its final full stop.

    A final full stop stays if the input has it inside a sentence, as in `Fun. is a band`.
    """
    name = clean_name(text)
    stripped_name = strip_full_stop(name)
    if stripped_name == name or name == prompt.subject:
        return name
    input_text = prompt.passage or prompt.text or ""
    is_mid_sentence = re.search(rf"{re.escape(name)}(?: [a-z(]|[,;)]|['\u2019]s)", input_text)
    return name if is_mid_sentence else stripped_name
