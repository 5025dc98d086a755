"""Calibration on recorded LLM replies, always measured on verdicts that the fit never saw."""

import json
import random
import tempfile
from dataclasses import astuple
from pathlib import Path

import numpy as np
from common import (
    create_parser,
    format_numbers,
    print_header,
    print_row,
    read_facts,
    read_records,
    run_kgstore,
)
from extraction import normalize_triples

from kgstore import Store
from kgstore.calibration.metrics import measure_quality

NUMERIC_SCHEMA = {"relations": {name: {"tolerance": 0.05} for name in ("hasArea", "hasCapacity")}}
SAMPLES_QUERY = "MATCH (x:KgSample) RETURN x.settings AS id, x.triples AS triples"


def print_cross_validation(title: str, store_directory: Path) -> None:
    run = run_kgstore("--store", store_directory, "calibrate")
    [report] = run.result["curves"]
    counts = f"{report['verdicts']:,} facts, {report['true']} true, {run.seconds:.1f} s"
    print_header(f"{title}: {counts}", "Brier", "Calibration error", "AUC")
    for method, quality in {"marginal": report["before"], **report["methods"]}.items():
        print_row(method, *format_numbers(quality.values(), ".4f"))


def load_lm_kbc(dataset: Path, store: Store) -> None:
    store.schema(NUMERIC_SCHEMA)
    store.replay(*sorted(dataset.glob("samples-*.jsonl.gz")))
    store.label(dataset / "gold.jsonl.gz", source="verdicts")


def measure_few_verdicts(store: Store, verdict_count: int, draw_count: int) -> None:
    """Calibrate on a random sample of the verdicts, and measure on all other facts."""
    truths = {triple: fact["verdict"] for triple, fact in sorted(read_facts(store).items())}
    qualities = []
    for seed in range(draw_count):
        labelled = random.Random(seed).sample(list(truths), verdict_count)
        store.label([(*triple, truths[triple]) for triple in labelled], source="verdicts")
        store.calibrate(extend=True)
        held_out = [
            (fact["p_true"], truths[triple], 1)
            for triple, fact in read_facts(store).items()
            if fact["verdict"] is None
        ]
        qualities.append(astuple(measure_quality(*np.array(held_out, float).T)))
    label = f"From {verdict_count} verdicts, mean of {draw_count} draws"
    print_row(label, *format_numbers(np.mean(qualities, axis=0), ".4f"))


def load_text2kgbench(dataset: Path, store: Store) -> None:
    """Label a fact true if it is in the gold triples of a sentence that it was extracted from."""
    gold_records = read_records(dataset / "gold.jsonl.gz")
    gold = {record["id"]: record for record in gold_records if record["verified"]}
    for path in sorted(dataset.glob("responses-*.jsonl.gz")):
        store.replay(
            [record for record in read_records(path) if record["id"] in gold],
            fields={"reply": "response", "passage": "sentence", "settings": "id"},
            prompts=[dataset / "prompts.jsonl.gz", dataset / "gold.jsonl.gz"],
            model=path.name,
        )
    true_triples = set()
    for row in store.cypher(SAMPLES_QUERY):
        expected = normalize_triples(gold[json.loads(row["id"])]["triples"])
        for triple in json.loads(row["triples"]):
            if normalize_triples([triple]) <= expected:
                true_triples.add(tuple(triple))
    # The first call resolves the replies' spellings to stored names.
    store.label([(*triple, True) for triple in true_triples], source="verdicts")
    verdicts = [(*triple, fact["verdict"] is True) for triple, fact in read_facts(store).items()]
    store.label(verdicts, source="verdicts")


def measure_large_calibration(store_directory: Path, fact_count: int) -> None:
    """Overstate the weights of every other relation, so that the context model is chosen."""
    generator = random.Random(0)
    facts = []
    for index in range(fact_count):
        object_ = f"s{generator.randrange(fact_count // 10)}"
        facts.append((f"s{index // 10}", f"r{index % 7}", object_, round(generator.random(), 4)))
    verdicts = []
    for subject, relation, object_, weight in generator.sample(facts, 1000):
        true_probability = weight / 4 if relation in ("r1", "r3", "r5") else weight
        verdicts.append((subject, relation, object_, generator.random() < true_probability))
    with Store(store_directory) as store:
        store.add(facts)
        store.label(verdicts)
    run = run_kgstore("--store", store_directory, "calibrate")
    method, updated_count = run.result["curves"][0]["method"], run.result["facts"]["updated"]
    print(f"\n`calibrate` by {method}, on {updated_count:,} facts: {run.seconds:.0f} s")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--facts", type=int, default=1_000_000, help="to apply a calibrator to")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        with Store(directory / "kbc") as store:
            load_lm_kbc(options.data / "lm-kbc-2026", store)
            print_cross_validation("lm-kbc-2026", directory / "kbc")
            measure_few_verdicts(store, 100, options.draws)
        with Store(directory / "text") as store:
            load_text2kgbench(options.data / "text2kgbench", store)
            print_cross_validation("text2kgbench", directory / "text")
        measure_large_calibration(directory / "large", options.facts)


if __name__ == "__main__":
    main()
