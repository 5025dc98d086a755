"""Running the migrations from a stored format to the current one."""

import logging
import secrets

from kgstore.storage.graph.base import Graph, WriteOperation
from kgstore.storage.graph.statements import GRAPH_FORMAT, load_migration

_REKEYED_FORMAT = 2

logger = logging.getLogger(__name__)


def upgrade_graph(graph: Graph, stored_format: int) -> None:
    """Upgrade `graph` from `stored_format`, or create it if that is 0.

    A migration may leave sources pending. The graph's `recover` then derives their facts.
    """
    graph.require_supported_format(stored_format)
    for version in range(stored_format + 1, GRAPH_FORMAT + 1):
        if stored_format:
            logger.info("Upgrading the graph at %s to format %d", graph.location, version)
        for text in load_migration(graph.engine, version):
            graph.run_schema_statement(text)
        parameters = {"id": secrets.token_hex(16), "format": version}
        operations = [WriteOperation("migrations/set_format", parameters)]
        if version == _REKEYED_FORMAT and stored_format:
            from kgstore.storage.graph.migrations.rekeying import plan_rekeying

            operations += plan_rekeying(graph)
        graph.commit_writes(operations)
