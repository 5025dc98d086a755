"""Embedding vectors with their names, in NumPy's `.npz` format."""

import os
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from kgstore.errors import InputError
from kgstore.formats.outputs import open_output
from kgstore.learning.embeddings.models import EmbeddingModel, RotatE
from kgstore.learning.embeddings.table import EmbeddingTable
from kgstore.learning.graph.vocabulary import Vocabulary

_REQUIRED_ARRAYS = ("entity_names", "relation_names", "entities", "relations")
_NUMERIC_KINDS = "fic"
"""The `dtype.kind` of float, integer and complex arrays."""


def write_vectors(
    path: str | os.PathLike[str], embedding: str, vocabulary: Vocabulary, table: EmbeddingTable
) -> None:
    """Write `table`, with the name of its scoring function, as a file that `VectorFile` reads."""
    arrays = {
        "embedding": np.array(embedding),
        "entity_names": np.array(vocabulary.entities),
        "relation_names": np.array(vocabulary.relations),
        "entities": table.entities,
        "relations": table.relations,
    }
    if table.reciprocals is not None:
        arrays["reciprocals"] = table.reciprocals
    with open_output(path, compress=False) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


class VectorFile:
    """A file of vectors, from `write_vectors` or from another tool.

    `entities` has the shape (entity count, width). `relations` and the optional `reciprocals`
    have the shape (relation count, width).
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        try:
            with np.load(self._path) as archive:
                self._arrays = dict(archive)
        except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None) or "it must be an .npz of numbers and text"
            raise InputError(f"cannot read {path}: {cause}") from error
        for array_name in _REQUIRED_ARRAYS:
            if array_name not in self._arrays:
                raise InputError(f"{path} has no array named {array_name}")
        self.embedding = str(self._arrays["embedding"]) if "embedding" in self._arrays else None
        """The name of the scoring function, if the file has it."""
        self.vocabulary = Vocabulary(
            self._read_names("entity_names"), self._read_names("relation_names")
        )

    def create_table(self, model: EmbeddingModel) -> EmbeddingTable:
        """Return the vectors as a table for `model`, in the order of `vocabulary`."""
        entities = self._read_vectors("entities", len(self.vocabulary.entities), as_angles=False)
        relation_arrays = {
            array_name: self._read_vectors(
                array_name, len(self.vocabulary.relations), as_angles=isinstance(model, RotatE)
            )
            for array_name in ("relations", "reciprocals")
            if array_name in self._arrays
        }
        dim, remainder = divmod(entities.shape[1], model.entity_parts)
        relation_widths = {array.shape[1] for array in relation_arrays.values()}
        if remainder or not dim or relation_widths != {dim * model.relation_parts}:
            raise InputError(
                f"{self._path}: the widths of the vectors do not fit {model}, "
                f"got {entities.shape[1]} for entities and {sorted(relation_widths)} for relations"
            )
        return EmbeddingTable(
            model, entities, relation_arrays["relations"], relation_arrays.get("reciprocals")
        )

    def _read_names(self, array_name: str) -> list[str]:
        names = [str(name) for name in self._arrays[array_name].ravel()]
        if len(set(names)) < len(names):
            [(duplicate, _)] = Counter(names).most_common(1)
            raise InputError(f"{self._path}: {array_name} repeats a name, {duplicate!r}")
        return names

    def _read_vectors(self, array_name: str, row_count: int, *, as_angles: bool) -> np.ndarray:
        """Return a float32 array of the shape (row_count, width).

        A complex number becomes its angle with `as_angles`, or else two adjacent columns.
        """
        array = self._arrays[array_name]
        if array.ndim != 2 or len(array) != row_count or array.dtype.kind not in _NUMERIC_KINDS:
            raise InputError(
                f"{self._path}: {array_name} must be {row_count} rows of numbers, "
                f"one for each name, got shape {array.shape} and dtype {array.dtype}"
            )
        if np.iscomplexobj(array) and as_angles:
            array = np.angle(array)
        elif np.iscomplexobj(array):
            array = np.ascontiguousarray(array).view(array.real.dtype)
        if not np.isfinite(array).all():
            raise InputError(f"{self._path}: {array_name} holds NaN or infinity")
        return np.ascontiguousarray(array, np.float32)
