"""`ask`: the answers to a Cypher query, each with the probability that it holds.

The query text never reaches a database engine, so it can neither write nor access a file.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from kgstore.arrays import Bools
from kgstore.errors import InputError, QueryError
from kgstore.evidence.exclusivity import find_representatives
from kgstore.evidence.schema import Schema
from kgstore.parameters import format_parameter
from kgstore.query_engine.answers import QueryExecutor
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.expressions import ExpressionEvaluator
from kgstore.query_engine.language.labels import UnknownLabelError
from kgstore.query_engine.language.parser import parse_query
from kgstore.query_engine.lineage.circuit import Circuit
from kgstore.query_engine.lineage.events import EventTable
from kgstore.query_engine.lineage.probability import (
    EmpiricalEvaluator,
    PossibleWorldsEvaluator,
    ProbabilityEvaluator,
)
from kgstore.query_engine.name_resolution import QueryResolver
from kgstore.query_engine.subgraph import Subgraph
from kgstore.readers.edge_source import EdgeSource
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.prompt_samples import read_sampled_graphs
from kgstore.readers.query_names import QueryNameResolver
from kgstore.resolution.names import Triple
from kgstore.storage.graph.base import Graph
from kgstore.validation import validate_timeout


def answer_query(
    graph: Graph,
    query: str,
    parameters: Mapping[str, Any],
    *,
    prompt: str | tuple[str, str] | None,
    why: int,
    estimate: bool,
    seed: int,
    timeout: float,
) -> list[dict[str, Any]]:
    """Evaluate `query` over the possible worlds of the facts, or of a prompt's sampled graphs."""
    for name, value in (("why", why), ("seed", seed)):
        if value < 0:
            raise InputError(f"{format_parameter(name)} must be >= 0, got {value}")
    deadline = Deadline(validate_timeout(timeout))
    return graph.retry_reads(
        partial(
            _evaluate_query,
            graph,
            query,
            parameters,
            deadline,
            prompt=prompt,
            why=why,
            estimate=estimate,
            seed=seed,
        )
    )


def _evaluate_query(
    graph: Graph,
    query: str,
    parameters: Mapping[str, Any],
    deadline: Deadline,
    *,
    prompt: str | tuple[str, str] | None,
    why: int,
    estimate: bool,
    seed: int,
) -> list[dict[str, Any]]:
    """Parse and execute `query` on one state of the store. A retry calls this again."""
    circuit = Circuit()
    try:
        with _convert_recursion_error():
            parsed_query = parse_query(query, deadline)
        with graph.reading(deadline.get_remaining_seconds()), _convert_recursion_error():
            evidence_reader = EvidenceReader(graph)
            schema = evidence_reader.after.schema
            worlds: ProbabilityEvaluator
            if prompt is None:
                source = EdgeSource(graph, schema, deadline)
                events = _create_event_table(source, schema)
                worlds = PossibleWorldsEvaluator(circuit, events, deadline, seed)
            else:
                graphs = read_sampled_graphs(graph, prompt)
                masks = _build_world_masks(graphs, schema)
                triples = frozenset().union(*graphs)
                marginals = {triple: float(masks[triple].mean()) for triple in triples}
                source = EdgeSource(graph, schema, deadline, marginals)
                events = EventTable(schema.inverses, (), lambda subject, relation, object_: object_)
                worlds = EmpiricalEvaluator(
                    circuit, events, len(graphs), lambda edge_key: masks[edge_key[1:]]
                )
            subgraph = Subgraph(source, events, deadline)
            evaluator = ExpressionEvaluator(subgraph, parameters)
            resolver = QueryResolver(QueryNameResolver(evidence_reader, deadline), evaluator)
            return QueryExecutor(subgraph, circuit, worlds, evaluator).execute_query(
                resolver.resolve_query(parsed_query), why=why, estimate=estimate
            )
    except UnknownLabelError as error:
        with graph.reading(deadline.get_remaining_seconds()):
            raise QueryNameResolver(EvidenceReader(graph), deadline).explain_label(error) from None


@contextmanager
def _convert_recursion_error() -> Iterator[None]:
    """Convert `RecursionError`, which the embedded graph would report as an engine error."""
    try:
        yield
    except RecursionError:
        raise QueryError("the query or a parameter is nested too deeply") from None


def _create_event_table(source: EdgeSource, schema: Schema) -> EventTable:
    """Create an event table in which the objects of single-valued relations are exclusive."""

    @cache
    def read_representatives(subject: str, relation: str) -> dict[str, str]:
        tolerance = schema.get_relation(relation).tolerance
        if tolerance is None:
            return {}
        return find_representatives(source.read_objects(subject, relation), tolerance)

    def get_representative(subject: str, relation: str, object_: str) -> str:
        return read_representatives(subject, relation).get(object_, object_)

    single_valued = (name for name, relation in schema.relations.items() if relation.single_valued)
    return EventTable(schema.inverses, single_valued, get_representative)


def _build_world_masks(graphs: list[frozenset[Triple]], schema: Schema) -> dict[Triple, Bools]:
    """Map each triple and its inverse to the graphs that have it, as a mask of shape (graphs,)."""
    masks: defaultdict[Triple, Bools] = defaultdict(lambda: np.zeros(len(graphs), bool))
    for index, triples in enumerate(graphs):
        for triple in triples:
            for equivalent_triple in schema.get_equivalent_triples(triple):
                masks[equivalent_triple][index] = True
    return dict(masks)
