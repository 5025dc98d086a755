"""The body of a chat request, and the optional settings that can be omitted from it."""

import re
import secrets
from collections.abc import Container
from typing import Any

from kgstore.llm.models import Decoding
from kgstore.llm.prompts import Request

SYSTEM_MESSAGE = "system message"
_SEED_BITS = 31
# In the order in which they are dropped, each with the names that an error may use for it.
_OPTIONAL_SETTINGS = {
    setting: re.compile(pattern, re.IGNORECASE)
    for setting, pattern in {
        "top_k": "top_?k",
        "min_p": "min_p",
        "seed": r"\bseed\b",
        "top_p": "top_?p",
        "n": r"(?<![\w\\-])n(?:_cmpl)?(?![\w-])|candidate|\bchoices?\b",
        "response_format": "response_?format|schema|grammar|structured output",
        SYSTEM_MESSAGE: r"\b(?:system|developer)\b",
        "max_tokens": "max_tokens|max_completion_tokens",
        "max_completion_tokens": "max_completion_tokens",
        "temperature": "temperature",
    }.items()
}


def build_messages(request: Request, omitted: Container[str]) -> list[dict[str, str]]:
    """Build the chat messages, merging the system prompt into the user's if it is `omitted`."""
    if SYSTEM_MESSAGE in omitted or not request.system_prompt:
        return [{"role": "user", "content": request.full_text}]
    return [
        {"role": "system", "content": request.system_prompt},
        {"role": "user", "content": request.user_prompt},
    ]


def build_settings(
    request: Request, reply_count: int, decoding: Decoding, omitted: Container[str]
) -> dict[str, Any]:
    """Build the request's settings, except those in `omitted`, with a random seed.

    Servers truncate the distribution's tail by default, which would bias the counts.
    """
    limit_key = "max_completion_tokens" if "max_tokens" in omitted else "max_tokens"
    settings: dict[str, Any] = {"temperature": decoding.temperature, limit_key: decoding.max_tokens}
    settings |= {"top_p": 1, "top_k": 0, "min_p": 0, "seed": secrets.randbits(_SEED_BITS)}
    if decoding.structured:
        response_schema = {"name": "facts", "strict": True, "schema": request.response_schema}
        settings["response_format"] = {"type": "json_schema", "json_schema": response_schema}
    settings = {name: value for name, value in settings.items() if name not in omitted}
    return settings | ({"n": reply_count} if reply_count > 1 else {})


def list_optional_settings(body: dict[str, Any]) -> list[str]:
    """Return the optional settings in `body`, the least important first."""
    present = {*body, SYSTEM_MESSAGE} if len(body["messages"]) > 1 else set(body)
    return [setting for setting in _OPTIONAL_SETTINGS if setting in present]


def find_named_setting(settings: list[str], error_message: str) -> str | None:
    """Return the first of `settings` that the error names, unless it quotes the whole request."""
    if re.search(r"""["']messages\\*["']: ?\[""", error_message):
        return None
    return next((name for name in settings if _OPTIONAL_SETTINGS[name].search(error_message)), None)
