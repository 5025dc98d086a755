"""Removing from models the names, facts and rules that no remaining source supplies."""

from copy import replace
from functools import cached_property
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from kgstore.errors import NotEnoughDataError
from kgstore.evidence.serialization import to_json
from kgstore.learning.classification import artifacts as classifier_codec
from kgstore.learning.classification.classifier import TypeSettings
from kgstore.learning.classification.training import train_classifier
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.snapshot import FactArrays, Split, hash_triples
from kgstore.learning.graph.vocabulary import UNKNOWN, Vocabulary
from kgstore.learning.ranking.artifacts import encode_trained_model
from kgstore.learning.ranking.pruning import prune_model
from kgstore.learning.rules.overrides import RuleOverrides
from kgstore.learning.rules.syntax import LogicRule
from kgstore.materialization.changes import acquire_write_lock
from kgstore.scrubbing.model_sources import SOURCES_ARTIFACT, encode_live_sources
from kgstore.scrubbing.remaining_facts import RemainingFacts
from kgstore.serving.model_details import ModelDetails
from kgstore.serving.rule_overrides import read_rule_overrides
from kgstore.serving.snapshots import read_literals
from kgstore.serving.stored_models import StoredModel, assemble_model, count_model_contents
from kgstore.serving.typed_facts import TypedFacts, read_type_pairs
from kgstore.storage.graph.base import Graph
from kgstore.storage.sql.model_tables import (
    TYPE_ARTIFACT_PREFIX,
    ModelContent,
    ModelRow,
    ModelTables,
)


def save_model(graph: Graph, tables: ModelTables, row: ModelRow, content: ModelContent) -> ModelRow:
    """Store a new model, scrubbed of what was deleted since the revision that it read.

    Raises:
        NotEnoughDataError: If all of its training facts have been deleted.
    """
    with acquire_write_lock(graph, merge_buffered_samples=False):
        if graph.read_state().revision != row.revision:
            scrubbed = _ModelScrubber(graph).scrub_model(row, content)
            if scrubbed is None:
                raise NotEnoughDataError("all the training facts were deleted during training")
            row, content = scrubbed
        parts = {**content.parts, SOURCES_ARTIFACT: encode_live_sources(graph)}
        return tables.save_model(row, content._replace(parts=parts))


def scrub_models(
    graph: Graph, tables: ModelTables, rows: list[ModelRow]
) -> tuple[list[str], list[str]]:
    """Scrub stored models, and return the names of those pruned and of those deleted."""
    scrubber, pruned_names, deleted_names = _ModelScrubber(graph), [], []
    for row in rows:
        scrubbed = scrubber.scrub_model(row, tables.load_model(row, with_types=True))
        if scrubbed is None:
            tables.delete_model(row)
            deleted_names.append(row.name)
            continue
        new_row, new_content = scrubbed
        tables.update_model(new_row, new_content)
        if ModelDetails.from_row(new_row).prune_count != ModelDetails.from_row(row).prune_count:
            pruned_names.append(row.name)
    return pruned_names, deleted_names


class _ModelScrubber:
    """Scrubs models against one reading of the remaining facts, types and rule overrides."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._remaining = RemainingFacts(graph)
        self._overrides = read_rule_overrides(graph)
        self._classifiers: dict[TypeSettings, dict[str, NDArray[Any]]] = {}

    def scrub_model(
        self, row: ModelRow, content: ModelContent
    ) -> tuple[ModelRow, ModelContent] | None:
        """Return the scrubbed model, or None if no training fact remains."""
        pruned = self._prune_model(assemble_model(row, content), content)
        if pruned is None:
            return None
        row, pruned_content = pruned
        parts = {
            name: artifact
            for name, artifact in pruned_content.parts.items()
            if not name.startswith((TYPE_ARTIFACT_PREFIX, SOURCES_ARTIFACT))
        }
        details = ModelDetails.from_row(row)
        details = replace(details, scrub_count=details.scrub_count + 1)
        if any(name.startswith(TYPE_ARTIFACT_PREFIX) for name in content.parts):
            classifier = self._relearn_classifier(row)
            type_count = (
                len({type_ for _, type_ in self._typed_facts.type_pairs}) if classifier else 0
            )
            details = replace(details, summary=details.summary | {"types": type_count})
            parts |= classifier
        return row._replace(details=details.to_stored()), pruned_content._replace(parts=parts)

    def _prune_model(
        self, model: StoredModel, content: ModelContent
    ) -> tuple[ModelRow, ModelContent] | None:
        """Drop deleted facts, names and rules from the link predictor; None if no fact remains."""
        details, old_vocabulary = ModelDetails.from_row(model.row), model.vocabulary
        split = self._read_remaining_split(model)
        if not len(split.training.triples):
            return None
        inverse_relations = dict(
            old_vocabulary.inverse_relations.items() & self._remaining.inverse_relations.items()
        )
        overrides, withdrawn_rules = self._filter_overrides(model.row)
        fact_pairs = zip(split, model.split, strict=True)
        if (
            all(np.array_equal(new.weights, old.weights) for new, old in fact_pairs)
            and self._remaining.contains_names(old_vocabulary)
            and inverse_relations == old_vocabulary.inverse_relations
            and to_json(overrides) == _get_overrides_json(model.row)
            and self._has_remaining_types(model)
            and not len(model.inherited_hashes)
        ):
            return model.row, content

        # A name with no training fact left has a vector that was learned from deleted facts only.
        entity_rows = np.unique(split.training.triples[:, ::2])
        relation_rows = np.unique(split.training.triples[:, 1])
        vocabulary = Vocabulary(
            [old_vocabulary.entities[index] for index in entity_rows],
            [old_vocabulary.relations[index] for index in relation_rows],
            inverse_relations,
        )
        old_counts, new_counts = (
            np.bincount(facts.triples[:, 1])[relation_rows]
            for facts in (model.split.training, split.training)
        )
        split = Split._make(_reindex_facts(facts, old_vocabulary, vocabulary) for facts in split)
        training, literals = split.training, read_literals(self._graph, vocabulary)
        adjacency = Adjacency.from_triples(
            training.triples, training.weights, len(entity_rows), len(relation_rows), literals
        )
        graph = TypedFacts(vocabulary, training.triples, self._type_pairs, literals).wrap_adjacency(
            adjacency
        )
        pruned_model = prune_model(
            model.trained,
            graph,
            entity_rows,
            relation_rows,
            old_counts - new_counts,
            overrides,
            withdrawn_rules,
        )
        details = replace(
            details,
            summary=details.summary | count_model_contents(pruned_model.base, vocabulary, split),
            inverse_relations=vocabulary.inverse_relations,
            rule_overrides_json=to_json(overrides),
            prune_count=details.prune_count + 1,
        )
        table = pruned_model.base.table
        return model.row._replace(details=details.to_stored()), ModelContent(
            vocabulary.entities,
            vocabulary.relations,
            table.entities,
            table.relations,
            table.reciprocals,
            encode_trained_model(pruned_model, split),
        )

    def _read_remaining_split(self, model: StoredModel) -> Split:
        """Return the model's facts that are still stored, with their current probabilities."""

        def reweight_facts(facts: FactArrays) -> FactArrays:
            weights = self._remaining.get_probabilities(model.vocabulary, facts.triples)
            return facts._replace(weights=weights.astype(np.float32)).select_rows(
                ~np.isnan(weights)
            )

        split = Split._make(map(reweight_facts, model.split))
        if ModelDetails.from_row(model.row).has_validation_file:
            return split._replace(validation=model.split.validation)
        return split

    def _filter_overrides(self, row: ModelRow) -> tuple[RuleOverrides, list[LogicRule]]:
        """Return the model's rule overrides that are still stored, and its other added rules."""
        added, banned = (
            [LogicRule.from_json(rule) for rule in rules]
            for rules in orjson.loads(_get_overrides_json(row))
        )
        overrides = RuleOverrides(
            [rule for rule in added if any(map(rule.is_equivalent, self._overrides.added))],
            [rule for rule in banned if any(map(rule.is_equivalent, self._overrides.banned))],
        )
        return overrides, [rule for rule in added if rule not in overrides.added]

    def _has_remaining_types(self, model: StoredModel) -> bool:
        rules = (counted.rule for counted in model.trained.base.conjunctive_rules)
        types = {condition.type for rule in rules for condition in rule.body} - {None}
        return not types or types <= {type_ for _, type_ in self._type_pairs}

    def _relearn_classifier(self, row: ModelRow) -> dict[str, NDArray[Any]]:
        """Train a classifier on the graph, and return its artifacts; none if types are too few."""
        stored = ModelDetails.from_row(row).settings or {}
        settings = TypeSettings(
            stored.get("closed_world", False), stored.get("shots"), stored.get("seed", 0)
        )
        if settings not in self._classifiers:
            try:
                classifier = train_classifier(
                    self._typed_facts.to_named_graph(), settings, self._overrides.banned
                )
                parts = classifier_codec.to_artifacts(classifier)
            except NotEnoughDataError:
                parts = {}
            self._classifiers[settings] = {
                TYPE_ARTIFACT_PREFIX + name: artifact for name, artifact in parts.items()
            }
        return self._classifiers[settings]

    @cached_property
    def _type_pairs(self) -> list[tuple[str, str]]:
        return read_type_pairs(self._graph)

    @cached_property
    def _typed_facts(self) -> TypedFacts:
        return TypedFacts.from_graph(self._graph)


def _reindex_facts(
    facts: FactArrays, old_vocabulary: Vocabulary, vocabulary: Vocabulary
) -> FactArrays:
    """Index `facts` by `vocabulary`, dropping those with a name that it lacks."""
    triples = vocabulary.reindex_triples(facts.triples, old_vocabulary)
    is_known = (triples != UNKNOWN).all(axis=1)
    triples = triples[is_known].astype(np.int32)
    return FactArrays(triples, facts.weights[is_known], hash_triples(vocabulary, triples))


def _get_overrides_json(row: ModelRow) -> str:
    return ModelDetails.from_row(row).rule_overrides_json or to_json(RuleOverrides())
