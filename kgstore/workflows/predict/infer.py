"""The `infer` command."""

import os
from collections.abc import Callable

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.formats.outputs import check_table_path, write_table
from kgstore.kernels import open_thread_pool
from kgstore.learning.evaluation.ranks import split_into_blocks
from kgstore.learning.ranking.queries import list_inference_queries
from kgstore.materialization.changes import acquire_write_lock
from kgstore.materialization.source_identity.files import require_no_source_file
from kgstore.records import Inferred
from kgstore.scrubbing.model_sources import record_prediction_sources
from kgstore.serving.active_model import ActiveModel
from kgstore.serving.model_cache import ModelCache
from kgstore.serving.predictions import (
    PREDICTION_COLUMNS,
    describe_predictions,
    replace_predictions,
    rescore_predictions,
)
from kgstore.validation import validate_top

_OVERSAMPLING_FACTOR = 4
_MAX_UNMERGED_BLOCKS = 64


def infer_facts(
    cache: ModelCache,
    *,
    top: int,
    relation: str | None,
    per_subject: bool,
    output: str | os.PathLike[str] | None,
    progress: Callable[[float], None],
) -> list[Inferred]:
    """Find the most probable missing facts, and write them to `output` or to the graph.

    The search holds no lock, so its results are rescored if the store has changed since.
    """
    graph, top = cache.graph, validate_top(top)
    if output is not None:
        check_table_path(output)
    with graph.reading():
        if output is not None:
            require_no_source_file(graph, output)
        model = cache.get_active_model()
        queries = list_inference_queries(model.predictor.featurizer)
        if relation is not None:
            relation_index = model.resolve_index("relation", relation)
            relation = model.vocabulary.relations[relation_index]
            queries = queries[queries[:, 1] == relation_index]
    # A schema can lower a probability, so with one the search keeps extra candidates.
    candidate_count = _OVERSAMPLING_FACTOR * top if model.schema.relations else top
    triples = _search_missing_facts(model, queries, candidate_count, per_subject, progress)
    probabilities = model.predict_probabilities(triples)
    order = _select_top_rows(triples, probabilities, top, per_subject)
    order = order[np.argsort(-probabilities[order], kind="stable")]
    with graph.reading():
        inferred = describe_predictions(model, triples[order], probabilities[order])
    if output is not None:
        write_table(
            output,
            PREDICTION_COLUMNS,
            ([getattr(row, name) for name in PREDICTION_COLUMNS] for row in inferred),
        )
        return inferred
    with acquire_write_lock(graph):
        if (current_model := cache.get_active_model()) is not model:
            # The graph or the model changed during the search.
            search_results = {
                (row.subject, row.relation, row.object): row.probability for row in inferred
            }
            inferred = rescore_predictions(graph, current_model, search_results)
        record_prediction_sources(graph, cache.sql)
        replace_predictions(graph, inferred, relation)
    return inferred


def _select_top_rows(triples: Ints, scores: Floats, top: int, per_subject: bool) -> Ints:
    """Return the indices of the `top` scores, overall or for each subject.

    `triples` has shape (n, 3) and `scores` shape (n,).
    """
    groups = triples[:, 0] if per_subject else np.zeros(len(triples), triples.dtype)
    order = np.lexsort((-scores, groups))
    sorted_groups = groups[order]
    rank_in_group = np.arange(len(order)) - np.searchsorted(sorted_groups, sorted_groups)
    top_rows: Ints = order[rank_in_group < top]
    return top_rows


def _search_missing_facts(
    model: ActiveModel,
    queries: Ints,
    top: int,
    per_subject: bool,
    progress: Callable[[float], None],
) -> Ints:
    """Return the best triples, of shape (n, 3), that answer `queries`, of shape (queries, 2)."""

    def keep_top_triples(triples: Ints, log_odds: Floats) -> tuple[Ints, Floats]:
        """Keep the best triples, counting a triple and its inverse once."""
        top_rows = _select_top_rows(triples, log_odds, top, per_subject)
        if model.vocabulary.inverse_relations:
            fact_keys = model.vocabulary.compute_keys(
                model.vocabulary.canonicalize_triples(triples[top_rows])
            )
            top_rows = top_rows[np.sort(np.unique(fact_keys, return_index=True)[1])]
        return triples[top_rows], log_odds[top_rows]

    def score_block(block: Ints) -> tuple[Ints, Floats]:
        candidates, log_odds = model.predictor.score_candidates(block[:, 0], block[:, 1])
        rows, columns = np.nonzero(candidates >= 0)
        triples = np.column_stack([block[rows], candidates[rows, columns]])
        is_possible = model.is_possible(triples)
        return keep_top_triples(triples[is_possible], log_odds[rows, columns][is_possible])

    blocks = split_into_blocks(queries, len(model.has_facts))
    results: list[tuple[Ints, Floats]] = [(np.empty((0, 3), int), np.empty(0))]
    with open_thread_pool() as pool:
        for block_count, block_result in enumerate(pool.map(score_block, blocks), 1):
            results.append(block_result)
            if len(results) > _MAX_UNMERGED_BLOCKS or block_count == len(blocks):
                results = [keep_top_triples(*map(np.concatenate, zip(*results, strict=True)))]
            progress(block_count / len(blocks))
    [(triples, _)] = results
    return triples
