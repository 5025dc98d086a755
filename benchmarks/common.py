"""Shared by the benchmarks: arguments, timed commands, data files and Markdown tables."""

import argparse
import gzip
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

KGSTORE = str(Path(sys.executable).with_name("kgstore"))
SPLITS = ("train", "valid", "test")
# Keeping freed memory makes the torch peers up to four times as fast.
TORCH_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}

type Triple = tuple[str, str, str]


class CommandRun(NamedTuple):
    """A finished command's JSON output, wall-clock time and peak memory."""

    result: Any
    seconds: float
    gigabytes: float


def create_parser(description: str | None, *, with_peers: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the directory of datasets")
    if with_peers:
        parser.add_argument("--peers", help="the Python interpreter of the peers' environment")
    return parser


def run_command(*command: object, environment: dict[str, str] | None = None) -> CommandRun:
    """Run a command whose output ends in a line of JSON."""
    start_time = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, env=os.environ | (environment or {})
    )
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    result = json.loads(output.splitlines()[-1])
    return CommandRun(result, time.perf_counter() - start_time, usage.ru_maxrss / 2**20)


def run_kgstore(*arguments: object) -> CommandRun:
    return run_command(KGSTORE, *arguments, "--json")


def run_peer(python: str, script_name: str, *arguments: object, **environment: str) -> Any:
    """Run a script of `peers/` with the interpreter `python`, and return its JSON output."""
    script = Path(__file__).with_name("peers") / script_name
    return run_command(python, script, *arguments, environment=environment).result


def time_call[Result](
    function: Callable[..., Result], *arguments: Any, **keywords: Any
) -> tuple[Result, float]:
    """Return the call's result and its duration in seconds."""
    start_time = time.perf_counter()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - start_time


def get_split_paths(dataset: Path) -> list[Path]:
    return [dataset / f"{split}.tsv.gz" for split in SPLITS]


def read_rows(path: Path) -> list[list[str]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [line.rstrip("\n").split("\t") for line in lines]


def read_records(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write_records(path: Path, records: Iterable[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_facts(store: Any) -> dict[Triple, dict[str, Any]]:
    """Return the properties of every stored fact, by triple."""
    rows = store.cypher(
        "MATCH (s:KgEntity)-[f:FACT]->(o:KgEntity) RETURN s.name AS s, f.relation AS r, "
        "o.name AS o, f.marginal AS marginal, f.plausibility AS plausibility, "
        "f.p_true AS p_true, f.verdict AS verdict"
    )
    return {(row["s"], row["r"], row["o"]): row for row in rows}


def format_numbers(numbers: Iterable[float], format_spec: str = ".3f") -> list[str]:
    return [format(number, format_spec) for number in numbers]


def print_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|" + "---|" * len(columns))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
