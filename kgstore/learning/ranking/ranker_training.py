"""Training the ranker on held-out facts."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor

import numpy as np

from kgstore.arrays import Bools, Floats
from kgstore.learning.graph.snapshot import FOLD_COUNT
from kgstore.learning.optimizer import Adam, sample_batches
from kgstore.learning.ranking.examples import RankerExamples
from kgstore.learning.ranking.feature_columns import EMBEDDING_SCORE, locate_side_columns
from kgstore.learning.ranking.ranker import Ranker, RankerNetwork
from kgstore.learning.ranking.timing import log_duration

logger = logging.getLogger(__name__)

DEFAULT_BATCH_SIZE = 32
TARGET_STEP_COUNT = 400
_MIN_EPOCHS, _MAX_EPOCHS = 6, 25
_LEARNING_RATE = 3e-3
_WARMUP_STEPS = 20
_DECAY_SLOPE = 1.5  # the learning rate decays linearly over the last two thirds of the steps
_LOGISTIC_LOSS_WEIGHT = 0.05
# L2 penalties against the summed loss, so that they are strongest when examples are few.
_L2_PENALTIES = {
    "first_weights": 3,
    "second_weights": 3,
    "output_weights": 3,
    "relation_bias": 30,
    "relation_skip_weights": 30,
}

_FIRST_LAYER_WIDTH, _SECOND_LAYER_WIDTH = 64, 32
_INITIAL_OUTPUT_SCALE = 0.03
_INITIAL_LOG_ODDS = -6.0
_STANDARDIZATION_QUERIES = 2000
_MIN_DEVIATION_PER_RANGE = 0.1

# These keep the float32 arithmetic finite and free of denormal numbers.
_MIN_LOG_ODDS = -1e6
_MIN_SOFTMAX_LOGIT = -40
_SOFTPLUS_RANGE = (-30, 60)
_SOFTMAX_EPSILON = np.float32(1e-30)
_GRADIENT_EPSILON = np.float32(1e-12)


def train_ranker(
    examples: RankerExamples,
    relation_count: int,
    pool: Executor,
    seed: int,
    *,
    report_progress: Callable[[float], None] = lambda fraction: None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    target_step_count: float = TARGET_STEP_COUNT,
) -> Ranker:
    """Train one network for each fold of the candidates, on all the other folds, in parallel.

    Each takes `target_step_count` steps, clipped to a fixed range of epochs.
    """
    feature_means, feature_scales = _fit_standardization(examples)
    rngs = [np.random.default_rng([seed, fold]) for fold in range(FOLD_COUNT)]
    networks = [_initialize_network(feature_scales, relation_count, rng) for rng in rngs]
    ranker = Ranker(
        feature_means.astype(np.float32),
        feature_scales.astype(np.float32),
        RankerNetwork._make(np.array(arrays, np.float32) for arrays in zip(*networks, strict=True)),
    )
    progress_by_fold, is_cancelled = np.zeros(FOLD_COUNT), threading.Event()

    def train_fold(fold: int) -> None:
        steps = _run_training_steps(
            ranker, fold, examples, batch_size, target_step_count, rngs[fold]
        )
        for fraction in steps:
            progress_by_fold[fold] = fraction
            if is_cancelled.is_set():
                return
            report_progress(float(progress_by_fold.mean()))

    try:
        with log_duration(
            logger, "Trained %d networks on %d queries", FOLD_COUNT, examples.query_count
        ):
            list(pool.map(train_fold, range(FOLD_COUNT)))
    finally:
        is_cancelled.set()  # After an exception or an interrupt, stops the other threads.
    return ranker


def compute_loss_and_gradient(
    log_odds: Floats, is_valid: Bools, labels: Floats, query_weights: Floats
) -> tuple[float, Floats]:
    """Return the summed loss, and its gradient with respect to `log_odds`.

    A softmax loss ranks each positive above its query's negatives. It is invariant to a shift of
    a query's log-odds, which a logistic loss determines. `query_weights` has shape (queries,),
    and the other arrays (queries, candidates).
    """
    is_positive = is_valid & (labels > 0)
    max_log_odds = np.max(log_odds, axis=1, keepdims=True, where=is_valid, initial=_MIN_LOG_ODDS)
    odds = np.exp((log_odds - max_log_odds).clip(_MIN_SOFTMAX_LOGIT, 0)) * is_valid
    negative_odds = odds * ~is_positive
    negative_totals = negative_odds.sum(axis=1, keepdims=True)
    normalizers = odds + negative_totals + _SOFTMAX_EPSILON
    coefficients = is_positive * labels / normalizers
    softmax_loss = labels[is_positive] @ np.log(normalizers[is_positive] / odds[is_positive])
    softmax_gradient = (
        negative_odds * coefficients.sum(axis=1, keepdims=True) - coefficients * negative_totals
    )

    logistic_weights = _LOGISTIC_LOSS_WEIGHT * query_weights[:, None] * is_valid
    softplus = np.log1p(np.exp(log_odds.clip(*_SOFTPLUS_RANGE)))
    probabilities = -np.expm1(-softplus)
    logistic_loss = (logistic_weights * (softplus - labels * log_odds)).sum()
    logistic_gradient = logistic_weights * (probabilities - labels)
    return float(softmax_loss + logistic_loss), softmax_gradient + logistic_gradient


def _fit_standardization(examples: RankerExamples) -> tuple[Floats, Floats]:
    """Return the mean and the scale factor of each feature, from a sample of the queries."""
    sample = slice(None, None, 1 + examples.query_count // _STANDARDIZATION_QUERIES)
    features = examples.features[sample][examples.is_valid[sample]].astype(np.float64)
    if not len(features):
        features = np.zeros((1, features.shape[1]))
    # A rare feature has a tiny standard deviation, which would inflate the few rows that have it.
    min_deviations = _MIN_DEVIATION_PER_RANGE * np.ptp(features, axis=0).clip(1)
    return features.mean(axis=0), 1 / np.maximum(features.std(axis=0), min_deviations)


def _initialize_network(
    feature_scales: Floats, relation_count: int, rng: np.random.Generator
) -> RankerNetwork:
    """Create a network that ranks by the mean of the two embedding scores."""
    feature_count = len(feature_scales)
    score_columns = locate_side_columns(EMBEDDING_SCORE)
    skip_weights = np.zeros(feature_count)
    skip_weights[score_columns] = 0.5 / feature_scales[score_columns]
    first_width, second_width = _FIRST_LAYER_WIDTH, _SECOND_LAYER_WIDTH
    return RankerNetwork(
        first_weights=rng.normal(0, feature_count**-0.5, (feature_count, first_width)),
        first_bias=np.zeros(first_width),
        relation_bias=np.zeros((relation_count, first_width)),
        second_weights=rng.normal(0, first_width**-0.5, (first_width, second_width)),
        second_bias=np.zeros(second_width),
        output_weights=rng.normal(0, _INITIAL_OUTPUT_SCALE, second_width),
        skip_weights=skip_weights,
        relation_skip_weights=np.zeros((relation_count, feature_count)),
        output_bias=np.array([_INITIAL_LOG_ODDS]),
    )


def _run_training_steps(
    ranker: Ranker,
    fold: int,
    examples: RankerExamples,
    batch_size: int,
    target_step_count: float,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Train the network for `fold` in place, and yield the fraction completed after each step."""
    network, query_count = ranker.get_network(fold), examples.query_count
    batch_size = min(batch_size, query_count)
    min_steps = _MIN_EPOCHS * query_count / batch_size
    max_steps = _MAX_EPOCHS * query_count / batch_size
    step_count = math.ceil(np.clip(target_step_count, min_steps, max_steps))
    positive_weight = max(1.0, float(examples.labels.sum()))
    penalties = [_L2_PENALTIES.get(name, 0) / positive_weight for name in network._fields]
    optimizer = Adam(network)
    for step, rows in enumerate(sample_batches(query_count, batch_size, step_count, rng)):
        batch = examples.select_queries(rows)
        inputs = ranker.standardize_features(batch.features)
        activations = network.compute_activations(inputs, batch.relations)
        _, upstream = compute_loss_and_gradient(
            activations.log_odds + batch.log_odds_offsets[:, None],
            batch.is_valid & (batch.folds != fold),
            batch.labels,
            batch.query_weights,
        )
        upstream *= query_count / batch_size / positive_weight
        gradients = network.compute_gradients(inputs, batch.relations, activations, upstream)
        for gradient, weights, penalty in zip(gradients, network, penalties, strict=True):
            gradient += penalty * weights + _GRADIENT_EPSILON
        warmup, decay = (step + 1) / _WARMUP_STEPS, _DECAY_SLOPE * (1 - step / step_count)
        optimizer.apply_gradients(gradients, _LEARNING_RATE * min(1, warmup, decay))
        yield (step + 1) / step_count
