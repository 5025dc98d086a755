"""Token accounting, and the reservations that keep concurrent requests within a budget."""

from collections import Counter
from typing import NamedTuple

from kgstore.llm.jobs import SamplingJob
from kgstore.llm.models import USAGE_KEYS, Generation, LanguageModel, Usage
from kgstore.llm.prompts import estimate_token_count


class Reservation(NamedTuple):
    """Permission for one request."""

    job: SamplingJob
    reply_count: int
    token_count: int


class TokenBudget:
    """The tokens spent and reserved in one run. The caller synchronizes access."""

    def __init__(self, max_tokens: int | None) -> None:
        self.max_tokens = max_tokens
        self.request_count = 0
        self._spent_tokens_by_key = Counter(USAGE_KEYS.encode(Usage(0, 0)))
        self._reserved_tokens = 0
        self._max_reply_tokens: dict[LanguageModel, int] = {}
        self._prompt_token_ratio = 1.0
        """The largest observed ratio of billed to estimated prompt tokens."""

    @property
    def usage(self) -> Usage:
        """The tokens billed for all requests so far."""
        return USAGE_KEYS.decode(self._spent_tokens_by_key)

    @property
    def spent_tokens(self) -> int:
        return self._spent_tokens_by_key.total()

    @property
    def is_exhausted(self) -> bool:
        return self.max_tokens is not None and self.spent_tokens >= self.max_tokens

    def reserve_tokens(self, job: SamplingJob) -> Reservation | None:
        """Reserve tokens for the next request of `job`, or return None if too few remain."""
        reservation = self._plan_request(job)
        if reservation:
            self._reserved_tokens += reservation.token_count
        return reservation

    def release_tokens(self, reservation: Reservation) -> None:
        self._reserved_tokens -= reservation.token_count

    def charge_usage(self, usage: Usage) -> None:
        """Count one request and its tokens."""
        self.request_count += 1
        self._spent_tokens_by_key.update(USAGE_KEYS.encode(usage))

    def charge_generation(self, job: SamplingJob, generation: Generation) -> None:
        """Count a successful request, and update the estimates for later reservations."""
        usage = generation.usage
        self.charge_usage(usage)
        tokens_per_reply = -(-usage.reply_tokens // len(generation.replies))  # rounded up
        previous_max = self._max_reply_tokens.get(job.model, 1)
        self._max_reply_tokens[job.model] = max(tokens_per_reply, previous_max)
        ratio = usage.prompt_tokens / max(1, estimate_token_count(job.request.full_text))
        self._prompt_token_ratio = max(self._prompt_token_ratio, ratio)

    def _plan_request(self, job: SamplingJob) -> Reservation | None:
        """Choose the largest number of replies that the remaining tokens can pay for.

        A reply is assumed to be as long as the model's longest so far. Its first request has no
        such estimate, so it reserves all remaining tokens and runs alone.
        """
        reply_count = min(job.requestable_count, job.model.most_replies)
        if self.max_tokens is None:
            return Reservation(job, reply_count, 0)
        prompt_tokens = round(
            self._prompt_token_ratio * estimate_token_count(job.request.full_text)
        )
        remaining_tokens = self.max_tokens - self.spent_tokens - self._reserved_tokens
        tokens_per_reply = self._max_reply_tokens.get(job.model)
        if tokens_per_reply is None:
            is_affordable = remaining_tokens > prompt_tokens
            return Reservation(job, 1, remaining_tokens) if is_affordable else None
        reply_count = min(reply_count, (remaining_tokens - prompt_tokens) // tokens_per_reply)
        if reply_count <= 0:
            return None
        return Reservation(job, reply_count, prompt_tokens + reply_count * tokens_per_reply)
