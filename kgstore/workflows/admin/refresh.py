"""The `refresh` command."""

from kgstore.materialization.changes import acquire_write_lock, repair_all_facts
from kgstore.records import FactChanges
from kgstore.storage.graph.base import Graph


def refresh_store(graph: Graph) -> FactChanges:
    """Derive every entity and fact from the evidence again."""
    with acquire_write_lock(graph):
        return repair_all_facts(graph).facts
