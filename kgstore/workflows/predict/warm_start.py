"""What `train` reuses from the previous model, or from pretrained vectors."""

from dataclasses import replace

import numpy as np

from kgstore.arrays import build_queries
from kgstore.errors import InputError
from kgstore.learning.embeddings.table import EmbeddingTable
from kgstore.learning.embeddings.unseen_entities import reindex_entities
from kgstore.learning.graph.snapshot import FactArrays, Split
from kgstore.learning.graph.vocabulary import UNKNOWN, Vocabulary
from kgstore.parameters import format_parameter
from kgstore.serving.model_details import ModelDetails
from kgstore.serving.stored_models import StoredModel

_MAX_DRIFT = 0.1
"""The fraction of the facts that may change before training starts from scratch."""


def select_warm_start(
    previous_model: StoredModel,
    vocabulary: Vocabulary,
    facts: FactArrays,
    validation: FactArrays | None,
) -> tuple[StoredModel | None, float]:
    """Return the model to continue from and the accumulated drift, or `(None, 0)`.

    The graph must have grown only a little since the last training from scratch, and have lost
    no learned fact: the vectors would predict such a fact again.
    """
    details = ModelDetails.from_row(previous_model.row)
    stored_subsets = (
        [previous_model.split.training] if details.has_validation_file else previous_model.split
    )
    previous_hashes = np.concatenate([subset.hashes for subset in stored_subsets])
    changed_count = (
        len(previous_hashes)
        + len(facts.hashes)
        - 2 * int(facts.match_hashes(previous_hashes).sum())
    )
    drift = details.drift + changed_count / len(facts.hashes)
    is_usable = (
        changed_count
        and not details.prune_count
        and drift <= _MAX_DRIFT
        and details.has_validation_file == (validation is not None)
        and (previous_model.vocabulary.relations, previous_model.vocabulary.inverse_relations)
        == (vocabulary.relations, vocabulary.inverse_relations)
        and np.isin(previous_model.learned_hashes, facts.hashes).all()
    )
    return (previous_model, drift) if is_usable else (None, 0.0)


def require_comparable_validation(active: StoredModel, validation: FactArrays) -> None:
    """Raise `InputError` unless the two validation sets overlap by at least half."""
    active_hashes = active.split.validation.hashes
    if 2 * validation.match_hashes(active_hashes).sum() < max(
        len(active_hashes), len(validation.hashes)
    ):
        raise InputError(
            f"{format_parameter('if_better', True)} cannot compare with {active.row.name}, which "
            "was validated mostly on other facts; train with "
            f"{format_parameter('activate', False)}, and evaluate both on one file"
        )


def reindex_table(
    table: EmbeddingTable, table_vocabulary: Vocabulary, vocabulary: Vocabulary, split: Split
) -> EmbeddingTable:
    """Index `table` by `vocabulary`, and estimate vectors for the entities that it lacks."""
    if missing_relations := [
        name for name in vocabulary.relations if name not in table_vocabulary.relation_index
    ]:
        raise InputError(
            f"there is no vector for the relation {missing_relations[0]!r} "
            f"in {format_parameter('vectors')}"
        )
    relations = [table_vocabulary.relation_index[name] for name in vocabulary.relations]
    reciprocals = None if table.reciprocals is None else table.reciprocals[relations]
    table = replace(table, relations=table.relations[relations], reciprocals=reciprocals)
    rows = np.array(
        [table_vocabulary.entity_index.get(name, UNKNOWN) for name in vocabulary.entities]
    )
    if (rows == UNKNOWN).all():
        raise InputError(
            "the vectors name none of the store's entities; "
            f"{format_parameter('vectors')} lacks {vocabulary.entities[0]!r}, for example"
        )
    return reindex_entities(table, rows, build_queries(split.training.triples, len(relations)))
