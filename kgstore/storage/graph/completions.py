"""Completing a partial triple from the stored facts."""

from collections.abc import Mapping

from kgstore.records import Completion
from kgstore.storage.graph.base import Graph


def read_completions(graph: Graph, prefix: Mapping[str, str | None], top: int) -> list[Completion]:
    """Return the `top` most probable facts that match `prefix`.

    Args:
        prefix: A `subject` or an `object`, and a `relation`, where None matches every relation.
    """
    return [Completion(*row) for row in graph.read_completion_rows(prefix, top)]
