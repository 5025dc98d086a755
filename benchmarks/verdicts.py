"""Repeated samples of verdicts: what `review` saves, and how often `export --precision` holds.

It calls the functions behind those commands, since one sample through a store takes seconds.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import create_parser, format_numbers, print_header, print_row
from truth import load_lm_kbc

from kgstore import Store
from kgstore.calibration.model_selection import CalibrationDataset, CalibrationExample
from kgstore.calibration.precision import select_at_precision
from kgstore.calibration.review_sampling import ReviewSampler, compute_verdict_weights
from kgstore.errors import NotEnoughDataError
from kgstore.readers.calibration_examples import CalibrationExampleReader
from kgstore.storage.locations import resolve_locations

VERDICT_COUNTS, BATCH_SIZE = (100, 150, 200, 250, 300), 25


def read_labelled_examples(store_directory: Path) -> list[CalibrationExample]:
    graph = resolve_locations(store_directory, None, None).open_graph(lambda _: None)
    with graph.reading():
        reader = CalibrationExampleReader(graph)
        return reader.read_examples(reader.labeled_triples)


def measure_review(examples: list[CalibrationExample], draw_count: int) -> None:
    """Take verdicts from four folds of the subjects, and the Brier score from the fifth."""
    dataset = CalibrationDataset("marginal", examples, None)
    design = dataset.get_design_matrix(audited=False)

    def compute_brier_score(weights: np.ndarray, is_test: np.ndarray) -> float:
        model = design.fit_coefficients(
            dataset.labels, weights * np.count_nonzero(weights) / weights.sum()
        )
        return float(np.mean((design.predict_probabilities(model) - dataset.labels)[is_test] ** 2))

    uniform_scores, review_scores = np.zeros((2, draw_count, len(VERDICT_COUNTS)))
    for seed in range(draw_count):
        generator, is_test = np.random.default_rng(seed), dataset.folds == seed % 5
        pool = np.flatnonzero(~is_test)
        sampler = ReviewSampler([examples[row]._replace(weight=0) for row in pool], generator)
        uniform_order = generator.permutation(pool)
        uniform_weights, review_weights, chances = np.zeros((3, len(examples)))
        for count in range(BATCH_SIZE, VERDICT_COUNTS[-1] + 1, BATCH_SIZE):
            for row, chance in zip(*sampler.sample_examples(BATCH_SIZE), strict=True):
                sampler.record_verdict(row, examples[pool[row]].label, chance)
                chances[pool[row]] = chance
            review_weights[chances > 0] = compute_verdict_weights(chances[chances > 0], len(pool))
            uniform_weights[uniform_order[:count]] = 1
            if count in VERDICT_COUNTS:
                cell = seed, VERDICT_COUNTS.index(count)
                uniform_scores[cell] = compute_brier_score(uniform_weights, is_test)
                review_scores[cell] = compute_brier_score(review_weights, is_test)
    print_header(f"Brier score, mean of {draw_count} draws", *map(str, VERDICT_COUNTS))
    print_row("Uniform", *format_numbers(uniform_scores.mean(axis=0), ".4f"))
    print_row("`review`", *format_numbers(review_scores.mean(axis=0), ".4f"))


def measure_precision_guarantee(
    examples: list[CalibrationExample], precision: float, verdict_count: int, draw_count: int
) -> None:
    truths = np.array([example.label for example in examples])
    true_precisions, kept_counts = [], []
    for seed in range(draw_count):
        is_labelled = np.random.default_rng(seed).permutation(len(examples)) < verdict_count
        masked = [
            example._replace(weight=1.0)
            if has_verdict
            else example._replace(label=False, weight=0.0)
            for example, has_verdict in zip(examples, is_labelled, strict=True)
        ]
        try:
            is_kept = select_at_precision(masked, precision).is_selected
        except NotEnoughDataError:
            continue
        true_precisions.append(truths[is_kept].mean())
        kept_counts.append(is_kept.sum())
    refused_count = draw_count - len(kept_counts)
    missed_count = sum(true_precision < precision for true_precision in true_precisions)
    kept_cell = f"{np.mean(kept_counts or [0]):,.0f} of {len(examples):,}"
    print_header("Precision", "Verdicts", f"Refused, of {draw_count}", "Missed", "Mean facts kept")
    print_row(precision, verdict_count, refused_count, missed_count, kept_cell)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--store", type=Path, help="a store with verdicts, instead of lm-kbc-2026")
    parser.add_argument("--precision", type=float, default=0.7)
    parser.add_argument("--verdicts", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if options.store is None:
            with Store(directory) as store:
                load_lm_kbc(options.data / "lm-kbc-2026", store)
        examples = read_labelled_examples(options.store or Path(directory))
    if options.store is None:
        measure_review(examples, options.draws // 4)
    measure_precision_guarantee(examples, options.precision, options.verdicts, options.draws)


if __name__ == "__main__":
    main()
