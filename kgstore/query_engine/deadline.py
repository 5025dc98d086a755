"""The time limit of a query."""

import time
from collections.abc import Iterable, Iterator
from itertools import batched

from kgstore.errors import QueryError

_ITEMS_PER_CHECK = 512
_MIN_REMAINING_SECONDS = 0.001


class Deadline:
    """Expires `timeout` seconds after its creation."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._expiry_time = time.monotonic() + timeout

    def raise_if_expired(self) -> None:
        """Raise `QueryError` if the timeout has elapsed."""
        if time.monotonic() > self._expiry_time:
            raise QueryError(f"the query was stopped after its timeout of {self._timeout:g} s")

    def get_remaining_seconds(self) -> float:
        """Return at least a millisecond, since engines take 0 as no timeout; raise if expired."""
        self.raise_if_expired()
        return max(_MIN_REMAINING_SECONDS, self._expiry_time - time.monotonic())

    def iterate_items[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield `items`, checking the deadline before each batch of them."""
        for batch in batched(items, _ITEMS_PER_CHECK, strict=False):
            self.raise_if_expired()
            yield from batch
