"""A readers-writer lock on a directory, for threads and processes alike.

A waiter for the lock holds a second one, the turnstile, which later waiters must pass first. So
neither a stream of readers nor a stream of writers starves the other. That priority is bounded
in time, or a writer that waits for a stalled reader would block all other readers.
"""

import fcntl
import os
import secrets
from pathlib import Path

from kgstore.storage.lock_wait import LockWait

_PRIORITY_SECONDS = 1.0
_PRIORITY_PERIOD_SECONDS = 4.0
"""A waiting writer holds the turnstile for the first `_PRIORITY_SECONDS` of each period."""


class DirectoryLock:
    """The lock, with a stamp that each writer changes so that readers know when to reopen."""

    def __init__(self, directory: Path) -> None:
        self._lock_path = str(directory / "graph.lock")
        self._turnstile_path = str(directory / "graph.turnstile")

    def acquire(self, wait: LockWait, *, exclusive: bool) -> int:
        """Wait for the lock, and return the file descriptor whose closing releases it."""
        access = os.O_RDWR if exclusive else os.O_RDONLY
        descriptor = os.open(self._lock_path, access | os.O_CREAT, 0o666)
        try:
            self._poll_lock(descriptor, wait, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
            if exclusive:
                os.pwrite(descriptor, secrets.token_hex(16).encode(), 0)
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor

    def has_waiters(self) -> bool:
        """Return whether a reader or a writer is waiting for the lock."""
        turnstile = self._open_turnstile()
        try:
            return not _try_lock(turnstile, fcntl.LOCK_EX)
        finally:
            os.close(turnstile)

    def read_latest_stamp(self) -> bytes | None:
        """Read the stamp without the lock, so it may be out of date at once."""
        try:
            return Path(self._lock_path).read_bytes()
        except OSError:
            return None

    @staticmethod
    def read_stamp(descriptor: int) -> bytes:
        """Read the stamp through the `descriptor` that holds the lock."""
        return os.pread(descriptor, 32, 0)

    def _poll_lock(self, descriptor: int, wait: LockWait, mode: int) -> None:
        turnstile = self._open_turnstile()
        try:
            while True:
                elapsed = wait.elapsed_seconds
                if mode == fcntl.LOCK_EX and elapsed % _PRIORITY_PERIOD_SECONDS > _PRIORITY_SECONDS:
                    fcntl.flock(turnstile, fcntl.LOCK_UN)
                    is_next = False
                else:
                    is_next = _try_lock(turnstile, mode)
                may_overtake = elapsed >= min(_PRIORITY_SECONDS, wait.timeout / 2)
                if (is_next or may_overtake) and _try_lock(descriptor, mode):
                    return
                wait.sleep()
        finally:
            os.close(turnstile)

    def _open_turnstile(self) -> int:
        return os.open(self._turnstile_path, os.O_RDONLY | os.O_CREAT, 0o666)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
