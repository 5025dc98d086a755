"""Vectors for entities and relations, addressed by index."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kgstore.arrays import Floats, Ints, invert_relations
from kgstore.errors import BadIndexError, InputError
from kgstore.learning.embeddings.models import EmbeddingModel


@dataclass(eq=False)
class EmbeddingTable:
    """Holds one writable vector for each entity and relation. A higher score is more plausible.

    A query is an anchor entity and a directed relation. With R relations, the directed relation
    `r` asks for the tail of `(anchor, r, ?)`, and `r + R` asks for the head of `(?, r, anchor)`.

    Args:
        model: The scoring function.
        entities: Shape (entities, dim * model.entity_parts).
        relations: Shape (relations, dim * model.relation_parts).
        reciprocals: Optional vectors of the inverse relations, with the shape of `relations`.
            With them, a head query is scored as a tail query of the inverse relation.

    Example:
        >>> from kgstore import EmbeddingTable, TransE
        >>> table = EmbeddingTable.zeros(TransE(p=1), dim=2, entities=2, relations=1)
        >>> table.entities[1] = [3, 4]
        >>> table.score(0, 0, 1)
        -7.0
    """

    model: EmbeddingModel
    entities: Floats
    relations: Floats
    reciprocals: Floats | None = None

    @classmethod
    def zeros(
        cls, model: EmbeddingModel, dim: int, entities: int | Sized, relations: int | Sized
    ) -> EmbeddingTable:
        """Create a table of zero vectors.

        Args:
            model: The scoring function.
            dim: The number of dimensions. With `ComplEx` and `RotatE`, each is a complex number.
            entities: The number of entities, or a collection of that size.
            relations: The number of relations, or a collection of that size.

        Returns:
            A table of float64 arrays, without reciprocals.

        Raises:
            InputError: If `dim` or either count is less than 1.

        Example:
            >>> from kgstore import ComplEx, EmbeddingTable
            >>> EmbeddingTable.zeros(ComplEx(), 4, ["a", "b", "c"], 1).entities.shape
            (3, 8)
        """
        entity_count = len(entities) if isinstance(entities, Sized) else entities
        relation_count = len(relations) if isinstance(relations, Sized) else relations
        sizes = {"dim": dim, "entities": entity_count, "relations": relation_count}
        for parameter, size in sizes.items():
            if size < 1:
                raise InputError(f"{parameter} must be >= 1, got {size}")
        return cls(
            model,
            np.zeros((entity_count, dim * model.entity_parts)),
            np.zeros((relation_count, dim * model.relation_parts)),
        )

    @property
    def dim(self) -> int:
        """The number of dimensions, counting a complex number as one."""
        return int(self.entities.shape[1]) // self.model.entity_parts

    def score(self, h: ArrayLike, r: ArrayLike, t: ArrayLike) -> Any:
        """Score one triple, or arrays of triples with broadcasting.

        Args:
            h: Entity indices of the heads.
            r: Relation indices.
            t: Entity indices of the tails.

        Returns:
            A float if all arguments are scalars, else an array of their broadcast shape.

        Raises:
            BadIndexError: If an index is not an integer or is out of range.
            InputError: If a score is not finite.

        Example:
            >>> from kgstore import EmbeddingTable, TransE
            >>> table = EmbeddingTable.zeros(TransE(), dim=1, entities=3, relations=1)
            >>> table.entities[:] = [[0], [1], [3]]
            >>> table.score(0, 0, [1, 2])
            array([-1., -3.])
        """
        heads, relations, tails = np.broadcast_arrays(
            self.entity_indices(h), self.relation_indices(r), self.entity_indices(t)
        )
        with np.errstate(all="ignore"):
            scores = self.score_answers(heads.ravel(), relations.ravel(), tails.ravel())
        require_finite_scores(scores)
        return scores.reshape(heads.shape) if heads.ndim else float(scores[0])

    def score_answers(self, anchors: Ints, relations: Ints, answers: Ints) -> Floats:
        """Score one answer to each query, without validating the indices.

        Args:
            anchors: Entity indices, of shape (queries,).
            relations: Directed relation indices, of shape (queries,).
            answers: Entity indices, of shape (queries,).

        Returns:
            Scores of shape (queries,).

        Example:
            >>> import numpy as np
            >>> from kgstore import DistMult, EmbeddingTable
            >>> table = EmbeddingTable(DistMult(), np.array([[2.0], [3.0]]), np.array([[1.0]]))
            >>> table.score_answers(np.array([0]), np.array([0]), np.array([1]))
            array([6.])
        """
        query_vectors = self.queries(self.entities[anchors], relations)
        return self.model.comparison.score_pairs(query_vectors, self.entities[answers])

    def score_all(self, anchors: Ints, relations: Ints) -> Floats:
        """Score every entity as the answer to each query, without validating the indices.

        Args:
            anchors: Entity indices, of shape (queries,).
            relations: Directed relation indices, of shape (queries,).

        Returns:
            Scores of shape (queries, entities).

        Example:
            >>> import numpy as np
            >>> from kgstore import DistMult, EmbeddingTable
            >>> table = EmbeddingTable(DistMult(), np.array([[2.0], [3.0]]), np.array([[1.0]]))
            >>> table.score_all(np.array([0]), np.array([0]))
            array([[4., 6.]])
        """
        query_vectors = self.queries(self.entities[anchors], relations)
        return self.model.comparison.score_matrix(query_vectors, self.entities)

    def entity_indices(self, indices: ArrayLike) -> Ints:
        """Validate entity indices.

        Args:
            indices: An integer, or an array of integers.

        Returns:
            `indices` as an int64 array.

        Raises:
            BadIndexError: If an index is not an integer or is out of range.

        Example:
            >>> from kgstore import EmbeddingTable, TransE
            >>> EmbeddingTable.zeros(TransE(), 1, entities=3, relations=1).entity_indices([0, 2])
            array([0, 2])
        """
        return _validate_indices(indices, len(self.entities), "entity")

    def relation_indices(self, indices: ArrayLike) -> Ints:
        """Validate relation indices, which must not be directed.

        Args:
            indices: An integer, or an array of integers.

        Returns:
            `indices` as an int64 array.

        Raises:
            BadIndexError: If an index is not an integer or is out of range.

        Example:
            >>> from kgstore import EmbeddingTable, TransE
            >>> EmbeddingTable.zeros(TransE(), 1, entities=3, relations=2).relation_indices([1])
            array([1])
        """
        return _validate_indices(indices, len(self.relations), "relation")

    def queries(self, known: Floats, relations: Ints) -> Floats:
        """Build the query vectors, which are compared with the vectors of candidate answers.

        Args:
            known: The anchors' vectors, of shape (queries, width).
            relations: Directed relation indices, of shape (queries,).

        Returns:
            Vectors of shape (queries, width).

        Example:
            >>> import numpy as np
            >>> from kgstore import EmbeddingTable, TransE
            >>> table = EmbeddingTable(TransE(), np.array([[5.0]]), np.array([[1.0]]))
            >>> table.queries(table.entities[[0, 0]], np.array([0, 1])).tolist()
            [[6.0], [4.0]]
        """
        relation_vectors = self._get_directed_vectors(relations)
        query_vectors = self.model.tail_query(known, relation_vectors)
        if self.reciprocals is None:
            is_head_query = relations >= len(self.relations)
            query_vectors[is_head_query] = self.model.head_query(
                known[is_head_query], relation_vectors[is_head_query]
            )
        return query_vectors

    def reverse_queries(self, known: Floats, relations: Ints) -> Floats:
        """Build vectors that score each anchor as the answer to a candidate's inverse query.

        Without `reciprocals`, the result equals that of `queries`.

        Args:
            known: The anchors' vectors, of shape (queries, width).
            relations: Directed relation indices, of shape (queries,).

        Returns:
            Vectors of shape (queries, width), to compare with the vectors of candidates.

        Example:
            >>> import numpy as np
            >>> from kgstore import EmbeddingTable, TransE
            >>> entities, relations, reciprocals = np.array([[[5.0]], [[1.0]], [[-2.0]]])
            >>> table = EmbeddingTable(TransE(), entities, relations, reciprocals)
            >>> table.reverse_queries(entities, np.array([0]))
            array([[7.]])
        """
        if self.reciprocals is None:
            return self.queries(known, relations)
        inverses = invert_relations(relations, 2 * len(self.relations))
        return self.model.head_query(known, self._get_directed_vectors(inverses))

    def _get_directed_vectors(self, relations: Ints) -> Floats:
        rows = relations % len(self.relations)
        if self.reciprocals is None:
            return self.relations[rows]
        is_forward = rows == relations
        return np.where(is_forward[:, None], self.relations[rows], self.reciprocals[rows])


def require_finite_scores(scores: Floats) -> None:
    """Raise `InputError` if any score is NaN or infinite."""
    if not (np.isfinite(scores.min(initial=0)) and np.isfinite(scores.max(initial=0))):
        raise InputError("a score is not finite: the vectors contain NaN or infinity, or overflow")


def _validate_indices(indices: ArrayLike, count: int, kind: str) -> Ints:
    array = np.asarray(indices)
    if array.size and array.dtype.kind not in "iu":
        raise BadIndexError(f"{kind} indices must be integers, got {array.dtype.name}")
    out_of_range = array[(array < 0) | (array >= count)]
    if out_of_range.size:
        raise BadIndexError(
            f"{kind} index must be between 0 and {count - 1}, got {out_of_range.flat[0]}"
        )
    return array.astype(np.int64)
