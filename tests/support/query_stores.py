"""An embedded store that the read-only tests of one module share."""

import pytest

from kgstore import Store


def open_shared_store(tmp_path_factory):
    """Open a new store. A module's fixture runs before the environment is isolated for a test."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in ("KGSTORE_STORE", "KGSTORE_GRAPH", "KGSTORE_SQL", "NEO4J_URI"):
            monkeypatch.delenv(name, raising=False)
        return Store(tmp_path_factory.mktemp("shared") / "store")
