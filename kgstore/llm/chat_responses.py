"""The responses of OpenAI-compatible servers: replies, token counts and errors."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kgstore.llm.models import Usage
from kgstore.llm.parsers.reply import FAILED_FINISH_REASONS
from kgstore.llm.prompts import estimate_token_count
from kgstore.resolution.names import sanitize_text

_STATUS_BY_ERROR_CODE = {
    "insufficient_quota": 402,
    "invalid_api_key": 401,
    "authentication_error": 401,
    "model_not_found": 404,
    "invalid_request_error": 400,
    "content_filter": 451,
    "content_policy_violation": 451,
}
_UNKNOWN_ERROR_STATUS = 502


class ChatResponse(NamedTuple):
    """A parsed HTTP response, which has either replies or an error."""

    http_status: int
    status: int
    """The status that the body's error stands for, or else `http_status`."""
    error_message: str
    replies: list[tuple[str, str | None]]
    """The text and finish reason of each choice that did not fail."""
    choice_count: int
    usage: Usage | None
    """None if the request failed and reported no tokens."""


def parse_response(http_status: int, body: str, prompt_text: str) -> ChatResponse:
    """Parse a response body. `prompt_text` gives a token estimate if the server reports none."""
    payload = _parse_payload(body)
    choices = payload.get("choices") if http_status == 200 else None
    choices = [_to_object(choice) for choice in choices] if isinstance(choices, list) else []
    replies = list(filter(None, map(_parse_choice, choices)))
    usage = None
    if replies or payload.get("usage"):
        usage = _count_tokens(_to_object(payload.get("usage")), choices, prompt_text)
    if replies:
        return ChatResponse(200, 200, "", replies, len(choices), usage)

    errors = [payload.get("error"), *(choice.get("error") for choice in choices)]
    error = next(filter(None, errors), None)
    if error is None and any(map(_has_failed, choices)):
        error = "every choice has the finish_reason 'error'"
    if error is None and http_status == 200 and payload.get("choices") == []:
        error = {"code": "content_filter", "message": "no choices; the prompt may be filtered"}
    status = _get_error_status(http_status, _to_object(error)) if error else http_status
    return ChatResponse(
        http_status, status, _get_error_message(error or payload) or body, [], 0, usage
    )


def _parse_payload(body: str) -> dict[str, Any]:
    """Parse the JSON object in `body`, or return an empty one.

    Gemini wraps an error in a list.
    """
    payload = None
    with suppress(ValueError, RecursionError):
        payload = json.loads(body)
    return _to_object(payload[0] if isinstance(payload, list) and payload else payload)


def _to_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _has_failed(choice: dict[str, Any]) -> bool:
    return bool(choice.get("error")) or choice.get("finish_reason") in FAILED_FINISH_REASONS


def _parse_choice(choice: dict[str, Any]) -> tuple[str, str | None] | None:
    """Return a choice's text and finish reason, or None if it failed.

    A filtered choice may have a finish reason and no message.
    """
    message, finish_reason = _to_object(choice.get("message")), choice.get("finish_reason")
    if _has_failed(choice) or not (message or finish_reason):
        return None
    if message.get("refusal"):
        return str(message["refusal"]), "refusal"
    content = message.get("content") or ""
    if isinstance(content, list):
        parts = map(_to_object, content)
        content = "".join(str(part.get("text", "")) for part in parts if part.get("type") == "text")
    return str(content), str(finish_reason) if finish_reason else None


def _count_tokens(
    usage: dict[str, Any], choices: Sequence[dict[str, Any]], prompt_text: str
) -> Usage:
    """Read the token counts in `usage`, and estimate those that are absent.

    All tokens outside the prompt count as the reply's, reasoning included.
    """

    def get_count(fields: dict[str, Any], *names: str) -> int:
        with suppress(TypeError, ValueError, OverflowError):
            return max(0, int(next(filter(None, map(fields.get, names)), 0)))
        return 0

    prompt_tokens = get_count(usage, "prompt_tokens", "input_tokens")
    reply_tokens = get_count(usage, "completion_tokens", "output_tokens")
    total_tokens = get_count(usage, "total_tokens")
    details = usage | _to_object(usage.get("completion_tokens_details"))
    if (reasoning_tokens := get_count(details, "reasoning_tokens")) > reply_tokens:
        reply_tokens += reasoning_tokens
    prompt_tokens = prompt_tokens or estimate_token_count(prompt_text)
    reply_tokens = max(reply_tokens, total_tokens - prompt_tokens) or sum(
        estimate_token_count(sanitize_text(str(_to_object(choice.get("message")).get(field) or "")))
        for choice in choices
        for field in ("content", "reasoning_content", "reasoning")
    )
    return Usage(prompt_tokens, reply_tokens)


def _get_error_status(http_status: int, error: dict[str, Any]) -> int:
    """Prefer the error's own code, which is more specific than the HTTP status."""
    code, type_ = str(error.get("code")), str(error.get("type"))
    if code in _STATUS_BY_ERROR_CODE and code != "invalid_request_error":
        return _STATUS_BY_ERROR_CODE[code]
    if http_status != 200:
        return 402 if type_ == "insufficient_quota" else http_status
    if code in map(str, range(400, 600)):
        return int(code)
    return _STATUS_BY_ERROR_CODE.get(type_, _UNKNOWN_ERROR_STATUS)


def _get_error_message(error: Any) -> str:
    """Extract the message of an error string or object.

    OpenRouter puts the provider's own message in `metadata.raw`.
    """
    if isinstance(error, str):
        return error
    fields = _to_object(error)
    parts = (
        fields.get("message"),
        fields.get("param"),
        _to_object(fields.get("metadata")).get("raw"),
    )
    message, parameter, provider_message = (part if isinstance(part, str) else "" for part in parts)
    details = filter(None, ["" if parameter in message else parameter, provider_message])
    return " ".join([message, *(f"({detail})" for detail in details)]).strip()
