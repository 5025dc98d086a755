"""A `Store`'s first calls, from several threads at once."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

THREAD_COUNT = 6
FIRST_CALLS = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
from kgstore import Store

with Store(sys.argv[1]) as store:
    methods = [store.status, store.models, store.warm_up, store.sources, store.schema]
    barrier = threading.Barrier(len(methods))

    def call_method(method):
        barrier.wait()
        return method()

    with ThreadPoolExecutor(len(methods)) as pool:
        status, *_ = list(pool.map(call_method, methods))
print(status.facts)
"""


@pytest.mark.parametrize(
    ("attribute", "class_path"),
    [
        ("_sql", "kgstore.storage.sql.database.SqlDatabase"),
        ("_models", "kgstore.serving.model_cache.ModelCache"),
    ],
)
def test_store_creates_lazy_attribute_once(embedded, monkeypatch, attribute, class_path):
    def create_slowly(*arguments):
        time.sleep(0.05)
        return object()

    monkeypatch.setattr(class_path, create_slowly)
    store = embedded.open()
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        values = set(pool.map(lambda _: getattr(store, attribute), range(THREAD_COUNT)))
    assert len(values) == 1


def test_store_imports_workflows_from_concurrent_threads(embedded, embedded_store):
    embedded_store.add([("a", "r", "b")])
    command = [sys.executable, "-c", FIRST_CALLS, embedded.path]
    assert subprocess.check_output(command, text=True, timeout=120) == "1\n"
