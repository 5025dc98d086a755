"""Triples that a model copied from an example in its prompt."""

import re
from functools import lru_cache
from itertools import product

from kgstore.evidence.source_records import Prompt
from kgstore.llm.parsers.items import RawTriple
from kgstore.llm.prompts import EXAMPLE_PEOPLE, EXAMPLE_TRIPLES
from kgstore.resolution.names import normalize_name

_EXAMPLE_MARKER = re.compile(r"\b(?:examples?|e\.g|for instance|format|like this|such as)\b")
_FINAL_LABEL = re.compile(r"(?<=\n)\w[\w ]{0,30}:\Z")
_TYPE_FIELD = re.compile(r"""["'](?!relation)\w+_?type["']\s*:\s*["'][^"']*["']""", re.IGNORECASE)
_DELIMITERS = re.compile(r"""(?:["']\w++["']\s*+:|-+>|[\[\](){}<>,|:"`\n→]|\B'|'\B)+""")
_ANAPHOR = re.compile(r"\b(?:he|she|it|they|his|her|its|their|the|this)\b")
_CAMEL_CASE_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")
_FIELD_ORDERS = ("sro", "rso", "sor", "ors", "osr", "ros")
"""The usual ones come first, since a rare order may match across two neighbouring triples."""
_SEPARATOR = "\0"
_LABEL_SEARCH_LENGTH = 40
_MIN_DISTINCTIVE_WORD_LENGTH = 3


def is_example_echo(triple: RawTriple, prompt: Prompt, *, has_default_example: bool) -> bool:
    """Return whether the triple comes from an example, and the input does not name its entities.

    `has_default_example` says whether the system message held `EXAMPLE_TRIPLES`.
    """
    if has_default_example and _is_default_example_echo(triple, prompt):
        return True
    instruction = _normalize_instruction(prompt.text or "")
    subject, relation, object_ = (_normalize_notation(name) for name in triple.names)
    if subject not in instruction or object_ not in instruction:
        return False
    relations = dict.fromkeys(
        [relation, _normalize_notation(_CAMEL_CASE_BOUNDARY.sub(" ", triple.relation))]
    )
    for field_order, relation in product(_FIELD_ORDERS, relations):
        names = {"s": subject, "r": relation, "o": object_}
        notation = "".join(names[field] + _SEPARATOR for field in field_order)
        before, separator, after = instruction.rpartition(notation)
        if not separator or before[-1:].isalnum():
            continue
        if prompt.passage is not None:
            return not all(
                _is_entity_mentioned(prompt.passage, name)
                for name in (triple.subject, triple.object)
            )
        if marker := _EXAMPLE_MARKER.search(before):
            return not _are_entities_mentioned(f"{before[: marker.start()]} {after}", triple)
        if _is_few_shot(prompt.text or ""):
            return not _are_entities_mentioned(after, triple)
    return False


def _is_default_example_echo(triple: RawTriple, prompt: Prompt) -> bool:
    """Return whether the triple copies `EXAMPLE_TRIPLES`, or their people, unprompted."""
    subject, relation, object_ = map(_normalize_notation, triple.names)
    is_copy = (subject, relation, object_) in _NORMALIZED_EXAMPLE_TRIPLES
    if prompt.passage is None:
        return is_copy and not _is_entity_mentioned(prompt.text or "", subject)
    return any(
        (is_copy or name in map(normalize_name, EXAMPLE_PEOPLE))
        and not _is_entity_mentioned(prompt.passage, name)
        for name in (subject, object_)
    )


def _is_few_shot(text: str) -> bool:
    """Return whether the text ends with a label, such as `Triples:`, that occurs earlier too."""
    label = _FINAL_LABEL.search(text[-_LABEL_SEARCH_LENGTH:])
    return label is not None and text.count(label[0]) > 1


def _are_entities_mentioned(text: str, triple: RawTriple) -> bool:
    """Return whether `text` names the object, and either names the subject or has an anaphor."""
    return _is_entity_mentioned(text, triple.object) and (
        _is_entity_mentioned(text, triple.subject) or _ANAPHOR.search(text) is not None
    )


def _is_entity_mentioned(text: str, name: str) -> bool:
    """Return whether `text` has a distinctive word of `name`, which it may have shortened."""
    words = set(re.findall(r"[^\W_]+", normalize_name(name)))
    distinctive = {word for word in words if len(word) >= _MIN_DISTINCTIVE_WORD_LENGTH}
    words = distinctive - {"the", "and"} or words
    text = normalize_name(text)
    # Only Latin letters and digits need a boundary, since other scripts may have no spaces.
    return any(
        re.search(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", text)
        for word in words
        if word in text
    )


@lru_cache(maxsize=64)
def _normalize_instruction(text: str) -> str:
    return _normalize_notation(_TYPE_FIELD.sub("", text)) + _SEPARATOR


def _normalize_notation(text: str) -> str:
    """Fold the text, and reduce the delimiters and keys of any notation to one separator."""
    values = (
        normalize_name(value.replace("_", " ")).rstrip(".") for value in _DELIMITERS.split(text)
    )
    return _SEPARATOR.join(filter(None, values))


_NORMALIZED_EXAMPLE_TRIPLES = {tuple(map(normalize_name, triple)) for triple in EXAMPLE_TRIPLES}
