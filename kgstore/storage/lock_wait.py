"""Waiting for a store's lock: the notice, the polling interval and the timeout."""

import logging
import time

from kgstore.errors import LockTimeoutError

DEFAULT_LOCK_TIMEOUT = 600.0
"""Seconds. An import of ten million facts holds the lock for less."""

_NOTICE_SECONDS = 1.0
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.0005, 0.05

logger = logging.getLogger(__name__)


class LockWait:
    """One wait of at most `timeout` seconds, which is logged once it has become noticeable."""

    def __init__(self, location: str, timeout: float) -> None:
        self.timeout = timeout
        self._location = location
        self._start_time = time.monotonic()
        self._has_started = self._has_warned = False

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def check_timeout(self) -> None:
        """Raise `LockTimeoutError` if the timeout has expired."""
        if not self._has_started:
            self._has_started = True
            logger.info("Waiting for the lock of the store at %s", self._location)
        if self.elapsed_seconds >= self.timeout:
            raise LockTimeoutError(
                f"timed out after {self.timeout:g} s waiting for the lock of the store at "
                f"{self._location}, which another command holds; run again when that has ended"
            )
        if self.elapsed_seconds >= _NOTICE_SECONDS and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "Waiting up to %g s for the lock of the store at %s, which another command holds.",
                self.timeout,
                self._location,
            )

    def sleep(self) -> None:
        """Check the timeout, then sleep for an interval that grows with the wait."""
        self.check_timeout()
        time.sleep(min(_MAX_POLL_SECONDS, _MIN_POLL_SECONDS + self.elapsed_seconds / 20))
