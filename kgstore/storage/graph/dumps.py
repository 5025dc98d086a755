"""Evidence as the rows of a backup: dictionaries whose keys are part of the backup format."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kgstore.evidence.source_records import EVIDENCE_COLUMNS, Prompt, Verdict
from kgstore.storage.graph.base import Fields, Graph
from kgstore.storage.graph.sources import StoredSource, plan_source_merge

_SAMPLE_KEYS = (
    *("source", "id", "llm", "settings", "reply", "finish_reason", "outcome", "triples"),
    *("entity_types", "prompt", *Prompt._fields),
)
_STATEMENTS_AND_KEYS = {
    "cards": ("dumps/dump_records", ("source", "key", *EVIDENCE_COLUMNS)),
    "samples": ("dumps/dump_samples", _SAMPLE_KEYS),
    "verdicts": ("dumps/dump_verdicts", ("source", "id", *Verdict._fields)),
}
EVIDENCE_TABLES = tuple(_STATEMENTS_AND_KEYS)
"""The names of a backup's tables of evidence records, samples and verdicts."""


def dump_evidence(graph: Graph, table: str, source_ids: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Yield the rows of one of `EVIDENCE_TABLES`, reading one source at a time."""
    statement, keys = _STATEMENTS_AND_KEYS[table]
    for source_id in source_ids:
        for row in graph.read_by_key(statement, "source", [source_id]):
            yield dict(zip(keys, row, strict=True))


def restore_sources(graph: Graph, rows: Sequence[Fields]) -> list[StoredSource]:
    """Create source nodes from rows with the fields of `StoredSource` and `content`."""
    sources = [StoredSource._make(row[name] for name in StoredSource._fields) for row in rows]
    contents = [row["content"] for row in rows]
    graph.write_in_batches(plan_source_merge(zip(sources, contents, strict=True)))
    return sources


def restore_samples(graph: Graph, batches: Iterable[Sequence[Fields]], id_prefix: str) -> None:
    """Create dumped samples and their prompts, adding `id_prefix` to each sample's id.

    A sample that several sources hold has a row for each, and is created once.
    """
    created_ids = set()
    for rows in batches:
        prompt_rows = {row["prompt"]: {**row, "id": row["prompt"]} for row in rows}
        graph.write_rows("staging/merge_prompts", list(prompt_rows.values()))
        new_rows, shared_rows = list[Fields](), list[Fields]()
        for row in rows:
            destination = shared_rows if row["id"] in created_ids else new_rows
            destination.append({**row, "id": id_prefix + row["id"]})
            created_ids.add(row["id"])
        graph.write_rows("staging/create_samples", new_rows)
        graph.write_rows("staging/link_samples", shared_rows)


def restore_verdicts(graph: Graph, batches: Iterable[Sequence[Fields]]) -> None:
    """Create dumped verdicts, and link each to the sources that hold it."""
    for rows in batches:
        graph.write_rows("staging/merge_verdicts", list({row["id"]: row for row in rows}.values()))
        graph.write_rows("staging/link_verdicts", rows)
