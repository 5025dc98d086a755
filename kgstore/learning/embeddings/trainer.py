"""The training loop that all embedding models share."""

import logging
import math
import operator
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from kgstore.arrays import Floats, Ints
from kgstore.kernels import CORE_COUNT, open_thread_pool
from kgstore.learning.embeddings.adagrad import update_rows
from kgstore.learning.embeddings.loss import BatchGradients, NegativeSample, compute_gradients
from kgstore.learning.embeddings.models import EmbeddingModel
from kgstore.learning.embeddings.table import EmbeddingTable

logger = logging.getLogger(__name__)

_MIN_SHARD_SIZE = 128  # queries; with fewer, a thread costs more time than it saves


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of one training run. The stored keys depend on the order of the fields."""

    model: EmbeddingModel
    dim: int
    epochs: float
    learning_rate: float = 0.1
    penalty: float = 0.05
    """The coefficient of the N3 regularizer."""
    negative_count: int = 2000
    batch_size: int = 1000
    initial_scale: float = 1e-3
    """The standard deviation of the initial vectors."""


def train_embeddings(
    hyperparameters: Hyperparameters,
    queries: Ints,
    weights: Floats,
    entity_count: int,
    relation_count: int,
    *,
    initial_table: EmbeddingTable | None = None,
    seed: int = 0,
    time_limit: float = math.inf,
    report_progress: Callable[[float], None] = lambda fraction: None,
) -> EmbeddingTable:
    """Fit entity, relation and reciprocal vectors with Adagrad.

    Args:
        hyperparameters: The model and the settings of the optimizer.
        queries: The facts in both directions, as `build_queries` returns them.
        weights: The weight of each query, of shape (queries,).
        entity_count: The number of entities.
        relation_count: The number of relations, not counting reciprocals.
        initial_table: Vectors to start from. Ignored if it has no reciprocals.
        seed: The random seed.
        time_limit: In seconds. If the steps would exceed it, the learning rate decays by the
            clock instead, and training stops at the limit.
        report_progress: Called before each step with the fraction completed.
    """
    rng = np.random.default_rng(seed)
    model, batch_size = hyperparameters.model, hyperparameters.batch_size
    entities = _TrainableVectors(hyperparameters, entity_count, model.entity_parts, rng)
    relations = _TrainableVectors(hyperparameters, 2 * relation_count, model.relation_parts, rng)
    if initial_table is not None and initial_table.reciprocals is not None:
        entities.vectors[:] = initial_table.entities
        relations.vectors[:] = np.concatenate([initial_table.relations, initial_table.reciprocals])
    sampler = _BatchNegativeSampler(
        queries[:, 2], entity_count, hyperparameters.negative_count, rng
    )
    weights = (weights / weights.mean()).astype(np.float32)
    step_count = math.ceil(hyperparameters.epochs * math.ceil(len(queries) / batch_size))
    batches = islice(_generate_batches(len(queries), batch_size, rng), step_count)

    start_time = time.monotonic()
    with open_thread_pool() as pool:
        for step, batch in enumerate(batches):
            # The clock counts only during the second half of the time limit.
            clock_progress = 2 * (time.monotonic() - start_time) / time_limit - 1
            progress = max(step / step_count, clock_progress)
            if progress >= 1:
                logger.info("Reached the time limit at step %d of %d", step, step_count)
                break
            report_progress(progress)
            _train_batch(
                hyperparameters,
                entities,
                relations,
                queries[batch],
                weights[batch],
                negatives=sampler.sample_negatives(entities.vectors),
                learning_rate=hyperparameters.learning_rate * min(1.0, 2 * (1 - progress)),
                pool=pool,
            )
    logger.info(
        "Trained %r (dim=%d, epochs=%.1f) on %d queries and %d entities in %.1f s",
        model,
        hyperparameters.dim,
        hyperparameters.epochs,
        len(queries),
        entity_count,
        time.monotonic() - start_time,
    )
    forward, reciprocals = np.split(relations.vectors, 2)
    return EmbeddingTable(model, entities.vectors, forward, reciprocals)


def _generate_batches(row_count: int, batch_size: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield shuffled row indices without end, in batches of almost equal size."""
    while True:
        yield from np.array_split(rng.permutation(row_count), math.ceil(row_count / batch_size))


class _TrainableVectors:
    """A matrix of vectors and its Adagrad accumulators."""

    def __init__(
        self,
        hyperparameters: Hyperparameters,
        row_count: int,
        component_count: int,
        rng: np.random.Generator,
    ) -> None:
        shape = (row_count, hyperparameters.dim * component_count)
        self.vectors: Floats = rng.standard_normal(shape, np.float32)
        self.vectors *= hyperparameters.initial_scale
        self._accumulators = np.zeros_like(self.vectors)
        self._component_count = component_count

    def create_update_jobs(
        self,
        rows: Ints,
        gradients: Floats,
        penalties: Floats,
        learning_rate: float,
        job_count: int,
    ) -> list[Callable[[], None]]:
        """Split an Adagrad step into jobs that update disjoint rows.

        `gradients` has one row for each of `rows`. `penalties` covers a prefix of them.
        """
        padded_penalties = np.zeros(len(rows), np.float32)
        padded_penalties[: len(penalties)] = penalties
        order = np.argsort(rows, kind="stable")
        return [
            partial(
                update_rows,
                self.vectors,
                self._accumulators,
                rows,
                order[rows[order] % job_count == job_index],
                gradients,
                padded_penalties,
                np.float32(learning_rate),
                self._component_count,
                np.zeros(self.vectors.shape[1], np.float32),
            )
            for job_index in range(job_count)
        ]


class _BatchNegativeSampler:
    """Samples half the negatives by frequency and half uniformly, or all if there are few."""

    def __init__(
        self, answers: Ints, entity_count: int, sample_size: int, rng: np.random.Generator
    ) -> None:
        self._answers, self._rng = answers, rng
        self._half_size = math.ceil(sample_size / 2)
        self._is_exhaustive = entity_count <= sample_size
        if self._is_exhaustive:
            miss_probabilities = np.zeros(entity_count)
        else:
            frequencies = np.bincount(answers, minlength=entity_count) / len(answers)
            miss_probabilities = ((1 - frequencies) * (1 - 1 / entity_count)) ** self._half_size
        self._log_probabilities = np.log1p(-miss_probabilities).astype(np.float32)

    def sample_negatives(self, entity_vectors: Floats) -> NegativeSample:
        """Sample the negatives for one batch."""
        if self._is_exhaustive:
            indices = np.arange(len(entity_vectors))
        else:
            frequent = self._answers[self._rng.integers(len(self._answers), size=self._half_size)]
            uniform = self._rng.integers(len(entity_vectors), size=self._half_size)
            sampled = np.sort(np.append(frequent, uniform))
            indices = sampled[np.diff(sampled, prepend=-1) > 0]
        return NegativeSample(indices, entity_vectors[indices], self._log_probabilities[indices])


def _train_batch(
    hyperparameters: Hyperparameters,
    entities: _TrainableVectors,
    relations: _TrainableVectors,
    queries: Ints,
    weights: Floats,
    *,
    negatives: NegativeSample,
    learning_rate: float,
    pool: Executor,
) -> None:
    """Compute the gradients of one batch, in a shard for each core, and update the vectors."""

    def compute_shard_gradients(shard: Ints) -> BatchGradients:
        return compute_gradients(
            hyperparameters.model,
            entities.vectors,
            relations.vectors,
            queries[shard],
            weights[shard],
            negatives,
        )

    shard_count = max(1, min(CORE_COUNT, len(queries) // _MIN_SHARD_SIZE))
    map_jobs = pool.map if shard_count > 1 else map
    shards = np.array_split(np.arange(len(queries)), shard_count)
    head_gradients, relation_gradients, tail_gradients, negative_gradients = zip(
        *map_jobs(compute_shard_gradients, shards), strict=True
    )
    head_rows, relation_rows, tail_rows = queries.T
    penalties = hyperparameters.penalty * weights
    entity_jobs = entities.create_update_jobs(
        np.concatenate([head_rows, tail_rows, np.tile(negatives.indices, shard_count)]),
        np.concatenate([*head_gradients, *tail_gradients, *negative_gradients]),
        np.tile(penalties, 2),
        learning_rate,
        job_count=shard_count,
    )
    relation_jobs = relations.create_update_jobs(
        np.ascontiguousarray(relation_rows),
        np.concatenate(relation_gradients),
        penalties,
        learning_rate,
        job_count=1,
    )
    list(map_jobs(operator.call, entity_jobs + relation_jobs))
