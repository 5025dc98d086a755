"""A regularized logistic model of a fact's context features, with effects for each relation."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from kgstore.arrays import Floats, sigmoid
from kgstore.calibration.context_features import Features, compute_features
from kgstore.calibration.feature_keys import (
    CONFIDENCE,
    ENTITIES_IN_PASSAGE,
    INTERCEPT,
    MARGINAL,
    OBJECT_INTERCEPT,
    PLAUSIBILITY,
    SIGNALS,
    SOURCE_PREFIX,
)
from kgstore.calibration.feature_labels import get_feature_label
from kgstore.calibration.logistic import minimize_log_loss
from kgstore.evidence.fact_evidence import FactEvidence, SchemaContext
from kgstore.resolution.names import NameKind

_AUDIT_FEATURES = (PLAUSIBILITY, *SIGNALS)
"""Their effects need not be linear or monotonic, so each has a hinge at every quartile."""

# The Gaussian priors on the weights.
_PRIOR_MEANS = {MARGINAL: 0.6, CONFIDENCE: 0.8, PLAUSIBILITY: 0.5, ENTITIES_IN_PASSAGE: 0.3}
"""Every other weight has a prior mean of 0."""
_INTERCEPT_PRIOR_SCALE = 3.0
_DEFAULT_PRIOR_SCALE = 0.35
_OBJECT_PRIOR_SCALE = 0.7
_RELATION_PRIOR_SCALES = {
    INTERCEPT: 1.0,
    **dict.fromkeys((MARGINAL, CONFIDENCE, *_AUDIT_FEATURES), 0.3),
}
"""Only these features have a weight for each relation."""

_MIN_ROWS_PER_RELATION = 2
_MIN_ROWS_PER_OBJECT = 3
_STORED_DECIMALS = 6
_KNOT_DECIMALS = 3

type _Column = tuple[str | None, str]
"""A relation, or None for a weight that all relations share, and a term."""


class FeatureRow(NamedTuple):
    """The input of a context model for one fact."""

    relation: str
    object: str
    features: Features

    @classmethod
    def from_evidence(cls, score_kind: str, evidence: FactEvidence, context: SchemaContext) -> Self:
        features = compute_features(score_kind, evidence, context)
        return cls(context.relation, context.object, features)


@dataclass(frozen=True)
class ContextModel:
    """A model whose log-odds is a weighted sum of terms.

    A term is the intercept, an object's intercept (`object|name`), a centered feature (its key),
    or a feature's excess over a knot (`key|knot`).
    """

    centers: dict[str, float]
    knots: dict[str, list[float]]
    weights: dict[str, float]
    weights_by_relation: dict[str, dict[str, float]]
    """Added to `weights`. They include the intercepts of a relation's frequent objects."""

    def compute_log_odds(self, row: FeatureRow) -> float:
        shared_weights = self.weights
        relation_weights = self.weights_by_relation.get(row.relation, {})
        return math.fsum(
            (shared_weights.get(term, 0) + relation_weights.get(term, 0)) * value
            for term, value in self.iter_terms(row)
        )

    def iter_names(self) -> Iterator[tuple[NameKind, str]]:
        """Yield the relations and objects that have specific weights."""
        for relation, weights in self.weights_by_relation.items():
            yield "relation", relation
            for term in weights:
                feature, _, name = term.partition("|")
                if feature == OBJECT_INTERCEPT:
                    yield "entity", name

    def iter_terms(self, row: FeatureRow) -> Iterator[tuple[str, float]]:
        """Yield the name and value of each term, skipping features that were not in training."""
        yield INTERCEPT, 1.0
        yield f"{OBJECT_INTERCEPT}|{row.object}", 1.0
        for feature, value in row.features.items():
            if feature in self.centers:
                yield feature, value - self.centers[feature]
                for knot in self.knots.get(feature, ()):
                    if value > knot:
                        yield f"{feature}|{knot}", value - knot


class DesignMatrix:
    """Feature rows as a sparse matrix with one column for each weight of a context model.

    A coefficient is a weight's distance from its prior mean, in units of its prior scale, so a
    ridge penalty of 1 gives the maximum a posteriori fit. `coefficients` have shape (columns,).
    Without `audited`, the audit's features are left out.
    """

    def __init__(self, rows: Sequence[FeatureRow], *, audited: bool) -> None:
        self._unfitted_model = _build_unfitted_model(rows, audited=audited)
        self._column_indices, terms = _build_term_matrix(self._unfitted_model, rows)
        self._prior_scales = np.array([_get_prior_scale(*key) for key in self._column_indices])
        self._prior_means = np.array(
            [
                0.0 if relation else _PRIOR_MEANS.get(term, 0)
                for relation, term in self._column_indices
            ]
        )
        # The intercept undoes the centering of the score, so that the prior follows the raw score.
        centers = self._unfitted_model.centers
        self._prior_means[self._column_indices[None, INTERCEPT]] = sum(
            _PRIOR_MEANS[feature] * centers.get(feature, 0) for feature in (MARGINAL, CONFIDENCE)
        )
        self.offsets: Floats = terms @ self._prior_means
        """The prior log-odds, of shape (rows,)."""
        self.matrix: Any = (terms * self._prior_scales).tocsr()
        """Of shape (rows, columns)."""

    def fit_coefficients(self, labels: Floats, weights: Floats) -> Floats:
        """Fit to `labels` and `weights`, of shape (rows,). Rows of weight 0 are ignored."""
        rows = np.flatnonzero(weights)
        return minimize_log_loss(
            self.matrix[rows], labels[rows], weights[rows], offsets=self.offsets[rows], ridge=1
        )

    def predict_probabilities(self, coefficients: Floats) -> Floats:
        """Return the probability of each row, of shape (rows,)."""
        return sigmoid(self.offsets + self.matrix @ coefficients)

    def build_model(self, coefficients: Floats) -> ContextModel:
        """Convert `coefficients` to a model that can be stored and applied to other facts."""
        model = replace(self._unfitted_model, weights={}, weights_by_relation={})
        weights = (self._prior_means + coefficients * self._prior_scales).round(_STORED_DECIMALS)
        for (relation, term), weight in zip(self._column_indices, weights.tolist(), strict=True):
            if relation is None:
                model.weights[term] = weight
            else:
                model.weights_by_relation.setdefault(relation, {})[term] = weight
        return model

    def compute_influences(self, coefficients: Floats) -> dict[str, float]:
        """Return the standard deviation of each feature's effect on the log-odds, by label.

        It is negated if the effect falls as the feature rises.
        """
        weights = self._prior_means / self._prior_scales + coefficients
        column_features = np.array([_get_feature(term) for _, term in self._column_indices])
        influences = {}
        for feature in dict.fromkeys(column_features.tolist()):
            effects = self.matrix @ (weights * (column_features == feature))
            sign = 1.0
            column_index = self._column_indices.get((None, feature))
            if column_index is not None and feature != INTERCEPT:
                values = self.matrix @ (np.arange(len(column_features)) == column_index)
                sign = np.sign(values @ (effects - effects.mean()))
            influences[get_feature_label(feature)] = float(sign * effects.std())
        return influences


def _build_term_matrix(
    model: ContextModel, rows: Sequence[FeatureRow]
) -> tuple[dict[_Column, int], Any]:
    """Return the index of each column, and the terms as a sparse array of shape (rows, columns)."""
    from scipy.sparse import csr_array

    relation_counts = Counter(row.relation for row in rows)
    object_counts = Counter((row.relation, row.object) for row in rows)
    column_indices: dict[_Column, int] = {(None, INTERCEPT): 0}
    row_starts, columns, values = [0], [], []
    for row in rows:
        is_frequent_relation = relation_counts[row.relation] >= _MIN_ROWS_PER_RELATION
        is_frequent_object = object_counts[row.relation, row.object] >= _MIN_ROWS_PER_OBJECT
        for term, value in model.iter_terms(row):
            feature = _get_feature(term)
            relations: tuple[str | None, ...] = (None,)
            if feature == OBJECT_INTERCEPT:
                relations = (row.relation,) if is_frequent_object else ()
            elif is_frequent_relation and feature in _RELATION_PRIOR_SCALES:
                relations = (None, row.relation)
            for relation in relations:
                columns.append(column_indices.setdefault((relation, term), len(column_indices)))
                values.append(value)
        row_starts.append(len(columns))
    shape = (len(rows), len(column_indices))
    return column_indices, csr_array((values, columns, row_starts), shape)


def _build_unfitted_model(rows: Sequence[FeatureRow], *, audited: bool) -> ContextModel:
    """Return a model with the centers and knots of `rows`, and no weights."""
    values_by_feature = defaultdict(list)
    for row in rows:
        for feature, value in row.features.items():
            if audited or feature not in _AUDIT_FEATURES:
                values_by_feature[feature].append(value)
    centers = {}
    for feature, values in sorted(values_by_feature.items()):
        if feature.startswith(SOURCE_PREFIX):
            centers[feature] = 0.0  # an indicator is 1 wherever it is present
        else:
            centers[feature] = round(math.fsum(values) / len(values), _STORED_DECIMALS)
    knots = {
        feature: _compute_knots(values_by_feature[feature])
        for feature in _AUDIT_FEATURES
        if feature in values_by_feature
    }
    return ContextModel(centers, knots, weights={}, weights_by_relation={})


def _compute_knots(values: list[float]) -> list[float]:
    """Return the distinct quartiles of `values`."""
    quartiles = np.quantile(values, [0.25, 0.5, 0.75]).round(_KNOT_DECIMALS)
    knots: list[float] = np.unique(quartiles).tolist()
    return knots


@lru_cache(maxsize=2**12)
def _get_feature(term: str) -> str:
    """Return the feature key of `term`. The name of a source or an LLM may contain `|` too."""
    prefix, _, _ = term.partition("|")
    return prefix if prefix in (OBJECT_INTERCEPT, *_AUDIT_FEATURES) else term


def _get_prior_scale(relation: str | None, term: str) -> float:
    if relation is None:
        return _INTERCEPT_PRIOR_SCALE if term == INTERCEPT else _DEFAULT_PRIOR_SCALE
    return _RELATION_PRIOR_SCALES.get(_get_feature(term), _OBJECT_PRIOR_SCALE)
