"""Mutated and oversized input gives a result or an `InputError`, in bounded time and memory."""

import gzip
import json
import random
import subprocess
import sys
import zipfile
import zlib
from contextlib import suppress

import pytest

from kgstore import Store
from kgstore.errors import InputError, StoreVersionError
from tests.support.helpers import (
    build_question_record,
    generate_families,
    read_facts,
    write_file,
    write_jsonl,
)

REPLIES = [
    '<think>(a, b, c)</think>```json\n{"triples": [{"head": "a", "rel": "r", "tail": 1}]}\n```',
    '{"nodes": [{"id": 1, "name": "a", "type": "T"}], "edges": [{"source": 1, "type": "r", '
    '"target": {"id": "b", "properties": {"name": ["c"]}}}]}',
    "[('a', 'r', 'b'), ['c', 'r', ['d', True]],]",
    "1. born\\_in(Ada, 'London, UK', 0.9)\n- (a, r, b)\n| a | r | b |",
    '**ANSWER:** "a, b", March 3, 2001, 2,194 (confidence: 0.5) and c.\n- d\nQUESTION: x',
]
SCHEMA = """[relations.a]
aliases = ["b", "c"]
subject = "T"
inverse = "d"
tolerance = "5%"
[relations.e]
symmetric = true
numeric = true
description = 'x'
"""
FRAGMENTS = [
    *"[]{}()\"',:|\\\n=.-*#<>\0\ud800",
    "null",
    "1e999",
    "nan",
    "[]",
    "{}",
    "true",
    "2001-01-01",
]
VALUES = [None, 0, -1, 1.5, 2**70, True, "", "x", "{}", "[]", [], [[]], {}, {"x": None}]


def mutate_text(text, rng):
    """Delete, repeat or replace up to four spans of `text`."""
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 1, 1, 3, 20])
        fragment = rng.choice([rng.choice(FRAGMENTS), "", text[start:end] * 30, text[-end:]])
        text = text[:start] + fragment + text[end:]
    return text


def mutate_value(value, rng):
    """Delete or replace one value of a nested dict."""
    if not (isinstance(value, dict) and value) or rng.random() < 0.05:
        return rng.choice(VALUES)
    key = rng.choice(sorted(value))
    rest = {name: item for name, item in value.items() if name != key}
    return rng.choice([rest, *[rest | {key: mutate_value(value[key], rng)}] * 3])


def test_replay_classifies_mutated_replies(embedded_store):
    rng = random.Random(0)
    texts = [mutate_text(rng.choice(REPLIES), rng) for _ in range(2000)]
    texts += [
        fragment * 50_000 for fragment in [*FRAGMENTS, "a(", '["a",', "ANSWER:", "'a', ", "1,000"]
    ]
    records = [{"prompt": "p"}, {"subject": "s", "relation": "r"}]
    outcomes = embedded_store.replay([record | {"samples": texts} for record in records]).outcomes
    assert sum(outcomes.values()) == 2 * len(texts)
    assert min(outcomes[name] for name in ("graph", "cut_off", "unreadable")) > 100


def test_schema_accepts_or_rejects_mutated_input(embedded_store):
    rng, accepted_count = random.Random(0), 0
    for _ in range(200):
        with suppress(InputError):
            embedded_store.schema(
                write_file("s.toml", mutate_text(SCHEMA, rng).encode(errors="surrogatepass"))
            )
            accepted_count += 1
    settings = {"aliases": ["b"], "object": "T", "inverse": "d", "tolerance": 0.1, "numeric": True}
    for _ in range(60):
        with suppress(InputError):
            embedded_store.schema({"relations": mutate_value({"a": settings}, rng)})
    assert 0 < accepted_count < 100
    assert not embedded_store.status().pending


def test_restore_of_mutated_backup_is_atomic(embedded_store):
    with Store("origin") as origin:
        origin.add(generate_families(2), titles={"town1": "Ely"})
        origin.replay(
            [
                build_question_record(f"q{index}", "is", *"ab"[: 1 + index % 2], "a")
                for index in range(24)
            ]
        )
        origin.label([(f"q{index}", "is", "a", index % 3 > 0) for index in range(24)])
        origin.calibrate()
        origin.train(dim=2, minutes=0.01)
        origin.infer(top=2)
        origin.backup("good.zip")
    with zipfile.ZipFile("good.zip") as good:
        original_members = {name: good.read(name) for name in good.namelist()}
    rng, rejected_count = random.Random(0), 0
    for _ in range(60):
        members = dict(original_members)
        manifest = json.loads(members.pop("manifest.json"))
        name = rng.choice(
            [name for name in members if name.endswith(".jsonl") or rng.random() < 0.03]
        )
        if name.endswith("npy"):
            members[name] = members[name][: rng.randrange(200)]
        elif rng.random() < 0.8:
            first, _, rest = members[name].partition(b"\n")
            edited = json.dumps(mutate_value(json.loads(first), rng))
            members[name] = edited.encode() + b"\n" + rest
        else:
            manifest = mutate_value(manifest, rng)
        if isinstance(manifest, dict):
            manifest["checksums"] = {name: zlib.crc32(data) for name, data in members.items()}
        with zipfile.ZipFile("edited.zip", "w") as edited:
            for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
                edited.writestr(name, data)
        embedded_store.add([("mine", "r", "kept")], source="mine")
        before = read_facts(embedded_store)
        try:
            embedded_store.restore("edited.zip", replace=True)
        except InputError, StoreVersionError:
            rejected_count += 1
            assert read_facts(embedded_store) == before
        assert not embedded_store.status().pending
    assert rejected_count > 30


def write_zip_bomb():
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("manifest.json", "{}")
        with bomb.open("cards.jsonl", "w") as member:
            member.writelines([bytes(2**24)] * 65)
    return "bomb.zip"


def write_oversized_line(name):
    """Write concatenated gzip members that decompress to one line of 8 GB."""
    return write_file(name, gzip.compress(b"a" * 2**24) * 512)


@pytest.mark.parametrize(
    ("command", "create_argument", "cause"),
    [
        ("import", lambda: write_file("a.tsv", f"a\tr\t{'x' * 5000}\n"), "limit of 4,096"),
        ("import", lambda: write_oversized_line("a.tsv.gz"), "line 1: it is over the limit"),
        ("replay", lambda: write_oversized_line("a.jsonl.gz"), "line 1: it is over the limit"),
        ("replay", lambda: write_file("a.jsonl", "[" * 10**6), "too deep"),
        (
            "replay",
            lambda: write_jsonl("a.jsonl", [{"prompt": "p", "reply": "x" * 4_000_001}]),
            "4,000,000",
        ),
        ("schema", lambda: write_oversized_line("a.toml.gz"), "limit of 10,000,000"),
        ("schema", lambda: write_file("a.toml", "a = " + "[" * 10**6), "not TOML"),
        ("ask", lambda: "RETURN " + "[" * 20_000 + "]" * 20_000, "too deep"),
        ("restore", write_zip_bomb, "would unpack to"),
    ],
)
def test_commands_reject_oversized_input_in_bounded_memory(
    embedded_store, embedded, command, create_argument, cause
):
    embedded_store.add([("a", "r", "b")])
    limited_command = [
        "sh",
        "-c",
        'ulimit -d 2000000; exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "kgstore",
    ]
    process = subprocess.run(
        [*limited_command, *embedded.flags, command, create_argument()],
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr[:6]) == (1, "Error:"), process.stderr[-500:]
    assert cause in process.stderr
