"""The log output of `--verbose`. Without it, `logging.lastResort` prints warnings only."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import override

from kgstore.cli.output import escape_controls

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


class _SafeFormatter(logging.Formatter):
    """Formats a record as one line, with no control characters and no credentials in URLs."""

    @override
    def format(self, record: logging.LogRecord) -> str:
        return escape_controls(_URL_CREDENTIALS.sub("", super().format(record)))


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print kgstore's log records of all levels until the block ends.

    The loggers of drivers and HTTP clients stay silent, since they log parameters and headers.
    """
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        _SafeFormatter("%(asctime)s.%(msecs)03d %(levelname)s %(name)s: %(message)s", "%H:%M:%S")
    )
    package_logger = logging.getLogger("kgstore")
    previous_level = package_logger.level
    package_logger.addHandler(handler)
    package_logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        package_logger.setLevel(previous_level)
        package_logger.removeHandler(handler)
