"""A graph's facts as arrays, and their split into training, validation and test sets."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.learning.graph.vocabulary import Vocabulary

FOLD_COUNT = 4
_VALIDATION_FRACTION = 0.06
_MAX_VALIDATION_FACTS = 16_000
_TEST_FRACTION = 0.03
_MAX_TEST_FACTS = 2_000
_FOLD_HASH_SCALE = 2**24  # Folds use lower bits of the hash than the split does.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HASH_SHIFT = np.uint64(29)
_ENTITY_COLUMNS = [0, 2]
_RELATION_COLUMNS = [1]


class FactArrays(NamedTuple):
    """Facts as parallel arrays."""

    triples: Ints
    """Shape (facts, 3): the indices of the subject, the relation and the object."""
    weights: Floats
    """Each fact's probability."""
    hashes: Floats
    """A number in [0, 1) that depends only on the fact's names; its inverse triple has the same."""

    @classmethod
    def from_triples(cls, vocabulary: Vocabulary, triples: Ints, weights: Floats) -> Self:
        """Build sorted, distinct facts from `triples` and their inverse triples."""
        triples, source_rows = vocabulary.add_inverse_triples(triples)
        hashes = hash_triples(vocabulary, triples)
        return cls(triples.astype(np.int32), weights[source_rows].astype(np.float32), hashes)

    @property
    def folds(self) -> Ints:
        """Each fact's cross-validation fold."""
        return (self.hashes * _FOLD_HASH_SCALE).astype(np.int64) % FOLD_COUNT

    def match_hashes(self, hashes: Floats) -> Bools:
        """Return whether each fact's hash is in `hashes`, which may be of another vocabulary."""
        return np.isin(self.hashes, hashes)

    def select_rows(self, rows: Bools | Ints) -> FactArrays:
        return FactArrays._make(column[rows] for column in self)


class Split(NamedTuple):
    """Three disjoint sets of facts."""

    training: FactArrays
    validation: FactArrays
    test: FactArrays
    """No stage of training reads these."""


def split_facts(facts: FactArrays, already_learned: Bools) -> Split:
    """Split `facts` by hash, so that a fact stays in its set when other facts change.

    The facts in the mask `already_learned` are never held out.
    """
    fact_count = len(facts.triples)
    is_test = facts.hashes < min(_TEST_FRACTION, _MAX_TEST_FACTS / fact_count)
    is_validation = facts.hashes > 1 - min(_VALIDATION_FRACTION, _MAX_VALIDATION_FACTS / fact_count)
    is_held_out = restrict_holdout(facts.triples, (is_test | is_validation) & ~already_learned)
    return Split(
        training=facts.select_rows(~is_held_out),
        validation=facts.select_rows(is_held_out & is_validation),
        test=facts.select_rows(is_held_out & is_test),
    )


def restrict_holdout(triples: Ints, is_held_out: Bools) -> Bools:
    """Narrow the mask `is_held_out` so that every entity and relation keeps a training fact."""
    for columns in (_ENTITY_COLUMNS, _RELATION_COLUMNS):
        indices = triples[:, columns]
        training_counts = np.bincount(indices[~is_held_out].ravel(), minlength=indices.max() + 1)
        is_held_out = is_held_out & (training_counts > 0)[indices].all(axis=1)
    return is_held_out


def hash_triples(vocabulary: Vocabulary, triples: Ints) -> Floats:
    """Hash the names of each triple into [0, 1). A triple and its inverse hash equally."""
    entity_hashes = _hash_names(vocabulary.entities)
    relation_hashes = _hash_names(vocabulary.relations)

    def hash_rows(rows: Ints) -> Floats:
        subjects, relations, objects = rows.T
        columns = [entity_hashes[subjects], relation_hashes[relations], entity_hashes[objects]]
        return _combine_hashes(columns)

    hashes = hash_rows(triples)
    if not vocabulary.inverse_relations:
        return hashes
    inverses = vocabulary.invert_triples(triples)
    return np.where((inverses == triples).all(axis=1), hashes, (hashes + hash_rows(inverses)) % 1)


def hash_entity_pairs(vocabulary: Vocabulary, triples: Ints) -> Floats:
    """Hash the unordered pair of each triple's subject and object into [0, 1)."""
    return _combine_hashes(np.sort(_hash_names(vocabulary.entities)[triples[:, ::2]]).T)


def _combine_hashes(columns: Iterable[Ints]) -> Floats:
    """Mix columns of 64-bit hashes into one number in [0, 1) for each row."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = (state ^ (state >> _HASH_SHIFT) ^ column) * _HASH_MULTIPLIER
    return state / 2.0**64


def _hash_names(names: Sequence[str]) -> Ints:
    digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")
