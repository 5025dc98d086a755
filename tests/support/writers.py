"""Each command that writes, on one small store, in processes that a test can disturb."""

import multiprocessing
import random
import resource
import time
from unittest import mock

from kgstore import KgstoreError, Store
from tests.support.helpers import (
    build_question_record,
    generate_families,
    read_entities,
    read_facts,
)

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        *(
            f"kgstore.workflows.load.{name}"
            for name in ("add", "forget", "merge", "sample", "schema")
        ),
        *(f"kgstore.workflows.believe.{name}" for name in ("audit", "calibrate", "review")),
        *(f"kgstore.workflows.predict.{name}" for name in ("infer", "rules", "train")),
        *(f"kgstore.storage.graph.{name}.engine" for name in ("ladybug", "neo4j")),
        "kgstore.workflows.admin.backup",
        "kgstore.workflows.admin.restore",
        "pyarrow.compute",
    ]
)
KINDS = ("KgSource", "KgName", "KgPrompt", "KgSample", "KgVerdict")
REFUSED = 3
"""The exit code of a process that raised a `KgstoreError`."""


def build_replies(count, seed):
    generator = random.Random(seed)
    return [
        build_question_record(f"q{n}", "is", *generator.choices(["a", "b", "Town1"], k=3))
        for n in range(count)
    ]


def fill_store(store):
    store.add(generate_families(6), source="families", titles={"town1": "Ely"})
    store.add([(f"child{n}.0", "likes", "town1", 0.6) for n in range(9)], source="likes")
    store.replay(build_replies(30, 0), source="replies")
    store.label([(f"q{n}", "is", x, (n % 4 > 0) == (x == "a")) for n in range(24) for x in "ab"])
    store.calibrate(method="platt")
    store.train(dim=4, minutes=0.01, name="first")
    store.infer(top=2, relation="spouse")


def _review_once(store):
    done = sum(source.records for source in store.sources() if source.kind == "review")
    if done < 1:
        store.review(lambda fact: True, count=1, seed=0)


def _forget_families(store):
    if "families" in {source.name for source in store.sources()}:
        store.forget("families")


def _drop_first_model(store):
    if store.models():
        store.models(delete="first")


def run_bulk_import(store):
    with mock.patch("kgstore.storage.graph.ladybug.engine._MIN_ROWS_FOR_COPY", 2):
        WRITERS["import"](store)


def attach(store, url):
    store.attach(url, source="theirs", labels="Killed", key="name", write_back=True)


def detach(store, url):
    store.detach(url)


WRITERS = {
    "import": lambda store: store.add(generate_families(40)[20:], source="families"),
    "replay": lambda store: store.replay(build_replies(40, 1), source="replies"),
    "sample": lambda store: store.sample(
        {f"page{n}": f"text {n}" for n in range(6)},
        model={"m": lambda text: time.sleep(0.02) or f'[["town1", "has", "{len(text) % 3}"]]'},
        n=2,
        concurrency=2,
    ),
    "label": lambda store: store.label([("q28", "is", "a", False)], source="more"),
    "review": _review_once,
    "forget": _forget_families,
    "merge": lambda store: store.merge("town1", "town2"),
    "schema": lambda store: store.schema({"relations": {"is": {"single_valued": True}}}),
    "calibrate": lambda store: store.calibrate(method="isotonic"),
    "refresh": Store.refresh,
    "rules": lambda store: store.rules(add="spouse(X, Y) <- spouse(Y, X)"),
    "audit": lambda store: store.audit(minutes=0.002),
    "train": lambda store: store.train(dim=6, minutes=0.01, name="second"),
    "infer": lambda store: store.infer(top=4, relation="lives in"),
    "models": _drop_first_model,
    "cypher": lambda store: store.cypher("MATCH ()-[p:PREDICTED]->() DELETE p", write=True),
    "restore": lambda store: store.restore("other.kgstore", replace=True),
}


def read_derived_graph(store):
    """What must change all at once."""
    return read_facts(store), read_entities(store)


def read_store_summary(store):
    status = store.status()
    counts = [store.cypher(f"MATCH (n:{kind}) RETURN count(n) AS n") for kind in KINDS]
    predicted = store.cypher(
        "MATCH (s)-[p:PREDICTED]->(o) RETURN s.name AS a, o.name AS b ORDER BY a, b"
    )
    model = status.model and (status.model.name, status.model.valid_mrr)
    calibrator = status.calibrator and status.calibrator.methods
    return (
        *read_derived_graph(store),
        store.sources(),
        counts,
        predicted,
        model,
        calibrator,
        status.pending,
    )


def start(where, job, *arguments, max_file_bytes=resource.RLIM_INFINITY):
    """Give the process once it is about to open the store. `job` is a function, or a writer."""
    ready = PROCESSES.Event()
    process = PROCESSES.Process(
        target=_run_job, args=(where, job, arguments, max_file_bytes, ready)
    )
    process.start()
    assert ready.wait(60)
    return process


def finish(process):
    process.join(300)
    process.kill()
    return process.exitcode


def _run_job(where, job, arguments, max_file_bytes, ready):
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    ready.set()
    try:
        with Store(where[0], graph=where[1], sql=where[2]) as store:
            WRITERS.get(job, job)(store, *arguments)
    except KgstoreError as error:
        print(error)
        raise SystemExit(REFUSED) from None


def build_hub_changes(number):
    """Steps on sources of its own, which name the hubs in one order or the opposite."""
    hubs, source_name = [f"town{n}" for n in range(4)][:: (-1) ** number], f"own{number}"
    facts = [(a, "near", b, (number + 1) / 5) for a in hubs for b in (*hubs, source_name)]
    replies = [
        build_question_record(hub, "near", hubs[0].upper(), source_name, model=source_name)
        for hub in hubs
    ]
    return [
        lambda store: store.add(facts[::2], source=f"{source_name} passing"),
        lambda store: store.add(facts, source=f"{source_name} facts"),
        lambda store: store.replay(replies, source=f"{source_name} replies"),
        lambda store: store.label(
            [(hub, "near", source_name, number < 2) for hub in hubs], source=source_name
        ),
        lambda store: store.forget(f"{source_name} passing"),
    ]


def apply_hub_changes(store, number):
    for step in build_hub_changes(number):
        step(store)


def calibrate_and_train(store):
    for _ in range(2):
        WRITERS["calibrate"](store)
        WRITERS["train"](store)


def import_in_steps(store, steps, acknowledged):
    for step in range(steps):
        store.add([(f"s{step}", "r", f"o{n}") for n in range(300)], source=f"step {step}")
        store.models(activate="first")
        acknowledged.value = step + 1
