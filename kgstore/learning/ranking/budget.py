"""How `train` and `audit` divide their time between stages.

A budget depends only on the size of the graph, never on a clock, so that runs are reproducible.
"""

import math
from dataclasses import dataclass, replace

from kgstore.learning.embeddings.presets import (
    choose_hyperparameters,
    estimate_epoch_seconds,
    is_sparse,
)
from kgstore.learning.embeddings.trainer import Hyperparameters
from kgstore.learning.graph.snapshot import FOLD_COUNT
from kgstore.learning.ranking.ranker_training import TARGET_STEP_COUNT

CROSS_FIT_FRACTION = 0.1
"""The fraction of the training facts that each cross-fitted model holds out."""

# The default duration.
_BASE_SECONDS, _DEFAULT_SECONDS_PER_FACT = 10.0, 0.004
_MEDIUM_GRAPH_SECONDS, _MAX_DEFAULT_SECONDS = 200.0, 1800.0
_SMALL_GRAPH_FACTS, _MEDIUM_GRAPH_FACTS = 20_000, 300_000

# The cost model, measured on two cores.
_PATHS_PER_SECOND = 3e7
_IO_SECONDS_PER_FACT = 7e-6  # to read, index and store it
_SCORING_SECONDS_PER_ENTITY = 3e-9
_EXAMPLE_SECONDS_PER_QUERY = 0.002  # excludes scoring the entities
_CALIBRATION_SECONDS_PER_QUERY = 7e-4  # excludes scoring the entities
_RANKER_SECONDS_PER_QUERY = 0.0024
_CALIBRATION_SCORING_FACTOR = 1.5

# Fractions of the duration of `train`.
_PLANNED_FRACTION = 0.92
_EXAMPLE_FRACTION = 0.33
_CALIBRATION_FRACTION = 0.13
_SEARCH_FRACTION = 0.05
_MIN_EMBEDDING_FRACTION = 0.1
_SPARSE_MINING_FRACTION, _DENSE_MINING_FRACTION = 0.4, 0.06

_MIN_SEARCH_SECONDS = 6.0
_MIN_EMBEDDING_TIME_LIMIT = 5.0
_EXPLICIT_TIME_MARGIN, _DEFAULT_TIME_MARGIN = 1.1, 3
_MIN_TRAINING_QUERIES, _MAX_TRAINING_QUERIES = 500, 32_000
_BASE_CALIBRATION_QUERIES, _MAX_CALIBRATION_QUERIES = 100, 200_000
_SUFFICIENT_VALIDATION_FACTS = 8_000
_MAX_CROSS_FITS = 4
_SECONDS_PER_EFFORT, _MAX_EFFORT = 600.0, 4.0  # a longer run gets more examples for the ranker
_PENALTY_FACTORS = (0.1, 0.3, 1.0)
_MIN_TUNING_VALIDATION_FACTS = 200

_AUDIT_BASE_QUERIES, _AUDIT_QUERIES_PER_SECOND = 2000, 100
_AUDIT_MAX_FOLD_FRACTION = 0.1
_AUDIT_PAIR_MODELS_FRACTION, _AUDIT_CERTAIN_MODELS_FRACTION = 0.45, 0.6
_AUDIT_DENSE_MINING_FRACTION = 0.15
_AUDIT_QUERIES_PER_FACT = 3


@dataclass(frozen=True)
class TrainingBudget:
    """The size of each stage of `train`."""

    hyperparameter_grid: list[Hyperparameters]
    """All are trained, and the one with the best validation MRR is kept."""
    max_paths: float
    """The number of paths that rule mining may enumerate."""
    search_budget: float
    """For the search for rules that enumeration cannot find, as an equivalent number of paths."""
    max_training_queries: int
    max_calibration_queries: int
    ranker_step_count: float
    """The ranker's target number of steps, which applies if it has few examples."""
    cross_fit_count: int
    """The number of extra models, each trained without some facts, that give ranker examples."""
    embedding_time_limit: float
    """Seconds after which one embedding run stops, however slow the machine."""


def plan_training_budget(
    *,
    fact_count: int,
    validation_count: int,
    entity_count: int,
    embedding: str,
    minutes: float | None,
    dim: int | None,
    epochs: int | None,
) -> TrainingBudget:
    """Size the stages of `train` to take `minutes`, or a default duration if that is None."""
    seconds = 60 * minutes if minutes else _compute_default_seconds(fact_count)
    effort = min(_MAX_EFFORT, max(1.0, seconds / _SECONDS_PER_EFFORT))
    cross_fit_count = _choose_cross_fit_count(fact_count, validation_count, effort)
    is_small = fact_count < _SMALL_GRAPH_FACTS
    is_tuned = is_small and validation_count >= _MIN_TUNING_VALIDATION_FACTS
    run_count = cross_fit_count + (len(_PENALTY_FACTORS) if is_tuned else 1)

    scoring_seconds = _SCORING_SECONDS_PER_ENTITY * entity_count
    example_seconds = _EXAMPLE_SECONDS_PER_QUERY + scoring_seconds
    affordable_queries = max(_MIN_TRAINING_QUERIES, _EXAMPLE_FRACTION * seconds / example_seconds)
    max_queries = int(min(affordable_queries, math.sqrt(effort) * _MAX_TRAINING_QUERIES))
    cross_fit_queries = cross_fit_count * (2 * CROSS_FIT_FRACTION) * fact_count
    query_count = min(max_queries, 2 * validation_count + cross_fit_queries)
    calibration_queries = _count_calibration_queries(seconds, scoring_seconds)

    # In a sparse graph, long paths are cheap and capture what embeddings cannot.
    if is_sparse(fact_count, entity_count):
        mining_seconds = seconds * _SPARSE_MINING_FRACTION / (1 + cross_fit_count)
    else:
        mining_seconds = seconds * _DENSE_MINING_FRACTION / (1 + cross_fit_count)
    total_mining_seconds = mining_seconds * (1 + cross_fit_count)
    min_search_seconds = _MIN_SEARCH_SECONDS if is_small else min(_MIN_SEARCH_SECONDS, seconds / 5)
    search_seconds = max(min_search_seconds, _SEARCH_FRACTION * seconds)

    base_model_seconds = _PLANNED_FRACTION * seconds - query_count * example_seconds
    run_seconds = (base_model_seconds - total_mining_seconds) / run_count
    if minutes:
        # An explicit duration is a deadline, so the time of every other stage is reserved first.
        calibration_seconds = (
            _CALIBRATION_SECONDS_PER_QUERY + _CALIBRATION_SCORING_FACTOR * scoring_seconds
        )
        reserved_seconds = (
            _IO_SECONDS_PER_FACT * fact_count
            + query_count * (example_seconds + _RANKER_SECONDS_PER_QUERY)
            + calibration_queries * calibration_seconds
            + (total_mining_seconds + search_seconds)
        )
        remaining_seconds = max(seconds - reserved_seconds, seconds / 3)
        run_seconds = min(run_seconds, remaining_seconds / run_count / _EXPLICIT_TIME_MARGIN)

    min_run_seconds = _MIN_EMBEDDING_FRACTION * seconds / run_count
    hyperparameters = choose_hyperparameters(
        embedding, fact_count, entity_count, max(run_seconds, min_run_seconds), dim, epochs
    )
    penalty = hyperparameters.penalty
    factors = _PENALTY_FACTORS if is_tuned and penalty else (1.0,)
    expected_seconds = hyperparameters.epochs * estimate_epoch_seconds(hyperparameters, fact_count)
    if minutes:
        time_limit = _EXPLICIT_TIME_MARGIN * max(run_seconds, expected_seconds)
    else:
        time_limit = _DEFAULT_TIME_MARGIN * expected_seconds
    return TrainingBudget(
        [replace(hyperparameters, penalty=factor * penalty) for factor in factors],
        max_paths=mining_seconds * _PATHS_PER_SECOND,
        search_budget=search_seconds * _PATHS_PER_SECOND,
        max_training_queries=max_queries,
        max_calibration_queries=calibration_queries,
        ranker_step_count=TARGET_STEP_COUNT * min(1, seconds / _BASE_SECONDS),
        cross_fit_count=cross_fit_count,
        embedding_time_limit=math.inf if epochs else max(_MIN_EMBEDDING_TIME_LIMIT, time_limit),
    )


def _compute_default_seconds(fact_count: int) -> float:
    seconds = min(_MEDIUM_GRAPH_SECONDS, _BASE_SECONDS + _DEFAULT_SECONDS_PER_FACT * fact_count)
    return min(_MAX_DEFAULT_SECONDS, seconds * max(1, fact_count / _MEDIUM_GRAPH_FACTS))


def _choose_cross_fit_count(fact_count: int, validation_count: int, effort: float) -> int:
    """Return how many cross-fitted models make up for a small validation set."""
    if validation_count >= _SUFFICIENT_VALIDATION_FACTS:
        return 0
    shortfall = effort * _SUFFICIENT_VALIDATION_FACTS - validation_count
    max_count = int(effort) if fact_count > _SMALL_GRAPH_FACTS else _MAX_CROSS_FITS
    return min(math.ceil(shortfall / (CROSS_FIT_FRACTION * fact_count)), max_count)


def _count_calibration_queries(seconds: float, scoring_seconds: float) -> int:
    query_seconds = _CALIBRATION_SECONDS_PER_QUERY + scoring_seconds
    affordable_count = _CALIBRATION_FRACTION * seconds / query_seconds
    return int(min(_MAX_CALIBRATION_QUERIES, affordable_count)) + _BASE_CALIBRATION_QUERIES


@dataclass(frozen=True)
class AuditBudget:
    """The folds of `audit`, and the size of each of its stages."""

    by_pairs: bool
    """If true, the folds partition the entity pairs and every fact is scored.

    If false, the folds only train the scorers, and one more model scores the uncertain facts.
    """
    fold_count: int
    fold_fraction: float
    """The fraction of the facts in each fold."""
    hyperparameters: Hyperparameters
    max_paths: float
    max_training_queries: int

    @property
    def model_count(self) -> int:
        """The number of base models to train."""
        return _count_audit_models(self.fold_count, by_pairs=self.by_pairs)

    @property
    def max_ranker_facts(self) -> int:
        """The number of held-out facts that train the ranker."""
        return self.max_training_queries // _AUDIT_QUERIES_PER_FACT

    @property
    def max_discriminator_facts(self) -> int:
        """The number of held-out facts that train the discriminator, whose examples are cheap."""
        return 2 * self.max_training_queries


def plan_audit_budget(
    fact_count: int, entity_count: int, minutes: float | None, *, by_pairs: bool
) -> AuditBudget:
    """Size the stages of `audit` to take `minutes`, or a default duration if that is None."""
    seconds = 60 * minutes if minutes else 2 * _compute_default_seconds(fact_count)
    affordable_queries = _AUDIT_BASE_QUERIES + _AUDIT_QUERIES_PER_SECOND * seconds
    max_queries = int(min(_MAX_TRAINING_QUERIES, affordable_queries))
    if by_pairs:
        fold_count = FOLD_COUNT if fact_count > _SMALL_GRAPH_FACTS else 2 * FOLD_COUNT
        fold_fraction = 1 / fold_count
        total_model_seconds = _AUDIT_PAIR_MODELS_FRACTION * seconds
    else:
        held_out_count = max_queries / _AUDIT_QUERIES_PER_FACT
        fold_fraction = min(_AUDIT_MAX_FOLD_FRACTION, held_out_count / fact_count)
        fold_count = min(FOLD_COUNT, round(held_out_count / (fold_fraction * fact_count)))
        total_model_seconds = _AUDIT_CERTAIN_MODELS_FRACTION * seconds

    model_seconds = total_model_seconds / _count_audit_models(fold_count, by_pairs=by_pairs)
    if is_sparse(fact_count, entity_count):
        mining_seconds = model_seconds * _SPARSE_MINING_FRACTION
    else:
        mining_seconds = model_seconds * _AUDIT_DENSE_MINING_FRACTION
    training_count = round(fact_count * (1 - fold_fraction))
    return AuditBudget(
        by_pairs,
        fold_count,
        fold_fraction,
        choose_hyperparameters(
            "complex", training_count, entity_count, model_seconds - mining_seconds
        ),
        max_paths=mining_seconds * _PATHS_PER_SECOND,
        max_training_queries=max_queries,
    )


def _count_audit_models(fold_count: int, *, by_pairs: bool) -> int:
    return fold_count if by_pairs else fold_count + 1
