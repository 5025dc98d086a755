"""Which stored replies `sample` reuses, for callables and for moved files."""

import subprocess
import sys
import threading
from datetime import date
from functools import partial
from pathlib import Path

import pytest

from kgstore.errors import InputError
from tests.support.helpers import read_fact_property, read_facts, write_file, write_jsonl


class Client:
    def __init__(self, answer):
        self.answer, self.prompts = answer, []

    def invoke(self, prompt):
        self.prompts.append(prompt)
        return f"ANSWER: {self.answer}"

    __call__ = invoke


def format_answer(prompt, answer):
    return f"ANSWER: {answer}"


def answer_rome(prompt):
    return "ANSWER: Rome"


def create_closure(answer):
    def generate(prompt):
        return f"ANSWER: {answer}"

    return generate


FACTORIES = {
    "method": lambda answer: Client(answer).invoke,
    "instance": Client,
    "partial": lambda answer: partial(format_answer, answer=answer),
    "closure": create_closure,
    "lambda": lambda answer: lambda prompt: f"ANSWER: {answer}",
    "default": lambda answer: lambda prompt, answer=answer: f"ANSWER: {answer}",
}


@pytest.fixture
def sample_question(embedded_store):
    return lambda model: embedded_store.sample(questions=[("Italy", "capital")], model=model, n=2)


@pytest.mark.parametrize("kind", FACTORIES)
def test_sample_separates_callables_with_same_name(sample_question, embedded_store, kind):
    reports = [
        sample_question(FACTORIES[kind](answer)) for answer in ("Milan", "Rome", "Milan", "Rome")
    ]
    assert [(report.replies, report.reused) for report in reports] == [(2, 0)] * 2 + [(0, 2)] * 2
    assert len(embedded_store.distribution("Italy capital").llms) == 2


def test_sample_accepts_list_of_callables_with_same_name(sample_question, embedded_store):
    assert sample_question([Client("Milan").invoke, Client("Rome").invoke]).replies == 4
    assert [llm.samples for llm in embedded_store.distribution("Italy capital").llms] == [2, 2]


def test_sample_ignores_state_changed_by_calls(sample_question):
    client = Client("Rome")
    sample_question(client.invoke)
    client.invoke("outside sample")
    assert sample_question(client.invoke).reused == 2


def test_sample_ignores_shared_log_in_fingerprint(sample_question):
    prompts = []

    def create_logging_closure():
        return lambda prompt: prompts.append(prompt) or "ANSWER: Rome"

    sample_question(create_logging_closure())
    assert (sample_question(create_logging_closure()).reused, len(prompts)) == (2, 2)


def test_sample_rejects_ambiguous_extension_value(sample_question):
    sample_question(partial(format_answer, answer=date(2001, 1, 1)))
    with pytest.raises(InputError, match="cannot tell whether"):
        sample_question(partial(format_answer, answer=date(2002, 2, 2)))


def test_sample_treats_reconfigured_object_as_new_model(sample_question):
    client = Client("Milan")
    sample_question(client.invoke)
    client.answer = "Rome"
    assert sample_question(client.invoke).replies == 2


def test_sample_opaque_state_error_has_working_remedies(sample_question):
    first, second = Client("Milan"), Client("Rome")
    first.lock = second.lock = threading.Lock()
    sample_question(first.invoke)
    with pytest.raises(InputError, match=r"model=\{'invoke': function\}"):
        sample_question(second.invoke)
    assert (
        sample_question({"invoke": first.invoke}).reused,
        sample_question({"other": second.invoke}).replies,
    ) == (2, 2)


def test_sample_plain_function_reuses_unfingerprinted_replies(sample_question):
    sample_question({"answer_rome": answer_rome})
    assert sample_question(answer_rome).reused == 2


def test_sample_bound_method_rejects_unfingerprinted_replies(sample_question):
    sample_question({"invoke": Client("Milan").invoke})
    with pytest.raises(InputError, match="cannot tell whether"):
        sample_question(Client("Rome").invoke)


def test_sample_reuses_replies_in_new_process():
    script = """
import sys, httpx, kgstore

class Client:
    def __init__(self):
        self.http, self.api_key, self.tags = httpx.Client(), sys.argv[1], {"a", "b", "c"}

    def invoke(self, prompt):
        return "r(a, b)" if "x" in {"x", "y", "z"} else ""

with kgstore.Store("store") as store:
    print(store.sample(prompt="p", model=Client().invoke, n=2).replies)
"""
    command = [sys.executable, write_file("script.py", script)]
    outputs = [subprocess.check_output([*command, key], text=True) for key in ("old", "rotated")]
    assert outputs == ["2\n", "0\n"]


@pytest.fixture
def sample(embedded_store, chat):
    return partial(embedded_store.sample, model="m", base_url=chat.url, n=1, passage_size=50)


def list_source_names(store):
    return sorted(source.name for source in store.sources())


def test_sample_after_project_rename_duplicates_nothing(sample, embedded_store, chat):
    write_file("old/docs/a.md", "a likes Bo.")
    write_file("old/docs/deep/a.md", "b likes Bo.")
    write_file("old/single.txt", "c likes Bo.")
    write_jsonl("old/records.jsonl", [{"id": "x/1", "text": "d likes Bo."}])
    write_file("old/questions.csv", "subject,relation\ne,likes\n")

    def sample_project(root):
        for name in ("docs", "single.txt", "records.jsonl"):
            sample(f"{root}/{name}")
        sample(questions=f"{root}/questions.csv")
        return list_source_names(embedded_store), read_facts(embedded_store), len(chat.requests)

    before = sample_project("old")
    Path("old").rename("new")
    assert sample_project("new") == before
    assert (len(before[0]), len(before[1]), before[2]) == (5, 4, 5)


@pytest.mark.parametrize("new_path", ["docs/deep/a.md", "docs/renamed.md"])
def test_sample_moved_document_keeps_replies(sample, embedded_store, new_path):
    path = write_file("docs/a.md", "\n\n".join(f"a{index} likes Bo." for index in range(9)))
    sample("docs")
    write_file(new_path, path.read_text())
    path.unlink()
    report = sample("docs", passage_size=2000)
    assert (report.replies, report.vanished, len(read_facts(embedded_store))) == (0, [], 9)
    assert list_source_names(embedded_store) == [Path(new_path).name]


def test_sample_renamed_record_file_keeps_sources(sample, embedded_store):
    records = [{"id": name, "text": f"{name} likes Bo."} for name in "ab"]
    path = write_jsonl("first.jsonl", records)
    sample(path)
    assert sample(path.rename("second.jsonl")).replies == 0
    assert list_source_names(embedded_store) == ["a", "b"]


def test_sample_copied_document_is_new_source(sample, embedded_store):
    sample(write_file("a.md", "a likes Bo."))
    assert sample(write_file("b.md", "a likes Bo.")).replies == 0
    assert read_fact_property(embedded_store, "sources") == {("a", "likes", "Bo"): ["a.md", "b.md"]}
