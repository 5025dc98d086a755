"""The messages that are sent to a model for a prompt, a question or a passage."""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from kgstore.evidence.schema import Schema
from kgstore.evidence.source_records import Prompt

DEFAULT_INSTRUCTION = "Extract the facts that the passage states, and no others."
_PASSAGE_PLACEHOLDER = "{passage}"
_BYTES_PER_TOKEN = 4
_TRIPLES_SYSTEM_PROMPT = (
    "You write facts as triples of a subject, a relation and an object. Call each thing by its "
    "full name, never by a pronoun, and keep relations short. Write numbers in digits and dates as "
    'YYYY-MM-DD. Reply with JSON alone: {"triples": [{%s}]}, or {"triples": []} if there are none.'
)
EXAMPLE_PEOPLE = ("Ada Byron", "Charles Babbage")
EXAMPLE_TRIPLES = (
    ("Ada Byron", "born in", "London"),
    ("Ada Byron", "worked with", "Charles Babbage"),
)
_EXAMPLE = (
    "\n\nExample. For `Ada Byron was born in London. She worked with Charles Babbage.`:\n"
    + json.dumps(
        {"triples": [{"subject": s, "relation": r, "object": o} for s, r, o in EXAMPLE_TRIPLES]}
    )
)
_ANSWERS_SYSTEM_PROMPT = (
    "You are given a subject and a relation, and list every object for which the fact is true. "
    "Call each by its usual name, and write numbers in digits. Reply with JSON alone: "
    '{"answers": ["..."]}, or {"answers": []} if there is none.'
)


class Request(NamedTuple):
    """The messages that are sent to a model, and the format of its reply."""

    system_prompt: str
    """May be empty."""
    user_prompt: str
    response_schema: dict[str, Any]
    """The JSON schema of a reply."""

    @property
    def has_default_example(self) -> bool:
        return self.system_prompt.endswith(_EXAMPLE)

    @property
    def full_text(self) -> str:
        """Both prompts as one text, for a model that takes no system message."""
        if not self.system_prompt:
            return self.user_prompt
        return f"{self.system_prompt}\n\n{self.user_prompt}"


def build_probe_request() -> Request:
    """Build a request that no content filter rejects."""
    return Request("", 'Reply with {"answers": []} and nothing else.', _build_answers_schema())


def estimate_token_count(text: str) -> int:
    """Estimate the number of tokens in `text` from its UTF-8 length, rounding up."""
    return math.ceil(len(text.encode()) / _BYTES_PER_TOKEN)


class RequestBuilder:
    """Builds requests that describe the store's schema to the model."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        fields = {
            "subject": _build_string_schema(),
            "relation": _build_string_schema(list(schema.relations)),
            "object": _build_string_schema(),
        }
        if schema.types:
            type_schema = _build_string_schema([*schema.types, ""])
            fields |= {"subject_type": type_schema, "object_type": type_schema}
        self._triples_schema = _build_object_schema(
            {"triples": {"type": "array", "items": _build_object_schema(fields)}}
        )
        system_prompt = _TRIPLES_SYSTEM_PROMPT % ", ".join(f'"{name}": "..."' for name in fields)
        if schema.relations:
            lines = "\n".join(f"- {self._describe_relation(name)}" for name in schema.relations)
            system_prompt += f"\n\nUse only these relations:\n{lines}"
        else:
            system_prompt += _EXAMPLE
        self._triples_system_prompt = system_prompt

    def build_request(
        self, prompt: Prompt, titles: Sequence[str], canonical_relation: str
    ) -> Request:
        """Build the request for a free-text prompt, a question or a passage.

        For a question, `titles` are the display names of its subject and relation, and
        `canonical_relation` is the relation's name after aliases are applied.
        """
        if prompt.subject and prompt.relation:
            subject_title, relation_title = titles
            relation = self._describe_relation(canonical_relation, relation_title)
            question = f"Subject: {subject_title}\nRelation: {relation}"
            text = f"{prompt.text}\n\n{question}" if prompt.text else question
            return Request(_ANSWERS_SYSTEM_PROMPT, text, _build_answers_schema())
        text = prompt.text or ""
        if prompt.passage is None:
            return Request(self._triples_system_prompt, text, self._triples_schema)
        if _PASSAGE_PLACEHOLDER in text:
            text = text.replace(_PASSAGE_PLACEHOLDER, prompt.passage)
            return Request("", text, self._triples_schema)
        text = f"{text}\n\nPassage:\n{prompt.passage}"
        return Request(self._triples_system_prompt, text, self._triples_schema)

    def _describe_relation(self, relation: str, title: str | None = None) -> str:
        """Return the relation's title or name, followed by its constraints in parentheses."""
        declaration = self._schema.get_relation(relation)
        subject_types, object_types = self._schema.get_domain_and_range(relation)
        notes = []
        if declaration.description is not None:
            notes.append(declaration.description)
        if subject_types:
            notes.append(f"the subject is of type {' or '.join(subject_types)}")
        if object_types:
            notes.append(f"the object is of type {' or '.join(object_types)}")
        if declaration.tolerance is not None:
            notes.append("the object is a number, with no unit")
        if declaration.single_valued:
            notes.append("a subject has at most one object")
        label, constraints = title or relation, "; ".join(notes)
        return f"{label} ({constraints})" if constraints else label


def _build_answers_schema() -> dict[str, Any]:
    return _build_object_schema({"answers": {"type": "array", "items": _build_string_schema()}})


def _build_string_schema(choices: Sequence[str] = ()) -> dict[str, Any]:
    return {"type": "string"} | ({"enum": list(choices)} if choices else {})


def _build_object_schema(fields: dict[str, Any]) -> dict[str, Any]:
    """Require all `fields` and forbid others, as OpenAI's strict mode demands."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
