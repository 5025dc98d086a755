"""The typed form of the JSON in the `details` column of `kg_models`."""

from dataclasses import dataclass
from typing import Any, Self

from kgstore.storage.sql.model_tables import ModelRow


@dataclass(frozen=True)
class ModelDetails:
    """How a model was trained. A field with a default is absent from some stored models."""

    summary: dict[str, Any]
    """The remaining fields of `records.Model`, such as `valid_mrr` and `missing_rate`."""
    settings: dict[str, Any] | None
    """The options of `train` by stored key; None if the vectors were imported from a file."""
    hyperparameters: dict[str, Any]
    """The embedding's hyperparameters by stored key."""
    drift: float
    """The fraction of the facts that has changed since the last training from scratch."""
    has_validation_file: bool
    """Whether the validation facts came from a file, and so were never in the store."""
    inverse_relations: dict[str, str] | None = None
    rule_overrides_json: str | None = None
    """The `RuleOverrides` at training time."""
    prune_count: int = 0
    """The number of times that `forget` has removed facts from the model."""
    scrub_count: int = 0
    """The number of times that `forget` has rewritten the model."""

    @classmethod
    def from_row(cls, row: ModelRow) -> Self:
        """Decode the details of `row`."""
        stored = row.details
        return cls(
            summary=stored["summary"],
            settings=stored["settings"],
            hyperparameters=stored["recipe"],
            drift=stored["drift"],
            has_validation_file=stored["valid_from_file"],
            inverse_relations=stored.get("mirrors"),
            rule_overrides_json=stored.get("rules"),
            prune_count=stored.get("prune_count", 0),
            scrub_count=stored.get("scrub_count", 0),
        )

    def to_stored(self) -> dict[str, Any]:
        """Encode the details for `ModelRow.details`, omitting the keys that have their default."""
        stored: dict[str, Any] = {
            "summary": self.summary,
            "settings": self.settings,
            "recipe": self.hyperparameters,
            "drift": self.drift,
        }
        if self.inverse_relations is not None:
            stored["mirrors"] = self.inverse_relations
        if self.rule_overrides_json is not None:
            stored["rules"] = self.rule_overrides_json
        stored["valid_from_file"] = self.has_validation_file
        if self.prune_count:
            stored["prune_count"] = self.prune_count
        if self.scrub_count:
            stored["scrub_count"] = self.scrub_count
        return stored
