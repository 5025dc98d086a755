"""NetworkX graphs. This module does not import NetworkX."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, override

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.cells import format_cell, parse_name
from kgstore.formats.fact_collector import FactCollector
from kgstore.formats.inputs import InputData, ReadOptions
from kgstore.formats.json_depth import check_json_depth
from kgstore.formats.tables.columns import Row, Selector, is_filled
from kgstore.formats.tables.layouts import EDGE_KEY, EDGES
from kgstore.formats.tables.table import Table
from kgstore.parameters import format_parameter

type _Attributes = Mapping[Any, Any]

_TITLE_ATTRIBUTES = ("title", "label", "name")
_TYPE_ATTRIBUTES = ("types", "type", "labels", "entity_type", "category")
_SUBJECT_COLUMN, _OBJECT_COLUMN = ":START_ID", ":END_ID"
_OPTIONAL_ROLES = {"confidence", "verdict", "negated"}
_GENERATED_EDGE_ID = re.compile(r"e?\d+")


def read_networkx_graph(
    source: InputData,
    graph: Any,
    options: ReadOptions,
    evidence: SourceEvidence,
    collector: FactCollector,
) -> None:
    """Add the edges of `graph` as facts, and its nodes' titles and types. Errors name `source`."""
    collector.read_table(_EdgeTable(source, graph, options), evidence)
    add_node_details(graph.nodes(data=True), evidence)


class _EdgeTable(Table):
    """A graph's edges as rows. An edge's relation is an attribute, or else its key."""

    def __init__(self, source: InputData, graph: Any, options: ReadOptions) -> None:
        self._graph = graph
        columns = {**options.columns, "subject": _SUBJECT_COLUMN, "object": _OBJECT_COLUMN}
        rows = enumerate(self._iterate_records(), 1)
        super().__init__(source, EDGES, ReadOptions(columns=columns), rows)

    @override
    def locate_error(self, number: int, cause: object) -> InputError:
        subject, object_, *_ = next(islice(self._iterate_edges(), number - 1, None))
        prefix = f"{self.source}, " if isinstance(self.source, Path) else ""
        return InputError(f"{prefix}the edge from {subject!r} to {object_!r}: {cause}")

    @override
    def _create_selector(
        self, number: int, header: Row, sample: Sequence[Row], *, allow_positions: bool
    ) -> Selector:
        """Hide the columns that are not attributes from the report."""
        selector = super()._create_selector(number, header, sample, allow_positions=allow_positions)
        self.ignored_columns = [name for name in self.ignored_columns if name != EDGE_KEY]
        self.column_names |= {"subject": "source", "object": "target"}
        return selector

    @override
    def _describe_missing_column(self, role: str, header: Row) -> str:
        _, _, *attribute_names = header
        return (
            f"it has no {self.layout.selected_headers.get(role) or role} among {attribute_names}; "
            f"name one with {format_parameter('columns', {role: 'ATTRIBUTE'})}"
        )

    def _iterate_edges(self) -> Iterator[tuple[Any, Any, Any, _Attributes]]:
        """Yield (source, target, key, attributes), in both directions for an undirected graph."""
        graph = self._graph
        if graph.is_multigraph():
            edges = graph.edges(keys=True, data=True)
        else:
            edges = ((start, end, None, values) for start, end, values in graph.edges(data=True))
        is_directed = graph.is_directed()
        for subject, object_, key, attributes in edges:
            yield subject, object_, key, attributes
            if not is_directed:
                yield object_, subject, key, attributes

    def _iterate_records(self) -> Iterator[dict[Any, Any]]:
        defaults = self._graph.graph.get("edge_default", {})
        self._check_confidence_attribute(defaults)
        selected_headers = self.layout.selected_headers
        optional_names = [
            selected_headers[role] for role in selected_headers.keys() & _OPTIONAL_ROLES
        ]
        for subject, object_, key, attributes in self._iterate_edges():
            record = {_SUBJECT_COLUMN: subject, _OBJECT_COLUMN: object_}
            record |= {
                name: value for name, value in (defaults | attributes).items() if is_filled(value)
            }
            # GraphML's edge ids, such as e7, are not relations.
            if isinstance(key, str) and not _GENERATED_EDGE_ID.fullmatch(key):
                record[EDGE_KEY] = key
            # An edge may lack the selected attributes, other than the relation.
            for name in optional_names:
                record.setdefault(name, None)
            yield record

    def _check_confidence_attribute(self, defaults: _Attributes) -> None:
        """Raise `InputError` if the user selected a confidence attribute that no edge has."""
        selected_name = self.layout.selected_headers.get("confidence")
        if not selected_name:
            return
        names = {str(name).lower() for *_, values in self._iterate_edges() for name in values}
        if selected_name.lower() not in {*names, *map(str.lower, defaults)}:
            option = format_parameter("columns", {"confidence": selected_name})
            raise InputError(f"{option}: no edge has a {selected_name!r}")


def add_node_details(nodes: Iterable[tuple[Any, _Attributes]], evidence: SourceEvidence) -> None:
    """Add the titles and types among the attributes of `nodes`."""
    for node, attributes in nodes:
        name, title_value = parse_name(node, "node"), find_title(attributes)
        if title_value is not None:
            title = parse_name(format_cell(title_value), "title")
            if title != name:
                evidence.add_details("entity", "titles", [(name, title)])
        types = _split_types(_find_attribute(attributes, _TYPE_ATTRIBUTES))
        typings = ((name, parse_name(type_name, "type")) for type_name in types)
        evidence.add_details("entity", "types", typings)


def find_title(attributes: _Attributes) -> Any:
    """Return the value of a node's title attribute, or None."""
    return _find_attribute(attributes, _TITLE_ATTRIBUTES)


def _find_attribute(attributes: _Attributes, names: Iterable[str]) -> Any:
    """Return the first value of `names` that is not blank, ignoring the case of the keys."""
    by_lowercase_name = {str(key).lower(): value for key, value in attributes.items()}
    values = map(by_lowercase_name.get, names)
    return next((value for value in values if value is not None and str(value).strip()), None)


def _split_types(value: Any) -> list[Any]:
    """Return the types in an attribute.

    GraphML has no lists, so kgstore writes them as JSON, and Neo4j as `:First:Second`.
    """
    if value is None:
        return []
    if not isinstance(value, str):
        return list(value) if isinstance(value, Iterable) else [value]
    if value.startswith('["'):
        with suppress(ValueError):
            check_json_depth(value)
            return list(json.loads(value))
    return value.split(":")[1:] if value.startswith(":") else [value]
