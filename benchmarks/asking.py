"""`ask` beside ProbLog, beside plain Cypher, and on queries with millions of paths."""

import json
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from common import (
    create_parser,
    print_header,
    print_row,
    read_rows,
    run_kgstore,
    run_peer,
    time_call,
)

from kgstore import Store

DEGREE_QUANTILES = {"low": 0.25, "middle": 0.6, "high": 0.99}
PROBLOG_TIMEOUT = 30
REACHABILITY_QUERY = "MATCH (:KgEntity {name: $a})-[:FACT*1..%d]-(:KgEntity {name: $b})"

type OutgoingEdges = dict[str, list[tuple[str, str]]]


class PathQuery(NamedTuple):
    degree_label: str
    degree: int
    start: str
    relations: list[str]


def read_weights(path: Path) -> dict[tuple[str, ...], float]:
    """Keep the highest weight of a repeated fact, as `import` does."""
    rows = sorted(read_rows(path), key=lambda row: float(row[3]))
    return {tuple(row[:3]): float(row[3]) for row in rows}


def choose_relations(outgoing: OutgoingEdges, start: str) -> list[str]:
    """Follow the most frequent relation for up to three steps, avoiding early dead ends."""
    frontier, relations = {start}, []
    while len(relations) < 3:
        edges = sorted(edge for entity in frontier for edge in outgoing.get(entity, ()))
        if not edges:
            break
        is_last_step = len(relations) == 2
        counts = Counter(relation for relation, end in edges if is_last_step or end in outgoing)
        relations.append(counts.most_common(1)[0][0] if counts else "")
        frontier = {end for relation, end in edges if relation == relations[-1]}
    return relations


def build_path_queries(facts: dict[tuple[str, ...], float]) -> list[PathQuery]:
    """Build queries of two and three steps from an entity at each degree quantile."""
    outgoing: OutgoingEdges = {}
    for subject, relation, object_ in sorted(facts):
        outgoing.setdefault(subject, []).append((relation, object_))
    by_degree = sorted(outgoing, key=lambda name: (len(outgoing[name]), name))
    queries = []
    for label, quantile in DEGREE_QUANTILES.items():
        candidates = by_degree[int(quantile * len(by_degree)) :]
        start = next(name for name in candidates if len(choose_relations(outgoing, name)) == 3)
        relations = choose_relations(outgoing, start)
        queries += [PathQuery(label, len(outgoing[start]), start, relations[:n]) for n in (2, 3)]
    return queries


def measure_median_seconds(function: Callable[[], Any], repeat_count: int) -> float:
    return statistics.median(time_call(function)[1] for _ in range(repeat_count))


def ask_path_query(store: Store, query: PathQuery) -> list[dict[str, Any]]:
    """Give each step a MATCH of its own, since in ProbLog a path may use one fact twice."""
    step_count = len(query.relations)
    steps = [f"MATCH (v{n})-[:FACT {{relation: $r[{n}]}}]->(v{n + 1})" for n in range(step_count)]
    text = f"{' '.join(steps)} WHERE v0.name = $start RETURN v{step_count}.name AS x"
    return store.ask(text, {"start": query.start, "r": query.relations})


def compare_with_problog(store: Store, path: Path, peer_python: str, directory: Path) -> None:
    facts = read_weights(path)
    queries = build_path_queries(facts)
    task = {
        "facts": [[*triple, weight] for triple, weight in facts.items()],
        "chains": [(query.start, query.relations) for query in queries],
        "timeout": PROBLOG_TIMEOUT,
    }
    (directory / "task.json").write_text(json.dumps(task))
    problog_results = run_peer(peer_python, "problog_chains.py", directory / "task.json")
    print_header(
        *(f"`{path.parent.name}`: degree", "Steps", "Answers", "Exact", "`ask`, s", "ProbLog, s"),
        "Largest difference between exact answers",
    )
    for query, (expected, problog_seconds) in zip(queries, problog_results, strict=True):
        rows, seconds = time_call(ask_path_query, store, query)
        if seconds < 0.5:
            seconds = measure_median_seconds(partial(ask_path_query, store, query), 5)
        exact = {row["x"]: row["probability"] for row in rows if row["exact"]}
        problog_cells = [f"over {PROBLOG_TIMEOUT}", ""]
        if expected is not None:
            assert expected.keys() == {row["x"] for row in rows}
            difference = max(abs(expected[name] - exact[name]) for name in exact)
            problog_cells = [f"{problog_seconds:.3f}", f"{difference:.0e}"]
        cells = [len(query.relations), f"{len(rows):,}", f"{len(exact):,}", f"{seconds:.3f}"]
        print_row(f"{query.degree_label}, {query.degree}", *cells, *problog_cells)


def measure_small_query(store: Store, path: Path) -> None:
    query = build_path_queries(read_weights(path))[0]
    text = (
        "MATCH (:KgEntity {name: $start})-[:FACT {relation: $r}]->()-[:FACT {relation: $s}]->(x) "
        "RETURN DISTINCT x.name"
    )
    parameters = {"start": query.start, "r": query.relations[0], "s": query.relations[1]}
    ask_ms = 1000 * measure_median_seconds(partial(store.ask, text, parameters), 300)
    cypher_ms = 1000 * measure_median_seconds(partial(store.cypher, text, parameters), 300)
    print(f"\nTwo steps from Python: ask {ask_ms:.1f} ms, cypher {cypher_ms:.1f} ms")


def choose_entity_pairs(store: Store, path: Path) -> list[dict[str, str]]:
    """Return the densest pair, and four uncertain pairs that only three-step paths connect."""

    def ask_probability(step_count: int, pair: dict[str, str]) -> float:
        return store.ask(REACHABILITY_QUERY % step_count, pair)[0]["probability"]

    degrees = Counter(name for triple in read_weights(path) for name in triple[::2])
    by_degree = sorted(degrees, key=lambda name: (degrees[name], name))
    pairs = [{"a": "3968", "b": "4183"}]
    for first, second in pairwise(by_degree[len(degrees) // 4 :: 41]):
        pair = {"a": first, "b": second}
        if len(pairs) < 5 and not ask_probability(2, pair) and 0.1 < ask_probability(3, pair) < 0.9:
            pairs.append(pair)
    return pairs


def measure_reachability(store_options: list[str], store: Store, path: Path) -> None:
    print_header("Within three steps", "Probability", "Exact", "Sampled", "Command, s", "GB")
    for pair in choose_entity_pairs(store, path):
        parameters = [f"--param={name}={value}" for name, value in pair.items()]
        run = run_kgstore(*store_options, "ask", REACHABILITY_QUERY % 3, *parameters)
        [row] = run.result
        [estimate] = store.ask(REACHABILITY_QUERY % 3, pair, estimate=True, seed=1)
        lower, upper = estimate["interval"]
        cells = [f"{row['probability']:.4f}", row["exact"], f"{lower:.4f} to {upper:.4f}"]
        print_row(", ".join(pair.values()), *cells, f"{run.seconds:.1f}", f"{run.gigabytes:.2f}")


def main() -> None:
    parser = create_parser(__doc__, with_peers=True)
    parser.add_argument("--sets", nargs="+", default=["nl27k", "ppi5k"])
    parser.add_argument("--graph", help="an empty Neo4j store, instead of an embedded one")
    options = parser.parse_args()
    graph_option = ["--graph", options.graph] if options.graph else []
    for name in options.sets:
        path = options.data / name / "train.tsv.gz"
        with (
            tempfile.TemporaryDirectory() as directory,
            Store(directory, graph=options.graph) as store,
        ):
            store.add(path, source=name)
            measure_small_query(store, path)
            if options.peers:
                compare_with_problog(store, path, options.peers, Path(directory))
            if name == "ppi5k":
                measure_reachability(["--store", directory, *graph_option], store, path)
            if options.graph:
                store.forget(name)


if __name__ == "__main__":
    main()
