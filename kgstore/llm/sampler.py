"""Concurrent sampling of replies, within a token budget."""

import json
import logging
import secrets
import signal
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from kgstore.errors import LlmError
from kgstore.evidence.source_records import Sample
from kgstore.llm.budget import Reservation, TokenBudget
from kgstore.llm.jobs import SamplingJob
from kgstore.llm.models import (
    DECODING_KEYS,
    Decoding,
    Generation,
    LanguageModel,
    PromptRefusedError,
    RequestFailedError,
    Usage,
)
from kgstore.llm.parsers.reply import get_finish_outcome, parse_reply
from kgstore.llm.prompts import Request, build_probe_request
from kgstore.resolution.names import sanitize_text

logger = logging.getLogger(__name__)

_MAX_CONSECUTIVE_FAILURES = 10
_MAX_UNUSABLE_JOBS = 10
"""The run stops if this many prompts get only unusable replies before any gets a usable one."""
_REJECTIONS_BEFORE_PROBE = 5
_MAX_UNSAVED_SAMPLES_PER_WORKER = 50
_IDLE_TIMEOUT_SECONDS = 0.25
_SAMPLE_ID_BYTES = 12


class Sampler:
    """Runs jobs in worker threads, while the calling thread saves their replies.

    Attributes:
        budget: The requests and tokens spent.
        samples: The replies that have been saved.
        error: The exception that stopped the run, if any.
        is_over_budget: Whether the budget stopped the run.
    """

    def __init__(
        self,
        jobs: Sequence[SamplingJob],
        decoding: Decoding,
        concurrency: int,
        max_tokens: int | None,
    ) -> None:
        self.budget = TokenBudget(max_tokens)
        self.samples: list[Sample] = []
        self.error: BaseException | None = None
        self.is_over_budget = False
        self._jobs = jobs
        self._decoding = decoding
        self._concurrency = concurrency
        self._stop_event = threading.Event()
        self._condition = threading.Condition()
        """Guards the mutable state of the sampler, its budget and its jobs' counts."""
        self._queue = deque(job for job in jobs if job.requestable_count)
        self._unsaved_samples: list[Sample] = []
        self._active_request_count = 0
        self._active_probe_count = 0
        self._consecutive_failures = 0
        self._consecutive_rejections: Counter[LanguageModel] = Counter()
        self._has_usable_reply = any(job.usable_count for job in jobs)
        self._unusable_jobs: set[SamplingJob] = set()

    def run_jobs(
        self, save_samples: Callable[[list[Sample]], None], progress: Callable[[float], None]
    ) -> None:
        """Sample until all jobs are done or the run stops. Errors are left in `error`.

        `save_samples` receives replies as they arrive, and an empty list after an idle timeout.
        After Ctrl-C, the replies in flight are still awaited and saved, since they are paid for.
        """
        missing_count = sum(job.missing_count for job in self._jobs)
        for _ in range(min(self._concurrency, missing_count)):
            threading.Thread(target=self._run_worker, daemon=True).start()
        try:
            with self._defer_first_interrupt():
                while self._save_next_batch(save_samples):
                    progress(len(self.samples) / missing_count)
        finally:
            self._stop_run(self.error)
            for model in {job.model for job in self._jobs}:
                model.finish_run()

    @contextmanager
    def _defer_first_interrupt(self) -> Iterator[None]:
        """Make the first Ctrl-C stop the run without raising, so it cannot interrupt a save."""

        def handle_interrupt(*_: object) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self._stop_run(KeyboardInterrupt())

        can_replace_handler = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if can_replace_handler:
            signal.signal(signal.SIGINT, handle_interrupt)
        try:
            yield
        finally:
            if can_replace_handler:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    def _save_next_batch(self, save_samples: Callable[[list[Sample]], None]) -> bool:
        """Wait for replies and save them. Return whether more may follow."""
        with self._condition:
            self._condition.wait_for(
                lambda: self._unsaved_samples or self._is_finished, _IDLE_TIMEOUT_SECONDS
            )
            batch, is_finished = list(self._unsaved_samples), self._is_finished
        save_samples(batch)
        with self._condition:
            self.samples += batch
            del self._unsaved_samples[: len(batch)]
            self._condition.notify_all()
        return not is_finished

    @property
    def _is_finished(self) -> bool:
        return not self._active_request_count and (self._stop_event.is_set() or not self._queue)

    def _stop_run(self, error: BaseException | None) -> None:
        """Start no more requests. The first error is kept, unless `error` is an interrupt."""
        with self._condition:
            if self.error is None or isinstance(error, KeyboardInterrupt):
                self.error = error
            self._stop_event.set()
            self._condition.notify_all()

    def _stop_for_budget(self) -> None:
        if not self.is_over_budget:
            spent_tokens, max_tokens = self.budget.spent_tokens, self.budget.max_tokens
            logger.info("stopping at the budget: spent %d of %d tokens", spent_tokens, max_tokens)
        self.is_over_budget = True
        self._stop_run(None)

    def _run_worker(self) -> None:
        """Send requests until there are none left to send."""
        while reservation := self._wait_for_reservation():
            job = reservation.job
            generation, samples, is_rejected = None, [], False
            try:
                generation = self._send_request(job.model, job.request, reservation.reply_count)
                samples = self._parse_replies(job, generation)
            except RequestFailedError as error:
                job.error_message = str(error)
                is_rejected = isinstance(error, PromptRefusedError)
                if is_rejected:
                    self._probe_after_rejections(job.model)
            except BaseException as error:
                self._stop_run(error)
            with self._condition:
                self._complete_request(reservation, generation, samples)
                if not is_rejected:
                    self._stop_after_repeated_failures(job, generation)
                self._condition.notify_all()

    def _send_request(self, model: LanguageModel, request: Request, count: int) -> Generation:
        generation = model.ask(
            request, count, self._decoding, self._stop_event, self._charge_overhead
        )
        with self._condition:
            self._consecutive_rejections[model] = 0
        return generation

    def _probe_after_rejections(self, model: LanguageModel) -> None:
        """Distinguish flagged prompts from a bad key or account, by sending a harmless prompt."""
        with self._condition:
            self._consecutive_rejections[model] += 1
            is_due = self._consecutive_rejections[model] == _REJECTIONS_BEFORE_PROBE
            if not is_due or self._stop_event.is_set():
                return
            self._active_probe_count += 1
        logger.info("probing the server after %d rejected prompts", _REJECTIONS_BEFORE_PROBE)
        try:
            self._charge_overhead(self._send_request(model, build_probe_request(), 1).usage)
        except LlmError as error:
            self._stop_run(LlmError(f"the server rejects even a harmless prompt: {error}"))
        except BaseException as error:
            self._stop_run(error)
        with self._condition:
            self._active_probe_count -= 1

    def _charge_overhead(self, usage: Usage) -> None:
        """Count the tokens of a request that gave no sample, and stop if the budget is spent."""
        with self._condition:
            self.budget.charge_usage(usage)
            if self.budget.is_exhausted:
                self._stop_for_budget()

    def _wait_for_reservation(self) -> Reservation | None:
        """Block until a request can start. Return None when the run is finished or stopped."""
        with self._condition:
            while not (self._stop_event.is_set() or self._is_finished):
                if self._queue and not self._queue[0].requestable_count:
                    self._queue.popleft()
                    if self._is_finished:
                        self._condition.notify_all()
                elif self._queue and (reservation := self._reserve_request(self._queue[0])):
                    if not reservation.job.requestable_count:
                        self._queue.popleft()
                    return reservation
                elif self._active_request_count or self._unsaved_samples:
                    self._condition.wait()
                else:
                    self._stop_for_budget()
        return None

    def _reserve_request(self, job: SamplingJob) -> Reservation | None:
        """Return None during a probe, while saving lags behind, or if the budget is too small."""
        max_unsaved_count = _MAX_UNSAVED_SAMPLES_PER_WORKER * self._concurrency
        if self._active_probe_count or len(self._unsaved_samples) > max_unsaved_count:
            return None
        reservation = self.budget.reserve_tokens(job)
        if reservation:
            job.in_flight_count += reservation.reply_count
            self._active_request_count += 1
        return reservation

    def _parse_replies(self, job: SamplingJob, generation: Generation) -> list[Sample]:
        """Convert replies to samples with random ids, so that identical replies all count."""
        settings = json.dumps(
            generation.sent_settings
            | {"asked": DECODING_KEYS.encode(self._decoding), "server": job.model.server}
        )
        samples = []
        for text, finish_reason in generation.replies:
            sample, skipped_items = parse_reply(
                job.prompt,
                job.model.name,
                settings,
                sanitize_text(text),
                finish_reason and sanitize_text(finish_reason),
                has_default_example=job.request.has_default_example,
            )
            job.skipped_items.extend(skipped_items)
            samples.append(sample._replace(id=secrets.token_hex(_SAMPLE_ID_BYTES)))
        return samples

    def _complete_request(
        self, reservation: Reservation, generation: Generation | None, samples: list[Sample]
    ) -> None:
        """Release the reservation, record the samples, and requeue a job that needs more."""
        job = reservation.job
        job.in_flight_count -= reservation.reply_count
        self._active_request_count -= 1
        self.budget.release_tokens(reservation)
        self._unsaved_samples += samples
        for sample in samples:
            job.record_sample(sample)
        if job.requestable_count:
            self._queue.appendleft(job)
        if generation:
            self.budget.charge_generation(job, generation)

    def _stop_after_repeated_failures(
        self, job: SamplingJob, generation: Generation | None
    ) -> None:
        """Stop the run if requests keep failing, or if the model gives no usable reply at all."""
        self._consecutive_failures = 0 if generation else self._consecutive_failures + 1
        if job.usable_count:
            self._has_usable_reply = True
        elif generation and not self._has_usable_reply and not _is_filtered(generation):
            self._unusable_jobs.add(job)
        if self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
            message = f"{_MAX_CONSECUTIVE_FAILURES} requests in a row failed: {job.error_message}"
            self._stop_run(LlmError(message))
        elif not self._has_usable_reply and len(self._unusable_jobs) >= _MAX_UNUSABLE_JOBS:
            self._stop_run(None)


def _is_filtered(generation: Generation) -> bool:
    """Return whether a filter refused all replies, which says nothing about other prompts."""
    return all(get_finish_outcome(reason) == "refused" for _, reason in generation.replies)
