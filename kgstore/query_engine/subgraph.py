"""The entities and edges that a query has read so far, with integer ids."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from kgstore.arrays import Ints
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.language.values import Edge, Node, Path
from kgstore.query_engine.lineage.events import EdgeKey, EventTable

PRELOADED_PROPERTIES = ("name", "relation", "probability")
"""The properties that are available without `Subgraph.load_properties`."""
EDGE_ID, SUBJECT, OBJECT, EVENT = range(4)
"""The columns of an edge table."""
_MAX_NODE_LOOKUPS = 20_000  # for more entities, scanning a whole relation is faster

type WeightedTriple = tuple[str, str, str, float]
type Properties = dict[str, Any]


class EdgeFilter(NamedTuple):
    """Selects edges by type and relation."""

    edge_type: str
    relations: frozenset[str] | None
    """None selects every relation."""
    is_undirected: bool = False
    """If true, the inverse triple of a symmetric fact is omitted."""


class GraphSource(Protocol):
    """Reads the stored graph. `names=None` selects every entity."""

    def read_edges(
        self, edge_filter: EdgeFilter, names: Collection[str] | None, incoming: bool, /
    ) -> Iterable[WeightedTriple]:
        """Return the edges whose subject, or if `incoming` whose object, is in `names`."""

    def read_entities(self, names: Collection[str] | None, /) -> Iterable[Properties]:
        """Return the properties of those of `names` that exist."""

    def read_edge_properties(self, edge_keys: Collection[EdgeKey], /) -> dict[EdgeKey, Properties]:
        """Return the properties of each edge."""


class Subgraph:
    """Caches what is read from a `GraphSource`. Ids do not depend on the order of its rows."""

    def __init__(self, source: GraphSource, events: EventTable, deadline: Deadline) -> None:
        self._source, self.events, self.deadline = source, events, deadline
        self._node_names: list[str] = []
        self._node_ids: dict[str, int] = {}
        self._edge_keys: list[EdgeKey] = []
        self._edge_ids: dict[EdgeKey, int] = {}
        self._edge_rows: list[tuple[int, int, int, int]] = []
        self._edge_table = np.empty((0, 4), np.int64)  # `_edge_rows`, converted on demand
        self._adjacency: defaultdict[tuple[EdgeFilter, bool], dict[int, list[int]]]
        self._adjacency = defaultdict(dict)
        self._scanned_edges: dict[EdgeFilter, list[int]] = {}
        self._properties: dict[str | EdgeKey, Properties] = {}

    def intern_node(self, name: str) -> int:
        """Return the id of the entity `name`, assigning one if it is new."""
        if (node := self._node_ids.get(name)) is None:
            node = self._node_ids[name] = len(self._node_names)
            self._node_names.append(name)
        return node

    def intern_nodes(self, names: Iterable[str]) -> Ints:
        """Return the ids of `names`, in the sorted order of the names."""
        return np.array([self.intern_node(name) for name in sorted(names)], np.int64)

    def load_entities(self, names: Collection[str] | None) -> Ints:
        """Read the entities in `names`, or all of them, and return the ids of those that exist."""
        entities = {entity["name"]: entity for entity in self._source.read_entities(names)}
        self._properties.update(entities)
        return self.intern_nodes(entities)

    def load_edges(self, edge_filter: EdgeFilter, nodes: Ints | None, incoming: bool) -> Ints:
        """Return a table of shape (edges, 4): all edges, or those that leave or enter `nodes`."""
        node_column = OBJECT if incoming else SUBJECT
        needs_scan = nodes is None or len(nodes) > _MAX_NODE_LOOKUPS
        if needs_scan and edge_filter not in self._scanned_edges:
            self._scanned_edges[edge_filter] = self._read_edges(edge_filter, None, incoming)
        if nodes is None or edge_filter in self._scanned_edges:
            table = self._get_edge_table(self._scanned_edges[edge_filter])
            return table if nodes is None else table[np.isin(table[:, node_column], nodes)]
        edges_by_node, node_ids = self._adjacency[edge_filter, incoming], nodes.tolist()
        if unread_nodes := [node for node in node_ids if node not in edges_by_node]:
            edges_by_node.update((node, []) for node in unread_nodes)
            names = [self._node_names[node] for node in unread_nodes]
            for edge in self._read_edges(edge_filter, names, incoming):
                edges_by_node[self._edge_rows[edge][node_column]].append(edge)
        return self._get_edge_table([edge for node in node_ids for edge in edges_by_node[node]])

    def get_endpoints(self, edges: Ints) -> Ints:
        """Return subjects and objects, with shape (*edges.shape, 2). An id of -1 gives -1."""
        return np.append(self._edge_table[:, SUBJECT : OBJECT + 1], [[-1, -1]], axis=0)[edges]

    def get_edge(self, edge_id: int) -> Edge:
        edge_type, _, _, _ = self._edge_keys[edge_id]
        _, subject, object_, _ = self._edge_rows[edge_id]
        return Edge(edge_id, edge_type, subject, object_)

    def get_property(self, owner: Any, key: str) -> Any:
        """Evaluate `owner.key` for a node, an edge, a map or null."""
        if isinstance(owner, Node):
            name = self._node_names[owner.id]
            return name if key == "name" else self._properties.get(name, {}).get(key)
        if isinstance(owner, Edge):
            if key == "probability":
                return self.events.probabilities[self._edge_rows[owner.id][EVENT]]
            edge_key = self._edge_keys[owner.id]
            _, _, relation, _ = edge_key
            return relation if key == "relation" else self._properties.get(edge_key, {}).get(key)
        if owner is not None and not isinstance(owner, dict):
            raise TypeError(f"{owner!r} has no property {key}")
        return owner and owner.get(key)

    def load_properties(self, values: Iterable[Any]) -> None:
        """Read the properties of the nodes and edges in `values`, and of the edges' endpoints."""
        nodes, edge_keys = set(), set()
        for element in set(_iterate_elements(values)):
            if isinstance(element, Node):
                nodes.add(element.id)
            else:
                nodes.update((element.subject, element.object))
                edge_keys.add(self._edge_keys[element.id])
        if unread_names := {self._node_names[node] for node in nodes} - self._properties.keys():
            self.load_entities(unread_names)
        if unread_keys := edge_keys - self._properties.keys():
            self._properties.update(self._source.read_edge_properties(unread_keys).items())

    def to_plain_value(self, value: Any) -> Any:
        """Convert `value` to the form that `cypher` returns. Call `load_properties` first."""
        if isinstance(value, Node):
            return dict(self._properties[self._node_names[value.id]])
        if isinstance(value, Edge):
            preloaded = {key: self.get_property(value, key) for key in ("relation", "probability")}
            return self._properties.get(self._edge_keys[value.id], {}) | preloaded
        if isinstance(value, Path):
            return {
                "nodes": [self.to_plain_value(node) for node in value.nodes],
                "relationships": [self.to_plain_value(edge) for edge in value.edges],
            }
        if isinstance(value, dict):
            return {key: self.to_plain_value(item) for key, item in value.items()}
        return [self.to_plain_value(item) for item in value] if isinstance(value, list) else value

    def _read_edges(
        self, edge_filter: EdgeFilter, names: list[str] | None, incoming: bool
    ) -> list[int]:
        """Read edges from the source, and return their ids. A new edge also gets an event."""
        edges = []
        rows = sorted(self._source.read_edges(edge_filter, names, incoming))
        for subject, relation, object_, probability in self.deadline.iterate_items(rows):
            edge_key = edge_filter.edge_type, subject, relation, object_
            if (edge := self._edge_ids.get(edge_key)) is None:
                edge = self._edge_ids[edge_key] = len(self._edge_keys)
                self._edge_keys.append(edge_key)
                event = self.events.add_event(edge_key, probability)
                row = edge, self.intern_node(subject), self.intern_node(object_), event
                self._edge_rows.append(row)
            edges.append(edge)
        return edges

    def _get_edge_table(self, edges: list[int]) -> Ints:
        if new_rows := self._edge_rows[len(self._edge_table) :]:
            self._edge_table = np.concatenate([self._edge_table, np.array(new_rows)])
        return self._edge_table[edges]


def _iterate_elements(values: Iterable[Any]) -> Iterator[Node | Edge]:
    """Yield the nodes and edges in `values`, at any depth."""
    for value in values:
        if isinstance(value, Node | Edge):
            yield value
        elif isinstance(value, dict):
            yield from _iterate_elements(value.values())
        elif isinstance(value, list):
            yield from _iterate_elements(value)
        elif isinstance(value, Path):
            yield from value.nodes + value.edges
