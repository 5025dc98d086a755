"""`PREDICTED` relationships: missing facts that a model proposes."""

from collections.abc import Iterable
from typing import NamedTuple

from kgstore.resolution.names import Triple
from kgstore.storage.graph.base import Graph, WriteOperation
from kgstore.storage.graph.facts import encode_groups, encode_triples


class StoredPrediction(NamedTuple):
    """One `PREDICTED` relationship. The field names are statement parameters and backup keys."""

    subject: str
    relation: str
    object: str
    probability: float
    model: str
    reason: str | None

    @property
    def triple(self) -> Triple:
        return self.subject, self.relation, self.object


def has_predictions(graph: Graph) -> bool:
    """Return whether any prediction is stored."""
    return graph.read_count("predictions/count_predictions") > 0


def list_predictions(graph: Graph) -> list[StoredPrediction]:
    """List all predictions, in no particular order."""
    return list(map(StoredPrediction._make, graph.read_rows("predictions/list_predictions")))


def list_top_predictions(graph: Graph, top: int) -> list[StoredPrediction]:
    """List the `top` most probable predictions, best first."""
    return list(
        map(StoredPrediction._make, graph.read_rows("predictions/list_top_predictions", top=top))
    )


def list_predicted_relations(graph: Graph) -> list[str]:
    """List the relations that have a prediction."""
    return [relation for (relation,) in graph.read_rows("predictions/list_predicted_relations")]


def read_predicted_triples(graph: Graph, groups: Iterable[tuple[str, str]]) -> list[Triple]:
    """Return the predictions of distinct (subject, relation) pairs."""
    return list(
        map(tuple, graph.read_for_rows("predictions/read_predicted_triples", encode_groups(groups)))
    )


def plan_prediction_creation(predictions: Iterable[StoredPrediction]) -> WriteOperation:
    """Plan to store `predictions`. One whose subject or object does not exist is skipped."""
    rows = [prediction._asdict() for prediction in predictions]
    return WriteOperation("predictions/create_predictions", {"rows": rows})


def plan_prediction_deletion(triples: Iterable[Triple]) -> WriteOperation:
    """Plan to delete the predictions of `triples`."""
    return WriteOperation("predictions/delete_predictions", {"rows": encode_triples(triples)})


def plan_prediction_clearing(relation: str | None = None) -> WriteOperation:
    """Plan to delete all predictions of `relation`, or of every relation if it is None."""
    if relation is None:
        return WriteOperation("predictions/clear_predictions", {})
    return WriteOperation("predictions/clear_relation_predictions", {"relation": relation})


def create_predictions(graph: Graph, predictions: Iterable[StoredPrediction]) -> None:
    """Store `predictions`, in as many transactions as it takes."""
    graph.write_in_batches(plan_prediction_creation(predictions))


def delete_predictions(graph: Graph, triples: Iterable[Triple]) -> None:
    """Delete the predictions of `triples`, in as many transactions as it takes."""
    graph.write_in_batches(plan_prediction_deletion(triples))


def delete_orphaned_predictions(graph: Graph) -> None:
    """Delete the predictions whose subject or object no longer has any fact."""
    graph.commit_writes([WriteOperation("predictions/delete_orphaned_predictions", {})])
