"""Trained models in SQL."""

import io
import secrets
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched, groupby
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from kgstore.arrays import Floats
from kgstore.errors import StorageError
from kgstore.storage.sql.database import SqlDatabase

_FLOAT = np.dtype("<f4")
_BATCH_SIZE = 5_000
_CHUNK_BYTES = 2**24

_MODELS = sa.table(
    "kg_models",
    *map(sa.column, ("id", "version", "name", "revision", "embedding", "dim", "store_id")),
    sa.column("active", sa.Boolean),
    sa.column("details", sa.JSON),
)
_ENTITIES, _RELATIONS, _ARTIFACTS = (
    sa.table(name, *map(sa.column, ("model_id", "position", "name", *columns)))
    for name, columns in (
        ("kg_entity_vectors", ["vector"]),
        ("kg_relation_vectors", ["vector", "reciprocal"]),
        ("kg_model_parts", ["data"]),
    )
)
TYPE_ARTIFACT_PREFIX = "types."
_IS_TYPE_ARTIFACT = _ARTIFACTS.c.name.startswith(TYPE_ARTIFACT_PREFIX)


class ModelRow(NamedTuple):
    """A row of `kg_models`. The field names are column names and backup keys."""

    id: str
    version: int
    name: str
    active: bool
    revision: int
    """The graph's revision when the model read it."""
    embedding: str
    dim: int
    details: dict[str, Any]

    @property
    def content_id(self) -> str:
        """A cache key, which changes when `forget` rewrites the model."""
        return f"{self.id}.{self.details.get('scrub_count', 0)}"


class ModelContent(NamedTuple):
    """A model's names, its vectors of shape (names, dimensions), and its artifacts (`parts`)."""

    entity_names: Sequence[str]
    relation_names: Sequence[str]
    entities: Floats
    relations: Floats
    reciprocals: Floats | None
    parts: Mapping[str, NDArray[Any]]


class ModelTables:
    """The models of one store."""

    def __init__(self, database: SqlDatabase, store_id: str) -> None:
        self._database = database
        self._store_id = store_id
        self._is_in_store = _MODELS.c.store_id == store_id

    def list_models(self, *, only_active: bool = False) -> list[ModelRow]:
        """List the store's models by version, or only the active one."""
        if not self._database.has_tables():
            return []
        query = sa.select(*(_MODELS.c[name] for name in ModelRow._fields)).where(self._is_in_store)
        query = query.where(_MODELS.c.active) if only_active else query.order_by(_MODELS.c.version)
        with self._database.reading() as connection:
            return [ModelRow(*row) for row in connection.execute(query)]

    def find_active_model(self) -> ModelRow | None:
        """Return the active model, or None if there is none."""
        return next(iter(self.list_models(only_active=True)), None)

    def save_model(self, draft: ModelRow, content: ModelContent) -> ModelRow:
        """Store a model under its version, or the next, and switch to it if it is active."""
        with self._database.writing() as connection:
            max_value = connection.scalar(
                sa.select(sa.func.max(_MODELS.c.version)).where(self._is_in_store)
            )
            version = draft.version or (max_value or 0) + 1
            name = draft.name or f"v{version}"
            row = draft._replace(id=secrets.token_hex(16), version=version, name=name)
            connection.execute(sa.insert(_MODELS).values(store_id=self._store_id, **row._asdict()))
            entities = zip(content.entity_names, _encode_vectors(content.entities), strict=True)
            _insert_rows(connection, _ENTITIES, row.id, entities)
            reciprocals: Iterable[bytes | None] = [None] * len(content.relations)
            if content.reciprocals is not None:
                reciprocals = _encode_vectors(content.reciprocals)
            relations = zip(
                content.relation_names, _encode_vectors(content.relations), reciprocals, strict=True
            )
            _insert_rows(connection, _RELATIONS, row.id, relations)
            _insert_rows(connection, _ARTIFACTS, row.id, _encode_artifacts(content.parts))
            if row.active:
                self._set_active_model(connection, row)
        return row

    def update_model(self, row: ModelRow, content: ModelContent) -> None:
        """Replace a model's details and parts, and delete the vectors that `content` lacks."""
        with self._database.writing() as connection:
            model = sa.update(_MODELS).where(_MODELS.c.id == row.id)
            if not connection.execute(model.values(details=row.details)).rowcount:
                return
            _delete_other_vectors(connection, _ENTITIES, row, {*content.entity_names})
            _delete_other_vectors(connection, _RELATIONS, row, {*content.relation_names})
            connection.execute(sa.delete(_ARTIFACTS).where(_ARTIFACTS.c.model_id == row.id))
            _insert_rows(connection, _ARTIFACTS, row.id, _encode_artifacts(content.parts))

    def save_artifact(self, row: ModelRow, name: str, array: NDArray[Any]) -> None:
        """Add or replace the artifact `name` of a model, unless the model has been deleted."""
        is_in_model = _ARTIFACTS.c.model_id == row.id
        with self._database.writing() as connection:
            max_value = connection.scalar(
                sa.select(sa.func.max(_ARTIFACTS.c.position)).where(is_in_model)
            )
            if max_value is not None:
                connection.execute(
                    sa.delete(_ARTIFACTS).where(is_in_model, _ARTIFACTS.c.name == name)
                )
                _insert_rows(
                    connection, _ARTIFACTS, row.id, _encode_artifacts({name: array}), max_value + 1
                )

    def load_artifact(self, row: ModelRow, name: str) -> NDArray[Any] | None:
        """Return the artifact `name` of a model, or None if it has none."""
        with self._database.reading() as connection:
            chunks = connection.execute(
                _select_model_rows(_ARTIFACTS, row).where(_ARTIFACTS.c.name == name)
            ).all()
        return _decode_artifacts(chunks).get(name)

    def load_model(self, row: ModelRow, *, with_types: bool = False) -> ModelContent:
        """Read a model from one snapshot. `with_types` includes the type classifier's artifacts."""
        parts_query = _select_model_rows(_ARTIFACTS, row).where(
            sa.true() if with_types else ~_IS_TYPE_ARTIFACT
        )
        with self._database.read_snapshot() as connection:
            relations, entities = (
                connection.execute(_select_model_rows(table, row)).all()
                for table in (_RELATIONS, _ENTITIES)
            )
            parts = connection.execute(parts_query).all()
        if not entities:
            raise StorageError(f"the model {row.name} was deleted while it was being read")
        return ModelContent(
            [entity.name for entity in entities],
            [relation.name for relation in relations],
            _decode_vectors([entity.vector for entity in entities]),
            _decode_vectors([relation.vector for relation in relations]),
            None
            if relations[0].reciprocal is None
            else _decode_vectors([relation.reciprocal for relation in relations]),
            _decode_artifacts(parts),
        )

    def load_type_artifacts(self, row: ModelRow) -> dict[str, NDArray[Any]]:
        """Return the type classifier's artifacts, without their prefix. Few commands need them."""
        with self._database.reading() as connection:
            artifacts = _decode_artifacts(
                connection.execute(
                    _select_model_rows(_ARTIFACTS, row).where(_IS_TYPE_ARTIFACT)
                ).all()
            )
        return {name.removeprefix(TYPE_ARTIFACT_PREFIX): array for name, array in artifacts.items()}

    def activate_model(self, row: ModelRow) -> None:
        """Make `row` the store's only active model."""
        with self._database.writing() as connection:
            self._set_active_model(connection, row)

    def delete_model(self, row: ModelRow) -> None:
        """Delete a model with its vectors and artifacts."""
        with self._database.writing() as connection:
            for table in (_ENTITIES, _RELATIONS, _ARTIFACTS):
                connection.execute(sa.delete(table).where(table.c.model_id == row.id))
            connection.execute(sa.delete(_MODELS).where(_MODELS.c.id == row.id))

    def _set_active_model(self, connection: sa.Connection, row: ModelRow) -> None:
        connection.execute(
            sa.update(_MODELS).where(self._is_in_store).values(active=_MODELS.c.id == row.id)
        )


def _select_model_rows(table: sa.TableClause, model: ModelRow) -> Any:
    return sa.select(*table.c[2:]).where(table.c.model_id == model.id).order_by("position")


def _decode_artifacts(parts: Iterable[sa.Row[*tuple[Any, ...]]]) -> dict[str, NDArray[Any]]:
    return {
        name: np.load(io.BytesIO(b"".join(chunk.data for chunk in chunks)))
        for name, chunks in groupby(parts, lambda artifact: artifact.name)
    }


def _encode_vectors(vectors: Floats) -> Iterable[bytes]:
    return (vector.astype(_FLOAT).tobytes() for vector in vectors)


def _decode_vectors(blobs: list[bytes]) -> Floats:
    return np.frombuffer(bytearray().join(blobs), _FLOAT).reshape(len(blobs), -1)


def _encode_artifacts(parts: Mapping[str, NDArray[Any]]) -> Iterable[tuple[str, bytes]]:
    for name, array in parts.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        buffer.seek(0)
        while chunk := buffer.read(_CHUNK_BYTES):
            yield name, chunk


def _delete_other_vectors(
    connection: sa.Connection, table: sa.TableClause, model: ModelRow, kept_names: set[str]
) -> None:
    is_in_model = table.c.model_id == model.id
    rows = connection.execute(sa.select(table.c.position, table.c.name).where(is_in_model)).all()
    positions = (position for position, name in rows if name not in kept_names)
    for batch in batched(positions, _BATCH_SIZE, strict=False):
        connection.execute(sa.delete(table).where(is_in_model, table.c.position.in_(batch)))


def _insert_rows(
    connection: sa.Connection,
    table: sa.TableClause,
    model_id: str,
    rows: Iterable[Sequence[Any]],
    first_position: int = 0,
) -> None:
    records = (
        dict(zip(table.c.keys(), (model_id, position, *row), strict=True))
        for position, row in enumerate(rows, first_position)
    )
    for batch in batched(records, _BATCH_SIZE, strict=False):
        connection.execute(sa.insert(table), list(batch))
