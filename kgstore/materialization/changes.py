"""Changing a store: acquiring the write lock, committing evidence and finishing pending work."""

import logging
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

from kgstore.errors import InputError
from kgstore.evidence.source_evidence import SourceEvidence
from kgstore.evidence.source_records import Sample
from kgstore.materialization.pending_sources import PendingSource, describe_source
from kgstore.materialization.refresh import RefreshResult, refresh_facts
from kgstore.materialization.source_identity.assignment import assign_source_names
from kgstore.materialization.source_names import add_random_suffix, require_kind
from kgstore.records import LoadedSource, Source
from kgstore.storage.graph.base import Graph, WriteOperation
from kgstore.storage.graph.evidence import read_source_samples
from kgstore.storage.graph.sources import (
    PENDING_STATES,
    SourceState,
    StoredSource,
    list_sources,
    plan_state_change,
    update_source_origins,
)
from kgstore.storage.graph.staging import (
    StagedSource,
    delete_staged_sources,
    delete_unlinked_evidence,
    stage_sources,
)
from kgstore.storage.graph.store_state import plan_revision_increment
from kgstore.storage.graph.writes import execute_writes

logger = logging.getLogger(__name__)


@contextmanager
def acquire_write_lock(
    graph: Graph,
    *,
    create_store: bool = False,
    merge_buffered_samples: bool = True,
    timeout: float | None = None,
) -> Iterator[None]:
    """Hold the exclusive write lock, after recovering any interrupted write.

    Args:
        create_store: Create a missing store instead of raising `NotEnoughDataError`.
        merge_buffered_samples: First merge the replies that `sample` buffered into their sources.
        timeout: Shortens the wait for the lock, in seconds.
    """
    if not create_store:
        graph.require_store()
    with graph.writing(timeout):
        if merge_buffered_samples and (
            buffered_sources := list_sources(graph, [SourceState.BUFFERED])
        ):
            _merge_buffered_samples(graph, buffered_sources)
        yield


def finish_interrupted_change(graph: Graph) -> None:
    """Finish what an interrupted writer, or an upgrade, left pending."""
    if list_sources(graph, PENDING_STATES | {SourceState.STAGED}):
        logger.info("Recovering an interrupted change of the store at %s", graph.location)
        with graph.changing():
            _finish_pending_sources(graph)
            delete_unlinked_evidence(graph)


def commit_change(graph: Graph, operations: Iterable[WriteOperation]) -> RefreshResult:
    """Commit `operations`, which leave sources pending, and then derive the affected facts."""
    with graph.changing():
        execute_writes(graph, operations)
        return _finish_pending_sources(graph)


def repair_all_facts(graph: Graph) -> RefreshResult:
    """Derive every entity and fact again, from the evidence alone. Requires the write lock."""
    with graph.changing():
        execute_writes(
            graph,
            [
                plan_state_change(
                    list_sources(graph, [SourceState.LIVE]), SourceState.PENDING_REPAIR
                )
            ],
        )
        return _finish_pending_sources(graph, repair=True)


def load_sources(
    graph: Graph,
    pending_sources: Sequence[PendingSource],
    may_be_empty: Container[SourceEvidence] = (),
) -> tuple[list[LoadedSource], RefreshResult]:
    """Acquire the write lock and store `pending_sources`.

    Raises:
        InputError: A source has no evidence, and is not in `may_be_empty`.
    """
    for pending_source in pending_sources:
        if pending_source.evidence.is_empty and pending_source.evidence not in may_be_empty:
            origin = (pending_source.origin or "the input rows").replace("\n", ", ")
            raise InputError(f"there are no {pending_source.kind} in {origin}")
    with acquire_write_lock(graph, create_store=True):
        return replace_sources(graph, pending_sources)


def replace_sources(
    graph: Graph,
    pending_sources: Sequence[PendingSource],
    dropped: Iterable[StoredSource] = (),
    operations: Iterable[WriteOperation] = (),
) -> tuple[list[LoadedSource], RefreshResult]:
    """Add or replace sources, delete `dropped` and run `operations`, as one change.

    Requires the write lock.
    """
    with graph.changing():
        loaded, state_changes = _stage_changed_sources(graph, pending_sources, list(dropped))
        all_operations = [*state_changes, *operations]
        return loaded, commit_change(graph, all_operations) if all_operations else RefreshResult()


def _stage_changed_sources(
    graph: Graph, pending_sources: Sequence[PendingSource], removed_sources: list[StoredSource]
) -> tuple[list[LoadedSource], list[WriteOperation]]:
    """Stage the sources whose content changed. Return a report, and the writes that commit them."""
    current = {source.name: source for source in list_sources(graph, [SourceState.LIVE])}
    loaded = []
    staged_by_name: dict[str, StagedSource] = {}
    for pending_source in assign_source_names(graph, pending_sources, current):
        records = pending_source.evidence.take_evidence_rows()
        source = describe_source(pending_source, pending_source.evidence.compute_digest(records))
        old = current.get(source.name)
        require_kind(old, source.kind)
        change = "added" if old is None else "replaced"
        if old is not None and old.digest == source.digest:
            source, change = old._replace(origin=source.origin), "unchanged"
            if source != old:
                update_source_origins(graph, {old.id: source.origin})
        else:
            if old is not None and old.name not in staged_by_name:
                removed_sources.append(old)
            current[source.name] = source
            staged_by_name[source.name] = StagedSource(source, pending_source.evidence, records)
        loaded.append(LoadedSource(**vars(to_source_record(source)), change=change))
    if not (staged_by_name or removed_sources):
        return loaded, []
    stage_sources(graph, list(staged_by_name.values()))
    return loaded, [
        plan_state_change(
            (staged.source for staged in staged_by_name.values()), SourceState.PENDING_ADD
        ),
        plan_state_change(
            (source for source in removed_sources if source.state != SourceState.BUFFERED),
            SourceState.PENDING_DELETE,
        ),
        plan_state_change(
            (source for source in removed_sources if source.state == SourceState.BUFFERED),
            SourceState.STAGED,
        ),
    ]


def build_sample_evidence(samples: Iterable[Sample]) -> SourceEvidence:
    """Build the evidence of stored samples, ignoring repeated ids."""
    evidence = SourceEvidence()
    for sample in {sample.id: sample for sample in samples}.values():
        evidence.add_sample(sample)
    return evidence


def _finish_pending_sources(graph: Graph, *, repair: bool = False) -> RefreshResult:
    """Derive the facts of the pending sources, then make each source live or delete it."""
    pending = list_sources(graph, PENDING_STATES)
    result = refresh_facts(
        graph,
        pending,
        repair=repair or any(source.state == SourceState.PENDING_REPAIR for source in pending),
    )
    operations = [
        plan_state_change(
            (source for source in pending if source.state == SourceState.PENDING_DELETE),
            SourceState.STAGED,
        ),
        plan_state_change(
            (source for source in pending if source.state != SourceState.PENDING_DELETE),
            SourceState.LIVE,
        ),
    ]
    # The revision is incremented last, so that a reader of half-derived facts finds them stale.
    has_changed = result.change_counts.total() or any(
        source.state != SourceState.PENDING_REPAIR for source in pending
    )
    execute_writes(graph, [*operations, plan_revision_increment()] if has_changed else operations)
    delete_staged_sources(graph)
    return result


def to_source_record(source: StoredSource) -> Source:
    """Convert a stored source to the public record."""
    return Source(source.name, source.kind, source.records, source.origin)


def _merge_buffered_samples(graph: Graph, buffered_sources: list[StoredSource]) -> None:
    """Merge the replies that a running or killed `sample` buffered into their live sources."""
    live = {source.name: source for source in list_sources(graph, [SourceState.LIVE])}
    ids_by_identity: defaultdict[tuple[str, str, str | None], list[str]] = defaultdict(list)
    for source in buffered_sources:
        ids_by_identity[source.name, source.kind, source.origin].append(source.id)
    targets = []
    for (name, kind, origin), source_ids in ids_by_identity.items():
        target_name = name
        if (old := live.get(name)) is not None:
            if (old.kind, old.origin) == (kind, origin):
                source_ids.append(old.id)
            else:
                target_name = add_random_suffix(name)
        targets.append((target_name, kind, origin, source_ids))
    samples_by_source = read_source_samples(graph, chain.from_iterable(ids_by_identity.values()))
    pending_sources = []
    for name, kind, origin, source_ids in targets:
        samples = chain.from_iterable(samples_by_source[source_id] for source_id in source_ids)
        pending_sources.append(PendingSource(kind, origin, build_sample_evidence(samples), name))
    replace_sources(graph, pending_sources, buffered_sources)
