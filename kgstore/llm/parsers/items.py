"""The items of a reply in any notation: triples as written, and items that are not facts."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MALFORMED = "malformed"
NEGATED = "negated"
NO_VALUE = "no_value"
TEMPLATE = "template"
EXAMPLE = "example"

# The field names of a subject, a relation and an object, in order of precedence.
FIELD_NAMES = (
    (
        *("subject", "head", "headentity", "source", "sourceid", "sourcenodeid", "sourceentity"),
        *("subj", "sub", "from", "entity1", "startnodeid", "s", "h"),
    ),
    (
        *("relation", "predicate", "relationship", "relationtype", "relationshiptype", "type"),
        *("rel", "pred", "property", "label", "p", "r"),
    ),
    (
        *("object", "tail", "tailentity", "target", "targetid", "targetnodeid", "targetentity"),
        *("obj", "to", "entity2", "endnodeid", "value", "o", "t"),
    ),
)
_MAX_EXCERPT_LENGTH = 200


class RawTriple(NamedTuple):
    """A triple as a reply wrote it."""

    subject: str
    relation: str
    object: str
    subject_type: str | None = None
    object_type: str | None = None

    @property
    def names(self) -> tuple[str, str, str]:
        return self.subject, self.relation, self.object


class SkippedItem(NamedTuple):
    """An item that is not stored as a fact. `reason` is one of this module's constants."""

    text: str
    reason: str


type Item = RawTriple | SkippedItem


class BrokenReplyError(Exception):
    """A reply is truncated or malformed, so none of its items can be used.

    The complete items of a broken list would be mistaken for a smaller graph.
    """

    def __init__(self, *, is_truncated: bool) -> None:
        self.is_truncated = is_truncated


def skip_item(item: str | RawTriple, reason: str = MALFORMED) -> SkippedItem:
    """Describe a skipped item by an excerpt of one line."""
    text = item if isinstance(item, str) else f"({', '.join(item.names)})"
    excerpt = " ".join(text[:_MAX_EXCERPT_LENGTH].split())
    return SkippedItem(excerpt + "…" if len(text) > _MAX_EXCERPT_LENGTH else excerpt, reason)


def has_readable_item(items: Iterable[Item]) -> bool:
    """Return whether any item is a triple, or is well formed but not a fact."""
    return any(isinstance(item, RawTriple) or item.reason != MALFORMED for item in items)


def normalize_field_name(name: str) -> str:
    return re.sub("[ _]", "", name.lower())


def find_triple_fields(field_names: Iterable[str]) -> list[str]:
    """Select the subject, relation and object among normalized names; "" for an absent one."""
    present = set(field_names)
    return [next((name for name in names if name in present), "") for names in FIELD_NAMES]
