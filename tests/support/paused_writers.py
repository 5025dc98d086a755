"""Replacing a source, with a pause or a kill just before a chosen write."""

import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

from kgstore.storage.graph.base import Graph

ROW_LIMIT = "kgstore.storage.graph.base.MAX_ROWS_IN_SMALL_CHANGE"
KILLED = 9


def build_version(version):
    """Facts that share no object or probability with those of the other version."""
    return [("hub", "r", f"v{version}.{index}", 0.4 + version / 4) for index in range(3 + version)]


def replace_until_write(store, row_limit, write_count, interrupt=lambda: os._exit(KILLED)):
    """Replace the source, and call `interrupt` just before the write of that number."""
    counter = itertools.count()
    count_rows = Graph._count_rows

    def count_and_interrupt(graph, row_count):
        if row_count and next(counter) == write_count:
            interrupt()
        count_rows(graph, row_count)

    with (
        mock.patch(ROW_LIMIT, row_limit),
        mock.patch.object(Graph, "_count_rows", count_and_interrupt),
    ):
        store.add(build_version(1), source="facts")


@contextmanager
def pause_replacement(backend, row_limit, write_count):
    """Hold a writer in the middle of its change."""
    paused, resumed = threading.Event(), threading.Event()

    def pause():
        paused.set()
        assert resumed.wait(60)

    with backend.open() as store, ThreadPoolExecutor(1) as pool:
        store.add(build_version(0), source="facts")
        writer = pool.submit(replace_until_write, store, row_limit, write_count, pause)
        assert paused.wait(60)
        try:
            yield
        finally:
            resumed.set()
        writer.result()
