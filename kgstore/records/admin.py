"""Results of the admin commands."""

from dataclasses import field
from typing import Any

from kgstore.records.base import record
from kgstore.records.believe import Audited, Calibrated
from kgstore.records.load.replies import Replayed
from kgstore.records.load.sources import Imported
from kgstore.records.predict import Model, Prediction
from kgstore.records.query import Completion


@record
class CalibratorStatus:
    """The state of the stored calibrator."""

    methods: dict[str, str]
    """The calibration method for each kind of score."""
    stale: bool
    """Whether the evidence has changed since it was fitted."""


@record
class Status:
    """What a store holds, and what is stale."""

    graph: str
    """The location of the graph database."""
    sql: str
    """The location of the SQL database."""
    format: int
    """The graph's format version; 0 if the store has not been created."""
    revision: int = 0
    """A number that increases when the evidence changes."""
    entities: int = 0
    facts: int = 0
    sources: int = 0
    pending: bool = False
    """Whether `sample` is running or was interrupted. The next write adds its replies."""
    calibrator: CalibratorStatus | None = None
    model: Model | None = None
    """The active model."""
    audit_stale: bool | None = None
    """Whether the evidence has changed since the audit; None if there was none."""


@record
class Migrated:
    """The format versions of the two databases, before and after `migrate`."""

    graph_before: int
    """0 if the database did not exist, as for `sql_before`."""
    graph: int
    sql_before: int
    sql: int


@record
class Demo:
    """The result of each step of `demo`."""

    imported: Imported
    replayed: Replayed
    audited: Audited
    calibrated: Calibrated
    completion: list[Completion]
    query: str
    """The Cypher query that returned `answers`."""
    answers: list[dict[str, Any]]
    model: Model
    predictions: list[Prediction]


@record
class Exported:
    """The result of `export`."""

    file: str
    facts: int
    """The number of facts written."""
    left_out: int
    """The number of facts omitted."""
    threshold: float | None
    """The probability threshold that was applied."""
    precision: float | None = None
    """The precision of the exported uncertain facts, guaranteed with 95% confidence."""
    observed: float | None = None
    """The fraction of `verdicts` that are true."""
    verdicts: int | None = None
    """The number of verdicts above the cut-off."""
    legacy_nodes: int = field(default=0, kw_only=True)
    """Nodes left on the Neo4j server by a 0.3.0 export that does not match this store."""


@record
class BackedUp:
    """The numbers of sources and models that `backup` saved or `restore` loaded."""

    file: str
    sources: int
    models: int
