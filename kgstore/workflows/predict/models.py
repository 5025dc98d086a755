"""The `models` command."""

import os

from kgstore.errors import InputError
from kgstore.parameters import format_parameter
from kgstore.records import Model
from kgstore.serving.stored_models import (
    describe_model,
    find_model_row,
    load_model,
    require_active_row,
)
from kgstore.storage.graph.base import Graph
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import ModelTables


def manage_models(
    graph: Graph,
    sql: SqlDatabase,
    activate: str | None,
    delete: str | None,
    export: str | os.PathLike[str] | None,
) -> list[Model]:
    """Export, activate and delete, in that order, and list the remaining models."""
    with graph.reading():
        state = graph.read_state()
    tables = ModelTables(sql, state.id)
    active_row = (
        tables.find_active_model() if activate is None else find_model_row(tables, activate)
    )
    deleted_row = None if delete is None else find_model_row(tables, delete)
    if (
        deleted_row
        and active_row
        and deleted_row.id == active_row.id
        and len(tables.list_models()) > 1
    ):
        raise InputError(
            f"{format_parameter('delete', delete)}: {deleted_row.name} is the active model; "
            "activate another to delete it"
        )
    if export is not None:
        from kgstore.formats.vectors import write_vectors

        model = load_model(tables, active_row or require_active_row(tables))
        write_vectors(export, model.row.embedding, model.vocabulary, model.trained.base.table)
    if activate is not None and active_row:
        tables.activate_model(active_row)
    if deleted_row:
        tables.delete_model(deleted_row)
    return [describe_model(row, state.revision) for row in tables.list_models()]
