"""Finding, loading and describing the models that are stored in SQL."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgstore.arrays import Floats
from kgstore.errors import NotEnoughDataError
from kgstore.readers.names import make_unknown_name_error
from kgstore.records import Model
from kgstore.serving.model_details import ModelDetails
from kgstore.storage.sql.model_tables import ModelContent, ModelRow, ModelTables

if TYPE_CHECKING:
    from kgstore.learning.graph.snapshot import Split
    from kgstore.learning.graph.vocabulary import Vocabulary
    from kgstore.learning.ranking.base_model import BaseModel
    from kgstore.learning.ranking.predictor import TrainedModel


class StoredModel(NamedTuple):
    """A model as it was trained, independent of the current graph."""

    row: ModelRow
    vocabulary: Vocabulary
    trained: TrainedModel
    split: Split
    inherited_hashes: Floats
    """Before 0.3: the hashes of deleted facts that its vectors had been trained on."""

    @property
    def learned_hashes(self) -> Floats:
        """The hashes of all facts that its vectors were trained on."""
        return np.concatenate([self.split.training.hashes, self.inherited_hashes])


def describe_model(row: ModelRow, revision: int) -> Model:
    """Summarize `row`, which is stale unless it was trained at the graph's `revision`."""
    is_stale = row.revision != revision
    summary = ModelDetails.from_row(row).summary
    return Model(row.name, row.version, row.active, is_stale, row.embedding, row.dim, **summary)


def count_model_contents(
    base_model: BaseModel, vocabulary: Vocabulary, split: Split
) -> dict[str, int]:
    """Return the counts in a model's summary."""
    return {
        "entities": len(vocabulary.entities),
        "relations": len(vocabulary.relations),
        "facts": len(split.training.triples),
        "valid_facts": len(split.validation.triples),
        "test_facts": len(split.test.triples),
        "rules": len(base_model.path_rules.head)
        + len(base_model.constant_rules.body)
        + len(base_model.conjunctive_rules),
    }


def load_model(tables: ModelTables, row: ModelRow) -> StoredModel:
    return assemble_model(row, tables.load_model(row))


def assemble_model(row: ModelRow, content: ModelContent) -> StoredModel:
    """Decode the stored arrays in `content`."""
    from kgstore.learning.embeddings.presets import get_embedding_model
    from kgstore.learning.embeddings.table import EmbeddingTable
    from kgstore.learning.graph.vocabulary import Vocabulary
    from kgstore.learning.ranking.artifacts import decode_trained_model

    model = get_embedding_model(row.embedding)
    table = EmbeddingTable(model, content.entities, content.relations, content.reciprocals)
    vocabulary = Vocabulary(
        content.entity_names, content.relation_names, ModelDetails.from_row(row).inverse_relations
    )
    inherited_hashes = content.parts.get("inherited", np.empty(0))
    trained, split = decode_trained_model(table, content.parts)
    return StoredModel(row, vocabulary, trained, split, inherited_hashes)


def require_active_row(tables: ModelTables) -> ModelRow:
    """Return the active model's row, or raise `NotEnoughDataError`."""
    row = tables.find_active_model()
    if row is None:
        raise NotEnoughDataError("there is no active model; run `kgstore train` first")
    return row


def find_model_row(tables: ModelTables, name: str) -> ModelRow:
    """Return the latest model called `name`, or else the one whose version it is."""
    rows = tables.list_models()
    matches = [row for row in rows if row.name == name]
    matches = matches or [row for row in rows if str(row.version) == str(name).removeprefix("v")]
    if not matches:
        raise make_unknown_name_error("model", str(name), {row.name: None for row in rows})
    return matches[-1]
