"""Removing from derived data all that the remaining sources do not supply."""

import logging
from collections.abc import Sequence

from kgstore.materialization.calibration import refit_calibrator
from kgstore.materialization.refresh import RefreshResult
from kgstore.readers.last_audit import compute_evidence_digest, read_last_audit
from kgstore.records import Forgotten
from kgstore.scrubbing.model_sources import depends_on_deleted_source
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.predictions import has_predictions
from kgstore.storage.graph.sources import SourceKind, StoredSource
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import ModelTables

_VERDICT_KINDS = (SourceKind.VERDICTS, SourceKind.REVIEW)

logger = logging.getLogger(__name__)


def scrub_derived_data(
    graph: Graph,
    sql: SqlDatabase,
    deleted_sources: Sequence[StoredSource],
    refresh_result: RefreshResult,
    *,
    check_all: bool,
) -> Forgotten:
    """Scrub the audit, the calibrator, the models and the predictions, in dependency order.

    Unless `check_all` is true, data that predates `deleted_sources` is not read. The fact
    changes of a calibrator refit are added to `refresh_result`. Requires the write lock.
    """
    audit_digest = read_last_audit(graph).evidence_digest
    # Accepted verdicts assert facts, but are not part of the digest.
    has_verdicts = any(source.kind in _VERDICT_KINDS for source in deleted_sources)
    if audit_digest and (
        check_all or has_verdicts or audit_digest != compute_evidence_digest(graph)
    ):
        from kgstore.scrubbing.audit import scrub_audit

        logger.info("Scrubbing the audit.")
        scrub_audit(graph)

    calibrator_change = None
    if refit_result := refit_calibrator(graph):
        refresh_result.change_counts.update(refit_result.change_counts)
        calibrator_change = "refitted" if graph.read_state().calibrator else "removed"
        logger.info("The calibrator was %s.", calibrator_change)

    tables = ModelTables(sql, graph.read_state().id)
    all_rows = tables.list_models()
    rows = [row for row in all_rows if check_all or depends_on_deleted_source(graph, tables, row)]
    pruned_models: list[str] = []
    deleted_models: list[str] = []
    if rows:
        from kgstore.scrubbing.models import scrub_models

        logger.info("Scrubbing %d of %d models.", len(rows), len(all_rows))
        graph.block_readers()
        pruned_models, deleted_models = scrub_models(graph, tables, rows)

    # With no model, predictions cannot be rescored and are deleted. Their reasons cannot cite
    # verdicts, so they are kept if only verdicts were deleted and every fact remains.
    may_cite_deleted_data = (
        check_all
        or refresh_result.facts.removed > 0
        or any(source.kind not in _VERDICT_KINDS for source in deleted_sources)
    )
    removed_count = 0
    if (rows or (not all_rows and may_cite_deleted_data)) and has_predictions(graph):
        from kgstore.serving.predictions import rescore_stored_predictions

        logger.info("Rescoring the stored predictions.")
        removed_count = rescore_stored_predictions(graph, tables)
    return Forgotten(
        None, refresh_result.facts, calibrator_change, pruned_models, deleted_models, removed_count
    )
