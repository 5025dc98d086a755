"""Reading all facts, types and constraints of the graph as arrays."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from kgstore.arrays import Bools, Ints
from kgstore.learning.graph.snapshot import FactArrays
from kgstore.learning.graph.vocabulary import Vocabulary
from kgstore.learning.ranking.constraints import Constraints
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.type_check import TypeChecker
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.entities import list_entities, list_literal_names, list_types_by_entity

if TYPE_CHECKING:
    import pyarrow


def read_snapshot(
    graph: Graph, inverse_relations: Mapping[str, str] | None = None
) -> tuple[Vocabulary, FactArrays]:
    """Read the facts with a probability above 0, and their inverse triples, sorted by name."""
    import pyarrow.compute as pc

    facts = graph.read_fact_table()
    facts = facts.filter(pc.greater(facts["probability"], 0))
    vocabulary, triples = encode_facts(facts, inverse_relations)
    return vocabulary, FactArrays.from_triples(vocabulary, triples, facts["probability"].to_numpy())


def encode_facts(
    facts: pyarrow.Table, inverse_relations: Mapping[str, str] | None
) -> tuple[Vocabulary, Ints]:
    """Return a sorted vocabulary for `facts`, and their indices, of shape (facts, 3)."""
    import pyarrow as pa
    import pyarrow.compute as pc

    ends = pa.chunked_array([*facts["subject"].chunks, *facts["object"].chunks], pa.string())
    entities = pc.unique(ends).sort()
    stored_relations = pc.unique(facts["relation"]).to_pylist()
    inverses = [(inverse_relations or {}).get(name, name) for name in stored_relations]
    relations = sorted({*stored_relations, *inverses})
    columns = [
        pc.index_in(facts["subject"], entities),
        pc.index_in(facts["relation"], pa.array(relations, pa.string())),
        pc.index_in(facts["object"], entities),
    ]
    triples = np.column_stack([column.to_numpy() for column in columns]).astype(np.int64)
    return Vocabulary(entities.to_pylist(), relations, inverse_relations), triples


def read_type_triples(graph: Graph, vocabulary: Vocabulary) -> tuple[list[str], Ints]:
    """Return the sorted types, and a triple for each type of each entity in `vocabulary`.

    Types are numbered after the entities, and the relation "has type" after the relations.
    """
    entity_index = vocabulary.entity_index
    pairs = sorted(
        (entity_index[name], type_name)
        for name, type_names in list_types_by_entity(graph).items()
        if name in entity_index
        for type_name in type_names
    )
    types = sorted({type_name for _, type_name in pairs})
    type_index = {name: index for index, name in enumerate(types, len(entity_index))}
    rows = [(entity, len(vocabulary.relations), type_index[name]) for entity, name in pairs]
    return types, np.array(rows, np.int64).reshape(-1, 3)


def read_literals(graph: Graph, vocabulary: Vocabulary) -> Ints:
    """Return the indices of the entities in `vocabulary` that are literals."""
    indices = map(vocabulary.entity_index.get, list_literal_names(graph))
    return np.array([index for index in indices if index is not None], int)


def read_constraints(evidence_reader: EvidenceReader, vocabulary: Vocabulary) -> Constraints:
    """Convert the schema's domains, ranges and single-valued relations to arrays."""
    schema = evidence_reader.after.schema
    answer_masks = _build_answer_masks(evidence_reader, vocabulary) if schema.types else {}
    single_valued = [schema.get_relation(name).single_valued for name in vocabulary.relations]
    return Constraints(answer_masks, np.array(single_valued, bool))


def _build_answer_masks(
    evidence_reader: EvidenceReader, vocabulary: Vocabulary
) -> dict[int, Bools]:
    """Return, by directed relation, whether the types of each entity allow it as an answer."""
    checker = TypeChecker(evidence_reader)
    types_by_name = {entity.name: entity.types for entity in list_entities(evidence_reader.graph)}
    # Each distinct combination of types is checked once.
    signatures: dict[tuple[str, ...], int] = {}
    signature_by_entity = np.array(
        [
            signatures.setdefault(tuple(types_by_name.get(name) or ()), len(signatures))
            for name in vocabulary.entities
        ],
        int,
    )
    masks = {}
    for index, relation in enumerate(vocabulary.relations):
        domain, range_ = evidence_reader.after.schema.get_domain_and_range(relation)
        for directed_relation, allowed in (
            (index + len(vocabulary.relations), domain),
            (index, range_),
        ):
            if allowed:
                is_allowed = [checker.is_allowed(allowed, types) for types in signatures]
                masks[directed_relation] = np.array(is_allowed, bool)[signature_by_entity]
    return masks
