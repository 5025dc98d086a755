"""GraphML."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.cells import format_cell, join_list_cell
from kgstore.formats.column_types import get_column_type
from kgstore.formats.exported_graph import ExportedGraph
from kgstore.formats.fact_collector import FactCollector
from kgstore.formats.graphs.networkx_graphs import find_title, read_networkx_graph
from kgstore.formats.inputs import ReadOptions, open_bytes

_NAMESPACE_URI = "http://graphml.graphdrawing.org/xmlns"
_NAMESPACE = f"{{{_NAMESPACE_URI}}}"
_GENERATED_NODE_ID = re.compile(r"n\d+(::n\d+)*")
_INVALID_XML_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_KEY_TYPES = {float: "double", int: "long", bool: "boolean"}
_TEXT_ESCAPES = {"\r": "&#13;"}
_IS_DIRECTED = dict.fromkeys(("true", "1", "directed"), True)
_IS_DIRECTED |= dict.fromkeys(("false", "0", "undirected"), False)


def read_facts(
    path: Path, options: ReadOptions, evidence: SourceEvidence, collector: FactCollector
) -> None:
    """Add the edges of all the file's graphs as facts, with the nodes' titles and types."""
    import networkx

    try:
        with open_bytes(path) as file:
            graph = _merge_graphs(ElementTree.parse(file).getroot())
    except InputError:
        raise
    except (ElementTree.ParseError, networkx.NetworkXError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not GraphML that can be read: {error}") from None
    if names := _name_generated_nodes(graph):
        graph = networkx.relabel_nodes(graph, names)
    read_networkx_graph(path, graph, options, evidence, collector)


def _name_generated_nodes(graph: Any) -> dict[str, str]:
    """Return a unique name from each node's title, if all nodes have one and a generated id.

    An id such as `n0` is no name, because other files use it for other entities.
    """
    titles = {
        node: format_cell(find_title(attributes)).strip()
        for node, attributes in graph.nodes(data=True)
    }
    if not (all(map(_GENERATED_NODE_ID.fullmatch, titles)) and all(titles.values())):
        return {}
    title_counts = Counter(titles.values())
    return {
        node: f"{title} ({node})" if title_counts[title] > 1 else title
        for node, title in titles.items()
    }


def _merge_graphs(root: ElementTree.Element) -> Any:
    """Return the union of the document's graphs as a `MultiDiGraph`.

    NetworkX's reader would drop later and nested graphs, and edges that repeat an id.
    """
    import networkx

    if root.tag == "graphml":
        for element in root.iter():
            if not element.tag.startswith("{"):
                element.tag = _NAMESPACE + element.tag
    reader, graph = networkx.GraphMLReader(), networkx.MultiDiGraph()
    keys, defaults = reader.find_graphml_keys(root)
    node_defaults = _select_defaults(keys, defaults, "node")
    edge_defaults = _select_defaults(keys, defaults, "edge")
    for graph_element in root.iter(f"{_NAMESPACE}graph"):
        if graph_element.find(f"{_NAMESPACE}hyperedge") is not None:
            raise ValueError("hyperedges are not supported")
        for node in graph_element.iterfind(f"{_NAMESPACE}node"):
            attributes = node_defaults | reader.decode_data_elements(keys, node)
            graph.add_nodes_from([(node.attrib["id"], attributes)])
        for edge in graph_element.iterfind(f"{_NAMESPACE}edge"):
            attributes = edge_defaults | reader.decode_data_elements(keys, edge)
            source, target = edge.attrib["source"], edge.attrib["target"]
            is_directed = _is_directed(edge, graph_element)
            key = edge.get("id") or attributes.get("key")
            _add_edge(graph, source, target, key, attributes)
            if not is_directed:
                _add_edge(graph, target, source, key, attributes)
    return graph


def _select_defaults(
    keys: Mapping[str, Any], defaults: Mapping[str, Any], tag: str
) -> dict[str, Any]:
    """Return the default of each attribute of the elements `tag`, by attribute name."""
    return {
        keys[key_id]["name"]: value
        for key_id, value in defaults.items()
        if keys[key_id]["for"] in (tag, "all", None)
    }


def _add_edge(graph: Any, source: str, target: str, key: Any, attributes: dict[str, Any]) -> None:
    """Add an edge, under a new key if a different edge between these nodes has `key`."""
    if key and graph.get_edge_data(source, target, key, attributes) != attributes:
        key = None
    graph.add_edges_from([(source, target, key, attributes)])


def _is_directed(edge: ElementTree.Element, graph: ElementTree.Element) -> bool:
    direction = edge.get("directed") or graph.get("edgedefault", "")
    if direction not in _IS_DIRECTED:
        raise ValueError('its <graph> needs edgedefault="directed" or "undirected"')
    return _IS_DIRECTED[direction]


def write_graph(file: IO[bytes], format_name: str, graph: ExportedGraph) -> None:
    """Write the entities as nodes, with their types as JSON, and the facts as directed edges."""
    edge_keys = [column for column in graph.columns if column not in ("subject", "object")]
    text = io.TextIOWrapper(file, "utf-8")
    text.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    text.write(f'<graphml xmlns="{_NAMESPACE_URI}">\n')
    for tag, keys in (("node", ["title", "types"]), ("edge", edge_keys)):
        for key in keys:
            key_type = _KEY_TYPES.get(get_column_type(key), "string")
            text.write(f'<key id="{key}" for="{tag}" attr.name="{key}" attr.type="{key_type}"/>\n')
    text.write('<graph edgedefault="directed">\n')
    for name, title, types in graph.iterate_entities():
        types_json = json.dumps(types, ensure_ascii=False) if types else None
        text.write(_format_element("node", {"id": name}, [("title", title), ("types", types_json)]))
    for subject, relation, object_, *properties in graph.iterate_rows():
        values = zip(edge_keys, (relation, *properties), strict=True)
        text.write(_format_element("edge", {"source": subject, "target": object_}, values))
    text.write("</graph>\n</graphml>\n")
    text.detach()


def _format_element(
    tag: str, attributes: Mapping[str, str], values: Iterable[tuple[str, Any]]
) -> str:
    """Format a node or edge. A control character is an error in a name, and a space in data."""
    attribute_text = "".join(f" {key}={quoteattr(name)}" for key, name in attributes.items())
    if _INVALID_XML_CHARACTER.search(attribute_text):
        raise InputError(f"XML cannot hold a control character, as in {[*attributes.values()]}")
    data = "".join(
        f'<data key="{key}">{escape(str(join_list_cell(value)), _TEXT_ESCAPES)}</data>'
        for key, value in values
        if value is not None
    )
    return f"<{tag}{attribute_text}>{_INVALID_XML_CHARACTER.sub(' ', data)}</{tag}>\n"
