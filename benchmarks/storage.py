"""Import, completion and start-up, on both engines and beside the peers.

It empties the Neo4j at KGSTORE_TEST_GRAPH, which `scripts/servers start --apoc` sets.
"""

import os
import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ladybug
import neo4j
from common import (
    KGSTORE,
    create_parser,
    format_numbers,
    print_header,
    print_row,
    read_rows,
    run_kgstore,
    run_peer,
    time_call,
)

from kgstore import Store

CYPHER_DIRECTORY = Path(__file__).parent.parent / "cypher"
PEERS = ("LangChain", "LlamaIndex", "neo4j-graphrag")
IMPORT_RUNS, COMMAND_RUNS = 3, 14


def connect_to_neo4j(url: str) -> neo4j.Driver:
    auth = ("neo4j", os.environ["NEO4J_PASSWORD"])
    return neo4j.GraphDatabase.driver(url, auth=auth, notifications_min_severity="OFF")


def delete_all_nodes(driver: neo4j.Driver) -> None:
    with driver.session() as session:
        for pattern in ("()-[x]->()", "(x)"):
            session.run(f"MATCH {pattern} CALL (x) {{ DELETE x }} IN TRANSACTIONS").consume()


def measure_median_seconds(
    functions: Sequence[Callable[..., Any]], cases: Sequence[Sequence[str]]
) -> list[float]:
    """Call the functions in random order on each case. The first half of the cases is warm-up."""
    durations: list[list[float]] = [[] for _ in functions]
    for case in cases:
        for index in random.sample(range(len(functions)), len(functions)):
            durations[index].append(time_call(functions[index], *case)[1])
    return [statistics.median(seconds[len(cases) // 2 :]) for seconds in durations]


def measure_command_seconds(*arguments: str) -> float:
    run = partial(subprocess.run, [KGSTORE, *arguments], check=True, stdout=subprocess.DEVNULL)
    return measure_median_seconds([run], [()] * COMMAND_RUNS)[0]


def print_import_rate(writer: str, fact_count: int, seconds: float) -> None:
    print_row(writer, f"{fact_count:,}", f"{seconds:.1f}", f"{fact_count / seconds:,.0f}")


def measure_peer_imports(peer_python: str, driver: neo4j.Driver, facts_path: Path) -> None:
    delete_all_nodes(driver)
    run_peer(peer_python, "neo4j_writers.py", "LangChain", facts_path)  # warms the server up
    for name in PEERS:
        delete_all_nodes(driver)
        seconds = run_peer(peer_python, "neo4j_writers.py", name, facts_path)
        [(edge_count,)] = driver.execute_query("MATCH ()-[r]->() RETURN count(r)").records
        print_import_rate(name, edge_count, seconds)


def measure_import(
    engine: str, store_options: list[str], facts_path: Path, reset_store: Callable[[], object]
) -> None:
    durations = []
    for _ in range(IMPORT_RUNS):
        reset_store()
        durations.append(run_kgstore(*store_options, "import", facts_path).seconds)
    fact_count = run_kgstore(*store_options, "status").result["facts"]
    print_import_rate(f"kgstore, {engine}", fact_count, min(durations))


def measure_completion(
    engine: str,
    store: Store,
    store_options: list[str],
    run_statement: Callable[[dict[str, str]], Any],
    prefixes: list[list[str]],
) -> None:
    def complete_with_statement(subject: str, relation: str) -> None:
        run_statement({"subject": subject, "relation": relation})

    seconds, bare = measure_median_seconds([store.complete, complete_with_statement], prefixes)
    command_seconds = measure_command_seconds(*store_options, "complete", *prefixes[0])
    print_row(
        engine,
        *format_numbers([1000 * seconds, 1000 * bare, seconds / bare, command_seconds], ".2f"),
    )


def main() -> None:
    parser = create_parser(__doc__, with_peers=True)
    parser.add_argument("--set", default="fb15k-237")
    options = parser.parse_args()
    facts_path = options.data / options.set / "train.tsv.gz"
    prefixes = [row[:2] for row in random.Random(0).choices(read_rows(facts_path), k=4000)]
    url, sql = os.environ["KGSTORE_TEST_GRAPH"], os.environ["KGSTORE_TEST_SQL"]
    with tempfile.TemporaryDirectory() as directory, connect_to_neo4j(url) as driver:
        embedded_options, server_options = ["--store", directory], ["--graph", url, "--sql", sql]

        def reset_embedded_store() -> None:
            for path in Path(directory).iterdir():
                path.unlink()

        def reset_server_store() -> None:
            delete_all_nodes(driver)
            run_kgstore(*server_options, "migrate")

        print_header("Writer", "Facts", "Seconds", "Facts a second")
        if options.peers:
            measure_peer_imports(options.peers, driver, facts_path)
        measure_import("embedded", embedded_options, facts_path, reset_embedded_store)
        measure_import("Neo4j", server_options, facts_path, reset_server_store)

        print_header("Engine", "`complete`, ms", "Bare statement, ms", "Ratio", "Whole command, s")
        matches_statement = (
            CYPHER_DIRECTORY / "completions/match_by_subject.ladybug.cypher"
        ).read_text()
        connection = ladybug.Connection(ladybug.Database(f"{directory}/graph.lbug", read_only=True))

        def run_on_ladybug(parameters: dict[str, str]) -> None:
            connection.execute(matches_statement, parameters).get_all()

        statement = (CYPHER_DIRECTORY / "complete.cypher").read_text()
        run_on_neo4j = partial(driver.execute_query, statement, top=2**31 - 1, routing_="r")
        with Store(directory) as store:
            measure_completion("embedded", store, embedded_options, run_on_ladybug, prefixes)
        with Store(graph=url, sql=sql) as store:
            measure_completion("Neo4j", store, server_options, run_on_neo4j, prefixes)
        print(f"\n`kgstore --help`: {measure_command_seconds('--help'):.2f} s")
        delete_all_nodes(driver)


if __name__ == "__main__":
    main()
