"""Write operations: writes that are planned first and then run together in one transaction."""

from collections.abc import Iterable

from kgstore.storage.graph.base import Graph, WriteOperation


def execute_writes(graph: Graph, operations: Iterable[WriteOperation]) -> None:
    """Run the results of `plan_*` functions in one transaction, even within a large change."""
    graph.commit_writes(operations)
