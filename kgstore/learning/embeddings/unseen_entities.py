"""Vectors for entities that were not in the training graph."""

from dataclasses import replace

import numpy as np

from kgstore.arrays import Ints
from kgstore.learning.embeddings.comparisons import DotProduct
from kgstore.learning.embeddings.table import EmbeddingTable

_SHRINKAGE_EDGE_COUNT = 3
_MIN_NORM = 1e-12


def reindex_entities(table: EmbeddingTable, rows: Ints, queries: Ints) -> EmbeddingTable:
    """Select the entity `rows` of `table`, and infer a vector for each row of -1.

    An inferred vector averages the query vectors of the entity's edges from trained entities.

    Args:
        table: The trained vectors.
        rows: For each entity of the result, its index in `table`, or -1.
        queries: The graph's facts in both directions, indexed as the result is.
    """
    is_unseen = rows < 0
    vectors = table.entities[rows]
    vectors[is_unseen] = 0
    leads_to_unseen = ~is_unseen[queries[:, 0]] & is_unseen[queries[:, 2]]
    anchors, relations, answers = queries[leads_to_unseen].T
    np.add.at(vectors, answers, table.queries(vectors[anchors], relations))
    inferred, edge_counts = np.unique(answers, return_counts=True)
    if isinstance(table.model.comparison, DotProduct):
        # At the median norm, it would score its few edges higher than any trained entity does.
        median_norm = np.median(np.linalg.norm(table.entities, axis=1))
        target_norms = median_norm * edge_counts / (edge_counts + _SHRINKAGE_EDGE_COUNT)
        norms = np.linalg.norm(vectors[inferred], axis=1).clip(_MIN_NORM)
        vectors[inferred] *= (target_norms / norms)[:, None]
    else:
        vectors[inferred] /= edge_counts[:, None]
    return replace(table, entities=vectors)
