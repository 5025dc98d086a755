"""The embedding models by name, and hyperparameters chosen from a graph's size and density."""

import math
from dataclasses import replace

from kgstore.errors import InputError
from kgstore.learning.embeddings.models import ComplEx, DistMult, EmbeddingModel, RotatE, TransE
from kgstore.learning.embeddings.trainer import Hyperparameters
from kgstore.parameters import format_parameter

# Tuned at a width of 256 real numbers. `choose_hyperparameters` sets `dim` and `epochs`.
_PRESETS = {
    "complex": Hyperparameters(
        ComplEx(), 0, 0, learning_rate=0.2, penalty=0.04, initial_scale=1e-3
    ),
    "distmult": Hyperparameters(
        DistMult(), 0, 0, learning_rate=0.2, penalty=0.05, initial_scale=1e-3
    ),
    "transe": Hyperparameters(TransE(2), 0, 0, learning_rate=0.2, penalty=0, initial_scale=0.1),
    "transe-l1": Hyperparameters(
        TransE(1), 0, 0, learning_rate=0.02, penalty=0, initial_scale=0.01
    ),
    "rotate": Hyperparameters(RotatE(2), 0, 0, learning_rate=0.3, penalty=0, initial_scale=0.1),
    "rotate-l1": Hyperparameters(
        RotatE(1), 0, 0, learning_rate=0.03, penalty=0, initial_scale=0.02
    ),
}

_WIDTHS = (64, 128, 192, 256, 384, 512, 768, 1024)  # real numbers per entity
_MAX_TABLE_SIZE = 2**28  # real numbers: 1 GB, and as much again for Adagrad's accumulators
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 64, 1000
_FACTS_PER_BATCH_ROW = 8
_MIN_NEGATIVES, _MAX_NEGATIVES = 300, 1000
_DENSE_EPOCH_RANGE = (12, 30)  # the number that suffices, and the highest that still helps
_SMALL_GRAPH_STEPS, _SMALL_GRAPH_MAX_EPOCHS = 400, 200

_SPARSE_FACTS_PER_ENTITY = 5
_SPARSE_EPOCH_RANGE = (18, 40)
_SPARSE_MAX_WIDTH = 512
_SPARSE_PENALTY_FACTOR, _SPARSE_RATE_FACTOR = 2.5, 1.5

# The cost model, measured on two cores at `_REFERENCE_WIDTH`.
_REFERENCE_WIDTH = 256
_MICROSECONDS_PER_UPDATE = 2.2
_MICROSECONDS_PER_NEGATIVE = 0.0105
_SECONDS_PER_BATCH = 1e-3
_NEGATIVE_COST_FACTORS: dict[EmbeddingModel, float] = {TransE(1): 3.0, RotatE(1): 10.0}


def get_embedding_model(name: str) -> EmbeddingModel:
    """Return the scoring function that a value of the `embedding` parameter names."""
    if name not in _PRESETS:
        raise InputError(
            f"{format_parameter('embedding')} must be one of {', '.join(_PRESETS)}, got {name!r}"
        )
    return _PRESETS[name].model


def is_sparse(fact_count: int, entity_count: int) -> bool:
    """Return whether a graph has few facts per entity."""
    return fact_count < _SPARSE_FACTS_PER_ENTITY * entity_count


def estimate_epoch_seconds(hyperparameters: Hyperparameters, fact_count: int) -> float:
    """Estimate the duration of one epoch on two cores.

    Budgets use this estimate instead of a clock, so that training is reproducible.
    """
    model = hyperparameters.model
    relative_width = hyperparameters.dim * model.entity_parts / _REFERENCE_WIDTH
    negative_cost = _MICROSECONDS_PER_NEGATIVE * _NEGATIVE_COST_FACTORS.get(model, 1.0)
    vector_cost = _MICROSECONDS_PER_UPDATE + negative_cost * hyperparameters.negative_count
    query_seconds = 1e-6 * (1 + relative_width * vector_cost)
    return 2 * fact_count * (query_seconds + _SECONDS_PER_BATCH / hyperparameters.batch_size)


def choose_hyperparameters(
    embedding: str,
    fact_count: int,
    entity_count: int,
    seconds: float,
    dim: int | None = None,
    epochs: int | None = None,
) -> Hyperparameters:
    """Choose the widest vectors that get enough epochs in `seconds`, then as many epochs as fit.

    `dim` and `epochs`, unless None, override the choice.
    """
    model = get_embedding_model(embedding)
    batch_size = min(_MAX_BATCH_SIZE, max(_MIN_BATCH_SIZE, fact_count // _FACTS_PER_BATCH_ROW))
    preset = replace(_PRESETS[embedding], batch_size=batch_size)
    sufficient_epochs, max_epochs = _DENSE_EPOCH_RANGE
    max_width = min(2 * entity_count, _MAX_TABLE_SIZE // entity_count)
    if is_sparse(fact_count, entity_count):
        sufficient_epochs, max_epochs = _SPARSE_EPOCH_RANGE
        max_width = min(max_width, _SPARSE_MAX_WIDTH)
        if preset.penalty:
            preset = replace(
                preset,
                penalty=_SPARSE_PENALTY_FACTOR * preset.penalty,
                learning_rate=_SPARSE_RATE_FACTOR * preset.learning_rate,
            )

    def resize_preset(width: int) -> Hyperparameters:
        negative_count = min(entity_count, max(_MIN_NEGATIVES, min(width // 2, _MAX_NEGATIVES)))
        return replace(preset, dim=width // model.entity_parts, negative_count=negative_count)

    def is_affordable(width: int) -> bool:
        epoch_seconds = estimate_epoch_seconds(resize_preset(width), fact_count)
        return width <= max_width and epoch_seconds * (epochs or sufficient_epochs) <= seconds

    if dim:
        resized = resize_preset(dim * model.entity_parts)
    else:
        resized = resize_preset(max(filter(is_affordable, _WIDTHS), default=_WIDTHS[0]))
    small_graph_epochs = math.ceil(_SMALL_GRAPH_STEPS * batch_size / (2 * fact_count))
    max_epochs = max(max_epochs, min(_SMALL_GRAPH_MAX_EPOCHS, small_graph_epochs))
    affordable_epochs = seconds / estimate_epoch_seconds(resized, fact_count)
    return replace(resized, epochs=epochs or min(max_epochs, affordable_epochs))
