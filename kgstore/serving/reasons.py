"""Explaining a prediction by rules and their groundings, or by the embedding."""

import numpy as np

from kgstore.arrays import Ints
from kgstore.learning.rules.listing import Grounding
from kgstore.learning.rules.syntax import LogicRule
from kgstore.records import FiredRule, Titled
from kgstore.serving.active_model import ActiveModel
from kgstore.serving.rule_counter import format_counted_rule

_MIN_REASON_CONFIDENCE = 0.02
_GROUNDINGS_PER_RULE = 4  # The extra ones supply the facts of conjunctive rules.


def list_fired_rules(active_model: ActiveModel, triple: Ints, top: int) -> list[FiredRule]:
    """Return the `top` most confident rules that derive `triple`, with their supporting facts."""
    vocabulary = active_model.vocabulary
    groundings = {
        grounding.clause.to_rule(vocabulary.entities, vocabulary.relations): grounding
        for grounding in _find_groundings(active_model, triple, _GROUNDINGS_PER_RULE * top)
    }
    confidences = {rule: grounding.clause.confidence for rule, grounding in groundings.items()}
    for counted in active_model.predictor.featurizer.match_conjunctive_rules(triple):
        confidences[counted.rule] = counted.confidence

    def list_supporting_facts(rule: LogicRule) -> list[Titled]:
        """Return the facts of each condition that derives `triple` by itself."""
        facts = []
        for condition in rule.body:
            if grounding := groundings.get(LogicRule(rule.head, (condition,))):
                facts += grounding.facts
        triples = vocabulary.decode_triples(np.array(facts, int).reshape(-1, 3))
        return active_model.titles.add_titles(triples)

    return [
        FiredRule(
            **vars(active_model.rule_counter.describe_rule(rule)), facts=list_supporting_facts(rule)
        )
        for rule in sorted(confidences, key=lambda rule: -confidences[rule])[:top]
    ]


def explain_prediction(active_model: ActiveModel, triple: Ints) -> str:
    """Return one sentence on the best rule for `triple`, or else on the most similar known fact."""
    groundings = _find_groundings(active_model, triple, 1)
    confidence = groundings[0].clause.confidence if groundings else 0.0
    conjunctive_rules = active_model.predictor.featurizer.match_conjunctive_rules(triple)
    best_rule = max(conjunctive_rules, key=lambda counted: counted.confidence, default=None)
    if best_rule and best_rule.confidence > max(confidence, _MIN_REASON_CONFIDENCE):
        return format_counted_rule(active_model.titles, best_rule)
    if confidence >= _MIN_REASON_CONFIDENCE:
        return active_model.titles.format_grounding(groundings[0])
    return _explain_by_similarity(active_model, triple)


def _explain_by_similarity(active_model: ActiveModel, triple: Ints) -> str:
    """Cite the known fact that differs from `triple` in the entity with the nearest embedding."""
    subject, relation, object_ = triple.tolist()
    predictor, titles = active_model.predictor, active_model.titles
    relations = np.array([relation, relation + len(active_model.vocabulary.relations)])
    sides, answers = predictor.known_answers.find_answers(np.array([subject, object_]), relations)
    has_facts = active_model.has_facts[answers]
    sides, answers = sides[has_facts], answers[has_facts]
    if not len(answers):
        return "No strong rule applies; only the embedding suggests it."
    predicted_answers = np.array([object_, subject])[sides]
    vectors = predictor.featurizer.index.unit_vectors
    best = int(np.einsum("ij,ij->i", vectors[predicted_answers], vectors[answers]).argmax())
    neighbor = int(answers[best])
    fact = (neighbor, relation, object_) if sides[best] else (subject, relation, neighbor)
    return (
        f"{titles.format_fact(fact)}, and {titles.format_entity(int(predicted_answers[best]))} "
        f"is near {titles.format_entity(neighbor)} in the embedding."
    )


def _find_groundings(active_model: ActiveModel, triple: Ints, top: int) -> list[Grounding]:
    subject, relation, object_ = triple.tolist()
    catalog = active_model.predictor.featurizer.rule_book
    return catalog.find_groundings(subject, relation, object_, top)
