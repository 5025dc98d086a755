"""The raw replies of text2kgbench: kgstore's parse beside that of the dataset's authors."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from common import create_parser, format_numbers, print_header, print_row, read_records, run_kgstore

SAMPLES_QUERY = """MATCH (x:KgSample)-[:KG_ANSWERS]->(p:KgPrompt)
RETURN x.settings AS id, x.triples AS triples, x.outcome AS outcome"""


def normalize_triples(triples: Iterable[Sequence[str]]) -> set[tuple[str, ...]]:
    """Remove case, spaces and underscores, as the dataset's authors do."""
    return {tuple(re.sub(r"[\s_]", "", name).lower() for name in triple) for triple in triples}


def compute_f1(parses: list[tuple[str, list]], gold: dict[str, set]) -> tuple[float, float]:
    """Return the micro F1 over all triples, and the macro F1 over replies."""
    fractions = []
    for sentence_id, triples in parses:
        predicted, expected = normalize_triples(triples), gold.get(sentence_id, set())
        fractions.append((2 * len(predicted & expected), len(predicted) + len(expected)))
    micro = sum(hits for hits, _ in fractions) / sum(total for _, total in fractions)
    macro = sum(hits / total for hits, total in fractions if total) / len(fractions)
    return micro, macro


def measure_model(responses_path: Path, gold: dict[str, set]) -> None:
    options = ["--field", "reply=response", "--field", "settings=id"]
    options += ["--prompts", str(responses_path.with_name("prompts.jsonl.gz"))]
    with tempfile.TemporaryDirectory() as directory:
        replayed = run_kgstore("--store", directory, "replay", responses_path, *options)
        rows = run_kgstore("--store", directory, "cypher", SAMPLES_QUERY).result
    our_parses = [(json.loads(row["id"]), json.loads(row["triples"])) for row in rows]
    authors_parses = [(record["id"], record["triples"]) for record in read_records(responses_path)]
    scores = [*compute_f1(our_parses, gold), *compute_f1(authors_parses, gold)]
    outcomes = Counter(row["outcome"] for row in rows)
    fractions = [outcomes[name] / len(rows) for name in ("unreadable", "cut_off")]
    model = responses_path.name.removeprefix("responses-").removesuffix(".jsonl.gz")
    cells = [*format_numbers(scores, ".4f"), *format_numbers(fractions, ".1%")]
    print_row(model, *cells, f"{replayed.seconds:.1f}")


def main() -> None:
    dataset = create_parser(__doc__).parse_args().data / "text2kgbench"
    records = read_records(dataset / "gold.jsonl.gz")
    gold = {record["id"]: normalize_triples(record["triples"]) for record in records}
    print_header(
        *("Model", "Micro F1", "Macro F1", "Authors' micro F1", "Authors' macro F1"),
        *("Unreadable", "Cut off", "Seconds"),
    )
    for path in sorted(dataset.glob("responses-*.jsonl.gz")):
        measure_model(path, gold)


if __name__ == "__main__":
    main()
