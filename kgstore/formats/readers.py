"""Reading facts from any input: files in the registry's formats, rows and NetworkX graphs."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, override

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import Weight
from kgstore.formats.fact_collector import FactCollector
from kgstore.formats.graphs.networkx_graphs import read_networkx_graph
from kgstore.formats.graphs.scene_graphs import Scene
from kgstore.formats.inputs import (
    STANDARD_STREAM,
    Input,
    InputData,
    ReadOptions,
    is_networkx_graph,
    normalize_inputs,
)
from kgstore.formats.known_formats import reject_known_suffix
from kgstore.formats.registry import get_readable_formats
from kgstore.formats.tables.columns import Layout
from kgstore.formats.tables.facts import Fact
from kgstore.formats.tables.layouts import TRIPLES, TYPES
from kgstore.formats.tables.table import Table
from kgstore.parameters import format_parameter
from kgstore.resolution.names import Triple

logger = logging.getLogger(__name__)


class FactReader(FactCollector):
    """Reads files, rows and graphs into `SourceEvidence`."""

    def __init__(
        self, confidence: Weight, options: ReadOptions, *, keep_false: bool = False
    ) -> None:
        super().__init__(confidence, keep_false=keep_false)
        self._options = options

    def read_input(self, source: InputData, evidence: SourceEvidence) -> None:
        """Add the facts of `source`, and any titles and types in it, to `evidence`."""
        if isinstance(source, Path):
            logger.info("Reading facts from %s", source)
        if read_facts := _find_format_function(source, self._options, "read_facts"):
            read_facts(source, self._options, evidence, self)
        elif isinstance(source, list) and source and is_networkx_graph(source[0]):
            for graph in source:
                read_networkx_graph(source, graph, self._options, evidence, self)
        else:
            self.read_table(Table(source, TRIPLES, self._options), evidence)


def _find_format_function(
    source: InputData, options: ReadOptions, name: str
) -> Callable[..., Any] | None:
    """Return the function `name` of the module for the format of `source`, if there is one."""
    if not isinstance(source, Path):
        return None
    entry = get_readable_formats().get(options.resolve_format(source))
    return getattr(entry.load_module(), name, None) if entry else None


def check_read_options(options: ReadOptions, *layouts: Layout) -> None:
    """Reject an unknown `options.format`, and `options.columns` that none of `layouts` has."""
    roles = dict.fromkeys(role for layout in layouts for role in layout.selectable_roles)
    if unknown_roles := options.columns.keys() - roles.keys():
        raise InputError(
            f"the roles for {format_parameter('columns')} are {', '.join(roles)}, "
            f"not {min(unknown_roles)!r}"
        )
    format_names = get_readable_formats()
    format_name = options.resolve_format(STANDARD_STREAM)
    if format_name not in format_names:
        reject_known_suffix("the input", format_name)
        raise InputError(
            f"{format_parameter('format')} must be one of {', '.join(format_names)}, "
            f"not {options.format!r}"
        )


def open_types(source: InputData, options: ReadOptions) -> Table | Iterable[Scene]:
    """Open a table of entities and their types, or a file of scene graphs."""
    open_format_types = _find_format_function(source, options, "open_types")
    if open_format_types is None:
        return Table(source, TYPES, options)
    types: Table | Iterable[Scene] = open_format_types(source, options)
    return types


class _WeightCollector(SourceEvidence):
    """Keeps the facts in file order, each with its highest weight."""

    def __init__(self) -> None:
        super().__init__()
        self.weights: dict[Triple, float] = {}

    @override
    def add_facts(self, facts: Iterable[Fact]) -> None:
        for subject, relation, object_, weight in facts:
            triple = subject, relation, object_
            self.weights[triple] = max(1 if weight is None else weight, self.weights.get(triple, 0))


def read_weights(inputs: Iterable[Input | None], options: ReadOptions) -> dict[Triple, float]:
    """Return the distinct triples of `inputs`, with the weight 1 by default and 0 if false."""
    check_read_options(options, TRIPLES)
    reader, collector = FactReader(1.0, options, keep_false=True), _WeightCollector()
    for source in normalize_inputs(inputs):
        reader.read_input(source, collector)
    return collector.weights


def read_true_triples(inputs: Iterable[Input | None], options: ReadOptions) -> dict[Triple, float]:
    """Return the triples of `inputs` whose weight is above 0."""
    return {triple: weight for triple, weight in read_weights(inputs, options).items() if weight}
