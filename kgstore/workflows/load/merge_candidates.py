"""Likely duplicates among the names of a graph, for `merge --suggest`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgstore.learning.graph.vocabulary import Vocabulary
from kgstore.records import Duplicate
from kgstore.resolution.duplicates import find_likely_duplicates
from kgstore.resolution.names import NameKind


def find_merge_candidates(
    kind: NameKind, vocabulary: Vocabulary, triples: NDArray[Any], titles: dict[str, str | None]
) -> list[Duplicate]:
    """Find pairs of names of `kind` that are similar or share facts.

    `triples` has shape (facts, 3). Of each pair, the name with more facts is the one to keep.
    """
    if not len(triples):
        return []
    subjects, relations, objects = triples.astype(np.int64).T
    entity_count = len(vocabulary.entities)
    # A context encodes the rest of a fact as one integer.
    if kind == "entity":
        names, name_indices = vocabulary.entities, np.append(subjects, objects)
        contexts = np.append(
            2 * relations * entity_count + objects, (2 * relations + 1) * entity_count + subjects
        )
    else:
        names, name_indices = vocabulary.relations, relations
        contexts = subjects * entity_count + objects
    labels = [titles.get(name) or name for name in names]
    pairs = find_likely_duplicates(labels, name_indices, contexts)
    degrees = np.bincount(name_indices, minlength=len(names))
    keeps_right = degrees[pairs.right] > degrees[pairs.left]
    columns = (
        np.where(keeps_right, pairs.right, pairs.left),
        np.where(keeps_right, pairs.left, pairs.right),
        pairs.score,
        pairs.name_similarity,
        pairs.shared_fact_count,
    )
    # Two entities with a fact between them are seldom duplicates.
    links = np.minimum(subjects, objects) * entity_count + np.maximum(subjects, objects)
    is_linked = np.isin(pairs.left * entity_count + pairs.right, links) & (kind == "entity")
    duplicates = []
    for keep_index, other_index, score, similarity, shared_count in zip(
        *(column[~is_linked].tolist() for column in columns), strict=True
    ):
        keep, other = names[keep_index], names[other_index]
        duplicates.append(
            Duplicate(
                kind,
                keep,
                other,
                score,
                similarity,
                shared_count,
                titles.get(keep),
                titles.get(other),
            )
        )
    return duplicates
