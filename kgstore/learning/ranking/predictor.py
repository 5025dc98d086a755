"""Link prediction with a trained model on one graph."""

from typing import NamedTuple

import numpy as np

from kgstore.arrays import Bools, Floats, Ints
from kgstore.learning.embeddings.table import EmbeddingTable
from kgstore.learning.evaluation.ranks import map_blocks
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.ranking.base_model import BaseModel
from kgstore.learning.ranking.features import EMBEDDING_CANDIDATE_COUNT, Featurizer
from kgstore.learning.ranking.odds import OddsCurve
from kgstore.learning.ranking.ranker import Ranker
from kgstore.learning.rules.matching import NamedGraph


class TrainedModel(NamedTuple):
    """A complete link prediction model: the base model, the reranker and its calibration."""

    base: BaseModel
    ranker: Ranker
    curve: OddsCurve

    def replace_table(self, table: EmbeddingTable) -> TrainedModel:
        """Return a copy with other embeddings."""
        return self._replace(base=self.base._replace(table=table))


class LinkPredictor:
    """Selects and reranks candidate answers, never proposing one of `known_answers`.

    `anchors` and `relations` have shape (queries,), and the relations are directed.
    """

    def __init__(
        self,
        model: TrainedModel,
        graph: Adjacency,
        known_answers: KnownAnswers,
        is_present: Bools,
        named_graph: NamedGraph | None,
    ) -> None:
        """Apply `model` to `graph`. `is_present` masks the entities that may be proposed."""
        self.model, self.table, self.graph = model, model.base.table, graph
        self.known_answers, self.is_present = known_answers, is_present
        self.featurizer = Featurizer(model.base, graph, named_graph)

    def score_candidates(
        self,
        anchors: Ints,
        relations: Ints,
        *,
        min_candidates: int = 0,
        allowed: Bools | None = None,
    ) -> tuple[Ints, Floats]:
        """Return the candidates and their log-odds, of shape (queries, candidates).

        Padding is -1, with log-odds of -inf. `allowed` optionally masks the entities further.
        """
        is_allowed = self.is_present if allowed is None else self.is_present & allowed
        candidates, _ = self.featurizer.select_candidates(
            anchors,
            relations,
            [self.known_answers.find_answers(anchors, relations)],
            ~is_allowed,
            embedding_count=max(EMBEDDING_CANDIDATE_COUNT, min_candidates),
        )
        return candidates, self._rerank_candidates(anchors, relations, candidates)

    def score_all(self, anchors: Ints, relations: Ints) -> Floats:
        """Order all entities: known answers, reranked candidates, then the rest by embedding."""
        known = self.known_answers.find_answers(anchors, relations)
        candidates, scores = self.featurizer.select_candidates(anchors, relations, [known])
        log_odds = self._rerank_candidates(anchors, relations, candidates)
        return promote_candidates(scores, candidates, log_odds, known)

    def predict_probabilities(self, triples: Ints) -> Floats:
        """Return the probability that each of `triples`, of shape (triples, 3), is a missing fact.

        It uses float64 and a fixed query direction, so that it does not depend on the batch.
        """

        def score_block(block: Ints) -> Floats:
            features = self.featurizer.compute_triple_features(block).astype(np.float64)
            return self.model.ranker.predict_log_odds(features, block[:, 1])[:, 0]

        log_odds = np.empty(len(triples))
        if len(triples):
            order = np.argsort(triples[:, 1], kind="stable")
            log_odds[order] = np.concatenate(map_blocks(score_block, triples[order]))
        return self.model.curve.to_probability(log_odds)

    def _rerank_candidates(self, anchors: Ints, relations: Ints, candidates: Ints) -> Floats:
        features = self.featurizer.compute_features(anchors, relations, candidates)
        undirected = relations % len(self.table.relations)
        log_odds = self.model.ranker.predict_log_odds(features, undirected)
        return np.where(candidates >= 0, log_odds, -np.inf)


def promote_candidates(
    scores: Floats, candidates: Ints, log_odds: Floats, known: tuple[Ints, Ints]
) -> Floats:
    """Raise the candidates above all other entities, and the known answers above the candidates.

    Args:
        scores: Shape (queries, entities). Modified in place, and returned.
        candidates: Shape (queries, candidates), padded with -1.
        log_odds: Shape (queries, candidates). It orders the candidates.
        known: The query rows and the entities of the known answers.
    """
    known_rows, _ = known
    scores[known] = 0
    ceilings = np.abs(scores).max(axis=1) + 1
    rows, slots = np.nonzero(candidates >= 0)
    # Integer multiples keep the candidates' order exact, at any scale of the scores.
    lower_counts = (log_odds[:, :, None] > log_odds[:, None, :]).sum(axis=2)
    scores[rows, candidates[rows, slots]] = ceilings[rows] * (1 + lower_counts[rows, slots])
    scores[known] = ceilings[known_rows] * (2 + candidates.shape[1])
    return scores
