"""Error detection by `audit`: CoDEx's hard negatives, and errors planted in a graph."""

import random
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import (
    create_parser,
    format_numbers,
    print_header,
    print_row,
    read_facts,
    read_rows,
    time_call,
)
from sklearn.metrics import roc_auc_score

from kgstore import Store

CORRUPTION_ATTEMPTS = 20


def read_labelled_triples(dataset: Path, split: str) -> dict[tuple[str, ...], bool]:
    positives = {tuple(row): True for row in read_rows(dataset / f"{split}.tsv.gz")}
    negatives = {tuple(row): False for row in read_rows(dataset / f"{split}_negatives.tsv.gz")}
    return positives | negatives


def measure_hard_negatives(dataset: Path, store: Store, split: str) -> None:
    """Assert positives and negatives with one weight, and score each without the others."""
    valid, test = read_labelled_triples(dataset, "valid"), read_labelled_triples(dataset, split)
    store.add(dataset / "train.tsv.gz", types=dataset / "types.tsv.gz")
    store.add(sorted(valid | test), confidence=0.5, source="claims")
    _, seconds = time_call(store.audit, from_certain=True)
    store.label([(*triple, truth) for triple, truth in valid.items()])
    [report] = store.calibrate().curves
    facts, truths = read_facts(store), np.array(list(test.values()))
    plausibility = np.array([facts[triple]["plausibility"] for triple in test])
    p_true = np.array([facts[triple]["p_true"] for triple in test])
    metrics = [
        roc_auc_score(truths, plausibility),
        np.mean((p_true > 0.5) == truths),
        roc_auc_score(truths, p_true),
        report.methods["isotonic"].auc,
        report.after.auc,
    ]
    print_row(f"`{dataset.name}`", *format_numbers(metrics), f"{seconds:.0f}")


def plant_errors(facts: list[tuple[str, ...]]) -> set[tuple[str, ...]]:
    """Give 5% of `facts` a uniformly drawn object of their relation, in place; return those."""
    generator, true_facts = random.Random(0), set(facts)
    objects_by_relation = defaultdict(set)
    for _, relation, object_ in facts:
        objects_by_relation[relation].add(object_)
    candidates = {relation: sorted(objects) for relation, objects in objects_by_relation.items()}
    errors = set()
    for index in generator.sample(range(len(facts)), len(facts) // 20):
        subject, relation, _ = facts[index]
        for _ in range(CORRUPTION_ATTEMPTS):
            corrupted = (subject, relation, generator.choice(candidates[relation]))
            if corrupted not in true_facts:
                facts[index] = corrupted
                errors.add(corrupted)
                break
    return errors


def measure_planted_errors(dataset: Path, store: Store) -> None:
    facts = [tuple(row) for row in read_rows(dataset / "train.tsv.gz")]
    errors = plant_errors(facts)
    store.add(facts)
    audited, seconds = time_call(store.audit, top=1000)
    precision = np.mean(
        [(row.subject, row.relation, row.object) in errors for row in audited.suspects]
    )
    stored = read_facts(store)
    truths = [triple not in errors for triple in stored]
    auc = roc_auc_score(truths, [fact["plausibility"] for fact in stored.values()])
    print_header("Dataset", "Planted", "Precision at 1,000", "AUC", "`audit`, s")
    cells = [f"{len(errors):,}", f"{precision:.1%}", f"{auc:.3f}", f"{seconds:.0f}"]
    print_row(f"`{dataset.name}`", *cells)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--negatives", nargs="*", default=["codex-s", "codex-m"])
    parser.add_argument("--planted", nargs="*", default=["fb15k-237"])
    parser.add_argument("--split", default="test", help="with `valid`, read the last column")
    parser.add_argument("--keep", type=Path, help="a directory in which to leave the stores")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.keep or Path(temporary_directory)
        print_header(
            *("Dataset", "Plausibility AUC", "Accuracy", "AUC", "Isotonic AUC, on valid"),
            *("AUC on valid, cross-validated", "`audit`, s"),
        )
        for name in options.negatives:
            with Store(directory / name) as store:
                measure_hard_negatives(options.data / name, store, options.split)
        for name in options.planted:
            with Store(directory / f"{name}-planted") as store:
                measure_planted_errors(options.data / name, store)


if __name__ == "__main__":
    main()
