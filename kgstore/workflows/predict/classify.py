"""The `classify` command."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from kgstore.errors import NotEnoughDataError
from kgstore.learning.classification.classifier import Classifier, TypeSettings
from kgstore.learning.classification.training import train_classifier
from kgstore.learning.classification.type_predictor import TypePredictor
from kgstore.learning.graph.vocabulary import UNKNOWN
from kgstore.learning.rules.syntax import CountedRule
from kgstore.readers.names import resolve_user_name
from kgstore.records import Classified
from kgstore.serving.rule_counter import format_counted_rule
from kgstore.serving.rule_overrides import read_rule_overrides
from kgstore.serving.titles import TitleCache
from kgstore.serving.typed_facts import TypedFacts
from kgstore.validation import validate_top

if TYPE_CHECKING:
    from kgstore.serving.model_cache import ModelCache


def classify_entities(
    cache: ModelCache, entity: str | None, *, top: int, settings: TypeSettings
) -> list[Classified]:
    """Return the `top` types of `entity` or, if it is None, of every untyped entity."""
    graph, top = cache.graph, validate_top(top)
    with graph.reading():
        facts, titles = TypedFacts.from_graph(graph), TitleCache(graph)
        classifier = get_or_train_classifier(cache, facts, settings)
        named_graph = facts.to_named_graph(classifier.relations, classifier.types)
        entity_index = facts.vocabulary.entity_index
        typed_entities = np.array(
            [entity_index.get(name, UNKNOWN) for name, _ in facts.type_pairs], int
        )
        targets = np.setdiff1d(
            np.flatnonzero(named_graph.adjacency.degrees), np.append(typed_entities, facts.literals)
        )
        if entity is not None:
            name = resolve_user_name(graph, "entity", entity)
            targets = np.array([entity_index.get(name, UNKNOWN)])
            if targets[0] == UNKNOWN or not named_graph.adjacency.degrees[targets[0]]:
                raise NotEnoughDataError(f"{name!r} is in no fact that the model can read")

        @functools.cache
        def format_reason(rule: CountedRule | None) -> str:
            return "No rule supports it." if rule is None else format_counted_rule(titles, rule)

        predictor = TypePredictor(classifier, named_graph, targets, read_rule_overrides(graph))
        rows = list(predictor.predict_top_types(top))
        entity_titles = titles.load_titles(
            "entity", {named_graph.entities[index] for index, *_ in rows}
        )
        results = []
        for index, type_index, probability, rule in rows:
            name, type_ = named_graph.entities[index], named_graph.types[type_index]
            type_title = titles.load_titles("type", [type_])[type_]
            results.append(
                Classified(
                    name, type_, probability, format_reason(rule), entity_titles[name], type_title
                )
            )
        return results


def get_or_train_classifier(
    cache: ModelCache, facts: TypedFacts, settings: TypeSettings
) -> Classifier:
    """Return the active model's classifier, or train one.

    The stored one is used if `settings` are the defaults and it has the graph's current relations
    and types.
    """
    if settings == TypeSettings() and (stored := cache.get_classifier()):
        current_names = {*facts.vocabulary.relations}, {type_ for _, type_ in facts.type_pairs}
        if ({*stored.relations}, {*stored.types}) == current_names:
            return stored
        settings = TypeSettings(stored.closed_world)
    return train_classifier(
        facts.to_named_graph(), settings, read_rule_overrides(cache.graph).banned
    )
