"""Every command on generated graphs of growing size.

With --graph and --sql it runs on those servers, and empties them.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from common import print_header, print_row, run_kgstore, time_call, write_records
from skewed_graph import HUB, generate_facts, get_entity_class, write_facts
from storage import connect_to_neo4j, delete_all_nodes

from kgstore import Store

TASKS = ("small", "whole", "model", "learning")
MAX_FACTS_TO_ATTACH = 1_000_000
TWO_STEP_QUERY = (
    "MATCH (:KgEntity {name: $name})-[:FACT {relation: $relation}]->()-[f:FACT]->(x:KgEntity) "
    "RETURN DISTINCT x.name"
)

type Measurement = tuple[str, str]
"""A table row's label, and its cell for one graph size."""


class ScaleBenchmark:
    """One store of one size. Each `measure_` method yields the measurements of one task."""

    def __init__(
        self, directory: Path, fact_count: int, servers: dict[str, str], minutes: float
    ) -> None:
        self.directory, self.servers, self.minutes = directory, servers, minutes
        self.store_options = self.get_store_options("store", servers)
        self.last_result: Any = None
        # In another process, since a command's peak memory starts from that of this one.
        with ProcessPoolExecutor(1) as pool:
            self.facts = pool.submit(generate_facts, fact_count).result()
            pool.submit(write_facts, directory / "facts.tsv", self.facts).result()
        first_rows = self.facts[:1000].tolist()
        self.triples = [(f"e{s}", f"r{r}", f"e{o}") for s, r, o in first_rows if s != 0][:300]
        # The new facts have 99 entities at every size, since each name costs a lookup.
        self.entity_count = int(self.facts.max()) + 1
        names = [f"e{index}" for index in np.linspace(1, self.entity_count - 1, 99).astype(int)]
        self.new_facts = [(names[n % 99], "new", names[(n + n // 99 + 1) % 99]) for n in range(100)]
        self.write_table("few.tsv", self.new_facts)

    def get_store_options(self, name: str, servers: dict[str, str]) -> list[object]:
        server_options = (f"--{option}={url}" for option, url in servers.items())
        return ["--store", self.directory / name, *server_options]

    @contextmanager
    def use_store(self, name: str, servers: dict[str, str]) -> Iterator[None]:
        previous, self.store_options = self.store_options, self.get_store_options(name, servers)
        yield
        self.store_options = previous

    def open_store(self) -> Store:
        return Store(self.directory / "store", **self.servers)

    def write_table(self, name: str, rows: Iterable[Iterable[object]]) -> None:
        (self.directory / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))

    def time_command(self, *words: object, label: str = "", runs: int = 1) -> Measurement:
        """Time the best of `runs` runs. A `Path` among `words` is relative to the directory."""
        arguments = [self.directory / word if isinstance(word, Path) else word for word in words]
        all_runs = [run_kgstore(*self.store_options, *arguments) for _ in range(runs)]
        best = min(all_runs, key=lambda run: run.seconds)
        self.last_result = best.result
        cell = f"{best.seconds:.2f} s" if best.seconds < 3 else f"{best.seconds:.1f} s"
        if best.gigabytes > 0.95:
            cell += f", {best.gigabytes:.1f} GB"
        return f"`{words[0]}`{label}", cell

    def reset_servers(self) -> None:
        if self.servers:
            with connect_to_neo4j(self.servers["graph"]) as driver:
                delete_all_nodes(driver)
            self.time_command("migrate")

    def measure_import(self) -> Iterator[Measurement]:
        if self.servers:
            yield "Bare batched `CREATE`", time_bare_create(self.servers["graph"], self.facts)
        if self.servers and len(self.facts) <= MAX_FACTS_TO_ATTACH:
            arguments = self.servers["graph"], "--label=Bare", "--relation=relation"
            with self.use_store("attached", servers={}):
                yield self.time_command("attach", *arguments, label=" of those, embedded")
                yield self.time_command("detach")
        self.reset_servers()
        yield self.time_command("import", Path("facts.tsv"))

    def measure_small(self) -> Iterator[Measurement]:
        subject, relation, object_ = self.triples[0]
        parameters = [f"--param=name={subject}", f"--param=relation={relation}"]
        yield self.time_command("status", runs=3)
        yield self.time_command("sources", runs=3)
        yield self.time_command("migrate")
        yield self.time_command("complete", subject, relation, runs=3)
        yield self.time_command("complete", HUB, "--top=10", label=" on the hub", runs=3)
        yield self.time_command("find", subject)
        yield self.time_command("cypher", TWO_STEP_QUERY, *parameters, label=", two steps")
        yield self.time_command("ask", TWO_STEP_QUERY, *parameters, label=", two steps")
        yield self.time_command("explain", subject, relation, object_)
        yield self.time_command("draw", subject, "-o", Path("page.html"))
        yield self.time_command("import", Path("few.tsv"), label=" of 100 facts")
        yield self.time_command("forget", "few.tsv", label=" of those")
        yield from self.measure_python_calls()
        yield from self.measure_belief_commands()

    def measure_python_calls(self) -> Iterator[Measurement]:
        def open_and_read_status() -> None:
            with self.open_store() as store:
                store.status()

        yield time_calls("Opening and `status`", open_and_read_status, [()] * 5)
        with self.open_store() as store:
            yield time_calls("`complete`", store.complete, [triple[:2] for triple in self.triples])
            yield time_calls("`complete` on the hub", partial(store.complete, top=10), [[HUB]] * 5)
            questions = [(subject, "said") for subject, _, _ in self.new_facts]
            sample = partial(store.sample, questions=questions, source="asked", n=1)
            yield time_calls(
                "`sample` of 99 questions", partial(sample, model=lambda _: "ANSWER: x"), [()]
            )
            store.forget("asked")
            add_seconds, forget_seconds = [], []
            for _ in range(5):
                add_seconds.append(time_call(store.add, self.new_facts, source="few")[1])
                forget_seconds.append(time_call(store.forget, "few")[1])
        yield "`add` of 100, from Python", format_median(add_seconds)
        yield "`forget`, from Python", format_median(forget_seconds)

    def measure_belief_commands(self) -> Iterator[Measurement]:
        """Use 100 questions, whatever the size of the graph."""
        replies = (
            {"subject": s, "relation": "said", "samples": [f"ANSWER: {o}", "ANSWER: None"]}
            for s, _, o in self.new_facts
        )
        write_records(self.directory / "said.jsonl", replies)
        verdicts = ((s, "said", o, n % 2) for n, (s, _, o) in enumerate(self.new_facts[:60]))
        self.write_table("verdicts.tsv", verdicts)
        (self.directory / "schema.toml").write_text("[relations.said]\nsingle_valued = true\n")
        (self.directory / "sheet.csv").unlink(missing_ok=True)
        first_subject, second_subject = (subject for subject, _, _ in self.new_facts[:2])
        yield self.time_command("replay", Path("said.jsonl"), label=" of 100 questions")
        yield self.time_command("distribution", first_subject, "said")
        yield self.time_command("label", Path("verdicts.tsv"))
        yield self.time_command("calibrate")
        yield self.time_command("review", "--output", Path("sheet.csv"))
        yield self.time_command("schema", Path("schema.toml"))
        yield self.time_command("merge", first_subject, second_subject, "--source=merged")
        self.time_command("calibrate", "--reset")
        for source in ("merged", "schema", "verdicts.tsv", "said.jsonl"):
            self.time_command("forget", source)

    def measure_whole(self) -> Iterator[Measurement]:
        yield self.time_command("export", Path("out.csv"))
        yield self.time_command("merge", "--suggest", label=" with `--suggest`")
        yield self.time_command("schema", "--suggest", label=" with `--suggest`")
        yield self.time_command("refresh")
        yield self.time_command("backup", Path("backup.kgstore"))
        self.reset_servers()
        with self.use_store("restored", self.servers):
            yield self.time_command("restore", Path("backup.kgstore"))

    def measure_model(self) -> Iterator[Measurement]:
        yield self.time_command("train", f"--minutes={self.minutes}", label=" with `--minutes`")
        yield "Its validation MRR", f"{self.last_result['valid_mrr']:.3f}"
        queries = [triple[:2] for triple in self.triples[:60]]
        yield self.time_command("predict", *queries[0])
        with self.open_store() as store:
            store.warm_up()
            yield time_calls("`predict`", store.predict, queries)

    def measure_learning(self) -> Iterator[Measurement]:
        yield self.time_command("models")
        yield self.time_command("score", Path("few.tsv"))
        yield self.time_command("rules", "r0")
        yield self.time_command("evaluate")
        yield self.time_command("infer", "--relation=r5", label=" for one relation")
        yield self.time_command("audit", f"--minutes={self.minutes}", label=" with `--minutes`")
        typed_entities = range(0, self.entity_count, 2)
        self.write_table(
            "types.tsv", ((f"e{n}", f"class{get_entity_class(n)}") for n in typed_entities)
        )
        self.time_command("import", "--types", Path("types.tsv"))
        yield self.time_command("classify", "--top=1", label=" of half the entities")


def time_calls(label: str, function: Callable[..., Any], cases: list[Any]) -> Measurement:
    return f"{label}, from Python", format_median([time_call(function, *case)[1] for case in cases])


def format_median(seconds: list[float]) -> str:
    milliseconds = 1000 * statistics.median(seconds)
    return f"{milliseconds:.1f} ms" if milliseconds < 10 else f"{milliseconds:.0f} ms"


def time_bare_create(url: str, facts: np.ndarray) -> str:
    """Write the same nodes, edges and properties in batches of 5,000, from rows in memory."""
    names = [f"e{index}" for index in np.unique(facts[:, ::2]).tolist()]
    triples = [(f"e{s}", f"r{r}", f"e{o}") for s, r, o in facts.tolist()]
    rows_by_statement = {
        "CREATE (:Bare {name: row, types: [], search: '|' + row + '|'})": names,
        "MATCH (s:Bare {name: row[0]}) USING INDEX SEEK s:Bare(name) "
        "MATCH (o:Bare {name: row[2]}) USING INDEX SEEK o:Bare(name) "
        "CREATE (s)-[:FACT {relation: row[1], sources: ['facts.tsv'], confidence: 1.0, "
        "probability: 1.0, basis: 'certain'}]->(o)": triples,
    }
    with connect_to_neo4j(url) as driver:
        delete_all_nodes(driver)
        driver.execute_query(
            "CREATE CONSTRAINT bare IF NOT EXISTS FOR (n:Bare) REQUIRE n.name IS UNIQUE"
        )
        start_time = time.perf_counter()
        for statement, rows in rows_by_statement.items():
            for batch in batched(rows, 5000, strict=False):
                driver.execute_query(f"UNWIND $rows AS row {statement}", rows=batch)
        seconds = time.perf_counter() - start_time
        driver.execute_query("DROP CONSTRAINT bare")
    return f"{seconds:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", nargs="+", type=int, default=[1000, 100_000, 1_000_000])
    parser.add_argument("--tasks", nargs="*", choices=TASKS, default=TASKS)
    parser.add_argument("--minutes", type=float, help="default: one for each million facts")
    parser.add_argument("--keep", type=Path, help="a directory for the stores, to reuse them")
    parser.add_argument("--graph")
    parser.add_argument("--sql")
    options = parser.parse_args()
    servers = {name: url for name in ("graph", "sql") if (url := getattr(options, name))}
    cells_by_label: dict[str, dict[int, str]] = {}
    for fact_count in options.facts:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = (options.keep or Path(temporary_directory)) / str(fact_count)
            is_imported = (directory / "facts.tsv").exists()
            directory.mkdir(parents=True, exist_ok=True)
            minutes = options.minutes or max(0.1, fact_count / 1e6)
            benchmark = ScaleBenchmark(directory, fact_count, servers, minutes)
            for task in options.tasks if is_imported else ["import", *options.tasks]:
                for label, cell in getattr(benchmark, f"measure_{task}")():
                    cells_by_label.setdefault(label, {})[fact_count] = cell
                    print(f"{fact_count:,}: {label}: {cell}", flush=True)
    print_header("Facts", *(f"{fact_count:,}" for fact_count in options.facts))
    for label, cells in cells_by_label.items():
        print_row(label, *(cells.get(fact_count, "") for fact_count in options.facts))


if __name__ == "__main__":
    main()
