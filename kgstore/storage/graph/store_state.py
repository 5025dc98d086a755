"""Writes to the `KgStore` node: the revision and the calibrator. `Graph.read_state` reads them."""

from kgstore.storage.graph.base import Graph, WriteOperation


def plan_revision_increment() -> WriteOperation:
    """Plan an increment of the revision, which makes models and caches stale."""
    return WriteOperation("store_state/increment_revision", {})


def increment_revision(graph: Graph) -> None:
    """Increment the revision, which makes models and caches stale."""
    graph.commit_writes([plan_revision_increment()])


def plan_calibrator_update(calibrator_json: str | None) -> WriteOperation:
    """Plan to replace the stored calibrator, or to remove it if `calibrator_json` is None."""
    return WriteOperation("store_state/set_calibrator", {"calibrator": calibrator_json})


def update_calibrator(graph: Graph, calibrator_json: str | None) -> None:
    """Replace the stored calibrator without deriving any fact again."""
    graph.commit_writes([plan_calibrator_update(calibrator_json)])
