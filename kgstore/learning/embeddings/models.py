"""The scoring functions. Each maps a query to a vector, which is compared with entity vectors.

A complex vector is stored as real numbers, each real part followed by its imaginary part.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, override

import numpy as np
from numpy.typing import NDArray

from kgstore.arrays import Floats
from kgstore.errors import InputError
from kgstore.learning.embeddings.comparisons import (
    Comparison,
    DotProduct,
    EuclideanDistance,
    ManhattanDistance,
    ModulusDistance,
)

type _ComplexArray = NDArray[np.complexfloating[Any, Any]]


class EmbeddingModel(ABC):
    """A scoring function for triples. The methods take arrays with one vector in each row."""

    entity_parts: ClassVar[int] = 1
    """The real numbers in each dimension of an entity vector."""
    relation_parts: ClassVar[int] = 1
    """The real numbers in each dimension of a relation vector."""

    @property
    def comparison(self) -> Comparison:
        """The similarity function between a query vector and an entity vector."""
        return DotProduct()

    @abstractmethod
    def tail_query(self, heads: Floats, relations: Floats) -> Floats:
        """Build the query vectors for (head, relation, ?).

        Args:
            heads: Entity vectors.
            relations: Relation vectors.

        Returns:
            Vectors with the shape of `heads`, to compare with candidate tails.
        """

    @abstractmethod
    def head_query(self, tails: Floats, relations: Floats) -> Floats:
        """Build the query vectors for (?, relation, tail).

        Args:
            tails: Entity vectors.
            relations: Relation vectors.

        Returns:
            Vectors with the shape of `tails`, to compare with candidate heads.
        """

    @abstractmethod
    def relation_gradient(self, heads: Floats, relations: Floats, upstream: Floats) -> Floats:
        """Backpropagate through `tail_query` to the relation vectors.

        Args:
            heads: The entity vectors passed to `tail_query`.
            relations: The relation vectors passed to `tail_query`.
            upstream: The gradient with respect to its result.

        Returns:
            The gradient with respect to `relations`.
        """

    def head_gradient(self, relations: Floats, upstream: Floats) -> Floats:
        """Backpropagate through `tail_query` to the head vectors.

        Args:
            relations: The relation vectors passed to `tail_query`.
            upstream: The gradient with respect to its result.

        Returns:
            The gradient with respect to the heads.
        """
        return self.head_query(upstream, relations)


@dataclass(frozen=True)
class DistMult(EmbeddingModel):
    """Scores a triple as `sum(h * r * t)` (Yang et al., 2015).

    Example:
        >>> import numpy as np
        >>> from kgstore import DistMult, EmbeddingTable
        >>> entities, relations = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[1.0, 0.5]])
        >>> EmbeddingTable(DistMult(), entities, relations).score(0, 0, 1)
        7.0
    """

    @override
    def tail_query(self, heads: Floats, relations: Floats) -> Floats:
        return heads * relations

    @override
    def head_query(self, tails: Floats, relations: Floats) -> Floats:
        return tails * relations

    @override
    def relation_gradient(self, heads: Floats, relations: Floats, upstream: Floats) -> Floats:
        return heads * upstream


@dataclass(frozen=True)
class ComplEx(EmbeddingModel):
    """Scores a triple as `Re(sum(h * r * conj(t)))` (Trouillon et al., 2016).

    Example:
        >>> import numpy as np
        >>> from kgstore import ComplEx, EmbeddingTable
        >>> entities = np.array([[1.0, 0.0], [0.0, 1.0]])  # 1 and i
        >>> table = EmbeddingTable(ComplEx(), entities, np.array([[0.0, 1.0]]))
        >>> table.score(0, 0, 1), table.score(1, 0, 0)
        (1.0, -1.0)
    """

    entity_parts = 2
    relation_parts = 2

    @override
    def tail_query(self, heads: Floats, relations: Floats) -> Floats:
        return _to_real(_to_complex(heads) * _to_complex(relations))

    @override
    def head_query(self, tails: Floats, relations: Floats) -> Floats:
        return _to_real(_to_complex(tails) * _to_complex(relations).conj())

    @override
    def relation_gradient(self, heads: Floats, relations: Floats, upstream: Floats) -> Floats:
        return self.head_query(upstream, heads)


@dataclass(frozen=True)
class _DistanceModel(EmbeddingModel):
    """A model whose score is a negated distance in the p-norm."""

    p: int = 2

    def __post_init__(self) -> None:
        if self.p not in (1, 2):
            raise InputError(f"p must be 1 or 2, got {self.p!r}")


@dataclass(frozen=True)
class TransE(_DistanceModel):
    """Scores a triple as `-|h + r - t|` (Bordes et al., 2013).

    Args:
        p: The order of the norm: 1 or 2.

    Raises:
        InputError: If `p` is not 1 or 2.

    Example:
        >>> import numpy as np
        >>> from kgstore import EmbeddingTable, TransE
        >>> entities, relations = np.array([[0.0, 0.0], [4.0, 5.0]]), np.array([[1.0, 1.0]])
        >>> EmbeddingTable(TransE(p=2), entities, relations).score(0, 0, 1)
        -5.0
    """

    @property
    @override
    def comparison(self) -> Comparison:
        return ManhattanDistance() if self.p == 1 else EuclideanDistance()

    @override
    def tail_query(self, heads: Floats, relations: Floats) -> Floats:
        return heads + relations

    @override
    def head_query(self, tails: Floats, relations: Floats) -> Floats:
        return tails - relations

    @override
    def relation_gradient(self, heads: Floats, relations: Floats, upstream: Floats) -> Floats:
        return upstream.copy()

    @override
    def head_gradient(self, relations: Floats, upstream: Floats) -> Floats:
        return upstream.copy()


@dataclass(frozen=True)
class RotatE(_DistanceModel):
    """Scores a triple as `-|h * exp(i r) - t|`, where `r` holds angles (Sun et al., 2019).

    Args:
        p: The order of the norm over the moduli of the difference: 1 or 2.

    Raises:
        InputError: If `p` is not 1 or 2.

    Example:
        >>> import numpy as np
        >>> from kgstore import EmbeddingTable, RotatE
        >>> entities, angles = np.array([[1.0, 0.0]]), np.array([[np.pi]])
        >>> EmbeddingTable(RotatE(), entities, angles).score(0, 0, 0)
        -2.0
    """

    entity_parts = 2

    @property
    @override
    def comparison(self) -> Comparison:
        return ModulusDistance() if self.p == 1 else EuclideanDistance()

    @override
    def tail_query(self, heads: Floats, relations: Floats) -> Floats:
        rotations = np.stack([np.cos(relations), np.sin(relations)], axis=-1)
        return _to_real(_to_complex(heads) * _to_complex(rotations)[..., 0])

    @override
    def head_query(self, tails: Floats, relations: Floats) -> Floats:
        return self.tail_query(tails, -relations)

    @override
    def relation_gradient(self, heads: Floats, relations: Floats, upstream: Floats) -> Floats:
        rotated_heads = _to_complex(self.tail_query(heads, relations))
        return (_to_complex(upstream) * rotated_heads.conj()).imag.copy()


def _to_complex(vectors: Floats) -> _ComplexArray:
    return np.ascontiguousarray(vectors).view(np.result_type(vectors, np.complex64))


def _to_real(vectors: _ComplexArray) -> Floats:
    return vectors.view(vectors.real.dtype)
