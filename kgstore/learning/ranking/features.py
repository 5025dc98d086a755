"""Candidate selection for queries, and the features that the ranker scores candidates by."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, build_queries, invert_relations
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.ranking import feature_columns as columns
from kgstore.learning.ranking.base_model import BaseModel
from kgstore.learning.ranking.candidate_kernel import fill_candidates
from kgstore.learning.ranking.feature_columns import locate_side_columns
from kgstore.learning.ranking.feature_index import FeatureIndex, FeatureScratch
from kgstore.learning.ranking.feature_kernels import fill_graph_features
from kgstore.learning.rules.listing import RuleCatalog
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.syntax import CountedRule

EMBEDDING_CANDIDATE_COUNT = 88
RULE_CANDIDATE_COUNT = 36
_QUERIES_PER_GATHER = 4  # so that their candidates' vectors stay in the CPU cache


def _build_log_scales() -> Floats:
    """Return `scale` for each column that is transformed to log(1 + scale * value), else 0."""
    scales = np.zeros(columns.FEATURE_COUNT, np.float32)
    scales[: columns.PATH_COUNT_BY_LENGTH] = 100
    scales[columns.PATH_COUNT_BY_LENGTH : columns.COSINE_SIMILARITY] = 1
    scales[[columns.PATH_CONFIDENCE_SUM, columns.RESOURCE_ALLOCATION]] = 100
    scales[locate_side_columns(*columns.WALK_COLUMNS)] = 1000
    scales[locate_side_columns(*columns.CONSTANT_CONFIDENCE_COLUMNS)] = 20
    scales[locate_side_columns(*columns.PATH_PCA_COLUMNS, columns.COOCCURRENCE_MIN)] = 100
    count_columns = locate_side_columns(
        columns.CONSTANT_RULE_COUNT,
        columns.ANSWER_COUNT,
        columns.INVERSE_ANSWER_COUNT,
        columns.ANCHOR_DEGREE,
    )
    scales[count_columns] = 1
    return scales


_LOG_SCALES = _build_log_scales()


class Featurizer:
    """Applies a base model to one graph.

    `anchors` and `relations` have shape (queries,), and the relations are directed. The methods
    are fastest when equal relations are adjacent.
    """

    def __init__(
        self, base: BaseModel, graph: Adjacency, named_graph: NamedGraph | None = None
    ) -> None:
        """Index `base` for `graph`. Conjunctive rules apply only with a `named_graph`."""
        self.table, self.graph, self.path_rules = base.table, graph, base.path_rules
        self.index = FeatureIndex.from_model(base, graph)
        self._named_graph, self._conjunctive_rules = named_graph, base.conjunctive_rules
        self._degrees = graph.degrees
        query_counts = np.bincount(graph.relation, minlength=graph.directed_count)
        answer_counts = np.bincount(graph.relation, graph.answer_counts, graph.directed_count)
        fan_outs = (answer_counts + 1) / (query_counts + 1)
        self._relation_features = np.log([fan_outs, query_counts + 1]).T

    @cached_property
    def rule_book(self) -> RuleCatalog:
        """The model's rules, for listing and for explanations."""
        index = self.index
        return RuleCatalog(self.graph, self.path_rules, index.path_index, index.constant_rules)

    def select_candidates(
        self,
        anchors: Ints,
        relations: Ints,
        excluded_answers: Iterable[tuple[Ints, Ints]],
        excluded_entities: Bools | Ints | None = None,
        *,
        embedding_count: int = EMBEDDING_CANDIDATE_COUNT,
        rule_count: int = RULE_CANDIDATE_COUNT,
    ) -> tuple[Ints, Floats]:
        """Select the top entities by embedding score, and the top others by path rules.

        Args:
            anchors: The queries' entities.
            relations: The queries' directed relations.
            excluded_answers: Pairs of arrays (query rows, entities) that must not be selected.
            excluded_entities: A mask or indices of the entities that no query may select.
            embedding_count: The number of candidates to select by embedding score.
            rule_count: The number of candidates to select by path rules.

        Returns:
            The candidates, of shape (queries, candidates) and padded with -1, and the embedding
            scores, of shape (queries, entities) and -inf where excluded.
        """
        scores = self.table.score_all(anchors, relations)
        for rows, entities in excluded_answers:
            scores[rows, entities] = -np.inf
        if excluded_entities is not None:
            scores[:, excluded_entities] = -np.inf
        embedding_count = min(embedding_count, scores.shape[1])
        candidates = np.empty((len(anchors), embedding_count + rule_count), np.int32)
        fill_candidates(
            self.index,
            _to_kernel_array(anchors),
            _to_kernel_array(relations),
            scores,
            embedding_count,
            FeatureScratch.from_index(self.index),
            candidates,
        )
        return candidates, scores

    def compute_features(self, anchors: Ints, relations: Ints, candidates: Ints) -> Floats:
        """Return features of shape (queries, candidates, features); see `feature_columns`."""
        anchors, relations = _to_kernel_array(anchors), _to_kernel_array(relations)
        candidates = np.array(candidates, np.int32, order="C")
        features = np.zeros((*candidates.shape, columns.FEATURE_COUNT), np.float32)
        scratch = FeatureScratch.from_index(self.index)
        fill_graph_features(self.index, anchors, relations, candidates, scratch, features)
        self._add_conjunctive_rules(anchors, relations, candidates, features)
        logarithms = np.log(1 + np.maximum(features * _LOG_SCALES, 0))
        np.copyto(features, logarithms, where=_LOG_SCALES > 0)
        self._fill_embedding_features(anchors, relations, candidates, features)
        return features

    def compute_triple_features(self, triples: Ints) -> Floats:
        """Return features of shape (triples, 1, features), searching from the lower-degree end."""
        queries = build_queries(triples, self.graph.directed_count // 2)
        tail_queries, head_queries = np.split(queries, 2)
        use_head_query = self._degrees[tail_queries[:, :1]] > self._degrees[head_queries[:, :1]]
        queries = np.where(use_head_query, head_queries, tail_queries)
        order = np.argsort(queries[:, 1], kind="stable")
        features = self.compute_features(queries[order, 0], queries[order, 1], queries[order, 2:])
        return features[np.argsort(order)]

    def match_conjunctive_rules(self, triple: Ints) -> list[CountedRule]:
        """Return the conjunctive rules that predict `triple`, of shape (3,)."""
        if self._named_graph is None:
            return []
        relation_name = self._named_graph.relations[triple[1]]
        return [
            counted
            for counted in self._conjunctive_rules
            if counted.rule.head.steps[0].relation == relation_name
            and len(
                self._named_graph.find_satisfying_rows(counted.rule.body, triple[:1], triple[2:])
            )
        ]

    def _fill_embedding_features(
        self, anchors: Ints, relations: Ints, candidates: Ints, features: Floats
    ) -> None:
        """Fill the side features that depend on embedding scores or on the relation alone."""
        table, mean_answers = self.table, self.index.statistics.mean_answer_vectors
        score_pairs = table.model.comparison.score_pairs
        inverses = invert_relations(relations, self.graph.directed_count)
        query_vectors = table.queries(table.entities[anchors], relations)
        # Scored against a candidate, these give: its score as the answer to the query; the
        # anchor's score as the answer to its inverse query; and the mean answer's score as that.
        probes = np.stack(
            [
                query_vectors,
                table.reverse_queries(table.entities[anchors], relations),
                table.reverse_queries(mean_answers[inverses], relations),
            ]
        )[:, :, None, :]
        blocks = []
        for start in range(0, len(anchors), _QUERIES_PER_GATHER):
            rows = slice(start, start + _QUERIES_PER_GATHER)
            blocks.append(score_pairs(probes[:, rows], table.entities[candidates[rows]]))
        query_scores, inverse_scores, inverse_baselines = np.concatenate(blocks, axis=1)
        query_baselines = score_pairs(query_vectors, mean_answers[relations])[:, None]
        query_margins = query_scores - query_baselines
        inverse_margins = inverse_scores - inverse_baselines

        is_head_query = (relations > inverses)[:, None]
        tail_offset, head_offset = columns.SIDE_OFFSETS
        for offset, is_inverse in ((tail_offset, is_head_query), (head_offset, ~is_head_query)):
            side = features[:, :, offset:]
            scores = np.where(is_inverse, inverse_scores, query_scores)
            side[..., columns.EMBEDDING_SCORE] = scores
            side[..., columns.MARGIN_OVER_MEAN_ANSWER] = np.where(
                is_inverse, inverse_margins, query_margins
            )
            side[..., columns.MARGIN_OVER_KNOWN_ANSWERS] += (
                scores * side[..., columns.HAS_KNOWN_ANSWERS]
            )
            side_relations = np.where(is_inverse, inverses[:, None], relations[:, None])
            relation_columns = slice(columns.RELATION_FAN_OUT, columns.RELATION_QUERY_COUNT + 1)
            side[..., relation_columns] = self._relation_features[side_relations]

    def _add_conjunctive_rules(
        self, anchors: Ints, relations: Ints, candidates: Ints, features: Floats
    ) -> None:
        """Insert the confidence of each matching conjunctive rule among those of the path rules."""
        graph = self._named_graph
        if graph is None or not self._conjunctive_rules:
            return
        is_head_query, undirected = np.divmod(relations, len(graph.relations))
        relation_by_name = {graph.relations[index]: index for index in np.unique(undirected)}
        for counted in self._conjunctive_rules:
            relation = relation_by_name.get(counted.rule.head.steps[0].relation)
            if relation is None:
                continue
            has_path = features[..., columns.PATH_RULE_COUNT] > 0
            rows, slots = np.nonzero((undirected == relation)[:, None] & has_path)
            pairs = np.stack([anchors[rows], candidates[rows, slots]])
            subjects, objects = np.where(is_head_query[rows], pairs[::-1], pairs)
            matches = graph.find_satisfying_rows(counted.rule.body, subjects, objects)
            for start in (columns.PATH_CONFIDENCE_TOP, columns.BUCKET_CONFIDENCE_TOP):
                cells = rows[matches], slots[matches], slice(start, start + columns.TOP_COUNT)
                confidences = np.insert(features[cells], 0, counted.confidence, axis=1)
                features[cells] = -np.sort(-confidences, axis=1)[:, : columns.TOP_COUNT]


def _to_kernel_array(indices: Ints) -> Ints:
    """Copy to a contiguous int64 array, so that each kernel is compiled for one signature."""
    return np.array(indices, np.int64)
