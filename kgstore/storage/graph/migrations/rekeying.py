"""The part of the upgrade to format 2 that Cypher cannot do: equal literals come to share a key."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import orjson

from kgstore.evidence.serialization import to_json
from kgstore.evidence.source_records import EVIDENCE_COLUMNS
from kgstore.resolution.literals import parse_literal
from kgstore.storage.graph.base import Graph, WriteOperation
from kgstore.storage.graph.sources import (
    STATES_AFTER_CHANGE,
    SourceState,
    list_sources,
    plan_state_change,
)


def plan_rekeying(graph: Graph) -> list[WriteOperation]:
    """Plan to merge the evidence records of equal numbers and dates under one canonical key."""
    records_by_new_key: defaultdict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    has_mentioned_literal = False
    for source_id, key, *values in graph.read_rows("migrations/list_records_ending_in_digit"):
        if literal := parse_literal(key.removeprefix("entity:")):
            record = dict(zip(EVIDENCE_COLUMNS, values, strict=True), source=source_id, key=key)
            records_by_new_key[source_id, f"entity:{literal.name}"].append(record)
            has_mentioned_literal |= bool(record["mentions"])

    old_rows, new_rows = [], []
    for (source_id, new_key), records in records_by_new_key.items():
        if [record["key"] for record in records] == [new_key]:
            continue
        old_rows += [{"source": source_id, "key": record["key"]} for record in records]
        new_row: dict[str, Any] = {"source": source_id, "key": new_key}
        for column in EVIDENCE_COLUMNS:
            new_row[column] = _merge_json_texts(record[column] for record in records)
        new_rows.append(new_row)

    # The numbers in replies become literals even if their keys do not change.
    needs_repair = bool(new_rows) or has_mentioned_literal
    repaired_sources = list_sources(graph, STATES_AFTER_CHANGE) if needs_repair else []
    new_keys = {row["key"] for row in new_rows}
    return [
        WriteOperation("staging/delete_records", {"rows": old_rows}),
        WriteOperation("staging/delete_unlinked_names", {}),
        WriteOperation("staging/merge_names", {"rows": [{"key": key} for key in new_keys]}),
        WriteOperation("staging/create_records", {"rows": new_rows}),
        plan_state_change(repaired_sources, SourceState.PENDING_REPAIR),
    ]


def _merge_json_texts(texts: Iterable[str | None]) -> str | None:
    merged: dict[str, Any] = {}
    for text in filter(None, texts):
        merged = _merge_values(merged, orjson.loads(text))
    return to_json(merged) if merged else None


def _merge_values(left: Any, right: Any) -> Any:
    """Merge two lists as sorted sets, or two dictionaries recursively."""
    if isinstance(left, list):
        return sorted({*left, *right})
    return left | {
        key: _merge_values(left[key], value) if key in left else value
        for key, value in right.items()
    }
