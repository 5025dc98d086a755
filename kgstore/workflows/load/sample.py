"""`sample`: request the replies that the store lacks from language models, and store them."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from kgstore.errors import InputError
from kgstore.llm.models import LanguageModel
from kgstore.llm.sampler import Sampler
from kgstore.materialization.changes import acquire_write_lock
from kgstore.parameters import format_parameter
from kgstore.readers.undeclared_relations import find_undeclared_relations
from kgstore.records import FactChanges, Sampled
from kgstore.scrubbing.deletion import forget_sources
from kgstore.storage.graph.base import Graph
from kgstore.workflows.load.sampling.cache import SampleCache
from kgstore.workflows.load.sampling.report import add_estimates, add_run_results, raise_if_failed
from kgstore.workflows.load.sampling.request import SamplingRequest
from kgstore.workflows.load.sampling.reuse import create_jobs
from kgstore.workflows.load.sampling.saving import SampleWriter, plan_source_changes
from kgstore.workflows.load.sampling.settings import SamplingSettings
from kgstore.workflows.load.sampling.targets import (
    find_renamed_sources,
    find_vanished_sources,
    plan_targets,
)

if TYPE_CHECKING:
    from kgstore.storage.sql.database import SqlDatabase

logger = logging.getLogger(__name__)


def sample_models(
    graph: Graph,
    get_sql: Callable[[], SqlDatabase],
    request: SamplingRequest,
    models: Sequence[LanguageModel],
    settings: SamplingSettings,
    *,
    sync: bool,
    dry_run: bool,
    progress: Callable[[float], None],
) -> Sampled:
    """Collect `settings.n` replies from each model to each prompt of `request`.

    The write lock is held while planning and while deriving facts, but not while waiting for
    replies. With `sync`, the sources of vanished documents are forgotten.

    Raises:
        LlmError: If the run fails or no reply is usable. The replies received are stored first.
    """
    if sync and not request.documents:
        raise InputError(f"{format_parameter('sync', True)} requires documents")
    readable_graph = graph if graph.exists() or not dry_run else None
    lock: AbstractContextManager[object]
    if dry_run:
        lock = graph.reading() if readable_graph else nullcontext()
    else:
        # The lock verifies, before anything is paid for, that the store can be written.
        lock = acquire_write_lock(graph, create_store=True)
    with lock:
        cache = SampleCache(readable_graph)
        cache.update_moved_origins(request, write=not dry_run)
        targets = plan_targets(request, cache, settings.passage_size)
        stored_replies = cache.read_replies(targets)
        jobs, reused_samples = create_jobs(
            readable_graph, targets, stored_replies, models, settings
        )
    vanished = find_vanished_sources(request, cache, targets)
    renamed = find_renamed_sources(cache, targets)
    if not dry_run:
        vanished = [source for source in vanished if sync or source not in renamed]
    report = Sampled(
        sources=[],
        facts=FactChanges(),
        documents=len(request.documents),
        prompts=len(jobs) // len(models),
        reused=len(reused_samples),
        skipped=request.skipped_paths,
        renamed=sorted({source.name for source in renamed}),
        forgotten=sorted({source.name for source in vanished if sync}),
        vanished=sorted({source.name for source in vanished if source.origin and not sync}),
    )
    if dry_run:
        return add_estimates(report, jobs, settings)

    # A prompt that several targets have is owned by the first.
    owners = {
        prompt: (target, index)
        for target in reversed(targets)
        for index, prompt in enumerate(target.prompts)
    }
    logger.info("sampling %d prompts, with %d stored replies", report.prompts, report.reused)
    sampler = Sampler(jobs, settings.decoding, settings.concurrency, settings.budget)
    buffer_sources = {prompt: target.buffer_source for prompt, (target, _) in owners.items()}
    with SampleWriter(graph, buffer_sources) as writer:
        sampler.run_jobs(writer.save_samples, progress)
    with acquire_write_lock(graph, merge_buffered_samples=False):
        cache = SampleCache(graph)
        renamed = find_renamed_sources(cache, targets)
        vanished = find_vanished_sources(request, cache, targets) if sync else []
        deleted = [source for source in vanished if source not in renamed]
        was_stopped = sampler.error is not None or sampler.is_over_budget
        pending_sources, obsolete_sources = plan_source_changes(
            cache, targets, [*deleted, *renamed], was_stopped=was_stopped
        )
        sources, result, _ = forget_sources(
            graph, get_sql, deleted, pending_sources, [*obsolete_sources, *renamed]
        )
        undeclared_relations = find_undeclared_relations(graph, [*sampler.samples, *reused_samples])

    report = replace(
        add_run_results(report, sampler, jobs, owners),
        sources=sources,
        facts=result.facts,
        uncovered=sorted(result.uncalibrated_sources),
        undeclared_relations=undeclared_relations,
    )
    raise_if_failed(report, sampler.error, [*sampler.samples, *reused_samples], settings.budget)
    return report
