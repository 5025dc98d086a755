"""Seconds that a peer takes to write facts into an empty Neo4j: neo4j_writers.py PEER FILE."""

import asyncio
import gzip
import json
import os
import sys
import time
from collections.abc import Callable
from itertools import batched

URL = os.environ["KGSTORE_TEST_GRAPH"]
USER, PASSWORD = os.environ["NEO4J_USERNAME"], os.environ["NEO4J_PASSWORD"]
BATCH_SIZE = 5000


def prepare_langchain_write(rows: list[list[str]]) -> Callable[[], object]:
    from langchain_neo4j import Neo4jGraph
    from langchain_neo4j.graphs.graph_document import GraphDocument, Node, Relationship

    graph = Neo4jGraph(URL, USER, PASSWORD, refresh_schema=False)
    documents = []
    for batch in batched(rows, BATCH_SIZE, strict=False):
        nodes = {name: Node(id=name, type="Entity") for s, _, o in batch for name in (s, o)}
        edges = [
            Relationship(source=nodes[s], target=nodes[o], type=r, properties={"confidence": 1.0})
            for s, r, o in batch
        ]
        documents.append(GraphDocument(nodes=list(nodes.values()), relationships=edges))
    return lambda: graph.add_graph_documents(documents, baseEntityLabel=True)


def prepare_llamaindex_write(rows: list[list[str]]) -> Callable[[], object]:
    from llama_index.core.graph_stores.types import EntityNode, Relation
    from llama_index.graph_stores.neo4j import Neo4jPropertyGraphStore

    store = Neo4jPropertyGraphStore(USER, PASSWORD, URL, refresh_schema=False)
    nodes = [EntityNode(name=name) for name in {name for s, _, o in rows for name in (s, o)}]
    edges = [
        Relation(label=r, source_id=s, target_id=o, properties={"confidence": 1.0})
        for s, r, o in rows
    ]

    def write_graph() -> None:
        store.upsert_nodes(nodes)
        store.upsert_relations(edges)

    return write_graph


def prepare_graphrag_write(rows: list[list[str]]) -> Callable[[], object]:
    import neo4j
    from neo4j_graphrag.components.kg_writer import Neo4jWriter
    from neo4j_graphrag.components.types import (
        Neo4jGraph,
        Neo4jNode,
        Neo4jRelationship,
    )

    writer = Neo4jWriter(
        neo4j.GraphDatabase.driver(URL, auth=(USER, PASSWORD)), batch_size=BATCH_SIZE
    )
    names = {name for s, _, o in rows for name in (s, o)}
    graph = Neo4jGraph(
        nodes=[Neo4jNode(id=name, label="Entity", properties={"name": name}) for name in names],
        relationships=[
            Neo4jRelationship(
                start_node_id=s, end_node_id=o, type=r, properties={"confidence": 1.0}
            )
            for s, r, o in rows
        ],
    )
    return lambda: asyncio.run(writer.run(graph))


WRITERS = {
    "LangChain": prepare_langchain_write,
    "LlamaIndex": prepare_llamaindex_write,
    "neo4j-graphrag": prepare_graphrag_write,
}


def main(name: str, path: str) -> None:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [line.rstrip("\n").split("\t") for line in lines]
    write_graph = WRITERS[name](rows)
    start_time = time.perf_counter()
    write_graph()
    print(json.dumps(time.perf_counter() - start_time))


if __name__ == "__main__":
    main(*sys.argv[1:])
