"""Loading the active model once for each version of the model and of the graph."""

import threading
from typing import TYPE_CHECKING

from kgstore.serving.active_model import ActiveModel
from kgstore.serving.stored_models import load_model, require_active_row
from kgstore.storage.graph.base import Graph
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import ModelTables

if TYPE_CHECKING:
    from kgstore.learning.classification.classifier import Classifier


class ModelCache:
    """A thread-safe cache of the active model and its classifier."""

    def __init__(self, graph: Graph, sql: SqlDatabase) -> None:
        self.graph = graph
        self.sql = sql
        self._lock = threading.Lock()
        self._active_model: ActiveModel | None = None
        self._classifier: Classifier | None = None
        self._classifier_content_id: str | None = None

    def has_model(self) -> bool:
        return ModelTables(self.sql, self.graph.read_state().id).find_active_model() is not None

    def get_classifier(self) -> Classifier | None:
        """Return the active model's classifier, if any. Call while reading the graph."""
        from kgstore.learning.classification.artifacts import from_artifacts

        tables = ModelTables(self.sql, self.graph.read_state().id)
        if (row := tables.find_active_model()) is None:
            return None
        with self._lock:
            if self._classifier_content_id != row.content_id:
                artifacts = tables.load_type_artifacts(row)
                self._classifier = from_artifacts(artifacts) if artifacts else None
                self._classifier_content_id = row.content_id
            return self._classifier

    def get_active_model(self) -> ActiveModel:
        """Return the active model, joined to the graph. Call while reading the graph."""
        state = self.graph.read_state()
        tables = ModelTables(self.sql, state.id)
        row = require_active_row(tables)
        with self._lock:
            active_model = self._active_model
            if active_model is None or active_model.model.row.content_id != row.content_id:
                model = load_model(tables, row)
            elif active_model.revision != state.revision:
                model = active_model.model
            else:
                return active_model
            # Leaving the block validates the read, so that no torn snapshot is cached.
            with self.graph.reading():
                active_model = ActiveModel(self.graph, model, state.revision)
            self._active_model = active_model
        return active_model

    def read_active_model(self) -> ActiveModel:
        """Return the active model, joined to the graph in a separate read."""

        def read_model() -> ActiveModel:
            with self.graph.reading():
                return self.get_active_model()

        return self.graph.retry_reads(read_model)
