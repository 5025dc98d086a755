"""`sample` against a mock chat server: settings, retries, errors and budgets."""

import json
import socket
import time
from email.utils import formatdate

import pytest

from kgstore import ChatModel
from kgstore.errors import LlmError
from tests.support.chat_server import (
    build_completion,
    build_failure,
    extract_triples,
    respond_correctly,
)
from tests.support.helpers import read_fact_property, write_file

LIKES = ("Ann", "likes", "Bo")
KEY = "sk-very-secret-key"


@pytest.fixture
def sample_prompt(embedded_store, chat):
    def sample_with_options(**options):
        return embedded_store.sample(
            prompt="Ann likes Bo.", model="m", base_url=chat.url, **options
        )

    return sample_with_options


def read_stored_settings(store):
    return [
        json.loads(row["s"]) for row in store.cypher("MATCH (x:KgSample) RETURN x.settings AS s")
    ]


def test_sample_requests_all_replies_without_truncation(sample_prompt, chat, embedded_store):
    report = sample_prompt(n=4)
    [request] = chat.requests
    assert [request[name] for name in ("n", "temperature", "top_p", "top_k", "min_p")] == [
        4,
        1,
        1,
        0,
        0,
    ]
    assert request["response_format"]["json_schema"]["schema"]["additionalProperties"] is False
    assert (report.replies, report.prompt_tokens, report.reply_tokens) == (4, 300, 80)
    assert read_fact_property(embedded_store, "probability") == {LIKES: 4 / 5}
    assert {settings["seed"] for settings in read_stored_settings(embedded_store)} == {
        request["seed"]
    }


def test_sample_repeats_with_new_seeds_if_server_ignores_n(sample_prompt, chat):
    chat.respond = lambda request: build_completion(extract_triples(request))
    assert sample_prompt(n=6).replies == 6
    assert len({request["seed"] for request in chat.requests}) == len(chat.requests) == 6


def test_sample_requests_single_replies_from_old_llama_cpp(sample_prompt, chat):
    n_error = build_failure(500, "Only one completion choice is allowed")
    chat.respond = lambda request: n_error if "n" in request else respond_correctly(request)
    assert sample_prompt().replies == 5


def test_sample_drops_rejected_settings_and_records_sent_ones(sample_prompt, chat, embedded_store):
    error_messages = {
        "top_k": "Unrecognized request argument supplied: top_k",
        "min_p": "Unrecognized request argument supplied: min_p",
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "response_format": "'response_format' of type 'json_schema' is not supported",
    }

    def reject_settings(request):
        refused = [text for name, text in error_messages.items() if name in request]
        refused += ["n_cmpl cannot be greater than the number of slots"] * (request.get("n", 1) > 2)
        return build_failure(400, refused[0]) if refused else respond_correctly(request)

    chat.respond = reject_settings
    assert sample_prompt(n=5, max_tokens=99).replies == 5
    for settings in read_stored_settings(embedded_store):
        assert (settings["max_completion_tokens"], settings["response_format"]) == (99, False)
        assert not settings.keys() & {"top_k", "min_p", "max_tokens"}


@pytest.mark.parametrize("header", ["seconds", "date", "milliseconds"])
def test_sample_honors_retry_after(sample_prompt, chat, header):
    times = []

    def respond_when_idle(request):
        times.append(time.time())
        advice = {
            "seconds": {"Retry-After": 1},
            "date": {"Retry-After": formatdate(time.time() + 2, usegmt=True)},
            "milliseconds": {"retry-after-ms": 1000, "Retry-After": 999},
        }
        return (
            build_failure(429, "slow down", headers=advice[header])
            if len(times) == 1
            else respond_correctly(request)
        )

    chat.respond = respond_when_idle
    assert sample_prompt().replies == 5
    assert times[1] - times[0] >= 1


def test_sample_retries_errors_and_timeouts(sample_prompt, chat):
    retry_headers = {"retry-after-ms": 1}
    chat.script = [
        build_failure(status, "oops", headers=retry_headers) for status in (500, 503, 408, 409)
    ]
    chat.script.insert(0, chat.stall_response)
    assert sample_prompt(timeout=0.5).replies == 5
    assert len(chat.requests) == 6


@pytest.mark.parametrize(
    ("response", "requests", "remedy"),
    [
        (build_failure(429, "You exceeded your quota", "insufficient_quota"), 1, "add credit"),
        (build_failure(429, "later", headers={"Retry-After": 3600}), 1, "429: later"),
        (build_failure(401, "bad key"), 1, "OPENAI_API_KEY"),
        (build_failure(404, "no such model"), 1, "model's name"),
        (build_failure(307, "moved", headers={"Location": "/elsewhere"}), 1, "307"),
        (build_failure(500, "oops", headers={"retry-after-ms": 1}), 2, "500: oops"),
        (build_failure(400, "the context is too long"), 10, "context is too long"),
        ((200, "<html>", {}), 1, "not a chat completion"),
        ("stall", 2, "raise --timeout"),
        (build_completion('{"triples": []}', finish_reason="length"), 1, "raise --max-tokens"),
        (build_completion("", finish_reason="content_filter"), 1, "refused"),
        (build_completion({"content": None, "refusal": "No."}), 1, "refused"),
        (build_completion(""), 1, "unreadable"),
        (build_completion({"content": None}), 1, "unreadable"),
    ],
)
def test_sample_without_usable_reply_reports_cause_and_remedy(
    embedded, chat, response, requests, remedy
):
    chat.respond = chat.stall_response if response == "stall" else response
    options = ["--model", "m", "--base-url", chat.url, "-n", 1, "--retries", 1, "--timeout", 0.5]
    assert remedy in embedded.run_failing("sample", "--prompt", "Ann likes Bo.", *options)
    assert len(chat.requests) == requests
    assert embedded.run_json("status")["facts"] == 0


def test_sample_names_unreachable_server(embedded_store):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(LlmError, match=f"cannot reach {url}.*start the server"):
            embedded_store.sample(prompt="p", model="m", base_url=url)


def test_sample_keeps_replies_before_quota_error(embedded_store, chat):
    documents = {name: f"{name} likes Bo." for name in "abc"}
    chat.script = [respond_correctly, build_failure(429, "quota", "insufficient_quota")]
    with pytest.raises(LlmError, match="The 5 replies before that are stored"):
        embedded_store.sample(documents, model="m", base_url=chat.url, concurrency=1)
    assert (embedded_store.status().facts, len(chat.pop_passages())) == (1, 2)
    embedded_store.sample(documents, model="m", base_url=chat.url)
    assert chat.pop_passages() == ["b likes Bo.", "c likes Bo."]


def test_sample_repeats_cut_off_replies_only_with_new_max_tokens(
    sample_prompt, chat, embedded_store
):
    chat.script = [respond_correctly, build_completion("[", "[", finish_reason="length")]
    assert (sample_prompt(n=1).replies, sample_prompt(n=3).replies, sample_prompt(n=3).replies) == (
        1,
        2,
        0,
    )
    assert read_fact_property(embedded_store, "marginal") == {LIKES: 1}
    assert sample_prompt(n=3, max_tokens=9000).replies == 2


def test_sample_never_stores_or_prints_api_key(embedded, chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    command = ["sample", write_file("a.txt", "Ann likes Bo."), "--model", "m", "-n", 1]
    chat.script = [build_failure(401, "who?")]
    assert f"OPENAI_BASE_URL={chat.url}" in embedded.run_failing(*command, "--base-url", chat.url)
    monkeypatch.setenv("OPENAI_BASE_URL", chat.url)
    chat.script = [
        build_failure(401, f"Incorrect key {KEY}"),
        build_completion(f"told(Ann, {KEY})"),
    ]
    output = embedded.run_failing(*command) + embedded.run(*command).output
    output += embedded.run_failing(*command, "--base-url", chat.url.replace("//", f"//me:{KEY}@"))
    output += str(embedded.run_json("cypher", "MATCH (n) RETURN n"))
    assert chat.keys == [None, f"Bearer {KEY}", f"Bearer {KEY}"]
    assert "secret" not in output
    assert not any(b"very-secret" in path.read_bytes() for path in embedded.path.iterdir())


def test_sample_pools_models_in_one_distribution(embedded_store, chat):
    models = [ChatModel("served", chat.url, api_key=KEY), {"own": lambda prompt: "None"}]
    embedded_store.sample(prompt="Ann likes Bo.", model=models, n=2)
    distribution = embedded_store.distribution("Ann likes Bo.")
    assert chat.keys == [f"Bearer {KEY}"]
    assert [(llm.llm, llm.samples, llm.entropy) for llm in distribution.llms] == [
        ("own", 2, 0),
        ("served", 2, 0),
    ]
    assert distribution.uncertainty.between == distribution.entropy == pytest.approx(0.693147)
    assert distribution.marginals[0].probability == distribution.most_likely.probability == 0.5


def test_sample_includes_schema_in_request(sample_prompt, chat, embedded_store):
    embedded_store.schema({"relations": {"likes": {"subject": "Person"}, "age": {"numeric": True}}})
    sample_prompt()
    [request] = chat.requests
    fields = request["response_format"]["json_schema"]["schema"]["properties"]["triples"]["items"]
    assert fields["properties"]["relation"]["enum"] == ["age", "likes"]
    assert fields["required"] == list(fields["properties"])
    assert "likes (the subject is of type Person)" in request["messages"][0]["content"]


@pytest.fixture
def command(chat):
    """The command that samples 12 new documents."""
    for number in range(12):
        write_file(f"docs/{number}.txt", f"a{number} likes Bo.")
    return ["sample", "docs", "--model", "m", "--base-url", chat.url]


def test_sample_dry_run_sends_and_writes_nothing(embedded, chat, command):
    estimate = embedded.run_json(*command, "--dry-run")
    assert (estimate["requests"], estimate["missing"], chat.requests) == (12, 60, [])
    assert not embedded.path.exists()


def test_sample_stops_at_budget_and_resumes(embedded, command):
    first = embedded.run_json(*command, "--budget", 2000)
    assert first["over_budget"]
    assert 2000 - 320 < first["prompt_tokens"] + first["reply_tokens"] <= 2000
    assert (
        embedded.run_json(*command, "--dry-run")["missing"]
        == first["missing"]
        == 60 - first["replies"]
    )
    assert embedded.run_json(*command)["replies"] == first["missing"]
