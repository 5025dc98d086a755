"""The options of `train`, and the keys under which a model stores them."""

import sys
from dataclasses import dataclass

from kgstore.errors import InputError
from kgstore.evidence.serialization import to_json
from kgstore.learning.embeddings.presets import get_embedding_model
from kgstore.learning.embeddings.trainer import Hyperparameters
from kgstore.learning.rules.overrides import RuleOverrides
from kgstore.parameters import format_parameter
from kgstore.serving.model_details import ModelDetails
from kgstore.storage.sql.model_tables import (
    ModelRow,
)
from kgstore.stored_keys import StoredKeys

_MAX_DIM = 4096
_NO_LIMIT = sys.float_info.max


@dataclass(frozen=True)
class TrainingSettings:
    """The options that determine a model. A warm start requires them to be unchanged."""

    embedding: str | None = None
    minutes: float | None = None
    dim: int | None = None
    epochs: int | None = None
    seed: int = 0
    missing_rate: float | None = None
    closed_world: bool = False
    shots: float | None = None

    def __post_init__(self) -> None:
        get_embedding_model(self.embedding or "complex")
        limits = {"minutes": _NO_LIMIT, "dim": _MAX_DIM, "epochs": _NO_LIMIT, "missing_rate": 1}
        values = SETTINGS_KEYS.encode(self)
        for name, limit in limits.items():
            if (value := values[name]) is not None and not 0 < value <= limit:
                upper_bound = "" if limit == _NO_LIMIT else f" and at most {limit}"
                raise InputError(
                    f"{format_parameter(name)} must be above 0{upper_bound}, got {value}"
                )
        if self.seed < 0:
            raise InputError(f"{format_parameter('seed')} must be >= 0, got {self.seed}")


SETTINGS_KEYS = StoredKeys(
    TrainingSettings,
    "embedding",
    "minutes",
    "dim",
    "epochs",
    "seed",
    "missing_rate",
    "closed_world",
    "shots",
)
HYPERPARAMETER_KEYS = StoredKeys(
    Hyperparameters,
    "model",
    "dim",
    "epochs",
    "rate",
    "penalty",
    "negatives",
    "batch",
    "initial_scale",
)


def has_same_settings(row: ModelRow, settings: TrainingSettings, overrides: RuleOverrides) -> bool:
    """Return whether the model in `row` was trained with `settings` and `overrides`."""
    details = ModelDetails.from_row(row)
    stored_overrides = details.rule_overrides_json or to_json(RuleOverrides())
    if not details.settings or stored_overrides != to_json(overrides):
        return False
    return SETTINGS_KEYS.decode(details.settings) == settings
