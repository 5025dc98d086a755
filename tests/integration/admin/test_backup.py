"""Backups: between the engines, over other stores, and damaged."""

import random
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from kgstore import InputError, Store
from tests.support.helpers import (
    build_question_record,
    generate_families,
    read_entities,
    read_facts,
    write_file,
)

EVIDENCE_QUERIES = [
    "MATCH (s:KgSource)-[:KG_SAMPLED]->(x:KgSample)-[:KG_ANSWERS]->(p:KgPrompt) "
    "RETURN s.name, x.reply, x.llm, x.outcome, p",
    "MATCH (s:KgSource)-[:KG_JUDGED]->(v:KgVerdict) RETURN s.name, v",
    "MATCH (s:KgEntity)-[p:PREDICTED]->(o:KgEntity) RETURN s.name, p, o.name",
]


def read_contents(store):
    status = store.status()
    return (
        read_facts(store),
        read_entities(store),
        store.sources(),
        [
            sorted(repr(sorted(map(flatten_item, row.items()))) for row in store.cypher(query))
            for query in EVIDENCE_QUERIES
        ],
        (status.calibrator, status.audit_stale, status.pending),
        store.models(),
        store.predict("child1.1", "lives in"),
        store.classify("child1.1"),
    )


def flatten_item(item):
    return item[0], repr(sorted(item[1].items()) if isinstance(item[1], dict) else item[1])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    generator = random.Random(0)
    with Store(tmp_path_factory.mktemp("original")) as store:
        types = {f"{kind}{index}": kind for kind in ("mother", "father") for index in range(9)}
        store.add(generate_families(9)[3:], titles={"town1": "Ely"}, types=types)
        answers = [generator.choices("ab", k=3) for _ in range(40)]
        store.replay(
            [
                build_question_record(f"q{index}", "is", *choices)
                for index, choices in enumerate(answers)
            ]
        )
        store.sample({"one": "same text", "two": "same text"}, model=lambda _: '[["x", "r", "y"]]')
        store.label(
            [
                (f"q{index}", "is", choices[0], index % 3 > 0)
                for index, choices in enumerate(answers)
            ]
        )
        store.merge("town1", "town2")
        store.schema({"relations": {"spouse": {"symmetric": True}}})
        store.rules(ban="spouse(X, Y) <- spouse(Y, X)")
        store.calibrate()
        store.train(dim=4, minutes=0.05, name="first")
        store.infer(top=5)
        yield store


def test_restore_round_trips_between_engines(original, backend, store):
    original.backup("there.kgstore")
    assert backend.run_json("restore", "there.kgstore")["models"] == 1
    assert read_contents(store) == read_contents(original)
    assert "--replace" in backend.run_failing("restore", "there.kgstore")

    backend.run_json("backup", "back.kgstore")
    with Store("home") as home:
        home.restore("back.kgstore")
        assert read_contents(home) == read_contents(original)
    store.add([("later", "r", "fact")])
    store.forget("one")
    store.restore("back.kgstore", replace=True)
    assert read_contents(store) == read_contents(original)


def test_restore_preserves_staleness(original, embedded_store):
    original.backup("a.zip")
    embedded_store.restore("a.zip")
    embedded_store.add([("later", "r", "fact")])
    embedded_store.backup("a.zip")
    with Store("other") as other:
        other.restore("a.zip")
        assert other.models() == [replace(original.models()[0], stale=True)]
        assert other.status().calibrator.stale


def test_restore_of_damaged_backup_changes_nothing(original, embedded_store):
    original.backup("good.zip")
    embedded_store.add([("mine", "r", "kept")])
    backup_bytes, generator = Path("good.zip").read_bytes(), random.Random(0)
    with zipfile.ZipFile("good.zip") as good, zipfile.ZipFile("edited.zip", "w") as edited:
        for name in good.namelist():
            edited.writestr(name, good.read(name)[: 5 if name == "cards.jsonl" else None])
    damaged_files = [
        "edited.zip",
        write_file("cut.zip", backup_bytes[:-30]),
        write_file("text.zip", "a,b,c"),
        "absent",
    ]
    for number in range(30):
        offset = generator.randrange(len(backup_bytes) - 64)
        damaged_files.append(
            write_file(
                f"{number}.zip",
                backup_bytes[:offset] + generator.randbytes(64) + backup_bytes[offset + 64 :],
            )
        )
    for file in damaged_files:
        with pytest.raises(
            InputError, match=r"not a (whole|complete|valid) kgstore backup|cannot read"
        ):
            embedded_store.restore(file, replace=True)
    assert list(read_facts(embedded_store)) == [("mine", "r", "kept")]


def test_backup_does_not_overwrite_another_file(original):
    path = write_file("text.zip", "a,b,c")
    with pytest.raises(InputError, match="exists and is not a backup"):
        original.backup(path)
    assert path.read_text() == "a,b,c"
