"""Deleting sources, and recovering from an interrupted deletion."""

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from kgstore.materialization.changes import finish_interrupted_change, replace_sources
from kgstore.materialization.pending_sources import PendingSource
from kgstore.materialization.refresh import RefreshResult
from kgstore.records import Forgotten, LoadedSource
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.predictions import has_predictions
from kgstore.storage.graph.sources import (
    PENDING_STATES,
    SourceKind,
    SourceState,
    StoredSource,
    list_sources,
    plan_source_deletion,
    plan_source_merge,
)
from kgstore.storage.graph.writes import execute_writes

if TYPE_CHECKING:
    from kgstore.storage.sql.database import SqlDatabase


logger = logging.getLogger(__name__)

# This source exists while a scrub is unfinished, so that recovery repeats the scrub.
_MARKER = StoredSource(
    "forget", "unfinished forget", SourceKind.MARKER, None, 0, "", False, SourceState.SCRUBBING
)


class ForgetResult(NamedTuple):
    """The sources that a deletion also loaded, its changes to the facts, and its report."""

    loaded: list[LoadedSource]
    refresh_result: RefreshResult
    report: Forgotten


def forget_sources(
    graph: Graph,
    get_sql: Callable[[], SqlDatabase],
    sources: Sequence[StoredSource],
    pending_sources: Sequence[PendingSource] = (),
    superseded: Sequence[StoredSource] = (),
    *,
    check_all: bool = False,
) -> ForgetResult:
    """Delete `sources` and scrub the data derived from them. Requires the write lock.

    Args:
        pending_sources: Sources to add or replace in the same change.
        superseded: Sources to drop in the same change, whose evidence is in `pending_sources`.
        check_all: Also check derived data that does not depend on `sources`.
    """
    if not (check_all or (sources and _has_derived_data(graph, get_sql()))):
        loaded, refresh_result = replace_sources(graph, pending_sources, [*superseded, *sources])
        return ForgetResult(loaded, refresh_result, Forgotten(None, refresh_result.facts))

    from kgstore.scrubbing.derived_data import scrub_derived_data
    from kgstore.scrubbing.model_sources import record_scrubbed_models

    with graph.changing():
        execute_writes(graph, [plan_source_merge([(_MARKER, None)])])
        loaded, refresh_result = replace_sources(graph, pending_sources, [*superseded, *sources])
        report = scrub_derived_data(graph, get_sql(), sources, refresh_result, check_all=check_all)
        execute_writes(graph, [plan_source_deletion([_MARKER.id])])
    record_scrubbed_models(graph, get_sql())
    return ForgetResult(loaded, refresh_result, report)


def recover_pending_writes(graph: Graph, get_sql: Callable[[], SqlDatabase]) -> None:
    """Finish an interrupted change, including the scrub of a `forget`. Requires the write lock."""
    if unfinished := list_sources(
        graph, PENDING_STATES | {SourceState.STAGED, SourceState.SCRUBBING}
    ):
        with graph.changing():
            finish_interrupted_change(graph)
            if _MARKER in unfinished:
                logger.info("Finishing an interrupted scrub.")
                forget_sources(graph, get_sql, [], check_all=True)


def _has_derived_data(graph: Graph, sql: SqlDatabase) -> bool:
    """Return whether the store has a model, a calibrator, predictions or an audit."""
    state = graph.read_state()
    if sql.has_tables():
        from kgstore.storage.sql.model_tables import ModelTables

        if ModelTables(sql, state.id).list_models():
            return True
    return bool(
        state.calibrator
        or has_predictions(graph)
        or any(
            source.kind == SourceKind.AUDIT for source in list_sources(graph, [SourceState.LIVE])
        )
    )
