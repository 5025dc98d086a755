"""The `restore` command."""

import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from kgstore.calibration.calibrator import Calibrator
from kgstore.errors import InputError, StoreVersionError
from kgstore.formats.backup.archive import (
    BackupReader,
    open_backup,
    translate_backup_errors,
)
from kgstore.materialization.changes import acquire_write_lock, commit_change
from kgstore.parameters import format_parameter
from kgstore.readers.evidence_reader import EvidenceView
from kgstore.records import BackedUp
from kgstore.serving.stored_models import assemble_model, describe_model
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.dumps import (
    EVIDENCE_TABLES,
    restore_samples,
    restore_sources,
    restore_verdicts,
)
from kgstore.storage.graph.predictions import (
    StoredPrediction,
    create_predictions,
    plan_prediction_clearing,
)
from kgstore.storage.graph.sources import (
    SourceState,
    StoredDeclaration,
    StoredSource,
    list_sources,
    plan_state_change,
)
from kgstore.storage.graph.staging import create_evidence_records
from kgstore.storage.graph.statements import GRAPH_FORMAT
from kgstore.storage.graph.store_state import plan_calibrator_update
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import (
    ModelContent,
    ModelRow,
    ModelTables,
)


def restore_backup(
    graph: Graph, sql: SqlDatabase, file: str | os.PathLike[str], *, replace: bool
) -> BackedUp:
    """Replace the evidence, the calibrator, the predictions and the models, in one change."""
    with open_backup(Path(file)) as backup:
        if backup.manifest["graph_format"] > GRAPH_FORMAT:
            raise StoreVersionError(f"{file} is from kgstore {backup.manifest['version']}; upgrade")
        with translate_backup_errors(Path(file)):
            _validate_backup(backup)
        sql.has_tables()  # Fail now if the SQL database is unusable.
        with acquire_write_lock(graph, create_store=True), graph.changing():
            state, old_sources = graph.read_state(), list_sources(graph, [SourceState.LIVE])
            tables = ModelTables(sql, state.id)
            if (old_sources or tables.list_models()) and not replace:
                raise InputError(
                    f"the store at {graph.location} is not empty; restore to another, or give "
                    f"{format_parameter('replace', True)} to delete all that it holds"
                )
            # What was up to date with the saved revision is up to date with the next one here.
            revision_offset = state.revision + 1 - backup.manifest["revision"]
            sources = _stage_sources(graph, backup, has_other_sources=bool(old_sources))
            if calibrator := backup.manifest["calibrator"]:
                stored_calibrator = orjson.loads(calibrator)
                calibrator = orjson.dumps(
                    stored_calibrator
                    | {"revision": stored_calibrator["revision"] + revision_offset}
                ).decode()
            operations = [
                plan_state_change(sources, SourceState.PENDING_ADD),
                plan_state_change(old_sources, SourceState.PENDING_DELETE),
                plan_prediction_clearing(),
            ]
            commit_change(graph, [*operations, plan_calibrator_update(calibrator)])
            for batch in backup.read_batches("predicted"):
                create_predictions(graph, [StoredPrediction(**row) for row in batch])
            old_rows, models = tables.list_models(), backup.read_rows("models")
            if old_rows or models:
                graph.block_readers()
                with sql.writing():
                    for row in old_rows:
                        tables.delete_model(row)
                    for row, content in (_read_model(backup, model) for model in models):
                        tables.save_model(
                            row._replace(revision=row.revision + revision_offset), content
                        )
    return BackedUp(str(file), len(sources), len(models))


def _validate_backup(backup: BackupReader) -> None:
    """Decode everything in `backup`, so that damage is found before anything is written."""
    sources = backup.read_rows("sources")
    declarations = [
        StoredDeclaration(SourceState.LIVE, source["kind"], source["content"], source["name"])
        for source in sources
        if source["content"]
    ]
    EvidenceView(frozenset([SourceState.LIVE]), declarations)
    source_ids = {source["id"] for source in sources}
    for name in (*EVIDENCE_TABLES, "predicted"):
        for batch in backup.read_batches(name):
            if name in EVIDENCE_TABLES and not {row["source"] for row in batch} <= source_ids:
                raise ValueError(f"some of its {name} have no source")
    if (calibrator := backup.manifest["calibrator"]) is not None:
        Calibrator.from_json(calibrator)
    for model in backup.read_rows("models"):
        row, content = _read_model(backup, model)
        describe_model(assemble_model(row, content).row, row.revision)
        if (len(content.entities), len(content.relations)) != (
            len(content.entity_names),
            len(content.relation_names),
        ):
            raise ValueError(f"the names of the model {row.name} do not match its vectors")


def _read_model(backup: BackupReader, model: dict[str, Any]) -> tuple[ModelRow, ModelContent]:
    row = ModelRow._make(model[name] for name in ModelRow._fields)
    vectors, artifacts = (
        backup.read_arrays(f"models/{row.version}/{group}") for group in ("vectors", "parts")
    )
    return row, ModelContent(
        model["entities"],
        model["relations"],
        vectors["entities"],
        vectors["relations"],
        vectors.get("reciprocals"),
        artifacts,
    )


def _stage_sources(
    graph: Graph, backup: BackupReader, *, has_other_sources: bool
) -> list[StoredSource]:
    """Write the backup's evidence as staged sources, which readers do not see.

    If the store has other sources, the ids get a random prefix: it may be the store that the
    backup was made from, where they are in use.
    """
    prefix = secrets.token_hex(2) if has_other_sources else ""

    def read_prefixed_batches(name: str) -> Iterator[list[dict[str, Any]]]:
        for batch in backup.read_batches(name):
            yield [row | {"source": prefix + row["source"]} for row in batch]

    sources = [
        row | {"id": prefix + row["id"], "state": SourceState.STAGED}
        for row in backup.read_rows("sources")
    ]
    staged_sources = restore_sources(graph, sources)
    create_evidence_records(
        graph, [row for batch in read_prefixed_batches("cards") for row in batch]
    )
    restore_samples(graph, read_prefixed_batches("samples"), prefix)
    restore_verdicts(graph, read_prefixed_batches("verdicts"))
    return staged_sources
