"""Rendering of a small graph as one HTML page, which has no script and fetches nothing.

A point is a complex number: x is its real part, and y its imaginary part.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from html import escape

import networkx

from kgstore.records import DrawnEdge
from kgstore.records.rendering import render_html_table

_NODE_RADIUS = 7
_MARGIN = 110
_MIN_PLOT_HEIGHT = 420
_NODE_SPACING = 150
_ASPECT_RATIO = 1.3
_NODE_LABEL_OFFSET = -12j
_PARALLEL_EDGE_SPACING = 30
_MIN_LOOP_SIZE = 30
_LOOP_SPACING = 15
_MAX_LABEL_LENGTH = 28
_STYLE = """
body { font: 15px system-ui, sans-serif; margin: 1.5em; color: #1c2330; background: #fff }
h1 { font-size: 1.3em; overflow-wrap: anywhere }
svg { display: block; margin: auto; max-width: 100%; height: auto }
svg text { text-anchor: middle; paint-order: stroke; stroke: #fff; stroke-width: 3px }
path { fill: none; stroke: #17508f } marker path { fill: #555; stroke: none }
.predicted path { stroke: #c2410c; stroke-dasharray: 7 5 }
.edge text { font-size: 11px; fill: #4b5563 } .edge:hover path { stroke-opacity: 1 }
circle { fill: #1c2330 } .focus circle { fill: #eab308 } .focus text { font-weight: bold }
table { border-collapse: collapse } td, th { padding: .2em .8em; text-align: left }
tr:nth-child(even) { background: #f3f4f6 }
"""
_CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render_graph_page(
    heading: str, note: str, edges: Sequence[DrawnEdge], focus: Collection[str]
) -> str:
    """Return a page with a drawing and a table of `edges`, highlighting the `focus` entities."""
    labels = {name: name for name in sorted(focus)}
    for edge in edges:
        labels[edge.subject] = edge.subject_title or edge.subject
        labels[edge.object] = edge.object_title or edge.object
    plot_height = max(_MIN_PLOT_HEIGHT, round(_NODE_SPACING * math.sqrt(len(labels))))
    positions = _compute_positions(labels, edges, plot_height)
    edge_counts: Counter[frozenset[str]] = Counter()
    shapes = []
    for edge in edges:
        pair = frozenset([edge.subject, edge.object])
        edge_counts[pair] += 1
        start, end = positions[edge.subject], positions[edge.object]
        shapes.append(_render_edge(edge, start, end, edge_counts[pair]))
    for name, position in positions.items():
        shapes.append(_render_node(name, labels[name], position, is_focus=name in focus))
    width, height = round(_ASPECT_RATIO * plot_height) + 2 * _MARGIN, plot_height + _MARGIN
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">
<title>{escape(heading)}</title><style>{_STYLE}</style>
<h1>{escape(heading)}</h1>
<p>Darker edges are more probable. Dashed orange edges are predictions. {escape(note)}</p>
<svg width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img">
<marker id="tip" viewBox="0 0 10 10" refX="10" refY="5" markerWidth="9" markerHeight="9"
 markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L10 5L0 10z"/></marker>
{"".join(shapes)}</svg>
{render_html_table(edges)}</html>
"""


def _compute_positions(
    names: Collection[str], edges: Sequence[DrawnEdge], plot_height: int
) -> dict[str, complex]:
    """Lay out the nodes by Kamada-Kawai, in pixels.

    Nodes in different components count as one step further apart than any connected pair.
    """
    graph: networkx.Graph[str] = networkx.Graph()
    graph.add_nodes_from(names)
    graph.add_edges_from((edge.subject, edge.object) for edge in edges)
    path_lengths = dict(networkx.all_pairs_shortest_path_length(graph))
    disconnected_distance = 1 + max(max(lengths.values()) for lengths in path_lengths.values())
    distances = {
        name: dict.fromkeys(names, disconnected_distance) | lengths
        for name, lengths in path_lengths.items()
    }
    # The layout's coordinates are from -1 to 1.
    return {
        name: complex(
            _MARGIN + (horizontal + 1) * plot_height * (_ASPECT_RATIO / 2),
            _MARGIN / 2 + (vertical + 1) * plot_height / 2,
        )
        for name, (horizontal, vertical) in networkx.kamada_kawai_layout(graph, distances).items()
    }


def _render_node(name: str, label: str, position: complex, *, is_focus: bool) -> str:
    return (
        f'<g class="{"node focus" if is_focus else "node"}"><title>{escape(name)}</title>'
        f'<circle cx="{position.real:.0f}" cy="{position.imag:.0f}" r="{_NODE_RADIUS}"/>'
        f"{_render_label(position + _NODE_LABEL_OFFSET, label)}</g>"
    )


def _render_edge(edge: DrawnEdge, start: complex, end: complex, ordinal: int) -> str:
    """Render the edge number `ordinal` (from 1) between two nodes as a cubic Bézier curve."""
    first_control, second_control = _compute_control_points(edge, start, end, ordinal)
    arrow_tip = end - _NODE_RADIUS * (end - second_control) / (abs(end - second_control) or 1)
    points = (start, first_control, second_control, arrow_tip)
    curve = "M{} C{} {} {}".format(*(f"{point.real:.0f},{point.imag:.0f}" for point in points))
    midpoint = (start + end + 3 * (first_control + second_control)) / 8
    relation, probability = edge.relation_title or edge.relation, edge.probability
    return (
        f'<g class="{"edge predicted" if edge.predicted else "edge"}">'
        f"<title>{escape(f'{edge.subject} [{relation}] {edge.object}: {probability:.3f}')}</title>"
        f'<path d="{curve}" stroke-opacity="{0.15 + 0.85 * probability:.2f}" '
        f'stroke-width="{1 + 1.5 * probability:.1f}" marker-end="url(#tip)"/>'
        f"{_render_label(midpoint, relation, probability)}</g>"
    )


def _compute_control_points(
    edge: DrawnEdge, start: complex, end: complex, ordinal: int
) -> tuple[complex, complex]:
    """Return the control points that bend parallel edges to alternate sides, and nest loops."""
    if edge.subject == edge.object:
        loop_size = _MIN_LOOP_SIZE + _LOOP_SPACING * ordinal
        return start + loop_size * (-1 + 1j), start + loop_size * (1 + 1j)
    normal = (end - start) / (abs(end - start) or 1) * 1j
    side = 1 if ordinal % 2 == 0 else -1
    if edge.subject < edge.object:
        side = -side  # An edge in the other direction has the opposite normal.
    offset = normal * _PARALLEL_EDGE_SPACING * (ordinal // 2) * side
    return start + (end - start) / 3 + offset, end - (end - start) / 3 + offset


def _render_label(position: complex, label: str, probability: float = 1) -> str:
    if len(label) > _MAX_LABEL_LENGTH:
        label = label[: _MAX_LABEL_LENGTH - 1] + "…"
    if probability < 1:
        label += f" {probability:.2f}"
    return f'<text x="{position.real:.0f}" y="{position.imag:.0f}">{escape(label)}</text>'
