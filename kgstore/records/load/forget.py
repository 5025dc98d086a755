"""The result of `forget`."""

from dataclasses import field

from kgstore.records.base import record
from kgstore.records.common import FactChanges, Source


@record
class Forgotten:
    """The result of `forget`."""

    source: Source | None
    """None for a purge with no source."""
    facts: FactChanges
    calibrator: str | None = None
    """`refitted` or `removed`; None if there is none, or it did not change."""
    pruned_models: list[str] = field(default_factory=list)
    """Models from which facts, names or rules were removed."""
    deleted_models: list[str] = field(default_factory=list)
    """Models with no remaining training facts."""
    removed_predictions: int = 0
    same_file_sources: list[str] = field(default_factory=list)
    """Sources from the same file that remain, such as a workbook's other sheets."""
    purged: list[str] = field(default_factory=list)
    """Locations of the databases whose files were rewritten."""
    not_purged: list[str] = field(default_factory=list)
    """Locations of the database servers, whose files may still hold deleted bytes."""
