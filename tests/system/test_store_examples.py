"""The docstrings of `Store`: complete, and with examples that run."""

import doctest
import inspect
import re
from contextlib import chdir

import pytest

from kgstore import Store, errors

METHOD_NAMES = [name for name in vars(Store) if not name.startswith("_")]


def run_examples(documented, namespace):
    [test] = doctest.DocTestFinder(recurse=False).find(documented, globs={})
    test.globs, report = namespace, []
    result = doctest.DocTestRunner().run(test, out=report.append, clear_globs=False)
    assert test.examples
    assert result.failed == 0, "".join(report)


@pytest.fixture(scope="module")
def demo_directory(tmp_path_factory):
    """Run the example of `Store.demo`, which creates the store that the other examples use."""
    directory = tmp_path_factory.mktemp("examples")
    with chdir(directory):
        namespace = {}
        run_examples(Store.demo, namespace)
        namespace["store"].close()
    return directory


@pytest.fixture(scope="module")
def demo_store(demo_directory):
    with Store(demo_directory / "demo") as store:
        yield store


@pytest.mark.xdist_group("store_examples")
@pytest.mark.parametrize("name", [name for name in METHOD_NAMES if name != "demo"])
def test_store_method_example_runs(name, demo_directory, demo_store):
    with chdir(demo_directory):
        run_examples(getattr(Store, name), {"store": demo_store})


@pytest.mark.parametrize("documented", [Store, errors.KgstoreError])
def test_class_example_runs(documented):
    run_examples(documented, {})


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_store_method_documents_every_parameter(name):
    method = getattr(Store, name)
    _, *parameters = inspect.signature(method).parameters
    assert re.findall(r"^    \*?([a-z_]+): ", inspect.getdoc(method), re.MULTILINE) == parameters
