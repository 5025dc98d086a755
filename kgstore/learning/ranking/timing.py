"""Logging the duration of the stages of training and auditing."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def log_duration(logger: logging.Logger, message: str, *arguments: object) -> Iterator[None]:
    """Log `message % arguments` and the block's duration at INFO, if the block succeeds."""
    start_time = time.monotonic()
    yield
    logger.info(message + " in %.1f s", *arguments, time.monotonic() - start_time)
