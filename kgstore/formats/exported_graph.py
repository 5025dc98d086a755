"""The view of a store that a format's `write_graph` function receives."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from kgstore.resolution.names import NameKind


class LabelledName(NamedTuple):
    """An entity, relation or type, with what RDF writes about it."""

    name: str
    title: str | None
    types: Sequence[str]
    """Empty unless the name is an entity's."""
    labels: Sequence[str]
    """The imported `rdfs:label` literals, in N-Triples syntax."""


class ExportedGraph(Protocol):
    """The facts and names to export. A writer iterates over the facts exactly once."""

    @property
    def columns(self) -> Sequence[str]:
        """The header of the fact rows: `subject`, `relation`, `object`, then the properties."""

    @property
    def has_evidence(self) -> bool:
        """Whether the user asked for each fact's evidence."""

    def iterate_rows(self) -> Iterator[Sequence[Any]]:
        """Yield each fact's values for `columns`."""

    def iterate_typed_rows(self) -> Iterator[tuple[Sequence[Any], str | None]]:
        """Yield each row of `iterate_rows` with its object's datatype, or None if it has none."""

    def iterate_entities(self) -> Iterator[tuple[str, str | None, list[str]]]:
        """Yield the name, title and types of each entity."""

    def iterate_name_pages(self, kind: NameKind) -> Iterator[Sequence[LabelledName]]:
        """Yield the entities, relations or types, a page at a time."""
