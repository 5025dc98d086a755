"""Serialization of a trained model as named arrays."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from kgstore.arrays import decode_json_array, encode_json_array
from kgstore.learning.embeddings.table import EmbeddingTable
from kgstore.learning.graph.snapshot import FactArrays, Split
from kgstore.learning.ranking.base_model import BaseModel, GraphStatistics
from kgstore.learning.ranking.odds import OddsCurve
from kgstore.learning.ranking.predictor import TrainedModel
from kgstore.learning.ranking.ranker import Ranker, RankerNetwork
from kgstore.learning.rules.constants import ConstantRules
from kgstore.learning.rules.paths import PathRules
from kgstore.learning.rules.syntax import CountedRule
from kgstore.stored_keys import StoredKeys

_PATH_KEYS = StoredKeys(PathRules, "head", "body", "hits", "tries", "given_relation", "per_walk")
_CONSTANT_KEYS = StoredKeys(
    ConstantRules, "question_key", "question_size", "first_rule", "body", "hits", "tries_given"
)
_STATISTICS_KEYS = StoredKeys(
    GraphStatistics,
    "known_score",
    "typical_answer",
    "first_companion",
    "companion",
    "given_companion",
)
_NETWORK_KEYS = StoredKeys(
    RankerNetwork,
    "first",
    "first_bias",
    "relation_bias",
    "second",
    "second_bias",
    "last",
    "linear",
    "relation_linear",
    "bias",
)
_CURVE_KEYS = StoredKeys(OddsCurve, "knots", "coefficients", "coverage", "tested")
_FACT_KEYS = StoredKeys(FactArrays, "triples", "weights", "draws")
_FEATURE_MEANS_KEY = "ranker.centre"
_FEATURE_SCALES_KEY = "ranker.scale"
_CONJUNCTIVE_RULES_KEY = "compounds"


def encode_trained_model(model: TrainedModel, split: Split) -> dict[str, NDArray[Any]]:
    """Return the model's arrays by artifact name, except the vectors, which have SQL tables."""
    return {
        _FEATURE_MEANS_KEY: model.ranker.feature_means,
        _FEATURE_SCALES_KEY: model.ranker.feature_scales,
        _CONJUNCTIVE_RULES_KEY: encode_json_array(model.base.conjunctive_rules),
        **_PATH_KEYS.encode(model.base.path_rules, "paths."),
        **_CONSTANT_KEYS.encode(model.base.constant_rules, "constants."),
        **_STATISTICS_KEYS.encode(model.base.statistics, "statistics."),
        **_NETWORK_KEYS.encode(model.ranker.networks, "networks."),
        **_CURVE_KEYS.encode(model.curve, "curve."),
        **_FACT_KEYS.encode(split.training, "training."),
        **_FACT_KEYS.encode(split.validation, "validation."),
        **_FACT_KEYS.encode(split.test, "test."),
    }


def decode_trained_model(
    table: EmbeddingTable, artifacts: Mapping[str, NDArray[Any]]
) -> tuple[TrainedModel, Split]:
    """Rebuild a model. An artifact that an earlier release did not store gets its default."""
    stored_rules = []
    if _CONJUNCTIVE_RULES_KEY in artifacts:
        stored_rules = decode_json_array(artifacts[_CONJUNCTIVE_RULES_KEY])
    base = BaseModel(
        table,
        _PATH_KEYS.decode(artifacts, "paths."),
        _CONSTANT_KEYS.decode(artifacts, "constants."),
        _STATISTICS_KEYS.decode(artifacts, "statistics."),
        [CountedRule.from_json(rule) for rule in stored_rules],
    )
    ranker = Ranker(
        artifacts[_FEATURE_MEANS_KEY],
        artifacts[_FEATURE_SCALES_KEY],
        _NETWORK_KEYS.decode(artifacts, "networks."),
    )
    split = Split(
        _FACT_KEYS.decode(artifacts, "training."),
        _FACT_KEYS.decode(artifacts, "validation."),
        _FACT_KEYS.decode(artifacts, "test."),
    )
    return TrainedModel(base, ranker, _CURVE_KEYS.decode(artifacts, "curve.")), split
