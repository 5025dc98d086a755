"""Saving of replies during a run, and the changes to sources at its end."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from kgstore.evidence.source_records import Prompt, Sample
from kgstore.materialization.changes import build_sample_evidence
from kgstore.materialization.pending_sources import PendingSource
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.sources import SourceState, StoredSource
from kgstore.storage.graph.staging import buffer_samples
from kgstore.workflows.load.sampling.cache import SampleCache, TargetSource


class SampleWriter(ExitStack):
    """Buffers replies in the store as they arrive.

    Reopening the embedded store stalls every thread, so it stays open until the run is idle or
    another process waits for the lock.
    """

    def __init__(self, graph: Graph, owners: Mapping[Prompt, StoredSource]) -> None:
        super().__init__()
        self._graph, self._owners, self._is_writing = graph, owners, False

    def save_samples(self, samples: list[Sample]) -> None:
        """Buffer `samples` under their owners. An empty list means that the run is idle."""
        if samples:
            if not self._is_writing:
                self.enter_context(self._graph.writing())
            buffer_samples(
                self._graph, [(self._owners[sample.prompt], sample) for sample in samples]
            )
        self._is_writing = bool(samples) and not self._graph.has_lock_waiters()
        if not self._is_writing:
            self.close()


def plan_source_changes(
    cache: SampleCache,
    targets: Sequence[TargetSource],
    removed_sources: list[StoredSource],
    *,
    was_stopped: bool,
) -> tuple[list[PendingSource], list[StoredSource]]:
    """Return the sources to write because their samples changed, and the obsolete sources.

    Replies of `removed_sources` move to any target that has the same passage.
    """
    pending_sources, obsolete_sources = [], []
    stored_replies = cache.read_replies(targets)
    cache.load_samples(source.id for source in removed_sources)
    orphaned_samples = defaultdict(list)
    for sample in cache.get_samples(removed_sources):
        orphaned_samples[sample.prompt.passage].append(sample)
    for target in targets:
        target_sources = cache.get_sources(target)
        passages = {prompt.passage for prompt in target.prompts}
        live_sources = [source for source in target_sources if source.state != SourceState.BUFFERED]
        # A stopped run keeps the old passages until every new passage has a reply.
        is_complete = not was_stopped or all(stored_replies[prompt] for prompt in target.prompts)
        samples = [
            sample
            for sample in cache.get_samples(target_sources)
            if sample.prompt.passage in passages or not is_complete
        ]
        samples += [
            sample
            for prompt in target.prompts
            for sample in (*stored_replies[prompt], *orphaned_samples[prompt.passage])
        ]
        obsolete_sources += [
            source
            for source in target_sources
            if source.state == SourceState.BUFFERED or not samples
        ]
        if samples and {sample.id for sample in samples} != {
            sample.id for sample in cache.get_samples(live_sources)
        }:
            pending_sources.append(
                PendingSource(
                    target.kind, target.origin, build_sample_evidence(samples), target.name
                )
            )
    return pending_sources, obsolete_sources
