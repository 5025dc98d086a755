"""`label`: load verdicts from tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.formats.inputs import Input, ReadOptions
from kgstore.formats.readers import check_read_options
from kgstore.formats.tables.layouts import VERDICTS
from kgstore.formats.tables.table import Table
from kgstore.formats.tables.verdicts import VerdictTable
from kgstore.materialization.changes import load_sources
from kgstore.materialization.pending_sources import read_pending_sources
from kgstore.parameters import format_parameter
from kgstore.records import Labelled, Statement
from kgstore.storage.graph.base import Graph

_SAMPLING_METHODS = ("random", "by-hand")


def load_verdicts(
    graph: Graph,
    verdicts: Iterable[Input],
    source: str | None,
    drawn: str | None = None,
    *,
    accept: bool = False,
    read_options: ReadOptions | None = None,
) -> Labelled:
    """Store `verdicts` as sources. `drawn` overrides their sampling probabilities."""
    read_options = read_options or ReadOptions()
    check_read_options(read_options, VERDICTS)
    tables: list[Table] = []
    if drawn is not None and drawn not in _SAMPLING_METHODS:
        raise InputError(
            f"{format_parameter('drawn')} must be one of "
            f"{', '.join(_SAMPLING_METHODS)}, got {drawn!r}"
        )

    def read_table(kind: str, data: Path | list[Any], evidence: SourceEvidence) -> None:
        table = VerdictTable(data, read_options)
        tables.append(table)
        rows = table.read_verdicts()
        # Accepted facts become certain, so only the false ones would remain to train on.
        if drawn == "by-hand" or accept:
            rows = (verdict._replace(chance=0.0) for verdict in rows)
        elif drawn == "random":
            rows = (verdict._replace(chance=verdict.chance or 1.0) for verdict in rows)
        evidence.add_verdicts(rows, assert_true_triples=accept)

    pending_sources = read_pending_sources(
        {"verdicts": verdicts}, source, read_table, sheet=read_options.sheet
    )
    sources, result = load_sources(graph, pending_sources)
    true_count = sum(result.verdicts.values())
    return Labelled(
        sources,
        result.facts,
        true=true_count,
        false=len(result.verdicts) - true_count,
        waiting=len(result.unmatched_verdicts),
        conflicts=[Statement(*triple) for triple in sorted(result.verdict_conflicts)],
        tables=[table.create_report() for table in tables],
    )
