"""ProbLog's answers to chains of relations, with its program already loaded."""

import json
import multiprocessing
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from problog import get_evaluatable
from problog.engine import DefaultEngine
from problog.logic import And, Clause, Constant, Term, Var
from problog.program import SimpleProgram


def evaluate_query(engine: Any, database: Any, query: Term, pipe: Connection) -> None:
    """Send the answers and the best of up to three times, since a forked process starts cold."""
    durations = []
    while len(durations) < 3 and sum(durations) < 1:
        start_time = time.perf_counter()
        ground = engine.ground_all(database, queries=[query])
        probabilities = get_evaluatable("sdd").create_from(ground).evaluate()
        durations.append(time.perf_counter() - start_time)
    pipe.send([{term.args[0].value: p for term, p in probabilities.items() if p}, min(durations)])


def main() -> None:
    task = json.loads(Path(sys.argv[1]).read_text())
    program, engine = SimpleProgram(), DefaultEngine()
    for subject, relation, object_, weight in task["facts"]:
        program += Term(f"r_{relation}", Constant(subject), Constant(object_), p=Constant(weight))
    for number, (start, relations) in enumerate(task["chains"]):
        ends = [Constant(start), *(Var(f"V{step}") for step in range(len(relations)))]
        steps = [Term(f"r_{name}", *ends[step : step + 2]) for step, name in enumerate(relations)]
        program += Clause(Term(f"q{number}", ends[-1]), And.from_list(steps))
    database, results = engine.prepare(program), []
    for number in range(len(task["chains"])):
        receiver, sender = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(
            target=evaluate_query, args=(engine, database, Term(f"q{number}", None), sender)
        )
        process.start()
        results.append(receiver.recv() if receiver.poll(task["timeout"]) else [None, None])
        process.kill()
    print(json.dumps(results))


if __name__ == "__main__":
    main()
