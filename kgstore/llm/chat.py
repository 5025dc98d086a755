"""A model behind an OpenAI-compatible chat server."""

import logging
import random
import re
import threading
from collections.abc import Callable
from typing import Any, override

from kgstore.errors import InputError, LlmError
from kgstore.llm.chat_responses import ChatResponse, parse_response
from kgstore.llm.endpoints import Endpoint
from kgstore.llm.models import (
    Decoding,
    Generation,
    LanguageModel,
    PromptRefusedError,
    RequestFailedError,
    Usage,
)
from kgstore.llm.prompts import Request
from kgstore.llm.request_body import (
    build_messages,
    build_settings,
    find_named_setting,
    list_optional_settings,
)
from kgstore.llm.transport import PROXY_LOGIN_REMEDY, ChatTransport, TransientError
from kgstore.parameters import format_parameter
from kgstore.resolution.names import sanitize_text

logger = logging.getLogger(__name__)

_MAX_REPLIES_PER_REQUEST = 16
_BASE_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 30
_MAX_RETRY_DELAY_SECONDS = 120
_MAX_MESSAGE_LENGTH = 300
_INVALID_REQUEST_STATUSES = (400, 422)
_API_KEY = re.compile(r"api[ _-]?key", re.IGNORECASE)


class ChatModel(LanguageModel):
    """A model on an OpenAI-compatible chat server, to pass as `model` to `Store.sample`.

    The constructor opens no connection. One instance can be used by several threads and runs,
    and remembers which optional settings its server rejects.

    Args:
        name: The model's name on the server.
        base_url: The API's base URL. Defaults to `OPENAI_BASE_URL`, or else to OpenAI's.
        api_key: The key. Defaults to the environment variable that belongs to the server.
            `OPENAI_API_KEY` is sent only to `OPENAI_BASE_URL`, or to OpenAI if that is unset.
        timeout: The number of seconds to wait for data from the server.
        retries: The maximum number of retries of a request after transient errors.

    Raises:
        InputError: If `base_url` or `api_key` is malformed, or `timeout` or `retries` is out of
            range.

    Example:
        >>> model = ChatModel("llama3.2", "http://localhost:11434", timeout=60)
        >>> model.server
        'http://localhost:11434/v1'
    """

    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 600,
        retries: int = 5,
    ) -> None:
        if not 0 < timeout < 10**9:
            raise InputError(f"{format_parameter('timeout')} must be > 0 and < 1e9, got {timeout}")
        if retries < 0:
            raise InputError(f"{format_parameter('retries')} must be >= 0, got {retries}")
        self._endpoint = Endpoint(base_url, api_key)
        self.name, self.server = name, str(self._endpoint.url)
        self._transport = ChatTransport(self._endpoint, timeout)
        self._retries = retries
        self.most_replies = _MAX_REPLIES_PER_REQUEST
        is_openai = self._endpoint.url.host == "api.openai.com"
        self.rejected_settings = frozenset(("top_k", "min_p") if is_openai else ())
        self._accepted_reply_counts: dict[Decoding, int] = {}
        """The largest `n` that has succeeded with all settings but `rejected_settings`."""
        self._lock = threading.Lock()
        self._has_replied = False

    @override
    def ask(
        self,
        request: Request,
        count: int,
        decoding: Decoding,
        stop: threading.Event,
        charge_failure: Callable[[Usage], None],
    ) -> Generation:
        """Generate from 1 to `count` replies. `Store.sample` calls this from several threads.

        After status 400 or 422, the request is resent with one setting fewer: the one that the
        error names, or else the least important. Once it succeeds, the named settings and the last
        one dropped are known to be rejected. Later requests omit only those.

        Args:
            request: The messages, and the JSON schema of a reply.
            count: The maximum number of replies.
            decoding: The requested decoding settings.
            stop: When set, ends any wait before a retry.
            charge_failure: Receives the tokens of each attempt that was billed but gave no reply.

        Returns:
            The replies, the settings that were sent, and the tokens billed.

        Raises:
            LlmError: If the server cannot be reached, or rejects the key, account or prompt.
        """
        while True:
            if generation := self._negotiate_settings(
                request, count, decoding, stop, charge_failure
            ):
                return generation

    def _negotiate_settings(
        self,
        request: Request,
        count: int,
        decoding: Decoding,
        stop: threading.Event,
        charge_failure: Callable[[Usage], None],
    ) -> Generation | None:
        """Drop settings until the server accepts the request.

        Return None to start again, if another thread has found a rejected setting meanwhile.
        """
        count = min(count, self.most_replies)
        known_rejections = self.rejected_settings
        omitted = set(known_rejections)
        named_settings: list[str] = []
        dropped_settings: list[str] = []
        while True:
            settings = build_settings(request, count, decoding, omitted)
            body = {"model": self.name, "messages": build_messages(request, omitted)} | settings
            response = self._post_with_retries(request, body, stop, charge_failure)
            if response.usage and response.replies:
                break
            with self._lock:
                if self.rejected_settings != known_rejections:
                    return None
                accepted_count = self._accepted_reply_counts.get(decoding, 0)
            candidates = list_optional_settings(body)
            if setting := find_named_setting(candidates, response.error_message):
                named_settings.append(setting)
            elif candidates and count > accepted_count:
                setting = "n" if accepted_count else candidates[0]
            if setting is None or stop.is_set():
                raise PromptRefusedError(self._describe_response(response))
            logger.info(
                "%s rejected a request with status %d; resending it with %s",
                self.server,
                response.status,
                f"n={count // 2}" if setting == "n" else f"no {setting}",
            )
            dropped_settings.append(setting)
            if setting == "n":
                count //= 2
            else:
                omitted.add(setting)

        with self._lock:
            rejected_settings = {*named_settings, *dropped_settings[-1:]}
            self._record_accepted_settings(decoding, count, omitted, rejected_settings)
            if response.choice_count < count:
                self.most_replies = response.choice_count
        settings["response_format"] = "response_format" in settings
        return Generation(response.replies, settings, response.usage)

    def _record_accepted_settings(
        self, decoding: Decoding, count: int, omitted: set[str], rejected_settings: set[str]
    ) -> None:
        """Update the known limits after a successful request. The caller holds the lock."""
        self._has_replied = True
        accepted_count = self._accepted_reply_counts.get(decoding, 0)
        if "n" in rejected_settings:
            self.most_replies = max(count, accepted_count)
        # Once the settings have been accepted, a rejection is due to the prompt.
        if not accepted_count:
            self.rejected_settings |= rejected_settings - {"n"}
        if omitted <= self.rejected_settings:
            self._accepted_reply_counts[decoding] = max(count, accepted_count)

    def _post_with_retries(
        self,
        request: Request,
        body: dict[str, Any],
        stop: threading.Event,
        charge_failure: Callable[[Usage], None],
    ) -> ChatResponse:
        """Return a response that has replies, or an error that fewer settings may avoid."""
        failure_count = 0
        while True:
            try:
                status, text, delay = self._transport.post_body(body)
                response = parse_response(status, text, request.full_text)
                if not response.replies:
                    if response.usage:
                        charge_failure(response.usage)
                    self._raise_unless_due_to_settings(response, body, delay)
                return response
            except TransientError as error:
                failure_count += 1
                delay = error.delay or _compute_backoff(failure_count)
                is_exhausted = failure_count > self._retries or delay > _MAX_RETRY_DELAY_SECONDS
                if not is_exhausted:
                    logger.info(
                        "retry %d of %d in %.2f s, after %s from %s",
                        failure_count,
                        self._retries,
                        delay,
                        error.summary,
                        self.server,
                    )
                if is_exhausted or stop.wait(delay):
                    error_type = LlmError if error.is_fatal else RequestFailedError
                    raise error_type(str(error)) from None

    def _raise_unless_due_to_settings(
        self, response: ChatResponse, body: dict[str, Any], delay: float | None
    ) -> None:
        """Raise the error for a response with no replies, unless omitting a setting may help."""
        status, description = response.status, self._describe_response(response)
        key_remedy = self._endpoint.describe_key_remedy()
        # Gemini answers a bad key with 400. If this test misses one, the sampler's probe finds it.
        mentions_key = not self._has_replied and _API_KEY.search(response.error_message[:100])
        if status == 401 or (status in (400, 403) and mentions_key):
            raise LlmError(f"{description}; {key_remedy}")
        if status == 402:
            raise LlmError(f"{description}; the quota is exhausted, so add credit and run again")
        if status == 407:
            raise LlmError(f"the proxy answered 407; {PROXY_LOGIN_REMEDY}")
        if status in (404, 405) or 300 <= status < 400:
            raise LlmError(
                f"{description}; check the model's name, and that the URL ends in /v1 "
                "(for Azure, in /openai/v1)"
            )
        if status == 200:
            raise RequestFailedError(f"{description}, which is not a chat completion")
        if status == 403 and not self._has_replied:
            raise PromptRefusedError(f"{description}; unless the input was flagged, {key_remedy}")
        # An older llama.cpp rejects `n` with status 500.
        rejects_n = (
            status == 500 and "n" in body and find_named_setting(["n"], response.error_message)
        )
        if status in _INVALID_REQUEST_STATUSES or rejects_n:
            return
        if status in (408, 409, 429) or status >= 500:
            raise TransientError(description, f"status {status}", delay)
        raise PromptRefusedError(description)

    def _describe_response(self, response: ChatResponse) -> str:
        """Format an error response as one line without secrets."""
        message = self._transport.redact_secrets(response.error_message)[:_MAX_MESSAGE_LENGTH]
        message = sanitize_text(" ".join(message.split()))
        return f"{self.server} answered {response.http_status}: {message}"


def _compute_backoff(failure_count: int) -> float:
    """Return an exponential delay in seconds, with jitter."""
    delay = min(_MAX_BACKOFF_SECONDS, _BASE_BACKOFF_SECONDS * 2.0 ** min(failure_count, 64))
    return delay * random.uniform(0.75, 1)
