"""The `export` command, and `to_networkx`."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack
from itertools import compress
from operator import itemgetter
from typing import TYPE_CHECKING

from kgstore.errors import InputError
from kgstore.evidence.basis import DECIDED_BASES
from kgstore.formats.exported_graph import LabelledName
from kgstore.formats.outputs import open_output
from kgstore.formats.writers import create_graph_writer
from kgstore.materialization.source_identity.files import require_no_source_file
from kgstore.parameters import format_parameter
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.fact_evidence import FactEvidenceReader
from kgstore.records import Exported
from kgstore.resolution.names import NameKind, Triple, make_name_key
from kgstore.storage.graph.base import Graph, Row
from kgstore.storage.graph.entities import list_entities, list_titles, page_entities
from kgstore.storage.graph.fact_columns import EXPORT_COLUMNS
from kgstore.storage.graph.facts import list_facts, page_exported_facts

if TYPE_CHECKING:
    import networkx

    from kgstore.storage.graph.neo4j.export import Neo4jExport

_ASSERTION_THRESHOLD = 0.5
"""A format that asserts its facts with no probability gets only those above this by default."""
_PROBABILITY_INDEX = EXPORT_COLUMNS.index("probability")
_BASIS_INDEX = EXPORT_COLUMNS.index("basis")
_RESERVED_NAMES = re.compile("Kg[A-Z].*|KG_.*|FACT|PREDICTED")


def export_graph(
    graph: Graph,
    target: str | os.PathLike[str],
    *,
    format: str | None,
    min_probability: float | None,
    precision: float | None,
    evidence: bool,
    database: str | None,
) -> Exported:
    """Write the facts that pass the filter to a file or to a Neo4j server."""
    location = str(target)
    writer = None if "://" in location else create_graph_writer(target, format)
    _validate_filters(min_probability, precision)
    has_filter = min_probability is not None or precision is not None
    uses_default_threshold = writer and writer.asserts_facts and not (evidence or has_filter)
    server, trusted_triples, verdict_count, observed_precision = None, None, None, None
    # The destination is written when its context exits, after the read lock is released.
    with ExitStack() as destination, graph.reading():
        require_no_source_file(graph, target)
        if precision is not None:
            trusted_triples, verdict_count, observed_precision = _select_trusted_triples(
                graph, precision
            )
        exported = _FilteredGraph(
            graph,
            exclusive_threshold=_ASSERTION_THRESHOLD if uses_default_threshold else 0,
            min_probability=min_probability or 0,
            trusted_triples=trusted_triples,
            has_evidence=evidence,
        )
        if writer is not None:
            writer.write_graph(destination.enter_context(open_output(target)), exported)
        else:
            from kgstore.storage.graph.neo4j.export import open_export

            server = destination.enter_context(open_export(location, database, graph))
            _spool_for_neo4j(server, exported)
    return Exported(
        file=server.address if server else location,
        facts=exported.written_count,
        left_out=exported.omitted_count,
        threshold=_ASSERTION_THRESHOLD if uses_default_threshold else min_probability,
        precision=precision,
        observed=observed_precision,
        verdicts=verdict_count,
        legacy_nodes=server.legacy_node_count if server else 0,
    )


def _validate_filters(min_probability: float | None, precision: float | None) -> None:
    if min_probability is not None and not 0 <= min_probability <= 1:
        raise InputError(
            f"{format_parameter('min_probability')} must be from 0 to 1, got {min_probability}"
        )
    if precision is not None and not 0 < precision < 1:
        raise InputError(
            f"{format_parameter('precision')} must be between 0 and 1, got {precision}"
        )
    if min_probability is not None and precision is not None:
        raise InputError(
            f"give {format_parameter('min_probability', min_probability)} or "
            f"{format_parameter('precision', precision)}, not both"
        )


class _FilteredGraph:
    """The `ExportedGraph` of the facts that pass a filter, read a page at a time."""

    def __init__(
        self,
        graph: Graph,
        *,
        exclusive_threshold: float,
        min_probability: float,
        trusted_triples: Container[Triple] | None,
        has_evidence: bool,
    ) -> None:
        self._graph = graph
        self._exclusive_threshold = exclusive_threshold
        self._min_probability = min_probability
        self._trusted_triples = trusted_triples
        self.has_evidence = has_evidence
        self.columns = list(EXPORT_COLUMNS)
        if has_evidence:
            self.columns += ["sources", "passages"]
        self.written_count = self.omitted_count = 0

    def iterate_rows(self) -> Iterator[Row]:
        for page in self._iterate_pages():
            yield from self._select_columns(page)

    def iterate_typed_rows(self) -> Iterator[tuple[Row, str | None]]:
        for page in self._iterate_pages():
            datatypes = (datatype for *_, datatype in page)
            yield from zip(self._select_columns(page), datatypes, strict=True)

    def iterate_entities(self) -> Iterator[tuple[str, str | None, list[str]]]:
        for page in page_entities(self._graph):
            yield from ((name, title, types or []) for name, title, types in page)

    def iterate_name_pages(self, kind: NameKind) -> Iterator[list[LabelledName]]:
        if kind == "entity":
            for page in page_entities(self._graph):
                yield self._add_labels(kind, page)
        else:
            titles = list_titles(self._graph, kind)
            yield self._add_labels(kind, [(name, title, ()) for name, title in titles.items()])

    def _add_labels(self, kind: NameKind, rows: Sequence[Row]) -> list[LabelledName]:
        """Add the imported RDF labels to rows of a name, a title and types."""
        evidence_reader = EvidenceReader(self._graph)
        evidence_reader.load_names({make_name_key(kind, name) for name, _, _ in rows})
        labelled_names = []
        for name, title, types in rows:
            details = evidence_reader.after.name_index.get_entry(kind, name).declared.get(name, {})
            labelled_names.append(LabelledName(name, title, types or (), details.get("labels", ())))
        return labelled_names

    def _iterate_pages(self) -> Iterator[list[Row]]:
        """Yield each page's facts that pass the filter, sorted by triple, and count them."""
        for page in page_exported_facts(self._graph):
            kept_rows = sorted(filter(self._is_kept, page), key=itemgetter(0, 1, 2))
            self.written_count += len(kept_rows)
            self.omitted_count += len(page) - len(kept_rows)
            yield kept_rows

    def _select_columns(self, page: list[Row]) -> Iterator[Row]:
        """Yield each fact's values for `columns`."""
        if not self.has_evidence:
            yield from (row[: len(EXPORT_COLUMNS)] for row in page)
            return
        sampled_triples = [
            (subject, relation, object_)
            for subject, relation, object_, *_, is_sampled, _ in page
            if is_sampled
        ]
        evidence = FactEvidenceReader(EvidenceReader(self._graph)).read_by_triple(sampled_triples)
        for subject, relation, object_, *properties, sources, is_sampled, _ in page:
            passages = evidence[subject, relation, object_].passages if is_sampled else None
            yield subject, relation, object_, *properties, sources, passages

    def _is_kept(self, row: Row) -> bool:
        if self._trusted_triples is None or row[_BASIS_INDEX] in DECIDED_BASES:
            probability: float = row[_PROBABILITY_INDEX]
            return probability > self._exclusive_threshold and probability >= self._min_probability
        return tuple(row[:3]) in self._trusted_triples


def _spool_for_neo4j(server: Neo4jExport, exported: _FilteredGraph) -> None:
    """Queue the nodes and relationships, renaming labels and types that kgstore reserves."""

    def escape_reserved_name(name: str) -> str:
        return f"{name}_" if _RESERVED_NAMES.fullmatch(name) else name

    server.add_nodes(
        (name, title, sorted(map(escape_reserved_name, types)))
        for name, title, types in exported.iterate_entities()
    )
    server.add_relationships(
        exported.columns,
        (
            (subject, escape_reserved_name(relation), object_, *properties)
            for subject, relation, object_, *properties in exported.iterate_rows()
        ),
    )


def _select_trusted_triples(graph: Graph, precision: float) -> tuple[set[Triple], int, float]:
    """Select the largest set of uncertain facts for which the verdicts guarantee `precision`.

    Returns:
        The triples with their inverses, the number of verdicts on them, and the fraction of
        those that are true.
    """
    from kgstore.calibration.precision import select_at_precision
    from kgstore.readers.calibration_examples import CalibrationExampleReader

    reader = CalibrationExampleReader(graph)
    all_examples = reader.read_examples([fact.triple for fact in reader.facts])
    examples = [example for example in all_examples if not example.evidence.is_certain]
    kept_mask, verdict_count, observed_precision = select_at_precision(examples, precision)
    schema = reader.evidence_reader.after.schema
    triples: set[Triple] = set()
    for example in compress(examples, kept_mask):
        triples.update(schema.get_equivalent_triples(example.triple))
    return triples, verdict_count, observed_precision


def to_networkx(graph: Graph) -> networkx.MultiDiGraph[str]:
    """Return the entities, and the facts whose probability is above 0, as a NetworkX graph."""
    import networkx

    with graph.reading():
        entities = list_entities(graph)
        facts = list_facts(graph)
    result: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
    for name, title, types in entities:
        result.add_node(name, title=title, types=types)
    for (subject, relation, object_), properties in facts:
        if properties.probability > 0:
            attributes = properties._asdict() | {"sources": list(properties.sources)}
            result.add_edge(subject, object_, relation, relation=relation, **attributes)
    return result
