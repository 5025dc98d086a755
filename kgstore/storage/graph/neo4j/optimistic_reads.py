"""Consistent reads on Neo4j, whose isolation is only read-committed.

A writer makes `KgChange.sequence` odd before any of its change is visible, and even again when
all is. So a read is consistent if the sequence was even before it and is the same after it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kgstore.errors import StorageError


class ConcurrentChangeError(StorageError):
    """The store changed during a read, whose result must be discarded."""


class OptimisticRead:
    """Several statements that take no lock, and are validated afterwards."""

    def __init__(
        self, wait_for_even_sequence: Callable[[], int], read_sequence: Callable[[], int]
    ) -> None:
        self._wait_for_even_sequence, self._read_sequence = wait_for_even_sequence, read_sequence
        self._start_sequence: int | None = None
        self._is_validated = True

    def begin_statement(self, known_sequence: int | None = None) -> None:
        """Call before each statement. An even `known_sequence`, however old, saves a round trip."""
        if self._start_sequence is None:
            self._start_sequence = (
                self._wait_for_even_sequence() if known_sequence is None else known_sequence
            )
        self._is_validated = False

    def observe_sequence(self, sequence: int) -> None:
        """Record a sequence that was read after all the statements so far."""
        self._is_validated = sequence == self._start_sequence

    @contextmanager
    def validate_on_exit(self) -> Iterator[None]:
        """Validate at the end of the block, also after an error, which a torn read may cause."""
        try:
            yield
        except ConcurrentChangeError:
            raise
        except Exception:
            self._validate()
            raise
        self._validate()

    def _validate(self) -> None:
        if not self._is_validated:
            self.observe_sequence(self._read_sequence())
        if not self._is_validated:
            raise ConcurrentChangeError("the store was changed while it was being read; run again")
