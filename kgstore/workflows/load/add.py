"""`import` (`Store.add`): load facts, titles and types."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.cells import parse_weight
from kgstore.formats.inputs import STANDARD_STREAM, Input, ReadOptions, normalize_inputs
from kgstore.formats.readers import FactReader, check_read_options, open_types
from kgstore.formats.tables.columns import Layout
from kgstore.formats.tables.facts import read_pairs
from kgstore.formats.tables.layouts import TITLES, TRIPLES, TYPES
from kgstore.formats.tables.table import Table
from kgstore.materialization.changes import load_sources
from kgstore.materialization.pending_sources import read_pending_sources
from kgstore.readers.names import make_unknown_name_error
from kgstore.records import Imported, Statement
from kgstore.resolution.names import NameKind, make_name_key
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceKind


class _DetailFormat(NamedTuple):
    """What a kind of input describes, and the columns of its tables."""

    name_kind: NameKind
    detail: str
    layout: Layout


_DETAIL_FORMATS: dict[str, _DetailFormat] = {
    SourceKind.TITLES: _DetailFormat("entity", "titles", TITLES),
    SourceKind.RELATION_TITLES: _DetailFormat("relation", "titles", TITLES),
    SourceKind.TYPE_TITLES: _DetailFormat("type", "titles", TITLES),
    SourceKind.TYPES: _DetailFormat("entity", "types", TYPES),
}


def _read_details(
    kind: str, source: Path | list[Any], options: ReadOptions, evidence: SourceEvidence
) -> list[Table]:
    """Add the titles or types in `source` to `evidence`, and return the tables that were read."""
    name_kind, detail, layout = _DETAIL_FORMATS[kind]
    table = open_types(source, options) if layout is TYPES else Table(source, layout, options)
    if not isinstance(table, Table):
        evidence.add_details(name_kind, detail, (pair for scene in table for pair in scene.types))
        return []
    evidence.add_details(name_kind, detail, read_pairs(table))
    return [table]


def add_facts(
    graph: Graph,
    triples: Iterable[Input],
    details: Mapping[str, Input | None],
    source: str | None,
    confidence: float | None,
    drop: Iterable[str] = (),
    min_count: int = 1,
    options: ReadOptions | None = None,
) -> Imported:
    """Read and validate all inputs, and then store them as sources.

    `details` has the inputs of titles and types, by source kind. `confidence` is the weight of
    rows that have none. Relations in `drop`, or with fewer than `min_count` facts, are omitted.
    """
    options = options or ReadOptions()
    fact_inputs = normalize_inputs(triples)
    details = {kind: value for kind, value in details.items() if value is not None}
    check_read_options(options, TRIPLES, *(_DETAIL_FORMATS[kind].layout for kind in details))
    reader = FactReader(None if confidence is None else parse_weight(confidence), options)

    def read_input(kind: str, input_: Path | list[Any], evidence: SourceEvidence) -> None:
        if kind == SourceKind.FACTS:
            reader.read_input(input_, evidence)
            return
        # Beside files of facts, `format` and `sheet` describe those files only.
        detail_options = options
        if fact_inputs and input_ != STANDARD_STREAM:
            detail_options = replace(options, format=None, sheet=None)
        if isinstance(details[kind], Mapping):
            detail_options = ReadOptions(header=False)
        reader.tables += _read_details(kind, input_, detail_options, evidence)

    inputs: dict[str, Iterable[Input | None]] = (
        {SourceKind.FACTS: fact_inputs} if fact_inputs else {}
    )
    inputs |= {kind: [_convert_to_pairs(value)] for kind, value in details.items()}
    pending_sources = read_pending_sources(inputs, source, read_input, sheet=options.sheet)
    dropped_counts = _drop_relations(
        [pending.evidence for pending in pending_sources], drop, min_count
    )
    for relation in reader.oversized_term_errors.keys() - dropped_counts.keys():
        raise InputError(reader.oversized_term_errors[relation])
    sources, result = load_sources(graph, pending_sources, reader.allowed_empty)
    return Imported(
        sources,
        result.facts,
        result.similar_names,
        [name for table in reader.tables for name in table.ignored_columns]
        + sorted(reader.ignored_annotations),
        [Statement(*triple) for triple in sorted(result.conflicting_facts)],
        dropped_counts,
        uncovered=sorted(result.uncalibrated_sources),
        tables=[table.create_report() for table in reader.tables],
    )


def _drop_relations(
    source_evidence: list[SourceEvidence], relation_names: Iterable[str], min_count: int
) -> dict[str, int]:
    """Remove the named and the rare relations, and return their fact counts over all sources."""
    keys = {
        make_name_key("relation", name): name
        for name in ([relation_names] if isinstance(relation_names, str) else relation_names)
    }
    if not keys and min_count <= 1:
        return {}
    counts = sum(
        (evidence.count_facts_by_relation() for evidence in source_evidence), Counter[str]()
    )
    if unknown_keys := keys.keys() - {make_name_key("relation", name) for name in counts}:
        raise make_unknown_name_error("relation", keys[min(unknown_keys)], dict.fromkeys(counts))
    dropped_counts = {
        relation: count
        for relation, count in sorted(counts.items())
        if count < min_count or make_name_key("relation", relation) in keys
    }
    for evidence in source_evidence:
        evidence.drop_relations(dropped_counts)
    return dropped_counts


def _convert_to_pairs(input_: Input | None) -> Input | None:
    """Convert a dict of titles or types, whose values may be lists, to (name, value) pairs."""
    if not isinstance(input_, Mapping):
        return input_
    return [
        (name, item)
        for name, value in input_.items()
        for item in (value if isinstance(value, list | tuple | set) else [value])
    ]
