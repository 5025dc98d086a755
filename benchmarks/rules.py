"""Rule learning, on the tasks of NLIL (Yang and Song, arXiv 1910.02481) and on planted rules."""

import random
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import (
    Triple,
    create_parser,
    format_numbers,
    get_split_paths,
    print_header,
    print_row,
    read_rows,
    run_kgstore,
    time_call,
)
from sklearn.metrics import average_precision_score

from kgstore import Store

TASKS = ("even", "long", "countries", "scenes", "links")
DISTRACTOR_RELATIONS, NOISE_RATE = 20, 0.1
TRAINING_FRACTIONS = (0.01, 0.1)
SHOT_COUNTS = (1, 5, 25)


def classify_parity(store_directory: Path, count: int, *, closed_world: bool) -> list[str]:
    """Learn from the lower half of the numbers; return the accuracy on the rest, and the time."""
    parities = {str(n): "odd" if n % 2 else "even" for n in range(count)}
    training_numbers = range(0, count // 2, 2 if closed_world else 1)
    types = {str(n): parities[str(n)] for n in training_numbers} | {"0": ["zero", "even"]}
    with Store(store_directory) as store:
        store.add(((str(n), "succ", str(n + 1)) for n in range(count - 1)), types=types)
        rows, seconds = time_call(store.classify, top=1, closed_world=closed_world)
    predicted = {row.entity: row.type for row in rows if row.probability > 0.5}
    default_type = "odd" if closed_world else None
    test_names = map(str, range(count // 2, count))
    accuracy = np.mean([predicted.get(name, default_type) == parities[name] for name in test_names])
    return [f"{accuracy:.0%}", f"{seconds:.2f}"]


def measure_even_and_successor(directory: Path) -> None:
    print_header("Even-and-Successor, N", "Accuracy", "Seconds", "From `even` only", "Seconds")
    for closed_world in (False, True):  # loads the compiled kernels
        classify_parity(directory / f"warm-up-{closed_world}", 10, closed_world=closed_world)
    for count in (10, 50, 1000, 100_000):
        open_cells = classify_parity(directory / f"open-{count}", count, closed_world=False)
        closed_cells = classify_parity(directory / f"closed-{count}", count, closed_world=True)
        print_row(f"{count:,}", *open_cells, *closed_cells)


def generate_planted_graph(rule_length: int, fact_count: int, seed: int = 0) -> list[Triple]:
    """Generate random relations, and `goal` from a path of them with `NOISE_RATE` noise."""
    generator, entity_count = random.Random(seed), fact_count // 20
    graph: set[Triple] = set()

    def add_random_facts(relation: str, count: int) -> None:
        for _ in range(count):
            subject, object_ = generator.randrange(entity_count), generator.randrange(entity_count)
            graph.add((f"e{subject}", relation, f"e{object_}"))

    for step in range(rule_length):
        add_random_facts(f"step{step}", entity_count)
    successors = defaultdict(list)
    for subject, relation, object_ in sorted(graph):
        successors[subject, relation].append(object_)
    paths = [[f"e{n}"] for n in range(entity_count)]
    for step in range(rule_length):
        paths = [
            [*path, entity]
            for path in paths
            for entity in successors[path[-1], f"step{step}"]
            if entity not in path
        ]
    graph |= {(path[0], "goal", path[-1]) for path in paths if generator.random() > NOISE_RATE}
    add_random_facts("goal", round(NOISE_RATE * len(paths)))
    facts_per_distractor = (fact_count - len(graph)) // DISTRACTOR_RELATIONS
    for number in range(DISTRACTOR_RELATIONS):
        add_random_facts(f"other{number}", facts_per_distractor)
    return sorted(graph)


def measure_long_rules(directory: Path, lengths: list[int]) -> None:
    print_header("Planted length, 100,000 facts", "Ranks first", "Confidence", "`train`, s")
    for length in lengths:
        with Store(directory / f"long-{length}") as store:
            store.add(generate_planted_graph(length, 100_000))
            seconds = store.train(minutes=0.5).seconds
            [best] = store.rules("goal", top=1)
        body_atoms = best.rule.split("<- ")[1].split("), ")
        relations = [atom.partition("(")[0] for atom in body_atoms]
        is_planted = relations == [f"step{n}" for n in range(length)]
        print_row(length, is_planted, f"{best.confidence:.2f}", f"{seconds:.0f}")


def measure_countries(data: Path, directory: Path, split: str) -> None:
    print_header("Dataset", "Area under the precision-recall curve")
    for name in ("countries-s1", "countries-s2", "countries-s3"):
        regions = (data / name / "regions.txt").read_text().split()
        true_triples = {tuple(row) for row in read_rows(data / name / f"{split}.tsv.gz")}
        candidates = sorted(
            {(*triple[:2], region) for triple in true_triples for region in regions}
        )
        with Store(directory / name) as store:
            store.add(data / name / "train.tsv.gz")
            store.train(data / name / "valid.tsv.gz")
            scores = [row.probability or 0 for row in store.score(candidates)]
        truths = [triple in true_triples for triple in candidates]
        print_row(f"`{name}`", f"{average_precision_score(truths, scores):.3f}")


def describe_shots(shots: float | None) -> str:
    if shots is None:
        return "All objects"
    return f"{shots:.0%} of them" if shots < 1 else f"{shots} of each class"


def plot_recalls(path: Path, title: str, recalls: list[tuple[float, float]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.plot(SHOT_COUNTS, recalls, "o-", label=["R@1", "R@5"])
    axes.set(xscale="log", xlabel="Examples of each class", ylim=(0, 1), title=title)
    axes.legend()
    figure.savefig(path)


def measure_scenes(data: Path, gqa: Path | None, directory: Path, plot: Path | None) -> None:
    if gqa:
        train, test = gqa / "train_sceneGraphs.json", gqa / "val_sceneGraphs.json"
        import_options = ["--drop=to the left of", "--drop=to the right of", "--min-count=1500"]
    else:
        train, test = (data / "vrd" / f"{split}_sceneGraphs.json.gz" for split in ("train", "test"))
        import_options = []
    store_option = ["--store", directory / "scenes"]
    run_kgstore(*store_option, "import", train, *import_options)
    seconds = run_kgstore(*store_option, "train", "--minutes", 0.5).seconds
    print_header(f"{train.parent.name}, trained in {seconds:.0f} s", "R@1", "R@5", "Seconds")
    recalls = {}
    for shots in (None, *TRAINING_FRACTIONS, *SHOT_COUNTS):
        shots_option = ["--shots", shots] if shots else []
        run = run_kgstore(*store_option, "evaluate", "--classes", test, *shots_option)
        recalls[shots] = run.result["r@1"], run.result["r@5"]
        print_row(describe_shots(shots), *format_numbers(recalls[shots]), f"{run.seconds:.0f}")
    if plot:
        plot_recalls(plot, train.parent.name, [recalls[shots] for shots in SHOT_COUNTS])


def measure_link_prediction(data: Path, directory: Path, names: list[str]) -> None:
    print_header("Dataset", "MRR", "Hits@10", "Rules only: MRR", "Hits@10", "Training, s")
    for name in names:
        store_option = ["--store", directory / name]
        train, valid, test = get_split_paths(data / name)
        run_kgstore(*store_option, "import", train)
        seconds = run_kgstore(*store_option, "train", "--valid", valid).seconds
        evaluation = run_kgstore(*store_option, "evaluate", test, "--known", valid).result
        fused, rules = evaluation["components"]["fused"], evaluation["components"]["rules"]
        metrics = [fused["mrr"], fused["hits@10"], rules["mrr"], rules["hits@10"]]
        print_row(f"`{name}`", *format_numbers(metrics), f"{seconds:.0f}")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--lengths", nargs="+", type=int, default=list(range(2, 9)))
    parser.add_argument("--sets", nargs="+", default=["fb15k-237", "wn18"])
    parser.add_argument("--split", default="test", help="of the countries datasets")
    parser.add_argument("--gqa", type=Path, help="GQA's scene graph directory, instead of vrd")
    parser.add_argument("--plot", type=Path, help="an image file for the few-shot results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        tasks = {
            "even": lambda: measure_even_and_successor(directory),
            "long": lambda: measure_long_rules(directory, options.lengths),
            "countries": lambda: measure_countries(options.data, directory, options.split),
            "scenes": lambda: measure_scenes(options.data, options.gqa, directory, options.plot),
            "links": lambda: measure_link_prediction(options.data, directory, options.sets),
        }
        for name in options.tasks:
            tasks[name]()


if __name__ == "__main__":
    main()
