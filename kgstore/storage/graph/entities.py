"""Entity, relation and type nodes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypedDict, cast

from kgstore.resolution.names import NameKind
from kgstore.storage.graph.base import Graph

ENTITY_PROPERTIES = ("name", "title", "types", "datatype", "value", "search")

type EntityRow = tuple[str, str | None, list[str] | None]
"""An entity's name, title and types."""


class _NodeStatements(NamedTuple):
    list_titles: str
    read_titles: str
    merge: str
    delete: str


_STATEMENTS_BY_KIND: dict[NameKind, _NodeStatements] = {
    "entity": _NodeStatements(
        "entities/list_entities",
        "entities/read_entity_titles",
        "entities/merge_entities",
        "entities/delete_entities",
    ),
    "relation": _NodeStatements(
        "entities/list_relations",
        "entities/read_relation_titles",
        "entities/merge_relations",
        "entities/delete_relations",
    ),
    "type": _NodeStatements(
        "entities/list_types",
        "entities/read_type_titles",
        "entities/merge_types",
        "entities/delete_types",
    ),
}


class StoredEntity(NamedTuple):
    """An entity's name, display title and types."""

    name: str
    title: str | None
    types: list[str]


class NodeProperties(TypedDict):
    """The properties to write to an entity. A relation or a type stores only the first two."""

    name: str
    title: str | None
    types: Sequence[str]
    search: str
    datatype: str | None
    value: float | None


def count_entities(graph: Graph) -> int:
    """Count the entities, including literals."""
    return graph.read_count("entities/count_entities")


def list_entities(graph: Graph) -> list[StoredEntity]:
    """List all entities, in no particular order."""
    rows = graph.read_rows("entities/list_entities")
    return [StoredEntity(name, title, types or []) for name, title, types in rows]


def page_entities(graph: Graph) -> Iterator[list[EntityRow]]:
    """Yield all entities in pages, so that memory is bounded."""
    return cast(Iterator[list[EntityRow]], graph.read_pages("entities/page_entities"))


def find_entities(graph: Graph, normalized_text: str, top: int) -> list[StoredEntity]:
    """Return the `top` entities whose name, title or alias best matches `normalized_text`."""
    rows = graph.read_rows("find", text=normalized_text, top=top)
    return [StoredEntity(name, title, types or []) for name, title, types, *_ in rows]


def read_entity_properties(graph: Graph, names: Iterable[str] | None) -> Iterator[dict[str, Any]]:
    """Return the non-null properties of the entities in `names`, or of all if it is None."""
    rows = (
        graph.read_rows("entities/list_entity_properties")
        if names is None
        else graph.read_by_key("entities/read_entity_properties", "name", names)
    )
    return (
        {key: value for key, value in zip(ENTITY_PROPERTIES, row, strict=True) if value is not None}
        for row in rows
    )


def list_literal_names(graph: Graph) -> list[str]:
    """List the names of the entities that are numbers, dates or other literals."""
    return [name for (name,) in graph.read_rows("entities/list_literal_names")]


def list_types_by_entity(graph: Graph) -> dict[str, list[str]]:
    """Map each entity that has a type to its types."""
    return dict(
        cast(Sequence[tuple[str, list[str]]], graph.read_rows("entities/list_entity_types"))
    )


def read_types_by_entity(graph: Graph, names: Iterable[str]) -> dict[str, list[str]]:
    """Map each existing entity in `names` to its types."""
    return {
        name: types or []
        for name, types in graph.read_by_key("entities/read_entity_types", "name", names)
    }


def list_titles(graph: Graph, kind: NameKind) -> dict[str, str | None]:
    """Map the name of every node of `kind` to its title."""
    return {
        name: title for name, title, *_ in graph.read_rows(_STATEMENTS_BY_KIND[kind].list_titles)
    }


def read_node_titles(graph: Graph, kind: NameKind, names: Iterable[str]) -> dict[str, str | None]:
    """Map each existing node of `kind` in `names` to its title."""
    rows = graph.read_by_key(_STATEMENTS_BY_KIND[kind].read_titles, "name", set(names))
    return dict(cast(Sequence[tuple[str, str | None]], rows))


def create_entities(graph: Graph, entities: Sequence[NodeProperties]) -> None:
    """Create entities that are known not to exist."""
    graph.write_rows("entities/create_entities", entities)


def merge_nodes(graph: Graph, kind: NameKind, nodes: Sequence[NodeProperties]) -> None:
    """Create or update nodes of `kind`."""
    graph.write_rows(_STATEMENTS_BY_KIND[kind].merge, nodes)


def delete_nodes(graph: Graph, kind: NameKind, names: Iterable[str]) -> None:
    """Delete nodes of `kind` together with their relationships."""
    graph.write_by_key(_STATEMENTS_BY_KIND[kind].delete, "name", names)
