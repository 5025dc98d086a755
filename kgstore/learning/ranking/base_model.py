"""The inputs of the ranker that are learned from a graph: embeddings, rules and statistics."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.learning.embeddings.table import EmbeddingTable
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.rules.constants import ConstantRules, mine_constant_rules
from kgstore.learning.rules.paths import PathRules
from kgstore.learning.rules.syntax import SMOOTHING_TRIES, CountedRule

_EDGES_PER_BLOCK = 8192
_MIN_TOTAL_WEIGHT = 1e-9


class GraphStatistics(NamedTuple):
    """Aggregates of the training graph. The stored keys depend on the order of the fields.

    The last three fields are a CSR matrix of the directed relations that co-occur on an entity.
    """

    known_answer_scores: Floats
    """By query of the training graph: the log-sum-exp of its answers' embedding scores."""
    mean_answer_vectors: Floats
    """By directed relation: the weighted mean of its answers' vectors."""
    cooccurrence_offsets: Ints
    cooccurring_relations: Ints
    cooccurrence_probabilities: Floats
    """The smoothed fraction of the entities with the column's relation that have the row's."""


class BaseModel(NamedTuple):
    """Everything that the features are computed from, apart from the graph."""

    table: EmbeddingTable
    path_rules: PathRules
    constant_rules: ConstantRules
    statistics: GraphStatistics
    conjunctive_rules: Sequence[CountedRule] = ()


def build_base_model(
    table: EmbeddingTable, path_rules: PathRules, graph: Adjacency, pool: Executor
) -> BaseModel:
    """Add the rules with constants and the statistics of `graph`, which `table` was trained on."""
    constant_rules = mine_constant_rules(graph, pool)
    return BaseModel(table, path_rules, constant_rules, _compute_statistics(table, graph, pool))


def build_incidence_matrix(graph: Adjacency, dtype: type[np.number[Any]]) -> Any:
    """Return a sparse (directed relations, entities) matrix, with 1 where the query has answers."""
    from scipy.sparse import csr_array

    shape = (graph.directed_count, len(graph.degrees))
    return csr_array((np.ones(len(graph.anchor), dtype), (graph.relation, graph.anchor)), shape)


def _compute_statistics(table: EmbeddingTable, graph: Adjacency, pool: Executor) -> GraphStatistics:
    from scipy.sparse import csr_array

    edge_queries = np.repeat(np.arange(len(graph.anchor)), graph.answer_counts)

    def score_edges(start: int) -> Floats:
        edges = slice(start, start + _EDGES_PER_BLOCK)
        queries = edge_queries[edges]
        return table.score_answers(
            graph.anchor[queries], graph.relation[queries], graph.target[edges]
        )

    block_starts = range(0, len(edge_queries), _EDGES_PER_BLOCK)
    edge_scores = np.concatenate(list(pool.map(score_edges, block_starts)))
    known_answer_scores = np.logaddexp.reduceat(edge_scores, graph.edge_offsets[:-1])

    answer_weights = csr_array(
        (graph.weight, (graph.relation[edge_queries], graph.target)),
        (graph.directed_count, len(table.entities)),
    )
    total_weights = answer_weights.sum(axis=1).clip(_MIN_TOTAL_WEIGHT)
    mean_answer_vectors = answer_weights @ table.entities / total_weights[:, None]

    incidence = build_incidence_matrix(graph, np.float32)
    cooccurrences = incidence @ incidence.T
    anchor_counts = incidence.sum(axis=1)[cooccurrences.indices]
    return GraphStatistics(
        known_answer_scores.astype(np.float32),
        mean_answer_vectors.astype(np.float32),
        cooccurrences.indptr.astype(np.int64),
        cooccurrences.indices.astype(np.int32),
        (cooccurrences.data / (anchor_counts + SMOOTHING_TRIES)).astype(np.float32),
    )
