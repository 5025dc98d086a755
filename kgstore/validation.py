"""Checks of arguments that several commands share."""

from kgstore.errors import InputError
from kgstore.parameters import format_parameter

_MAX_ROW_LIMIT = 2**31 - 1
_MAX_TIMEOUT_SECONDS = 10**9


def validate_top(top: int | None) -> int:
    """Return `top` as a row limit that every database accepts. `None` means no limit."""
    if top is not None and top < 1:
        raise InputError(f"{format_parameter('top')} must be at least 1, got {top}")
    return min(top or _MAX_ROW_LIMIT, _MAX_ROW_LIMIT)


def validate_timeout(timeout: float) -> float:
    """Return `timeout` if it is a positive, finite number of seconds."""
    if not 0 < timeout < _MAX_TIMEOUT_SECONDS:
        raise InputError(
            f"{format_parameter('timeout')} must be a positive number of seconds, got {timeout}"
        )
    return timeout
