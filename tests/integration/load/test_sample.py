"""Documents and questions become sources, and no reply is paid for twice."""

import json
import random
import signal
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path

import pytest

from kgstore.errors import LlmError
from tests.support.chat_server import build_completion, build_failure, respond_correctly
from tests.support.helpers import read_fact_property, read_facts, write_file, write_jsonl

FILLER = "Nothing more is said here. " * 2


def build_text(*names):
    return "\n\n".join(f"{name} likes Bo. {FILLER}".strip() for name in names)


def read_subjects(store):
    return {subject for subject, _, _ in read_facts(store)}


def count_samples(store):
    return store.cypher("MATCH (x:KgSample) RETURN count(x) AS n")[0]["n"]


def test_sample_requests_only_changed_passages_and_sync_forgets(store, chat):
    def run_sample(**options):
        return store.sample("docs", model="m", base_url=chat.url, n=2, passage_size=140, **options)

    write_file("docs/one.md", build_text(*"abcdef"))
    write_file("docs/deep/two.TXT", build_text("x"))
    write_file("docs/picture.png", b"\x89PNG")
    write_file("docs/.git/notes.txt", build_text("hidden"))
    first = run_sample()
    assert (first.documents, first.prompts, first.skipped) == (2, 4, ["docs/picture.png"])
    assert (read_subjects(store), len(chat.pop_passages())) == ({*"abcdefx"}, 4)
    revision = store.status().revision
    assert (run_sample().reused, chat.pop_passages(), store.status().revision) == (8, [], revision)

    write_file("docs/one.md", build_text("new", *"abcDef").replace("\n", "\r\n"))
    Path("docs/deep/two.TXT").rename("docs/moved.txt")
    assert run_sample(dry_run=True).vanished == ["two.TXT"]
    assert (
        run_sample(sync=True, dry_run=True).forgotten
        == run_sample(sync=True).forgotten
        == ["two.TXT"]
    )
    assert chat.pop_passages() == [build_text(*"cD"), build_text("new")]
    assert (read_subjects(store), count_samples(store)) == ({"new", *"abcDefx"}, 10)
    assert set(read_fact_property(store, "probability").values()) == {2 / 3}

    [evidence] = store.explain("x", "likes", "Bo").prompts
    assert (evidence.passage, [reply.source for reply in evidence.replies]) == (
        build_text("x"),
        ["moved.txt"] * 2,
    )
    assert store.distribution(evidence.id) == store.distribution("moved.txt")
    store.forget("docs/one.md")
    assert (read_subjects(store), count_samples(store)) == ({"x"}, 2)


def test_sample_shares_replies_to_identical_passages(store, chat):
    documents = write_jsonl("d.jsonl", [{"id": n, "Text": "a likes Bo."} for n in (1, 2)])
    store.sample({"other": "z likes Bo."}, model="m", base_url=chat.url, n=3)
    assert store.sample(documents, model="m", base_url=chat.url, n=3).replies == 3
    assert read_facts(store)["a", "likes", "Bo"]["sources"] == ["1", "2"]
    write_jsonl(documents, [{"id": 2, "text": "a likes Bo."}])
    assert store.sample(documents, model="m", base_url=chat.url, n=3, sync=True).forgotten == ["1"]
    assert read_fact_property(store, "probability") == {
        (name, "likes", "Bo"): 3 / 4 for name in "az"
    }


@pytest.mark.parametrize("seed", range(3))
def test_sample_passages_cover_document_and_survive_edit(embedded_store, seed):
    rng, prompts = random.Random(seed), []
    separators = [" "] * 12 + [". ", ". ", "\n", "\n\n", "\n\n# ", "。"]
    words = [
        f"w{n}{'x' * rng.choice([0] * 99 + [300])}{rng.choice(separators)}" for n in range(500)
    ]

    def run_sample():
        prompts.clear()
        options = {"prompt": "{passage}", "n": 1, "passage_size": 200, "concurrency": 1}
        embedded_store.sample(
            {"d": "".join(words)}, model=lambda text: prompts.append(text) or [], **options
        )

    run_sample()
    assert max(map(len, prompts)) <= 200
    assert "".join("".join(prompts).split()) == "".join("".join(words).split())
    words[250] = "an edit "
    run_sample()
    assert 1 <= len(prompts) <= 3


def test_sample_reports_bad_replies_and_keeps_others(embedded, chat):
    def respond(request):
        text = request["messages"][-1]["content"]
        bad = {"a7 ": build_completion("Hmm."), "a8 ": build_failure(400, "too long")}
        return next(
            (response for name, response in bad.items() if name in text), None
        ) or respond_correctly(request)

    for number in range(40):
        write_file(f"docs/{number}.txt", build_text(f"a{number}"))
    chat.respond = respond
    result = embedded.run("sample", "docs", "--model", "m", "--base-url", chat.url, "-n", 1)
    assert result.exit_code == 0
    assert "7.txt: unreadable" in result.stdout
    assert f"8.txt: {chat.url} answered 400: too long" in result.stdout
    assert embedded.run_json("status")["facts"] == 38


def test_sample_stops_early_without_usable_reply(embedded_store):
    prompts = []
    with pytest.raises(LlmError, match=r"no reply is usable.*such as 'Hmm.'"):
        embedded_store.sample(
            {str(n): f"text {n}" for n in range(200)},
            model=lambda p: prompts.append(p) or "Hmm.",
            concurrency=1,
        )
    assert len(prompts) <= 50


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_sample_resumes_after_signal_without_repeating_requests(
    backend, store, chat, signal_number
):
    for number in range(8):
        write_file(f"docs/{number}.txt", build_text(f"a{number}"))
    chat.script, chat.respond = [respond_correctly] * 3, chat.stall_response
    command = ["sample", "docs", "--model", "m", "--base-url", chat.url, "--concurrency", "2"]
    store.migrate()
    with subprocess.Popen([sys.executable, "-m", "kgstore", *backend.flags, *command]) as process:
        while process.poll() is None and (count_samples(store) < 15 or len(chat.requests) < 5):
            time.sleep(0.05)
        assert store.status().pending
        store.add([("others", "can", "write")])
        process.send_signal(signal_number)
        time.sleep(0.3)
        chat.released.set()
    stored = {signal.SIGKILL: 15, signal.SIGINT: 25}[signal_number]
    assert (process.returncode != 0, count_samples(store)) == (True, stored)
    chat.requests.clear()
    assert backend.run_json(*command)["replies"] == 40 - stored == 5 * len(chat.requests)
    assert (store.status().facts, store.status().pending, count_samples(store)) == (9, False, 40)


def test_sample_stops_when_replies_agree(embedded_store):
    replies = {"sure": cycle(["ANSWER: x", "ANSWER: X"]), "torn": cycle(["ANSWER: x", "None"])}

    def generate_reply(prompt):
        return next(replies["sure" if "Subject: sure" in prompt else "torn"])

    questions = write_file("q.csv", "Relation;Subject\nr;sure\nr;torn\n")
    assert (
        embedded_store.sample(questions=questions, model=generate_reply, n=8, until_agree=3).replies
        == 3 + 8
    )
    assert (
        embedded_store.sample(questions=questions, model=generate_reply, n=8, until_agree=3).replies
        == 0
    )
    assert embedded_store.sample(questions=questions, model=generate_reply, n=8).replies == 5
    assert [(source.name, source.records) for source in embedded_store.sources()] == [("q.csv", 16)]


def test_sample_question_uses_entity_title(embedded, embedded_store, chat):
    embedded_store.add(titles={"Q40": "Austria"})
    chat.respond = build_completion(json.dumps({"answers": ["Italy"]}))
    embedded.run_json(
        "sample", "--question", "Q40", "borders", "--model", "m", "--base-url", chat.url
    )
    assert "Subject: Austria" in chat.requests[0]["messages"][-1]["content"]
    assert read_fact_property(embedded_store, "marginal") == {("Q40", "borders", "Italy"): 1}


def test_sample_stores_document_text_verbatim(store):
    text = "'}) DETACH DELETE s // `\\u0060 $rows {passage} %s row.id"
    store.sample(
        {text: text}, model=lambda passage: [(passage, passage, passage)], prompt="{passage}"
    )
    assert read_facts(store)[text, text, text]["sources"] == [text]
    assert store.explain(text, text, text).prompts[0].passage == text


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("docs/a.txt", "café".encode("latin-1"), "a.txt: this is not UTF-8"),
        ("docs/a.pdf", b"%PDF", "docs has no documents"),
        ("docs.jsonl", '{"id": 1}', "line 1: a document needs a `text`"),
        ("docs.jsonl", '{"id": 1, "text": "a"}\n{"id": 1, "text": "b"}', "line 2: '1' names"),
    ],
)
def test_sample_rejects_invalid_documents_before_any_request(embedded, chat, file, content, cause):
    path = write_file(file, content).parts[0]
    assert cause in embedded.run_failing("sample", path, "--model", "m", "--base-url", chat.url)
    assert (chat.requests, embedded.path.exists()) == ([], False)


def test_sample_keeps_replies_while_passage_exists(embedded_store, chat):
    def run_sample(*documents, model="small", **options):
        return embedded_store.sample(*documents, model=model, base_url=chat.url, n=1, **options)

    for name in ("a.md", "b.md", "c.rst"):
        write_file(f"docs/{name}", build_text(name[0]))
    run_sample("docs", "docs/c.rst", model=["big", "small"])
    Path("docs/a.md").rename("docs/z.md")
    assert (run_sample("docs", sync=True).forgotten, count_samples(embedded_store)) == (["a.md"], 6)

    Path("docs").rename("moved")
    write_file("moved/b.md", build_text("edited"))
    chat.script = [build_failure(401, "bad key")]
    with pytest.raises(LlmError, match="401"):
        run_sample("moved", sync=True)
    assert read_subjects(embedded_store) == {*"abc"}
    assert (run_sample("moved", sync=True).replies, read_subjects(embedded_store)) == (
        1,
        {"a", "edited", "c"},
    )
    assert [source.name for source in embedded_store.sources()] == ["b.md", "c.rst", "z.md"]


def test_sample_continues_after_rejected_prompts(embedded_store, chat):
    documents = {f"{n:02}": f"{'bad' if n else 'a'}{n} likes Bo." for n in range(14)}
    chat.respond = lambda r: build_failure(400, str(r)) if "bad" in str(r) else respond_correctly(r)
    report = embedded_store.sample(
        documents | {"z": "z likes Bo."}, model="m", base_url=chat.url, concurrency=1
    )
    assert (len(report.failures), read_subjects(embedded_store)) == (13, {"a0", "z"})
    assert chat.requests[-1].keys() == chat.requests[0].keys()


def test_sample_smaller_passages_fix_cut_off_replies(embedded_store):
    def generate_reply(passage):
        return '[["a", "r", "b"]]' if len(passage) < 100 else '[["a", "r", '

    with pytest.raises(LlmError, match="lower passage_size"):
        embedded_store.sample({"d": build_text(*"ab")}, model=generate_reply, prompt="{passage}")
    assert (
        embedded_store.sample(
            {"d": build_text(*"ab")}, model=generate_reply, prompt="{passage}", passage_size=99
        ).replies
        == 10
    )


def test_sample_treats_two_lambdas_as_two_models(embedded_store):
    embedded_store.sample(prompt="p", model=lambda prompt: "r(a, b)", n=1)
    assert embedded_store.sample(prompt="p", model=lambda prompt: "r(a, c)", n=1).replies == 1


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("subject,relation\nZoë,likes\n".encode("cp1252"), ["--encoding", "cp1252"]),
        ("Who,What\nZoë,likes\n".encode(), ["--header"]),
        ("B,A\nlikes,Zoë\n".encode(), ["--column", "subject=A", "--column", "relation=B"]),
    ],
)
def test_sample_questions_use_read_options(embedded, chat, content, options):
    command = ["sample", "--model", "m", "--base-url", chat.url, *options]
    embedded.run_json(*command, "--questions", write_file("questions.csv", content))
    assert chat.pop_passages() == ["Subject: Zoë\nRelation: likes"]


def test_sample_documents_use_encoding(embedded, chat):
    path = write_file("note.txt", "Zoë likes Bo.".encode("cp1252"))
    embedded.run_json(
        "sample", path, "--encoding", "cp1252", "--model", "m", "--base-url", chat.url
    )
    assert chat.pop_passages() == ["Zoë likes Bo."]
