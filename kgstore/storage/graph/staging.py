"""Writing a source's evidence while readers cannot see it, and deleting it again."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from kgstore.evidence.serialization import to_json
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import Sample
from kgstore.storage.graph.base import Fields, Graph, WriteOperation
from kgstore.storage.graph.evidence import (
    read_record_owners,
    read_sample_owners,
    read_source_keys,
    read_source_prompt_ids,
    read_source_verdict_ids,
    read_verdict_rows,
)
from kgstore.storage.graph.sources import (
    SourceState,
    StoredSource,
    list_sources,
    plan_source_deletion,
    plan_source_merge,
)


class StagedSource(NamedTuple):
    """A source in the state `STAGED`, with all that is to be written for it."""

    source: StoredSource
    evidence: SourceEvidence
    evidence_records: Sequence[Fields]


def stage_sources(graph: Graph, staged_sources: Sequence[StagedSource]) -> None:
    """Write sources and their evidence, in as many transactions as it takes."""
    graph.write_in_batches(
        plan_source_merge((staged.source, staged.evidence.content) for staged in staged_sources)
    )
    create_evidence_records(
        graph,
        [
            {"source": source.id, **record}
            for source, _, records in staged_sources
            for record in records
        ],
    )
    _stage_samples(graph, staged_sources)
    _stage_verdicts(graph, staged_sources)


def create_evidence_records(graph: Graph, records: Sequence[Fields]) -> None:
    """Create evidence records, each with its `source` id and `key`, and their name nodes."""
    graph.write_by_key(
        "staging/merge_names", "key", dict.fromkeys(record["key"] for record in records)
    )
    graph.write_rows("staging/create_records", records)


def rewrite_evidence_records(
    graph: Graph,
    source: StoredSource,
    content: str | None,
    deleted_keys: Iterable[str],
    new_records: Iterable[Fields],
) -> None:
    """Overwrite a live source and replace some of its evidence records, in one transaction.

    No fact is derived again. The key of each of `new_records` must be among `deleted_keys`.
    """
    owner = {"source": source.id}
    graph.commit_writes(
        [
            WriteOperation(
                "staging/delete_records", {"rows": [{"key": key} | owner for key in deleted_keys]}
            ),
            WriteOperation(
                "staging/create_records", {"rows": [{**row, **owner} for row in new_records]}
            ),
            plan_source_merge([(source, content)]),
            WriteOperation("staging/delete_unlinked_names", {}),
        ]
    )


def buffer_samples(graph: Graph, samples: Sequence[tuple[StoredSource, Sample]]) -> None:
    """Store samples, each with its id, under `BUFFERED` sources, in one transaction."""
    sources = {source for source, _ in samples}
    graph.commit_writes(
        [
            plan_source_merge((source, None) for source in sources),
            *_plan_sample_creation([(source.id, sample) for source, sample in samples]),
        ]
    )


def delete_staged_sources(graph: Graph) -> None:
    """Delete the staged sources, and all evidence that no other source holds."""
    source_ids = {source.id for source in list_sources(graph, [SourceState.STAGED])}
    if not source_ids:
        return
    record_owners = read_record_owners(graph, read_source_keys(graph, source_ids).all_keys)
    keys = _select_unshared(record_owners, source_ids)
    records_under_shared_keys = [
        {"key": key, "source": owner_id}
        for key, owner_id in record_owners
        if owner_id in source_ids and key not in keys
    ]
    links = read_sample_owners(graph, read_source_prompt_ids(graph, source_ids))
    sample_ids = _select_unshared([(link.sample_id, link.source_id) for link in links], source_ids)
    prompt_ids = _select_unshared([(link.prompt_id, link.source_id) for link in links], source_ids)
    rows = read_verdict_rows(graph, read_source_verdict_ids(graph, source_ids))
    verdict_ids = _select_unshared([(row.verdict_id, row.source_id) for row in rows], source_ids)
    evidence_deletions = [
        WriteOperation("staging/delete_names", {"rows": [{"key": key} for key in keys]}),
        WriteOperation("staging/delete_records", {"rows": records_under_shared_keys}),
        WriteOperation("staging/delete_samples", {"rows": [{"id": id_} for id_ in sample_ids]}),
        WriteOperation("staging/delete_prompts", {"rows": [{"id": id_} for id_ in prompt_ids]}),
        WriteOperation("staging/delete_verdicts", {"rows": [{"id": id_} for id_ in verdict_ids]}),
    ]
    graph.delete_sources(plan_source_deletion(source_ids), evidence_deletions)


def delete_unlinked_evidence(graph: Graph) -> None:
    """Delete the nodes that an interrupted writer created but never linked to its source."""
    for statement in (
        "staging/delete_unlinked_names",
        "staging/delete_unlinked_prompts",
        "staging/delete_unlinked_verdicts",
    ):
        graph.commit_writes([WriteOperation(statement, {})])


def _select_unshared(owners: Sequence[tuple[str, str]], source_ids: Collection[str]) -> set[str]:
    """From (item, source id) pairs, return the items that only `source_ids` hold."""
    shared = {item for item, owner_id in owners if owner_id not in source_ids}
    return {item for item, _ in owners} - shared


def _stage_samples(graph: Graph, staged_sources: Sequence[StagedSource]) -> None:
    """Create the samples that have no id yet, and link to the stored ones."""
    new_samples, links = [], []
    for source, evidence, _ in staged_sources:
        for index, sample in enumerate(evidence.samples):
            if sample.id is None:
                new_samples.append((source.id, sample._replace(id=f"{source.id}-{index}")))
            else:
                links.append({"source": source.id, "id": sample.id})
    for operation in _plan_sample_creation(new_samples):
        graph.write_in_batches(operation)
    graph.write_rows("staging/link_samples", links)


def _stage_verdicts(graph: Graph, staged_sources: Sequence[StagedSource]) -> None:
    rows_by_id, links = {}, []
    for source, evidence, _ in staged_sources:
        for verdict_id, verdict in evidence.verdicts.items():
            objects = None if verdict.objects is None else to_json(verdict.objects)
            rows_by_id[verdict_id] = verdict._asdict() | {"id": verdict_id, "objects": objects}
            links.append({"source": source.id, "id": verdict_id})
    graph.write_rows("staging/merge_verdicts", list(rows_by_id.values()))
    graph.write_rows("staging/link_verdicts", links)


def _plan_sample_creation(samples: Sequence[tuple[str, Sample]]) -> list[WriteOperation]:
    """Plan to create samples, given as (source id, sample) pairs, and their prompts."""
    prompt_ids = {prompt: prompt.id for prompt in {sample.prompt for _, sample in samples}}
    prompt_rows = [prompt._asdict() | {"id": id_} for prompt, id_ in prompt_ids.items()]
    sample_rows = [
        sample._asdict()
        | {"source": source_id, "prompt": prompt_ids[sample.prompt]}
        | {"triples": to_json(sample.triples), "entity_types": to_json(sample.entity_types)}
        for source_id, sample in samples
    ]
    return [
        WriteOperation("staging/merge_prompts", {"rows": prompt_rows}),
        WriteOperation("staging/create_samples", {"rows": sample_rows}),
    ]
