"""The `status` command."""

from kgstore.materialization.refresh import load_calibrator
from kgstore.readers.last_audit import compute_evidence_digest, read_last_audit
from kgstore.records import CalibratorStatus, Status
from kgstore.serving.stored_models import describe_model
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.entities import count_entities
from kgstore.storage.graph.facts import count_facts
from kgstore.storage.graph.sources import STATES_AFTER_CHANGE, SourceState, list_sources
from kgstore.storage.graph.statements import GRAPH_FORMAT
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import ModelTables


def get_status(graph: Graph, sql: SqlDatabase) -> Status:
    """Count the store's contents, and check whether its derived data is stale."""
    if not graph.exists():
        return Status(graph.location, sql.location, format=0)
    with graph.reading():
        state, calibrator = graph.read_state(), load_calibrator(graph)
        sources = list_sources(graph, STATES_AFTER_CHANGE | {SourceState.BUFFERED})
        entity_count = count_entities(graph)
        fact_count = count_facts(graph)
        audit_digest = read_last_audit(graph).evidence_digest
        audit_stale = (
            None if audit_digest is None else audit_digest != compute_evidence_digest(graph)
        )
        model = ModelTables(sql, state.id).find_active_model()
    calibrator_status = None
    if calibrator is not None:
        methods = {kind: curve.method for kind, curve in calibrator.by_score_kind.items()}
        calibrator_status = CalibratorStatus(methods, stale=calibrator.revision != state.revision)
    return Status(
        graph.location,
        sql.location,
        GRAPH_FORMAT,
        state.revision,
        entity_count,
        fact_count,
        sources=sum(source.state in STATES_AFTER_CHANGE for source in sources),
        pending=any(source.state == SourceState.BUFFERED for source in sources),
        calibrator=calibrator_status,
        model=None if model is None else describe_model(model, state.revision),
        audit_stale=audit_stale,
    )
