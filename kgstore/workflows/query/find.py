"""`find`: search for entities by name or title."""

from kgstore.records import Entity
from kgstore.resolution.names import clean_name, normalize_name
from kgstore.storage.graph import entities
from kgstore.storage.graph.base import Graph
from kgstore.validation import validate_top


def find_entities(graph: Graph, text: str, top: int | None) -> list[Entity]:
    """Return the entities whose name or title contains `text`, closest match first."""
    with graph.reading():
        rows = entities.find_entities(
            graph, normalize_name(clean_name(text, "text")), validate_top(top)
        )
    return [Entity(name, title, types) for name, title, types in rows]
