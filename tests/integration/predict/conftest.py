import pytest

from tests.support.family_stores import copy_template_store, train_on_families


@pytest.fixture
def trained_embedded_store(embedded, tmp_path_factory):
    """An embedded store on which `train_on_families` has run."""
    copy_template_store(train_on_families, tmp_path_factory, embedded)
    with embedded.open() as store:
        yield store


@pytest.fixture
def trained_store(backend, request):
    """A store of either engine on which `train_on_families` has run."""
    if not backend.graph:
        return request.getfixturevalue("trained_embedded_store")
    store = request.getfixturevalue("store")
    train_on_families(store)
    return store
