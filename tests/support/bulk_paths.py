"""Lowering storage thresholds, so that small stores take the code paths of large ones."""

_LADYBUG = "kgstore.storage.graph.ladybug"


def force_bulk_paths(monkeypatch):
    """Make every change use joins, `COPY`, table rebuilds and several batches."""
    monkeypatch.setattr(f"{_LADYBUG}.session._MAX_ROWS_WITHOUT_JOIN", 0)
    monkeypatch.setattr(f"{_LADYBUG}.session._BYTES_SCANNED_PER_LOOKUP", 2**40)
    monkeypatch.setattr(f"{_LADYBUG}.engine._MIN_ROWS_FOR_COPY", 2)
    monkeypatch.setattr("kgstore.storage.graph.neo4j.engine._BATCH_SIZE", 3)
    monkeypatch.setattr("kgstore.materialization.name_writer._MIN_ROWS_FOR_EXISTENCE_CHECK", 2)
    monkeypatch.setattr("kgstore.materialization.refresh._KEYS_PER_BATCH", 2)


def shrink_first_page(monkeypatch):
    """Make the embedded engine read even a small graph in several pages."""
    monkeypatch.setattr(f"{_LADYBUG}.session._FIRST_PAGE_ENTITY_COUNT", 2)
