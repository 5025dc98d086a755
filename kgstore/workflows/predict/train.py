"""The `train` command, which fits a model on one snapshot of the graph and stores it."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

import numpy as np

from kgstore.errors import InputError, NotEnoughDataError
from kgstore.evidence.serialization import to_json
from kgstore.formats.inputs import Input, ReadOptions
from kgstore.formats.readers import read_true_triples
from kgstore.formats.vectors import VectorFile
from kgstore.learning.classification import artifacts as classifier_codec
from kgstore.learning.classification.classifier import TypeSettings
from kgstore.learning.classification.training import train_classifier
from kgstore.learning.embeddings.presets import get_embedding_model
from kgstore.learning.graph.snapshot import Split, split_facts
from kgstore.learning.graph.vocabulary import Vocabulary
from kgstore.learning.ranking.artifacts import encode_trained_model
from kgstore.learning.ranking.budget import plan_training_budget
from kgstore.learning.ranking.fitting import ModelTrainer, TrainingResult, estimate_missing_rate
from kgstore.parameters import format_parameter
from kgstore.records import Model
from kgstore.resolution.names import clean_name
from kgstore.scrubbing.models import save_model
from kgstore.serving.model_details import ModelDetails
from kgstore.serving.stored_models import (
    count_model_contents,
    describe_model,
    load_model,
    require_active_row,
)
from kgstore.storage.graph.base import Graph
from kgstore.storage.sql.database import SqlDatabase
from kgstore.storage.sql.model_tables import (
    TYPE_ARTIFACT_PREFIX,
    ModelContent,
    ModelRow,
    ModelTables,
)
from kgstore.workflows.predict.training_data import (
    TrainingSnapshot,
    encode_validation_facts,
    read_training_snapshot,
)
from kgstore.workflows.predict.training_settings import (
    HYPERPARAMETER_KEYS,
    SETTINGS_KEYS,
    TrainingSettings,
    has_same_settings,
)
from kgstore.workflows.predict.warm_start import (
    reindex_table,
    require_comparable_validation,
    select_warm_start,
)

logger = logging.getLogger(__name__)


def train_model(
    graph: Graph,
    sql: SqlDatabase,
    settings: TrainingSettings,
    *,
    valid: Input | None = None,
    read_options: ReadOptions | None = None,
    vectors: str | os.PathLike[str] | None = None,
    name: str | None = None,
    activate: bool = True,
    if_better: bool = False,
    fresh: bool = False,
    if_stale: bool = False,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Model:
    """Fit and store a model, holding no lock while it fits. `Store.train` documents the options."""
    start_time = time.monotonic()
    if if_stale and (current_model := _find_up_to_date_model(graph, sql)):
        return replace(current_model, skipped=True)
    name = "" if name is None else clean_name(name, "model's name")
    validation_input = (
        None if valid is None else read_true_triples([valid], read_options or ReadOptions())
    )
    vector_file = None if vectors is None else VectorFile(vectors)
    embedding = settings.embedding or (vector_file.embedding if vector_file else "complex")
    if embedding is None or (vector_file and validation_input is None):
        raise InputError(
            f"{format_parameter('vectors', vectors)} needs {format_parameter('embedding')} to name "
            f"the scoring function, and {format_parameter('valid')} with facts that the vectors "
            "were not trained on, from which to learn probabilities"
        )
    state, facts, typed_facts, overrides = snapshot = read_training_snapshot(graph)
    logger.info("Read %d facts at revision %d.", len(facts.triples), state.revision)
    sql.require_encodable(
        [name, *typed_facts.vocabulary.entities, *typed_facts.vocabulary.relations]
    )
    vocabulary, classifier_artifacts = (
        typed_facts.vocabulary,
        _train_classifier_artifacts(snapshot, settings),
    )
    validation = (
        None
        if validation_input is None
        else encode_validation_facts(vocabulary, facts, validation_input)
    )
    tables = ModelTables(sql, state.id)
    active_row = tables.find_active_model()
    load_active_model = cache(lambda: load_model(tables, require_active_row(tables)))

    previous_model, drift = None, 0.0
    if (
        active_row
        and not (fresh or vector_file)
        and has_same_settings(active_row, settings, overrides)
    ):
        previous_model, drift = select_warm_start(
            load_active_model(), vocabulary, facts, validation
        )
    if validation is None:
        split = split_facts(
            facts,
            facts.match_hashes(previous_model.learned_hashes if previous_model else np.empty(0)),
        )
    else:
        split = Split(facts, validation, facts.select_rows(np.arange(0)))
    if if_better and active_row:
        require_comparable_validation(load_active_model(), split.validation)

    logger.info(
        "Split into %d training, %d validation and %d test facts.",
        *(len(subset.triples) for subset in split),
    )
    trainer = _create_trainer(snapshot, split, embedding, settings, progress)
    if vector_file:
        logger.info("Fitting with pretrained %s vectors.", embedding)
        table = reindex_table(
            vector_file.create_table(get_embedding_model(embedding)),
            vector_file.vocabulary,
            vocabulary,
            split,
        )
        result = trainer.fit_with_embeddings(
            table, replace(trainer.budget.hyperparameter_grid[0], dim=table.dim)
        )
    elif previous_model:
        logger.info("Fitting from the vectors of model version %d.", previous_model.row.version)
        table = reindex_table(
            previous_model.trained.base.table, previous_model.vocabulary, vocabulary, split
        )
        hyperparameters = HYPERPARAMETER_KEYS.decode(
            {
                "model": get_embedding_model(embedding),
                **ModelDetails.from_row(previous_model.row).hyperparameters,
            }
        )
        result = trainer.fit_warm_start(
            previous_model.trained.replace_table(table), hyperparameters
        )
    else:
        logger.info("Fitting %s from scratch.", embedding)
        result = trainer.fit_from_scratch()

    if if_better and active_row:
        active_mrr = ModelDetails.from_row(active_row).summary["valid_mrr"]
        activate &= (result.valid_mrr or 0) > (active_mrr or -1)
    table = result.model.base.table
    summary = _summarize_result(result, vocabulary, split) | {
        "warm": previous_model is not None,
        "types": len({type_ for _, type_ in typed_facts.type_pairs}) if classifier_artifacts else 0,
        "seconds": time.monotonic() - start_time,
    }
    stored_hyperparameters = HYPERPARAMETER_KEYS.encode(result.hyperparameters)
    del stored_hyperparameters["model"]  # The `embedding` column stores it.
    details = ModelDetails(
        summary=summary,
        settings=None if vector_file else SETTINGS_KEYS.encode(settings),
        hyperparameters=stored_hyperparameters,
        drift=drift,
        has_validation_file=validation_input is not None,
        inverse_relations=vocabulary.inverse_relations,
        rule_overrides_json=to_json(overrides),
    ).to_stored()
    row = save_model(
        graph,
        tables,
        ModelRow("", 0, name, activate, state.revision, embedding, table.dim, details),
        ModelContent(
            vocabulary.entities,
            vocabulary.relations,
            table.entities,
            table.relations,
            table.reciprocals,
            encode_trained_model(result.model, split) | classifier_artifacts,
        ),
    )
    logger.info("Saved model version %d.", row.version)
    return describe_model(row, state.revision)


def _find_up_to_date_model(graph: Graph, sql: SqlDatabase) -> Model | None:
    with graph.reading():
        state = graph.read_state()
    active_row = ModelTables(sql, state.id).find_active_model()
    return (
        describe_model(active_row, state.revision)
        if active_row and active_row.revision == state.revision
        else None
    )


def _create_trainer(
    snapshot: TrainingSnapshot,
    split: Split,
    embedding: str,
    settings: TrainingSettings,
    progress: Callable[[float], None],
) -> ModelTrainer:
    vocabulary = snapshot.typed_facts.vocabulary
    budget = plan_training_budget(
        fact_count=len(split.training.triples),
        validation_count=len(split.validation.triples),
        entity_count=len(vocabulary.entities),
        embedding=embedding,
        minutes=settings.minutes,
        dim=settings.dim,
        epochs=settings.epochs,
    )
    return ModelTrainer(
        budget=budget,
        training=split.training,
        validation=split.validation,
        test_count=len(split.test.triples),
        entity_count=len(vocabulary.entities),
        relation_count=len(vocabulary.relations),
        literals=snapshot.typed_facts.literals,
        seed=settings.seed,
        report_progress=progress,
        missing_rate=settings.missing_rate
        or estimate_missing_rate(split.training, split.validation),
        build_named_graph=snapshot.typed_facts.wrap_adjacency,
        overrides=snapshot.overrides,
    )


def _train_classifier_artifacts(
    snapshot: TrainingSnapshot, settings: TrainingSettings
) -> dict[str, Any]:
    """Train the type classifier. Too few types are an error only if it was requested."""
    type_settings = TypeSettings(settings.closed_world, settings.shots, settings.seed)
    is_requested = type_settings != TypeSettings(seed=settings.seed)
    if not (snapshot.typed_facts.type_pairs or is_requested):
        return {}
    logger.info("Training the type classifier.")
    try:
        classifier = train_classifier(
            snapshot.typed_facts.to_named_graph(), type_settings, snapshot.overrides.banned
        )
    except NotEnoughDataError:
        if is_requested:
            raise
        return {}
    return {
        TYPE_ARTIFACT_PREFIX + name: artifact
        for name, artifact in classifier_codec.to_artifacts(classifier).items()
    }


def _summarize_result(
    result: TrainingResult, vocabulary: Vocabulary, split: Split
) -> dict[str, Any]:
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        **count_model_contents(result.model.base, vocabulary, split),
        "missing_rate": result.missing_rate,
        "valid_mrr": result.valid_mrr,
    }
