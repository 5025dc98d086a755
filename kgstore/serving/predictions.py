"""Describing predictions, and keeping `PREDICTED` edges consistent with the graph."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from kgstore.arrays import Floats, Ints
from kgstore.learning.graph.vocabulary import drop_unknown_triples
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.records import Inferred
from kgstore.resolution.names import Triple
from kgstore.serving.active_model import ActiveModel
from kgstore.serving.reasons import explain_prediction
from kgstore.serving.stored_models import load_model
from kgstore.storage.graph.base import Graph, WriteOperation
from kgstore.storage.graph.facts import read_facts_by_triple
from kgstore.storage.graph.predictions import (
    StoredPrediction,
    list_predicted_relations,
    list_predictions,
    plan_prediction_clearing,
    plan_prediction_creation,
    plan_prediction_deletion,
)
from kgstore.storage.graph.writes import execute_writes
from kgstore.storage.sql.model_tables import ModelTables

PREDICTION_COLUMNS = ("subject", "relation", "object", "probability", "reason", "model")
_MIN_PROBABILITY_RATIO = 0.5


def describe_predictions(
    active_model: ActiveModel, triples: Ints, probabilities: Floats
) -> list[Inferred]:
    """Add titles and reasons to `triples`. Call while reading the graph."""
    titled_triples = active_model.titles.add_titles(active_model.vocabulary.decode_triples(triples))
    return [
        Inferred(
            **vars(titled_triple),
            probability=probability,
            reason=explain_prediction(active_model, triple),
            model=active_model.model.row.name,
        )
        for titled_triple, triple, probability in zip(
            titled_triples, triples, probabilities.tolist(), strict=True
        )
    ]


def rescore_predictions(
    graph: Graph, active_model: ActiveModel, old_probabilities: dict[Triple, float]
) -> list[Inferred]:
    """Recompute the probabilities and reasons of earlier predictions, most probable first.

    It drops those that are now stored or impossible, those with a name that the model lacks, and
    those whose probability has halved, since their evidence has been deleted.
    """
    stored = read_facts_by_triple(graph, active_model.schema, old_probabilities)
    triples = drop_unknown_triples(
        active_model.encode_triples(old_probabilities.keys() - stored.keys())
    )
    triples = triples[active_model.vocabulary.compute_keys(triples).argsort()]
    triples = triples[active_model.is_possible(triples)] if len(triples) else triples
    if not len(triples):
        return []
    probabilities = active_model.predict_probabilities(triples)
    is_supported = probabilities >= [
        _MIN_PROBABILITY_RATIO * old_probabilities[triple]
        for triple in active_model.vocabulary.decode_triples(triples)
    ]
    predictions = describe_predictions(
        active_model, triples[is_supported], probabilities[is_supported]
    )
    return sorted(predictions, key=lambda prediction: -prediction.probability)


def rescore_stored_predictions(graph: Graph, tables: ModelTables) -> int:
    """Rescore every `PREDICTED` edge, and return the number removed. Requires the write lock.

    An edge whose model has been deleted is rescored by the active model, or else removed.
    """
    edges = list_predictions(graph)
    rename = EvidenceReader(graph).after.aliases.get_canonical_name
    by_model: defaultdict[str, dict[Triple, float]] = defaultdict(dict)
    for subject, relation, object_, probability, model_name, _ in edges:
        by_model[model_name][subject, rename("relation", relation), object_] = probability
    rows = {row.name: row for row in tables.list_models()}
    predictions = []
    for model_name, probabilities in by_model.items():
        if row := rows.get(model_name) or tables.find_active_model():
            active_model = ActiveModel(graph, load_model(tables, row), graph.read_state().revision)
            predictions += rescore_predictions(graph, active_model, probabilities)
    replace_predictions(graph, predictions)
    return len(edges) - len(predictions)


def replace_predictions(
    graph: Graph, predictions: Collection[Inferred], relation: str | None = None
) -> None:
    """Replace the `PREDICTED` edges of `relation`, or all of them, in one transaction."""
    deletions = [plan_prediction_clearing()]
    if relation is not None:
        deletions = _plan_relation_deletions(graph, predictions, relation)
    rows = [
        StoredPrediction(**{name: getattr(row, name) for name in PREDICTION_COLUMNS})
        for row in predictions
    ]
    execute_writes(graph, [*deletions, plan_prediction_creation(rows)])


def _plan_relation_deletions(
    graph: Graph, predictions: Iterable[Inferred], relation: str
) -> list[WriteOperation]:
    """Delete the edges of `relation` under any alias, and the inverse triples of `predictions`."""
    evidence = EvidenceReader(graph).after
    rename = evidence.aliases.get_canonical_name
    relation = rename("relation", relation)
    operations: list[WriteOperation] = []
    for stored_relation in list_predicted_relations(graph):
        if rename("relation", stored_relation) == relation:
            operations.append(plan_prediction_clearing(stored_relation))
        elif rename("relation", stored_relation) == evidence.schema.inverses.get(relation):
            inverses = [(row.object, stored_relation, row.subject) for row in predictions]
            operations.append(plan_prediction_deletion(inverses))
    return operations
