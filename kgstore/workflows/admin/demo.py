"""The `demo` command, which runs the real workflows on the packaged example."""

from importlib.resources import files

from kgstore.errors import InputError
from kgstore.formats.documents.replies import ReplyReader
from kgstore.records import Demo
from kgstore.serving.model_cache import ModelCache
from kgstore.storage.graph.base import Graph
from kgstore.storage.sql.database import SqlDatabase
from kgstore.workflows.admin.sources import list_sources
from kgstore.workflows.believe.audit import audit_facts
from kgstore.workflows.believe.calibrate import calibrate_probabilities
from kgstore.workflows.believe.label import load_verdicts
from kgstore.workflows.load.add import add_facts
from kgstore.workflows.load.replay import replay_replies
from kgstore.workflows.load.schema import set_schema
from kgstore.workflows.predict.predict import predict_links
from kgstore.workflows.predict.train import train_model
from kgstore.workflows.predict.training_settings import TrainingSettings
from kgstore.workflows.query.complete import complete_prefix
from kgstore.workflows.query.cypher import run_cypher

_FILES_BY_SOURCE = {
    "demo-facts": "facts.tsv",
    "demo-replies": "replies.jsonl",
    "demo-answers": "answers.jsonl",
}
_QUERY = """MATCH (a:KgEntity)-[f:FACT {relation: 'borders'}]->(b:KgEntity)
WHERE f.basis = 'calibrated'
RETURN a.name AS country, round(sum(f.probability), 1) AS expected_neighbours
ORDER BY expected_neighbours DESC, country"""


def run_demo(graph: Graph, sql: SqlDatabase, cache: ModelCache) -> Demo:
    """Load, audit, calibrate, query and train, in a store that holds no other data."""
    if any(
        source.name not in (*_FILES_BY_SOURCE, "audit", "schema") for source in list_sources(graph)
    ):
        raise InputError(
            f"the store at {graph.location} holds other data, whose calibrator and model the "
            "demo would replace; use an empty store"
        )
    paths = {
        source: [str(files("kgstore.example") / name)] for source, name in _FILES_BY_SOURCE.items()
    }
    imported = add_facts(graph, paths["demo-facts"], {}, "demo-facts", None)
    replayed = replay_replies(graph, paths["demo-replies"], "demo-replies", ReplyReader())
    load_verdicts(graph, paths["demo-answers"], "demo-answers")
    audited = audit_facts(graph, top=3, from_certain=True, minutes=0.05)
    set_schema(graph, {"relations": {"currency": {"single_valued": True}}})
    calibrated = calibrate_probabilities(graph)
    model = train_model(graph, sql, TrainingSettings())
    return Demo(
        imported,
        replayed,
        audited,
        calibrated,
        complete_prefix(graph, "Hungary", "borders", reverse=False, top=None),
        _QUERY,
        run_cypher(graph, _QUERY, {}, write=False, timeout=60),
        model,
        predict_links(cache, "Portugal", "currency", reverse=False, top=3, type_=None),
    )
