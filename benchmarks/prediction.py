"""The latency of a trained store's commands, and the effect of fact weights on training."""

import random
import shutil
import tempfile
from pathlib import Path

import numpy as np
from common import (
    create_parser,
    format_numbers,
    get_split_paths,
    print_header,
    print_row,
    read_rows,
    run_kgstore,
    time_call,
)

from kgstore import Store

MIN_CONFIDENT_WEIGHT = 0.85
WARM_UP_QUERIES = 100


def measure_serving(dataset: Path, store_directory: Path) -> None:
    store_option = ["--store", store_directory]
    triples = random.Random(0).choices(read_rows(dataset / "train.tsv.gz"), k=1100)
    milliseconds = []
    with Store(store_directory) as store:
        for index, (subject, relation, object_) in enumerate(triples):
            reverse = index % 2 == 1
            entity = object_ if reverse else subject
            _, seconds = time_call(store.predict, entity, relation, reverse=reverse)
            milliseconds.append(1000 * seconds)
    median, tail = np.percentile(milliseconds[WARM_UP_QUERIES:], [50, 99])
    commands = [run_kgstore(*store_option, "predict", *triple[:2]) for triple in triples[:7]]
    print_header("Operation", "Time")
    print_row("`predict` from Python, median", f"{median:.1f} ms")
    print_row("`predict` from Python, 99th percentile", f"{tail:.1f} ms")
    print_row("`kgstore predict`", f"{np.median([run.seconds for run in commands]):.2f} s")
    print_row("`kgstore infer`", f"{run_kgstore(*store_option, 'infer').seconds:.0f} s")

    first_model = run_kgstore(*store_option, "status").result["model"]
    with Store(store_directory) as store:
        store.add([(f"a copy of {subject}", *rest) for subject, *rest in triples])
    warm_model = run_kgstore(*store_option, "train", "--valid", dataset / "valid.tsv.gz").result
    models = {"from scratch": first_model, f"after adding {len(triples):,} facts": warm_model}
    for name, model in models.items():
        label = f"`train` {name}, validation MRR {model['valid_mrr']:.3f}"
        print_row(label, f"{model['seconds']:.0f} s")


def measure_weights(dataset: Path, directory: Path, minutes: float) -> None:
    train, valid, test = map(read_rows, get_split_paths(dataset))
    confident = [row for row in test if float(row[3]) >= MIN_CONFIDENT_WEIGHT]
    print_header(
        f"{dataset.name}, {len(confident):,} test facts from {MIN_CONFIDENT_WEIGHT}",
        "MRR",
        "Embeddings only",
        "MRR, with low-weight test facts as negatives",
    )
    for name, column_count in (("With weights", 4), ("Without", 3)):
        with Store(directory / name) as store:
            store.add(row[:column_count] for row in train)
            store.train([row[:column_count] for row in valid], minutes=minutes)
            evaluations = [
                store.evaluate(confident, known=test, component="fused"),
                store.evaluate(confident, known=test, component="embeddings"),
                store.evaluate(confident, component="fused"),
            ]
        print_row(name, *format_numbers(evaluation.mrr for evaluation in evaluations))


def measure_many_entities(directory: Path, entity_count: int, minutes: float) -> None:
    """Use entities in clusters of 50, with three facts each, mostly inside their cluster."""
    generator = np.random.default_rng(0)
    subjects = np.repeat(np.arange(entity_count), 3)
    neighbors = subjects // 50 * 50 + generator.zipf(1.5, len(subjects)) % 50
    is_in_cluster = generator.random(len(subjects)) < 0.9
    objects = np.where(is_in_cluster, neighbors, generator.permutation(subjects))
    rows = zip(subjects.tolist(), (objects % 10).tolist(), objects.tolist(), strict=True)
    directory.mkdir()
    facts_path = directory / "facts.tsv"
    facts_path.write_text("".join(f"e{s}\tr{r}\te{o}\n" for s, r, o in rows))
    print_header(f"{entity_count:,} entities, {len(subjects):,} facts", "Seconds", "GB", "MRR")
    for command in (["import", facts_path], ["train", "--minutes", minutes], ["evaluate"]):
        run = run_kgstore("--store", directory / "store", *command)
        mrr = run.result.get("mrr") or run.result.get("valid_mrr")
        mrr_cell = f"{mrr:.3f}" if mrr else ""
        print_row(command[0], f"{run.seconds:.0f}", f"{run.gigabytes:.1f}", mrr_cell)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--set", default="fb15k-237")
    parser.add_argument("--trained", type=Path, help="the --keep directory of accuracy.py")
    parser.add_argument("--weighted", help="a dataset with weights, such as nl27k")
    parser.add_argument("--minutes", type=float, default=1, help="for each training run")
    parser.add_argument("--entities", type=int, help="the size of a generated graph")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        if options.trained:
            shutil.copytree(options.trained / options.set, directory / "copy")
            measure_serving(options.data / options.set, directory / "copy")
        if options.weighted:
            measure_weights(options.data / options.weighted, directory, options.minutes)
        if options.entities:
            measure_many_entities(directory / "large", options.entities, options.minutes)


if __name__ == "__main__":
    main()
