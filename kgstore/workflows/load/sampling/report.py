"""The report of `sample`, and the error for a run with no usable reply."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kgstore.errors import LlmError
from kgstore.evidence.source_records import USABLE_OUTCOMES, Prompt, Sample, count_outcomes
from kgstore.llm.jobs import SamplingJob
from kgstore.llm.prompts import estimate_token_count
from kgstore.llm.sampler import Sampler
from kgstore.parameters import format_parameter
from kgstore.records import FailedPrompt, Sampled, UnusableReply
from kgstore.records.load.replies import DroppedItem
from kgstore.workflows.load.sampling.cache import TargetSource
from kgstore.workflows.load.sampling.settings import SamplingSettings

_BASE_REPLY_TOKENS = 50
_REPLY_TOKENS_PER_PASSAGE_TOKEN = 1.5
_MAX_EXCERPT_LENGTH = 200


def add_run_results(
    report: Sampled,
    sampler: Sampler,
    jobs: Sequence[SamplingJob],
    owners: Mapping[Prompt, tuple[TargetSource, int]],
) -> Sampled:
    """Return `report` with the run's counts, and its failures located by `owners`."""

    def describe_prompt(prompt: Prompt) -> str:
        target, index = owners[prompt]
        return target.describe_prompt(index)

    return replace(
        report,
        requests=sampler.budget.request_count,
        prompt_tokens=sampler.budget.usage.prompt_tokens,
        reply_tokens=sampler.budget.usage.reply_tokens,
        replies=len(sampler.samples),
        missing=sum(job.missing_count for job in jobs),
        over_budget=sampler.is_over_budget,
        rejected_settings=sorted({name for job in jobs for name in job.model.rejected_settings}),
        outcomes=count_outcomes(sample.outcome for sample in sampler.samples),
        unusable=[
            UnusableReply(describe_prompt(sample.prompt), sample.outcome)
            for sample in sampler.samples
            if sample.outcome not in USABLE_OUTCOMES
        ],
        dropped_items=[
            DroppedItem(describe_prompt(job.prompt), *item)
            for job in jobs
            for item in dict.fromkeys(job.skipped_items)
        ],
        failures=[
            FailedPrompt(describe_prompt(job.prompt), job.model.name, job.error_message)
            for job in jobs
            if job.error_message
        ],
    )


def add_estimates(
    report: Sampled, jobs: Sequence[SamplingJob], settings: SamplingSettings
) -> Sampled:
    """Return `report` with the requests and tokens that `jobs` would need, for a dry run."""

    def estimate_reply_tokens(job: SamplingJob) -> int:
        passage_tokens = _REPLY_TOKENS_PER_PASSAGE_TOKEN * estimate_token_count(
            job.prompt.passage or ""
        )
        return min(settings.max_tokens, _BASE_REPLY_TOKENS + int(passage_tokens))

    requests = {job: math.ceil(job.missing_count / job.model.most_replies) for job in jobs}
    return replace(
        report,
        dry_run=True,
        requests=sum(requests.values()),
        missing=sum(job.missing_count for job in jobs),
        prompt_tokens=sum(
            requests[job] * estimate_token_count(job.request.full_text) for job in jobs
        ),
        reply_tokens=sum(job.missing_count * estimate_reply_tokens(job) for job in jobs),
    )


def raise_if_failed(
    report: Sampled, error: BaseException | None, samples: list[Sample], budget: int | None
) -> None:
    """Raise the `error` that stopped the run, or `LlmError` if no sample is usable."""
    stored_note = (
        f" The {report.replies:,} replies before that are stored." if report.replies else ""
    )
    if isinstance(error, LlmError):
        raise LlmError(f"{error}.{stored_note}") from None
    if error is not None:
        raise error
    if any(sample.outcome in USABLE_OUTCOMES for sample in samples) or not report.prompts:
        return
    if samples:
        [(outcome, count)] = Counter(sample.outcome for sample in samples).most_common(1)
        text = next(
            (sample.reply for sample in samples if sample.outcome == outcome and sample.reply), ""
        )
        example = f", such as {text[:_MAX_EXCERPT_LENGTH]!r}" if text else ""
        raise LlmError(
            f"no reply is usable: {count:,} of {len(samples):,} are {outcome.replace('_', ' ')}"
            f"{example}; {_describe_remedy(outcome)}"
        )
    if report.failures:
        failure = report.failures[0]
        raise LlmError(f"no reply was received for {failure.place}: {failure.error}")
    raise LlmError(f"{format_parameter('budget', budget)} is too small for one request")


def _describe_remedy(outcome: str) -> str:
    match outcome:
        case "cut_off":
            return (
                f"raise {format_parameter('max_tokens')}, "
                f"or lower {format_parameter('passage_size')}"
            )
        case "refused":
            return "reword the prompt, or use another model"
        case _:
            return "use a server with structured output, or a stronger model"
