"""How the labels and properties of an external graph map to entities and facts."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

from kgstore.errors import InputError
from kgstore.formats.cells import format_cell
from kgstore.parameters import format_parameter
from kgstore.resolution.names import MAX_NAME_BYTES
from kgstore.storage.graph.neo4j.external_graph import ExternalGraph
from kgstore.stored_keys import StoredKeys

_MAX_KEY_BYTES = MAX_NAME_BYTES // 2


class GraphMapping(NamedTuple):
    """Which nodes are entities, and which properties hold names, relations and weights."""

    preset: str
    labels: Sequence[str] = ()
    """An entity has one of these labels. If empty, any label that is not ignored."""
    ignored_labels: Sequence[str] = ()
    """A library's internal labels, which are not entity types."""
    keys: Sequence[str] = ("id", "uuid", "name")
    """The properties that may identify a node, in order of precedence."""
    title: str = "name"
    relation: str | None = None
    """The property that holds the relation, in place of the relationship's type."""
    weight: str | None = None
    confidence: float = 0.5
    tenant: str | None = None
    tenant_key: str = "group_id"

    def has_tenant(self, value: Any) -> bool:
        return self.tenant is None or format_cell(value) == self.tenant

    def find_skip_reason(self, labels: Sequence[str], key: str, tenant: Any) -> str | None:
        """Return why a node is not an entity, as a key of `skipped_nodes`, or None if it is one."""
        is_ignored = {*labels} & {*self.ignored_labels} and "__Entity__" not in labels
        is_entity = {*labels} & {*self.labels} if self.labels else not is_ignored
        if not is_entity:
            return f"labelled {':'.join(sorted(labels)) or 'nothing'}"
        if not self.has_tenant(tenant):
            return "of another tenant"
        if not key.strip():
            return f"with no {' or '.join(self.keys)}"
        return "with too long a key" if len(key.encode()) > _MAX_KEY_BYTES else None


MAPPING_KEYS = StoredKeys(
    GraphMapping,
    "preset",
    "labels",
    "plumbing",
    "keys",
    "title",
    "relation",
    "weight",
    "confidence",
    "tenant",
    "tenant_key",
)


PRESETS = {
    "langchain": GraphMapping("langchain", ignored_labels=["Document"], keys=["id"]),
    "llamaindex": GraphMapping("llamaindex", ["__Entity__"], ["Chunk", "entity"], ["id"]),
    "graphrag": GraphMapping("graphrag", ["__Entity__"], keys=["name", "id"]),
    "graphiti": GraphMapping("graphiti", ["Entity"], ["Entity"], ["uuid"], relation="name"),
    "generic": GraphMapping("generic"),
}


def detect_mapping(external_graph: ExternalGraph) -> GraphMapping:
    """Return the preset of the library that wrote `external_graph`, or the generic one."""
    *signatures, has_langchain_signature = external_graph.read_signatures()
    presets = list(compress(("graphiti", "llamaindex", "graphrag"), signatures))
    if len(presets) > 1:
        raise InputError(
            f"this graph has parts by {' and '.join(presets)}; "
            f"choose one with {format_parameter('preset')}"
        )
    if presets:
        return PRESETS[presets[0]]
    return PRESETS["langchain" if has_langchain_signature else "generic"]
