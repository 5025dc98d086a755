"""The error for a node label or an edge type that kgstore does not have."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal, override

from kgstore.errors import QueryError
from kgstore.query_engine.language.syntax import FACT, PREDICTED

ENTITY_LABEL = "KgEntity"


class UnknownLabelError(QueryError):
    """A query has an unknown label, which probably names an entity type or a relation."""

    def __init__(self, kind: Literal["type", "relation"], label: str) -> None:
        super().__init__(kind, label)
        self.kind, self.label = kind, label

    @override
    def __str__(self) -> str:
        return self.format_message(self.label)

    def format_message(self, name: str) -> str:
        """Describe the error, with `name` as the type or relation to write instead."""
        if self.kind == "type":
            return (
                f"ask matches {ENTITY_LABEL} nodes, not {self.label}"
                f"{suggest_keywords(self.label, [ENTITY_LABEL])}; "
                f"for a type, write {name!r} IN x.types"
            )
        return (
            f"ask matches FACT and PREDICTED edges, not {self.label}"
            f"{suggest_keywords(self.label, [FACT, PREDICTED])}; "
            f"write [:FACT {{relation: {name!r}}}]"
        )


def validate_node_labels(labels: Iterable[str]) -> None:
    """Raise `UnknownLabelError` unless every label is `KgEntity`."""
    for label in labels:
        if label != ENTITY_LABEL:
            raise UnknownLabelError("type", label)


def validate_edge_types(edge_types: Iterable[str]) -> None:
    """Raise `UnknownLabelError` unless every edge type is `FACT` or `PREDICTED`."""
    if unknown_types := set(edge_types) - {FACT, PREDICTED}:
        raise UnknownLabelError("relation", min(unknown_types))


def suggest_keywords(word: str, keywords: Iterable[str]) -> str:
    """Return a parenthesized list of the keywords that resemble `word`, or an empty string."""
    by_lowercase = {keyword.lower(): keyword for keyword in keywords}
    matches = [repr(by_lowercase[key]) for key in get_close_matches(word.lower(), by_lowercase)]
    return f" (did you mean {', '.join(matches)}?)" if matches else ""
