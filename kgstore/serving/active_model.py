"""A stored model joined to the current facts, verdicts and schema."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from kgstore.arrays import Bools, Floats, Ints, build_queries, find_sorted_indices
from kgstore.errors import NotEnoughDataError
from kgstore.learning.embeddings.unseen_entities import reindex_entities
from kgstore.learning.evaluation.ranks import split_into_blocks
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.graph.snapshot import FactArrays
from kgstore.learning.graph.vocabulary import UNKNOWN, Vocabulary, drop_unknown_triples
from kgstore.learning.ranking.constraints import ResidualMass
from kgstore.learning.ranking.predictor import LinkPredictor, TrainedModel
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.names import resolve_user_name
from kgstore.resolution.names import NameKind
from kgstore.serving.model_details import ModelDetails
from kgstore.serving.rule_counter import RuleCounter
from kgstore.serving.snapshots import read_constraints, read_literals, read_snapshot
from kgstore.serving.stored_models import StoredModel
from kgstore.serving.titles import FactFormatter
from kgstore.serving.typed_facts import TypedFacts, read_type_pairs
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.evidence import list_verdict_ids
from kgstore.storage.graph.facts import list_zero_probability_triples
from kgstore.storage.graph.sources import STATES_AFTER_CHANGE, SourceKind, list_sources

_SOURCE_KINDS_WITH_WEIGHTS = (SourceKind.FACTS, SourceKind.ATTACHED)


class ActiveModel:
    """A stored model over the graph at `revision`. Create and use it while reading the graph.

    Every array of triples has shape (triples, 3), in the indices of `vocabulary`.

    Attributes:
        vocabulary: The model's names, followed by the entities that were added since training.
        facts: The graph's facts whose relation the model has.
        external_triples: Validation facts from a file, which are true but not in the store.
        has_facts: Whether each entity is in `facts`.
    """

    def __init__(self, graph: Graph, model: StoredModel, revision: int) -> None:
        self._graph = graph
        self.model = model
        self.revision = revision
        self._details = ModelDetails.from_row(model.row)
        evidence_reader = EvidenceReader(graph)
        split, has_validation_file = model.split, self._details.has_validation_file
        validation_triples = split.validation.triples
        self.external_triples = (
            validation_triples if has_validation_file else validation_triples[:0]
        )
        if revision == model.row.revision:
            self.vocabulary = model.vocabulary
            stored_sets = [split.training] if has_validation_file else split
            self.facts = FactArrays._make(map(np.concatenate, zip(*stored_sets, strict=True)))
        else:
            self.vocabulary, self.facts = _read_current_facts(
                graph, model.vocabulary, evidence_reader.after.schema.inverses
            )
        entities = self.facts.triples[:, ::2].ravel()
        self.has_facts = np.bincount(entities, minlength=len(self.vocabulary.entities)) > 0
        self.literals = read_literals(graph, self.vocabulary)
        self.constraints = read_constraints(evidence_reader, self.vocabulary)
        self._residual_mass = ResidualMass(
            self.facts.triples, self.facts.weights, self.constraints.single_valued
        )
        evidence_reader.load_verdicts(list_verdict_ids(graph))
        self.schema = evidence_reader.after.schema
        self.verdicts = evidence_reader.after.verdicts
        self._mark_zero_probability_facts()
        self._keys_with_verdicts = self._compute_keys_with_verdicts()
        self.titles = FactFormatter(graph, self.vocabulary)

    @cached_property
    def predictor(self) -> LinkPredictor:
        return self.build_predictor(self.facts, self.external_triples)

    @cached_property
    def rule_counter(self) -> RuleCounter:
        closed_world = (self._details.settings or {}).get("closed_world", False)
        return RuleCounter(self._graph, closed_world=closed_world)

    def embed_unseen_entities(self, facts: FactArrays) -> TrainedModel:
        """Return the trained model, with vectors for new entities inferred from `facts`."""
        trained = self.model.trained
        trained_count, entity_count = len(self.model.vocabulary.entities), len(self.has_facts)
        if entity_count == trained_count:
            return trained
        rows = np.arange(entity_count)
        rows[trained_count:] = UNKNOWN
        queries = build_queries(facts.triples, len(self.vocabulary.relations))
        return trained.replace_table(reindex_entities(trained.base.table, rows, queries))

    def build_predictor(self, facts: FactArrays, external_triples: Ints) -> LinkPredictor:
        """Build a predictor over `facts`, for which `external_triples` are known answers too."""
        entity_count, relation_count = len(self.vocabulary.entities), len(self.vocabulary.relations)
        known_answers = KnownAnswers(
            np.concatenate([facts.triples, external_triples]), relation_count
        )
        adjacency = Adjacency.from_triples(
            facts.triples, facts.weights, entity_count, relation_count, self.literals
        )
        named_graph = None
        if rules := self.model.trained.base.conjunctive_rules:
            uses_types = any(condition.type for counted in rules for condition in counted.rule.body)
            type_pairs = self._type_pairs if uses_types else []
            typed_facts = TypedFacts(self.vocabulary, facts.triples, type_pairs, self.literals)
            named_graph = typed_facts.wrap_adjacency(adjacency)
        trained = self.embed_unseen_entities(facts)
        return LinkPredictor(trained, adjacency, known_answers, self.has_facts, named_graph)

    def encode_triples(self, triples: Iterable[tuple[str, str, str]]) -> Ints:
        """Convert names to indices. An entity that no longer has facts is `UNKNOWN`."""
        encoded = self.vocabulary.encode_triples(triples)
        entities = encoded[:, ::2]  # a view
        entities[~self.has_facts[entities]] = UNKNOWN
        return encoded

    def resolve_index(self, kind: NameKind, user_name: str) -> int:
        """Return the index of the entity or relation that `user_name` refers to.

        Raises:
            UnknownNameError: The store has no such name.
            NotEnoughDataError: The store has it, but the model cannot score it.
        """
        index = self._find_index(kind, user_name)
        if index is not None:
            return index
        name = resolve_user_name(self._graph, kind, user_name)
        index = self._find_index(kind, name)
        if index is not None:
            return index
        if kind == "entity":
            raise NotEnoughDataError(
                f"{name!r} is in no fact that the model can read, so it has no embedding"
            )
        raise NotEnoughDataError(
            f"the model has not seen the relation {name!r}; run `kgstore train`"
        )

    def is_possible(self, triples: Ints) -> Bools:
        """Return false for each triple that a verdict, a weight of 0 or the schema excludes."""
        forms = self._list_equivalent_forms(triples)
        may_have_verdict = np.zeros(len(triples), bool)
        for form in forms:
            keys = self._compute_subject_relation_keys(form)
            may_have_verdict |= find_sorted_indices(self._keys_with_verdicts, keys) >= 0
        is_possible = np.ones(len(triples), bool)
        is_possible[may_have_verdict] = [
            self.verdicts.get_verdict(*triple) is not False
            for triple in self.vocabulary.decode_triples(triples[may_have_verdict])
        ]
        for form in forms:
            is_possible &= self.constraints.has_valid_types(form)
            is_possible &= self._residual_mass.get_residuals(form) > 0
        return is_possible

    def predict_probabilities(self, triples: Ints) -> Floats:
        """Return each triple's probability, which its inverse triple has too.

        The candidate objects of a single-valued relation sum to at most the residual mass.
        """
        forms = self._list_equivalent_forms(triples)
        scales = np.min([self._compute_exclusivity_scales(form) for form in forms], axis=0)
        probabilities: Floats = self._predict_unscaled_probabilities(triples) * scales
        return probabilities

    def build_type_mask(self, user_name: str) -> Bools:
        """Return whether each entity has the type that `user_name` refers to."""
        type_name = resolve_user_name(self._graph, "type", user_name)
        mask = np.zeros(len(self.has_facts), bool)
        mask[self._entities_by_type.get(type_name, [])] = True
        return mask

    def _find_index(self, kind: NameKind, name: str) -> int | None:
        if kind != "entity":
            return self.vocabulary.relation_index.get(name)
        index = self.vocabulary.entity_index.get(name)
        return index if index is not None and self.has_facts[index] else None

    def _mark_zero_probability_facts(self) -> None:
        """Treat each fact that was given a weight of 0 as one with a false verdict."""
        sources = list_sources(self._graph, STATES_AFTER_CHANGE)
        if any(
            source.uncertain and source.kind in _SOURCE_KINDS_WITH_WEIGHTS for source in sources
        ):
            for subject, relation, object_ in list_zero_probability_triples(self._graph):
                self.verdicts.mark_false(subject, relation, object_)

    def _compute_keys_with_verdicts(self) -> Ints:
        """Return the sorted keys of the pairs of subject and relation that have any verdict."""
        triples = self.vocabulary.encode_triples(
            (subject, relation, subject) for subject, relation in self.verdicts.subject_relations
        )
        return np.sort(self._compute_subject_relation_keys(drop_unknown_triples(triples)))

    def _compute_subject_relation_keys(self, triples: Ints) -> Ints:
        return triples[:, 0].astype(np.int64) * len(self.vocabulary.relations) + triples[:, 1]

    def _list_equivalent_forms(self, triples: Ints) -> list[Ints]:
        """Return `triples` and, if any relation has an inverse, their inverse triples."""
        if not self.vocabulary.inverse_relations:
            return [triples]
        return [triples, self.vocabulary.invert_triples(triples)]

    def _predict_unscaled_probabilities(self, triples: Ints) -> Floats:
        return self.predictor.predict_probabilities(self.vocabulary.canonicalize_triples(triples))

    def _compute_exclusivity_scales(self, triples: Ints) -> Floats:
        """Return the scale that fits the candidates of each triple's query in the residual mass."""
        is_single_valued = self.constraints.single_valued[triples[:, 1]]
        queries, query_rows = np.unique(triples[is_single_valued, :2], axis=0, return_inverse=True)
        totals = np.zeros(len(queries))
        for block in split_into_blocks(np.arange(len(queries)), len(self.has_facts)):
            candidates, _ = self.predictor.score_candidates(*queries[block].T)
            rows, columns = np.nonzero(candidates >= 0)
            candidate_triples = np.column_stack([queries[block][rows], candidates[rows, columns]])
            probabilities = self._predict_unscaled_probabilities(candidate_triples)
            probabilities = probabilities * self.is_possible(candidate_triples)
            totals[block] = np.bincount(rows, probabilities, len(block))
        query_scales = np.minimum(
            1, self._residual_mass.get_residuals(queries) / totals.clip(1e-12)
        )
        scales = np.ones(len(triples))
        scales[is_single_valued] = query_scales[query_rows]
        return scales

    @cached_property
    def _type_pairs(self) -> list[tuple[str, str]]:
        with self._graph.reading():
            return read_type_pairs(self._graph)

    @cached_property
    def _entities_by_type(self) -> dict[str, list[int]]:
        entity_index = self.vocabulary.entity_index
        entities_by_type: dict[str, list[int]] = {}
        for name, type_name in self._type_pairs:
            if name in entity_index:
                entities_by_type.setdefault(type_name, []).append(entity_index[name])
        return entities_by_type


def _read_current_facts(
    graph: Graph, model_vocabulary: Vocabulary, inverse_relations: Mapping[str, str]
) -> tuple[Vocabulary, FactArrays]:
    """Return `model_vocabulary` with the new entities, and the facts of its relations."""
    graph_vocabulary, facts = read_snapshot(graph, inverse_relations)
    entities = model_vocabulary.append_entities(graph_vocabulary.entities).entities
    vocabulary = Vocabulary(entities, model_vocabulary.relations, inverse_relations)
    triples = vocabulary.reindex_triples(facts.triples, graph_vocabulary)
    return vocabulary, facts._replace(triples=triples).select_rows(triples[:, 1] != UNKNOWN)
