"""Each model's list of the sources that it, or a prediction's reason, may have read.

`forget` skips a model whose listed sources are all live. A model with no list is never skipped.
"""

from typing import Any

from numpy.typing import NDArray

from kgstore.arrays import decode_json_array, encode_json_array
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceKind, SourceState, list_sources
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import ModelRow, ModelTables

SOURCES_ARTIFACT = "sources"


def encode_live_sources(graph: Graph) -> NDArray[Any]:
    """Return the model artifact that lists the live sources."""
    return encode_json_array(_list_source_names(graph))


def depends_on_deleted_source(graph: Graph, tables: ModelTables, row: ModelRow) -> bool:
    """Return true if a listed source has been deleted, or if the model has no list."""
    artifact = tables.load_artifact(row, SOURCES_ARTIFACT)
    return artifact is None or not {*decode_json_array(artifact)} <= {*_list_source_names(graph)}


def record_scrubbed_models(graph: Graph, sql: SqlDatabase) -> None:
    """List the live sources in the models that a scrub left with no list.

    Call after the graph has committed: until then, a retry must not skip those models.
    """
    tables = ModelTables(sql, graph.read_state().id)
    for row in tables.list_models():
        if tables.load_artifact(row, SOURCES_ARTIFACT) is None:
            tables.save_artifact(row, SOURCES_ARTIFACT, encode_live_sources(graph))


def record_prediction_sources(graph: Graph, sql: SqlDatabase) -> None:
    """Add the live sources to every model's list, since predictions outlive their own model."""
    tables, live_names = ModelTables(sql, graph.read_state().id), {*_list_source_names(graph)}
    for row in tables.list_models():
        artifact = tables.load_artifact(row, SOURCES_ARTIFACT)
        if artifact is not None and not live_names <= (
            listed_names := {*decode_json_array(artifact)}
        ):
            tables.save_artifact(
                row, SOURCES_ARTIFACT, encode_json_array(sorted(live_names | listed_names))
            )


def _list_source_names(graph: Graph) -> list[str]:
    return [
        source.name
        for source in list_sources(graph, [SourceState.LIVE])
        if source.kind != SourceKind.AUDIT
    ]
