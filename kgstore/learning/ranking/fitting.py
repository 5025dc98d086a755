"""The stages of training: embeddings, then rules, then the ranker and its calibration."""

import logging
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kgstore.arrays import Floats, Ints, build_queries
from kgstore.kernels import open_thread_pool
from kgstore.learning.embeddings.table import EmbeddingTable
from kgstore.learning.embeddings.trainer import Hyperparameters, train_embeddings
from kgstore.learning.evaluation.ranks import compute_mrr, rank_answers
from kgstore.learning.graph.adjacency import Adjacency
from kgstore.learning.graph.known_answers import KnownAnswers
from kgstore.learning.graph.snapshot import FactArrays, restrict_holdout
from kgstore.learning.ranking.base_model import BaseModel, build_base_model
from kgstore.learning.ranking.budget import CROSS_FIT_FRACTION, TrainingBudget
from kgstore.learning.ranking.examples import ExampleBuilder, RankerExamples
from kgstore.learning.ranking.features import Featurizer
from kgstore.learning.ranking.odds import OddsCurve
from kgstore.learning.ranking.predictor import TrainedModel
from kgstore.learning.ranking.ranker import Ranker
from kgstore.learning.ranking.ranker_training import train_ranker
from kgstore.learning.ranking.timing import log_duration
from kgstore.learning.ranking.validation import ValidationScores, measure_mrr, validate_ranker
from kgstore.learning.rules.matching import NamedGraph
from kgstore.learning.rules.overrides import (
    RuleOverrides,
    count_conjunctive_rules,
    disable_banned_constant_rules,
    merge_path_rules,
)
from kgstore.learning.rules.path_mining import mine_path_rules
from kgstore.learning.rules.paths import PathRules
from kgstore.learning.rules.search import search_rules
from kgstore.learning.rules.syntax import LogicRule

logger = logging.getLogger(__name__)

_MIN_MISSING_RATE, _MAX_MISSING_RATE = 0.03, 0.25
_SUFFICIENT_CALIBRATION_FACTS = 200
_MIN_CROSS_FIT_QUERIES = 100
_SPLIT_HASH_BITS = 12  # the leading bits of a fact's hash, which decide its split
_WARM_EPOCH_FACTOR, _WARM_RATE_FACTOR = 0.05, 0.03  # relative to training from scratch
_EMBEDDING_PROGRESS, _RANKER_PROGRESS = 0.7, 0.2  # fractions of the progress bar


class TrainingResult(NamedTuple):
    """A trained model, and the values that its summary reports."""

    model: TrainedModel
    hyperparameters: Hyperparameters
    missing_rate: float
    valid_mrr: float | None


def estimate_missing_rate(training: FactArrays, validation: FactArrays) -> float:
    """Return the default number of missing facts per training fact: the held-out rate, clipped."""
    held_out_rate = len(validation.triples) / len(training.triples)
    return float(np.clip(held_out_rate, _MIN_MISSING_RATE, _MAX_MISSING_RATE))


@dataclass
class ModelTrainer:
    """Trains one link prediction model, with one call to a `fit_` method."""

    budget: TrainingBudget
    training: FactArrays
    validation: FactArrays
    test_count: int
    entity_count: int
    relation_count: int
    literals: Ints
    """The entities that paths may end at but not pass through."""
    seed: int
    report_progress: Callable[[float], None]
    missing_rate: float
    build_named_graph: Callable[[Adjacency], NamedGraph]
    overrides: RuleOverrides
    _searched_rules: list[LogicRule] | None = field(default=None, init=False)
    """The result of the rule search, which runs once and is reused for cross-fitting."""

    def fit_from_scratch(self) -> TrainingResult:
        """Train embeddings for each point of the grid, and fit a model with the best ones."""
        grid, cross_fit_count = self.budget.hyperparameter_grid, self.budget.cross_fit_count
        logger.info(
            "Training on %d facts, with %d validation facts, %d grid points and %d cross-fits",
            len(self.training.triples),
            len(self.validation.triples),
            len(grid),
            cross_fit_count,
        )
        tables = [
            self._train_embeddings(hyperparameters, self.training, run, len(grid) + cross_fit_count)
            for run, hyperparameters in enumerate(grid)
        ]
        best = 0
        if len(grid) > 1:
            best = int(np.argmax([self._measure_embedding_mrr(table) for table in tables]))
        return self.fit_with_embeddings(tables[best], grid[best], cross_fit_count)

    def fit_with_embeddings(
        self, table: EmbeddingTable, hyperparameters: Hyperparameters, cross_fit_count: int = 0
    ) -> TrainingResult:
        """Fit the rules, ranker and calibration. `table` must not have seen validation facts."""

        def report_ranker_progress(fraction: float) -> None:
            self.report_progress(_EMBEDDING_PROGRESS + _RANKER_PROGRESS * fraction)

        base, builder = self._fit_base_model(table, self.training, self.validation)
        cross_fit_batches = [
            self._build_cross_fit_examples(hyperparameters, fold) for fold in range(cross_fit_count)
        ]
        with open_thread_pool() as pool:
            with log_duration(
                logger, "Featurized %d validation facts", len(self.validation.triples)
            ):
                examples = builder.build_training_examples(self.budget.max_training_queries, pool)
            validation_rows = slice(examples.query_count)
            cross_fit_rows = slice(examples.query_count, None)
            if cross_fit_batches:
                examples = RankerExamples.from_batches([examples, *cross_fit_batches])
                cross_fit_batches.clear()  # Frees their memory.
            ranker = train_ranker(
                examples,
                self.relation_count,
                pool,
                self.seed,
                report_progress=report_ranker_progress,
                target_step_count=self.budget.ranker_step_count,
            )
            with log_duration(logger, "Calibrated the ranker"):
                curve = self._fit_odds_curve(ranker, builder, examples, cross_fit_rows, pool)
            valid_mrr = measure_mrr(ranker, examples.select_queries(validation_rows), pool)
        self.report_progress(1)
        model = TrainedModel(base, ranker, curve)
        return TrainingResult(model, hyperparameters, self.missing_rate, valid_mrr)

    def fit_warm_start(
        self, previous_model: TrainedModel, hyperparameters: Hyperparameters
    ) -> TrainingResult:
        """Fine-tune the embeddings, and keep the path rules, the ranker and its calibration.

        `previous_model` must be indexed as the current graph is.
        """
        logger.info("Warm-starting on %d facts", len(self.training.triples))
        previous_base = previous_model.base
        fine_tuning = replace(
            hyperparameters,
            epochs=_WARM_EPOCH_FACTOR * hyperparameters.epochs,
            learning_rate=_WARM_RATE_FACTOR * hyperparameters.learning_rate,
        )
        table = self._train_embeddings(
            fine_tuning, self.training, initial_table=previous_base.table
        )
        self._searched_rules = [counted.rule for counted in previous_base.conjunctive_rules]
        base, builder = self._fit_base_model(
            table, self.training, self.validation, previous_base.path_rules
        )
        with open_thread_pool() as pool:
            examples = builder.build_training_examples(self.budget.max_training_queries, pool)
            valid_mrr = measure_mrr(previous_model.ranker, examples, pool)
        model = previous_model._replace(base=base)
        return TrainingResult(model, hyperparameters, self.missing_rate, valid_mrr)

    def _fit_odds_curve(
        self,
        ranker: Ranker,
        builder: ExampleBuilder,
        examples: RankerExamples,
        cross_fit_rows: slice,
        pool: Executor,
    ) -> OddsCurve:
        """Calibrate `ranker` on a sample of `infer`'s queries, and on the cross-fit examples."""
        batches = builder.generate_calibration_examples(self.budget.max_calibration_queries, pool)
        scores = [validate_ranker(ranker, batch, pool) for batch in batches]
        # A cross-fitted model is weaker than the final one, so its examples have weight only when
        # there are few validation facts.
        weight = 1 / (1 + (len(self.validation.triples) / _SUFFICIENT_CALIBRATION_FACTS) ** 2)
        cross_fit_scores = validate_ranker(ranker, examples.select_queries(cross_fit_rows), pool)
        scores.append(cross_fit_scores.scale_weights(weight))
        coverage = (np.count_nonzero(examples.labels) + 1) / (examples.held_out_counts.sum() + 1)
        test_ratio = self.test_count / (self.missing_rate * len(self.training.triples))
        curve = ValidationScores.from_batches(scores).fit_curve(coverage)
        return curve._replace(test_ratio=np.array(test_ratio))

    def _build_cross_fit_examples(
        self, hyperparameters: Hyperparameters, fold: int
    ) -> RankerExamples:
        """Train a base model without one fold of the training facts, and label that fold."""
        budget, grid_size = self.budget, len(self.budget.hyperparameter_grid)
        is_in_fold = _assign_cross_fit_folds(self.training.hashes) == fold
        is_held_out = restrict_holdout(self.training.triples, is_in_fold)
        visible = self.training.select_rows(~is_held_out)
        held_out = self.training.select_rows(is_held_out)
        table = self._train_embeddings(
            hyperparameters, visible, grid_size + fold, grid_size + budget.cross_fit_count
        )
        _, builder = self._fit_base_model(table, visible, held_out)
        spare_queries = budget.max_training_queries - 2 * len(self.validation.triples)
        max_queries = max(_MIN_CROSS_FIT_QUERIES, spare_queries) // budget.cross_fit_count
        with (
            log_duration(logger, "Featurized %d cross-fit facts", len(held_out.triples)),
            open_thread_pool() as pool,
        ):
            return builder.build_training_examples(max_queries, pool)

    def _train_embeddings(
        self,
        hyperparameters: Hyperparameters,
        facts: FactArrays,
        run: int = 0,
        run_count: int = 1,
        *,
        initial_table: EmbeddingTable | None = None,
    ) -> EmbeddingTable:
        """Train embeddings on `facts`, and report progress as number `run` of `run_count`."""

        def report_run_progress(fraction: float) -> None:
            self.report_progress(_EMBEDDING_PROGRESS * (run + fraction) / run_count)

        return train_embeddings(
            hyperparameters,
            build_queries(facts.triples, self.relation_count),
            np.tile(facts.weights, 2),
            self.entity_count,
            self.relation_count,
            initial_table=initial_table,
            seed=self.seed,
            time_limit=self.budget.embedding_time_limit,
            report_progress=report_run_progress,
        )

    def _measure_embedding_mrr(self, table: EmbeddingTable) -> float:
        queries = build_queries(self.validation.triples, self.relation_count)
        known_answers = self._index_answers(self.training, self.validation)
        counts = rank_answers(table.score_all, queries, self.entity_count, known_answers)
        return compute_mrr(counts.resolve_ties("mean"))

    def _index_answers(self, *fact_sets: FactArrays) -> KnownAnswers:
        triples = np.concatenate([facts.triples for facts in fact_sets])
        return KnownAnswers(triples, self.relation_count)

    def _fit_base_model(
        self,
        table: EmbeddingTable,
        visible: FactArrays,
        held_out: FactArrays,
        path_rules: PathRules | None = None,
    ) -> tuple[BaseModel, ExampleBuilder]:
        """Learn rules from `visible`, and return the base model and a builder for `held_out`.

        Path rules are mined only if `path_rules` is None.
        """
        budget, overrides = self.budget, self.overrides
        graph = Adjacency.from_triples(
            visible.triples, visible.weights, self.entity_count, self.relation_count, self.literals
        )
        with (
            log_duration(logger, "Learned rules from %d facts", len(visible.triples)),
            open_thread_pool() as pool,
        ):
            if path_rules is None:
                path_rules = mine_path_rules(graph, budget.max_paths, pool, self.seed)
            named_graph = self.build_named_graph(graph)
            if self._searched_rules is None:
                self._searched_rules = search_rules(
                    named_graph, path_rules, budget.search_budget, pool, self.seed
                )
            extra_rules = [*self._searched_rules, *overrides.added]
            path_rules = merge_path_rules(named_graph, path_rules, extra_rules, overrides, pool)
            base = build_base_model(table, path_rules, graph, pool)
        base = base._replace(
            constant_rules=disable_banned_constant_rules(
                named_graph, base.constant_rules, overrides
            ),
            conjunctive_rules=count_conjunctive_rules(named_graph, extra_rules, overrides),
        )
        if held_out is self.validation:
            known_answers = self._index_answers(visible)
        else:
            # In cross-fitting, the validation facts are neither positives nor negatives.
            known_answers = self._index_answers(visible, self.validation)
        featurizer = Featurizer(base, graph, named_graph)
        builder = ExampleBuilder(featurizer, held_out, known_answers, self.missing_rate, self.seed)
        return base, builder


def _assign_cross_fit_folds(hashes: Floats) -> Floats:
    """Map hashes in [0, 1) to fold numbers, independently of the facts' split."""
    trailing_bits: Floats = hashes * 2**_SPLIT_HASH_BITS % 1
    return trailing_bits // CROSS_FIT_FRACTION
