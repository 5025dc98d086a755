"""`draw`: an HTML page of a neighborhood, of a query's result or of an explanation."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from kgstore.errors import InputError, NotEnoughDataError
from kgstore.evidence.schema import Schema
from kgstore.formats.html_graph import render_graph_page
from kgstore.formats.outputs import check_output_path, open_output
from kgstore.parameters import format_parameter
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.language.syntax import FACT, PREDICTED
from kgstore.query_engine.subgraph import EdgeFilter
from kgstore.readers.edge_source import EdgeSource
from kgstore.readers.names import read_titles, resolve_user_name
from kgstore.records import Drawn, DrawnEdge, Explanation
from kgstore.resolution.names import Triple
from kgstore.serving.titles import TitleCache
from kgstore.storage.graph.base import Graph

_MAX_EDGES = 500
_TIMEOUT_SECONDS = 300


class _CandidateEdge(NamedTuple):
    """An edge that the page may show."""

    triple: Triple
    probability: float
    is_predicted: bool


class GraphPageWriter:
    """Writes one page with at most `top` edges: those added first, then the most probable."""

    def __init__(self, graph: Graph, output: str | os.PathLike[str], top: int) -> None:
        _, _, extension = os.fspath(output).lower().rpartition(".")
        check_output_path(output, extension, ("html", "htm"))
        if not 0 < top <= _MAX_EDGES:
            raise InputError(
                f"{format_parameter('top')} must be from 1 to {_MAX_EDGES} edges, got {top}"
            )
        self._graph, self._output, self._top = graph, output, top
        self._source = EdgeSource(graph, Schema(), Deadline(_TIMEOUT_SECONDS))
        self._edges: dict[_CandidateEdge, None] = {}
        self._page = ""

    def draw_neighborhood(self, entity: str, depth: int) -> Drawn:
        """Draw the edges within `depth` hops of `entity`, in either direction."""
        if depth < 1:
            raise InputError(f"{format_parameter('depth')} must be at least 1, got {depth}")
        with self._read_graph_and_write_page():
            name = resolve_user_name(self._graph, "entity", entity)
            reached = {name}
            for _ in range(min(depth, self._top)):
                if len(self._edges) >= self._top:
                    break
                self._add_edges(self._read_edges(reached, include_incoming=True))
                reached = {end for edge in self._edges for end in edge.triple[::2]}
            return self._render_page(TitleCache(self._graph).get_label("entity", name), "", {name})

    def draw_query_result(self, query: str, rows: list[dict[str, Any]]) -> Drawn:
        """Draw the edges among the entities in `rows`, limited to any relations that they name."""
        with self._read_graph_and_write_page():
            strings = set(_iterate_strings(rows))
            names = read_titles(self._graph, "entity", strings)
            relations = read_titles(self._graph, "relation", strings)
            if not names:
                raise NotEnoughDataError(
                    "the query returns no entity; return nodes, paths or names"
                )
            edges = []
            for edge in self._read_edges(names):
                _, relation, object_ = edge.triple
                if object_ in names and (relation in relations or not relations):
                    edges.append(edge)
            self._add_edges(edges)
            return self._render_page(query, "", () if edges else sorted(names)[: self._top])

    def draw_explanation(self, explanation: Explanation) -> Drawn:
        """Draw a triple, and the facts in the groundings of its rules."""
        triple = explanation.subject, explanation.relation, explanation.object
        premises = {
            (fact.subject, fact.relation, fact.object)
            for rule in explanation.rules
            for fact in rule.facts
        }
        self._add_edges(
            [_CandidateEdge(triple, explanation.probability or 0, not explanation.stored)]
        )
        with self._read_graph_and_write_page():
            edges = self._read_edges({subject for subject, _, _ in premises})
            self._add_edges(
                edge for edge in edges if edge.triple in premises and not edge.is_predicted
            )
            [titled] = TitleCache(self._graph).add_titles([triple])
            heading = (
                f"{titled.subject_title or titled.subject} "
                f"[{titled.relation_title or titled.relation}] "
                f"{titled.object_title or titled.object}"
            )
            note = explanation.reason or f"Sources: {', '.join(explanation.sources) or 'none'}."
            return self._render_page(heading, note, (explanation.subject, explanation.object))

    @contextmanager
    def _read_graph_and_write_page(self) -> Iterator[None]:
        """Read the graph, and write the page only afterwards, since the output may be a pipe."""
        with self._graph.reading():
            yield
        with open_output(self._output) as file:
            file.write(self._page.encode())

    def _read_edges(
        self, names: Collection[str], *, include_incoming: bool = False
    ) -> Iterator[_CandidateEdge]:
        """Yield the facts and predictions at the entities `names`."""
        for incoming in (False, True) if include_incoming else (False,):
            for edge_type in (FACT, PREDICTED):
                rows = self._source.read_edges(EdgeFilter(edge_type, None), names, incoming)
                for subject, relation, object_, probability in rows:
                    triple = subject, relation, object_
                    yield _CandidateEdge(triple, probability, edge_type == PREDICTED)

    def _add_edges(self, edges: Iterable[_CandidateEdge]) -> None:
        self._edges |= dict.fromkeys(sorted(edges, key=lambda edge: (-edge.probability, edge)))

    def _render_page(self, heading: str, note: str, focus: Collection[str]) -> Drawn:
        """Render the first `top` edges, with the entities in `focus` highlighted."""
        shown_edges = list(self._edges)[: self._top]
        omitted_count = len(self._edges) - len(shown_edges)
        titled_triples = TitleCache(self._graph).add_titles([edge.triple for edge in shown_edges])
        edges = [
            DrawnEdge(**vars(titled), probability=edge.probability, predicted=edge.is_predicted)
            for titled, edge in zip(titled_triples, shown_edges, strict=True)
        ]
        if omitted_count:
            note += f" {omitted_count:,} more edges are omitted."
        self._page = render_graph_page(heading, note, edges, focus)
        return Drawn(str(self._output), len(edges), omitted_count)


def _iterate_strings(value: Any) -> Iterator[str]:
    """Yield the strings in a query's result, at any depth. A node yields only its name."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping) and {"name", "search"} <= value.keys():
        yield value["name"]
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _iterate_strings(item)
