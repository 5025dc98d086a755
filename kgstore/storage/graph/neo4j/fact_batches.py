"""Encoding and decoding many facts in the nested forms that the Neo4j driver transfers fastest."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from kgstore.storage.graph.base import Fields, Row

if TYPE_CHECKING:
    import pyarrow

    from kgstore.evidence.derivation import FactProperties


def encode_new_facts(facts: Iterable[tuple[str, str, str, FactProperties]]) -> Fields:
    """Build the parameters of `facts/create_facts` from (subject, relation, object, properties).

    Each subject has one row, and facts with equal properties refer to one map by its index.
    """
    map_indices: dict[tuple[str, FactProperties], int] = {}
    facts_by_subject: dict[str, list[tuple[str, int]]] = {}
    for subject, relation, object_, properties in facts:
        map_index = map_indices.setdefault((relation, properties), len(map_indices))
        facts_by_subject.setdefault(subject, []).append((object_, map_index))
    return {
        "rows": [{"subject": name, "facts": pairs} for name, pairs in facts_by_subject.items()],
        "properties": [_encode_properties(*key) for key in map_indices],
    }


def decode_fact_table(rows: Sequence[Row]) -> pyarrow.Table:
    """Flatten the result of `facts/read_fact_table`, which has one row for each subject."""
    import pyarrow as pa

    subjects, relations, objects, probabilities = [], [], [], []
    for subject, row_relations, row_objects, row_probabilities in rows:
        subjects += [subject] * len(row_objects)
        relations += row_relations
        objects += row_objects
        probabilities += row_probabilities
    return pa.table(
        {
            "subject": pa.array(subjects, pa.string()),
            "relation": pa.array(relations, pa.string()),
            "object": pa.array(objects, pa.string()),
            "probability": pa.array(probabilities, pa.float64()),
        }
    )


def _encode_properties(relation: str, properties: FactProperties) -> dict[str, Any]:
    non_null = {name: value for name, value in properties._asdict().items() if value is not None}
    return non_null | {"relation": relation}
