"""Training a classifier: its features, its network, its calibration and its rules."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from kgstore.arrays import Floats, Ints
from kgstore.errors import NotEnoughDataError
from kgstore.learning.classification.classifier import Classifier, TypeSettings
from kgstore.learning.classification.features import FeatureOccurrences, FeatureSpace
from kgstore.learning.classification.network import HIDDEN_SIZE, convert_logits, train_network
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.refinement import get_dense_column, select_conditions
from kgstore.learning.rules.syntax import SMOOTHING_TRIES, CountedRule, LogicRule
from kgstore.parameters import format_parameter

logger = logging.getLogger(__name__)

_MAX_EXAMPLES = 60_000
_MAX_WEIGHTS = 16_000_000
_MAX_EXAMPLES_FOR_SINGLETON_FEATURES = 1000
_MAX_MEAN_EXCLUSIVE_TYPES = 1.1
_FOLD_COUNT = 5
_MIN_FOLD_SIZE = 4
_MAX_FOLD_SIZE = 5000
_TARGET_CALIBRATION_EXAMPLES = 400
_INVERSE_TEMPERATURE_BOUNDS = (0.1, 4)
_MIN_PROBABILITY = 1e-6
_MAX_RECURSIVE_RULES_PER_TYPE = 4
_MAX_MISS_FRACTION = 0.05
_MAX_LABELS_FOR_SINGLE_HIT = 6
_MAX_REFINED_TYPES = 200


def train_classifier(
    graph: NamedGraph, settings: TypeSettings, banned: Sequence[LogicRule] = ()
) -> Classifier:
    """Train on the types in `graph`, without the features that are bodies of `banned` type rules.

    Raises:
        NotEnoughDataError: The examples have no types, or all have the same one.
    """
    examples = _select_examples(graph, settings, np.random.default_rng(settings.seed))
    labels = graph.type_matrix[examples]
    type_counts = labels.sum(axis=0)
    if not labels.nnz or (np.count_nonzero(type_counts) < 2 and labels.nnz == len(examples)):
        raise NotEnoughDataError(
            "learning types needs entities of two types that have facts, or of one type with "
            f"{format_parameter('closed_world', True)}; import them with "
            f"{format_parameter('types')}"
        )
    feature_space = _build_feature_space(graph, banned)
    occurrences = feature_space.extract_features(graph, examples)
    feature_keys = _select_features(occurrences, len(examples), len(graph.types))
    logger.info("Training types on %d examples and %d features", len(examples), len(feature_keys))
    inputs = occurrences.to_inputs(feature_keys, len(examples))
    exclusive = not settings.closed_world and labels.nnz <= _MAX_MEAN_EXCLUSIVE_TYPES * len(
        examples
    )
    indicators = (inputs[:, :-1] > 0).astype(np.float32)
    classifier = Classifier(
        feature_space=feature_space,
        feature_keys=feature_keys,
        tries=indicators.sum(axis=0).astype(np.int64),
        hits=(indicators.T @ labels).tocsr(),
        network=train_network(inputs, labels, exclusive=exclusive, seed=settings.seed),
        inverse_temperature=_fit_inverse_temperature(inputs, labels, exclusive, settings.seed),
        exclusive=exclusive,
        closed_world=settings.closed_world,
        recursive_rules=[],
        conjunctive_rules=[],
        examples=[graph.entities[entity] for entity in examples],
    )
    classifier.recursive_rules = list(_find_recursive_rules(classifier, type_counts))
    classifier.conjunctive_rules = list(_find_conjunctive_rules(classifier, indicators, labels))
    return classifier


def _select_examples(graph: NamedGraph, settings: TypeSettings, rng: np.random.Generator) -> Ints:
    """Return the entities to train on, shuffled."""
    is_typed, shots = graph.is_typed, settings.shots
    has_facts = graph.adjacency.degrees > 0
    examples = rng.permutation(np.flatnonzero(has_facts & (is_typed | settings.closed_world)))
    if shots is not None and shots < 1:
        examples = examples[: round(shots * len(examples))]
    elif shots is not None:
        by_type = graph.type_matrix[examples].tocsc()
        ranks = np.arange(by_type.nnz) - np.repeat(by_type.indptr[:-1], np.diff(by_type.indptr))
        negative_rows = np.flatnonzero(~is_typed[examples])[: int(shots)]
        examples = examples[np.union1d(by_type.indices[ranks < shots], negative_rows)]
    return rng.permutation(examples)[:_MAX_EXAMPLES]


def _build_feature_space(graph: NamedGraph, banned: Sequence[LogicRule]) -> FeatureSpace:
    feature_space = FeatureSpace.from_graph(graph)
    conditions = [rule.body[0] for rule in banned if rule.head.type and len(rule.body) == 1]
    banned_keys = [key for key in map(feature_space.encode_condition, conditions) if key]
    return feature_space._replace(banned_keys=banned_keys)


def _select_features(occurrences: FeatureOccurrences, example_count: int, type_count: int) -> Ints:
    """Return the sorted keys of the most frequent features, within the limit on weights."""
    keys, columns = np.unique(occurrences.keys, return_inverse=True)
    distinct_cells = np.unique(occurrences.rows * len(keys) + columns)
    frequencies = np.bincount(distinct_cells % max(1, len(keys)), minlength=len(keys))
    frequent = np.argsort(-frequencies, kind="stable")[: _MAX_WEIGHTS // (HIDDEN_SIZE + type_count)]
    min_frequency = 2 if example_count > _MAX_EXAMPLES_FOR_SINGLETON_FEATURES else 1
    return keys[np.sort(frequent[frequencies[frequent] >= min_frequency])]


def _fit_inverse_temperature(inputs: Any, labels: Any, exclusive: bool, seed: int) -> float:
    """Fit the factor on the logits by cross-validation, using only as many folds as it needs."""
    example_count = inputs.shape[0]
    if example_count < _MIN_FOLD_SIZE * _FOLD_COUNT:
        return 1.0
    folds = np.arange(example_count) % _FOLD_COUNT
    fold_logits, fold_labels = [], []
    for fold in range(_FOLD_COUNT):
        if fold * example_count >= _FOLD_COUNT * _TARGET_CALIBRATION_EXAMPLES:
            break
        training = np.flatnonzero(folds != fold)
        held_out = np.flatnonzero(folds == fold)[:_MAX_FOLD_SIZE]
        network = train_network(inputs[training], labels[training], exclusive=exclusive, seed=seed)
        fold_logits.append(network.compute_logits(inputs[held_out]))
        fold_labels.append(labels[held_out].toarray())
    logits, targets = np.concatenate(fold_logits), np.concatenate(fold_labels)

    def compute_loss(factor: float) -> float:
        """Return the cross-entropy, plus a log-normal prior on `factor`."""
        probabilities = convert_logits(factor * logits, exclusive=exclusive)
        probabilities = probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        negative_terms = 0 if exclusive else (1 - targets) * np.log1p(-probabilities)
        log_likelihood = (targets * np.log(probabilities) + negative_terms).sum()
        return float(-log_likelihood + np.log(factor) ** 2)

    bounds = _INVERSE_TEMPERATURE_BOUNDS
    return float(minimize_scalar(compute_loss, bounds=bounds, options={"xatol": 0.01}).x)


def _find_recursive_rules(classifier: Classifier, type_counts: Floats) -> Iterator[CountedRule]:
    """Yield the rules that end at a type, rarely miss, and cover half of their type's examples."""
    hits = classifier.hits.tocoo()
    features, types = hits.row, hits.col
    keys, tries = classifier.feature_keys[features], classifier.tries[features]
    # In a closed world, the first entity beyond the typed ones counts as a miss.
    max_misses = np.maximum(1 if classifier.closed_world else 0, _MAX_MISS_FRACTION * tries)
    allows_single_hit = (type_counts > 1) & (type_counts.sum() <= _MAX_LABELS_FOR_SINGLE_HIT)
    min_hits = np.maximum(np.where(allows_single_hit, 1, 2), type_counts / 2)
    is_selected = (hits.data >= min_hits[types]) & (tries - hits.data <= max_misses)
    is_selected &= (keys >= 0) & classifier.feature_space.has_type_end(keys)
    for type_index in np.unique(types[is_selected]):
        type_features = np.sort(features[is_selected & (types == type_index)])
        for feature in type_features[:_MAX_RECURSIVE_RULES_PER_TYPE]:
            yield classifier.build_rule(feature, type_index)


def _find_conjunctive_rules(
    classifier: Classifier, indicators: Any, labels: Any
) -> Iterator[CountedRule]:
    """Yield the best rule of each frequent type, if further conditions improve it.

    `indicators`, of shape (examples, features), and `labels`, (examples, types), are sparse.
    """
    features = np.flatnonzero(classifier.feature_keys >= 0)  # Wildcards are not conditions.
    if not len(features):
        return
    indicators, hits = indicators[:, features], classifier.hits[features].tocsc()
    smoothed_tries = classifier.tries[features] + SMOOTHING_TRIES
    for type_index in np.argsort(-labels.sum(axis=0), kind="stable")[:_MAX_REFINED_TYPES]:
        best_column = int((get_dense_column(hits, type_index) ** 2 / smoothed_tries).argmax())
        rule = classifier.build_rule(features[best_column], type_index).rule
        cases = np.flatnonzero(indicators @ (np.arange(len(features)) == best_column))
        case_indicators = indicators[cases]
        is_hit = get_dense_column(labels[cases], type_index) > 0
        satisfies_body = np.ones(len(cases), bool)
        for column, negated in select_conditions(case_indicators, is_hit):
            key = int(classifier.feature_keys[features[column]])
            condition = classifier.feature_space.decode_key(key)._replace(negated=negated)
            rule = rule._replace(body=(*rule.body, condition))
            satisfies_body &= (get_dense_column(case_indicators, column) > 0) != negated
        if len(rule.body) > 1:
            yield CountedRule(rule, int(is_hit[satisfies_body].sum()), int(satisfies_body.sum()))
