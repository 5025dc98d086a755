"""The interface that `sample` requires of a language model."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from kgstore.errors import LlmError
from kgstore.evidence.source_records import Sample
from kgstore.llm.prompts import Request
from kgstore.stored_keys import StoredKeys


class Decoding(NamedTuple):
    """The decoding settings that the user requested."""

    temperature: float
    max_tokens: int
    structured: bool
    """Whether to constrain the reply with a JSON schema."""


class Usage(NamedTuple):
    """The tokens billed for one request."""

    prompt_tokens: int
    reply_tokens: int
    """Includes reasoning tokens."""


DECODING_KEYS = StoredKeys(Decoding, "temperature", "max_tokens", "structured")
USAGE_KEYS = StoredKeys(Usage, "prompt_tokens", "reply_tokens")


class Generation(NamedTuple):
    """The result of one successful request."""

    replies: list[tuple[str, str | None]]
    """The text and finish reason of each reply."""
    sent_settings: dict[str, Any]
    """The settings that the request contained, which `KgSample.settings` records."""
    usage: Usage


class RequestFailedError(LlmError):
    """One request failed, but others may succeed."""


class PromptRefusedError(RequestFailedError):
    """The server rejected the request, because of either this prompt or the account."""


class LanguageModel(ABC):
    """A generator of replies: a chat server or a Python callable."""

    name: str
    server: str | None = None
    """The base URL, or None for a callable."""
    most_replies = 1
    """The maximum number of replies that one request can return."""
    rejected_settings: frozenset[str] = frozenset()
    """The optional settings that the server does not accept."""

    @abstractmethod
    def ask(
        self,
        request: Request,
        count: int,
        decoding: Decoding,
        stop: threading.Event,
        charge_failure: Callable[[Usage], None],
    ) -> Generation:
        """Generate from 1 to `count` replies. Several threads call this concurrently.

        Args:
            request: The messages, and the JSON schema of a reply.
            count: The maximum number of replies.
            decoding: The requested decoding settings.
            stop: When set, ends any wait before a retry.
            charge_failure: Receives the tokens of each attempt that was billed but gave no reply.

        Returns:
            The replies, the settings that were sent, and the tokens billed.

        Raises:
            LlmError: If no reply was generated. A `RequestFailedError` concerns only this request.
        """

    def is_author_of(self, sample: Sample) -> bool:
        """Return whether this model generated the stored `sample`."""
        return sample.llm == self.name

    def finish_run(self) -> None:  # noqa: B027
        """Handle the end of a run; called after `sample` has made its last request."""
