"""The `backup` command. Facts are not saved, since they are derived from the evidence."""

import os
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kgstore.errors import InputError, StorageError
from kgstore.formats.backup.archive import (
    BackupWriter,
)
from kgstore.formats.outputs import open_output
from kgstore.materialization.changes import acquire_write_lock
from kgstore.records import BackedUp
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.dumps import (
    EVIDENCE_TABLES,
    dump_evidence,
)
from kgstore.storage.graph.predictions import (
    list_predictions,
)
from kgstore.storage.graph.sources import (
    PENDING_STATES,
    SourceState,
    list_declarations,
    list_sources,
)
from kgstore.storage.graph.statements import GRAPH_FORMAT
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import (
    TYPE_ARTIFACT_PREFIX,
    ModelRow,
    ModelTables,
)

_VECTOR_FIELDS = ("entities", "relations", "reciprocals")


def write_backup(
    graph: Graph, sql: SqlDatabase, file: str | os.PathLike[str], *, may_write: bool
) -> BackedUp:
    """Write a consistent copy of the store to `file`.

    If `may_write` is true, an interrupted change is finished first.
    """
    _require_backup_or_absent(Path(file))
    with graph.reading():
        is_unfinished = bool(list_sources(graph, PENDING_STATES | {SourceState.BUFFERED}))
    if is_unfinished and may_write:
        # Acquiring the lock finishes an interrupted change.
        with acquire_write_lock(graph):
            pass
    with open_output(file, compress=False) as stream, closing(BackupWriter(stream)) as writer:
        with graph.reading():
            state, sources = graph.read_state(), list_sources(graph, [SourceState.LIVE])
            contents = {
                row.name: row.content
                for row in list_declarations(graph)
                if row.state == SourceState.LIVE
            }
            writer.write_rows(
                "sources",
                (source._asdict() | {"content": contents.get(source.name)} for source in sources),
            )
            for table in EVIDENCE_TABLES:
                writer.write_rows(
                    table, dump_evidence(graph, table, [source.id for source in sources])
                )
            writer.write_rows("predicted", (row._asdict() for row in list_predictions(graph)))
            if list_sources(graph, PENDING_STATES) or graph.read_state() != state:
                raise StorageError("the store was being changed, so nothing was saved; run again")
            tables = ModelTables(sql, state.id)
            models = [_write_model_arrays(writer, tables, row) for row in tables.list_models()]
        writer.write_rows("models", models)
        manifest = {
            "version": version("kgstore"),
            "graph_format": GRAPH_FORMAT,
            "revision": state.revision,
            "calibrator": state.calibrator,
        }
        writer.write_manifest(manifest)
    return BackedUp(str(file), len(sources), len(models))


def _require_backup_or_absent(path: Path) -> None:
    """Raise `InputError` if writing `path` would overwrite anything but a backup."""
    import zipfile

    if path.is_file() and path.stat().st_size:
        is_zip = zipfile.is_zipfile(path)
        if not (is_zip and zipfile.Path(path, "sources.jsonl").exists()):
            raise InputError(f"{path} exists and is not a backup; choose another name")


def _write_model_arrays(writer: BackupWriter, tables: ModelTables, row: ModelRow) -> dict[str, Any]:
    """Write a model's vectors and artifacts, and return its row for the `models` table."""
    content = tables.load_model(row)
    artifacts = dict(content.parts)
    for name, array in tables.load_type_artifacts(row).items():
        artifacts[TYPE_ARTIFACT_PREFIX + name] = array
    for name, array in artifacts.items():
        writer.write_array(f"models/{row.version}/parts/{name}", array)
    for name in _VECTOR_FIELDS:
        if (vectors := getattr(content, name)) is not None:
            writer.write_array(f"models/{row.version}/vectors/{name}", vectors)
    return row._asdict() | {"entities": content.entity_names, "relations": content.relation_names}
