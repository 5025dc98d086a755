"""`sample` against the behaviour of hosted providers, proxies and private certificates."""

import base64
import json
import logging
import os
import shutil
import ssl
import subprocess
from contextlib import ExitStack

import pytest

from kgstore import ChatModel
from kgstore.errors import LlmError
from tests.support.chat_server import (
    ChatServer,
    build_completion,
    build_failure,
    extract_triples,
    respond_correctly,
)
from tests.support.helpers import read_fact_property, read_facts

KEY = "sk-very-secret-key"
DOCUMENTS = {f"{index:02}": f"a{index} likes Bo." for index in range(20)}
OPTIONAL_SETTINGS = ["top_k", "min_p", "seed", "top_p", "response_format", "temperature"]


@pytest.fixture(autouse=True)
def clear_network_variables(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")):
            monkeypatch.delenv(name)


@pytest.fixture
def sample(embedded_store, chat):
    def sample_documents(documents=None, **options):
        options = {"model": "m", "base_url": chat.url, "n": 1, "concurrency": 1} | options
        return embedded_store.sample(documents or {"note": "Ann likes Bo."}, **options)

    return sample_documents


@pytest.fixture
def start_server():
    """Start servers on 127.0.0.2, which unlike localhost is reached through a proxy."""
    with ExitStack() as stack:

        def start_one_server(ssl_context=None):
            try:
                server = stack.enter_context(ChatServer("127.0.0.2", ssl_context))
            except OSError:
                pytest.skip("127.0.0.2 is not a loopback address here")
            stack.callback(server.shutdown)
            return server

        yield start_one_server


@pytest.fixture
def tls_server(start_server):
    """A server whose certificate is `certificates/server.pem`."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    command = (
        "mkdir certificates && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
        "-nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.2 -keyout key.pem "
        "-out certificates/server.pem && openssl rehash certificates"
    )
    subprocess.run(command, shell=True, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificates/server.pem", "key.pem")
    return start_server(context)


def reject_when(is_rejected, response=None):
    response = response or build_failure(400, "Bad request")
    return lambda request: response if is_rejected(request) else respond_correctly(request)


def get_passage(request):
    return request["messages"][-1]["content"]


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("rejected", [["temperature"], ["top_k", "min_p", "response_format"]])
def test_sample_finds_and_remembers_unnamed_rejected_settings(sample, chat, rejected, concurrency):
    chat.respond = reject_when(
        lambda request: request.keys() & rejected, build_failure(422, "Invalid")
    )
    model = ChatModel("m", chat.url)
    report = sample(DOCUMENTS, model=model, n=2, concurrency=concurrency)
    assert (report.replies, report.rejected_settings) == (40, sorted(rejected))
    chat.requests.clear()
    sample(model=model, n=2)
    [request] = chat.requests
    assert request.keys() >= {"n", "max_tokens", *OPTIONAL_SETTINGS} - {*rejected}


def test_sample_halves_rejected_n(sample, chat):
    chat.respond = reject_when(lambda request: request.get("n", 1) > 2)
    assert sample(n=8).replies == 8
    assert chat.requests[-1].keys() >= {"n", *OPTIONAL_SETTINGS}


def test_sample_drops_top_p_that_conflicts_with_temperature(sample, chat):
    error = build_failure(400, "`temperature` and `top_p` cannot both be specified for this model.")
    chat.respond = reject_when(lambda request: request.keys() >= {"temperature", "top_p"}, error)
    assert sample(temperature=0.5).rejected_settings == ["top_p"]


def test_sample_merges_rejected_system_message(sample, chat):
    chat.respond = reject_when(lambda request: len(request["messages"]) > 1)
    assert sample().rejected_settings == ["system message"]
    assert get_passage(chat.requests[-1]).startswith("You write facts")


@pytest.mark.parametrize(
    "response",
    [
        build_failure(403, "Forbidden"),
        build_failure(400, "The prompt was filtered", "content_filter"),
        build_failure(200, "Flagged", 403),
        (200, {"choices": []}, {}),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, {}),
    ],
)
def test_sample_continues_after_flagged_documents(sample, chat, embedded_store, response):
    flagged = {f"flagged {index}": f"bad {index}" for index in range(12)}
    chat.respond = reject_when(lambda request: "bad" in get_passage(request), response)
    report = sample(flagged | {"good": "Ann likes Bo."})
    assert len(report.failures) + len(report.unusable) == 12
    assert set(read_facts(embedded_store)) == {("Ann", "likes", "Bo")}
    assert chat.requests[-1].keys() >= {*OPTIONAL_SETTINGS}


@pytest.mark.parametrize(
    ("response", "max_request_count"),
    [
        (build_failure(401, "No"), 1),
        (build_failure(200, "No", 401), 1),
        ((400, [{"error": {"code": 400, "message": "API key not valid."}}], {}), 1),
        (build_failure(403, "Forbidden"), 6),
        (build_failure(400, "Your credit balance is too low"), 60),
    ],
)
def test_sample_stops_on_bad_key_or_account(sample, chat, response, max_request_count):
    chat.respond = response
    with pytest.raises(LlmError, match=f"answered {response[0]}"):
        sample(DOCUMENTS)
    assert 1 <= len(chat.requests) <= max_request_count


def test_sample_keeps_choices_beside_filtered_or_failed_ones(sample, chat, embedded_store):
    def respond(request):
        choices = [
            {"message": {"content": extract_triples(request)}},
            {"finish_reason": "content_filter"},
            {"message": {"content": "(Ann, owns, Mill)"}, "finish_reason": "error"},
            None,
        ]
        return 200, {"choices": choices}, {}

    chat.script = [respond]
    report = sample(n=4)
    assert (report.outcomes["graph"], report.outcomes["refused"], report.replies) == (3, 1, 4)
    assert read_fact_property(embedded_store, "marginal") == {("Ann", "likes", "Bo"): 1}


def test_sample_retries_transient_errors_with_status_200(sample, chat):
    retry_headers = {"retry-after-ms": 1}
    chat.script = [
        build_failure(200, "Too many requests", 429, retry_headers),
        (200, {"error": "upstream failed"}, retry_headers),
        (200, build_completion("", finish_reason="error")[1], retry_headers),
    ]
    assert (sample().outcomes["graph"], len(chat.requests)) == (1, 4)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 200, "completion_tokens": 30, "total_tokens": 1000},
        {"total_tokens": 1000},
        {"input_tokens": 200, "output_tokens": 800},
        {"prompt_tokens": 200, "completion_tokens": 30, "reasoning_tokens": 770},
    ],
)
def test_sample_budget_counts_reasoning_tokens(sample, chat, usage):
    chat.respond = lambda request: (200, respond_correctly(request)[1] | {"usage": usage}, {})
    report = sample(DOCUMENTS, budget=3500, concurrency=8)
    assert (len(chat.requests), report.prompt_tokens + report.reply_tokens) == (3, 3000)


def test_sample_budget_counts_billed_failures(sample, chat):
    chat.script = [respond_correctly]
    chat.respond = (200, build_completion("", finish_reason="error")[1], {"retry-after-ms": 1})
    assert sample(DOCUMENTS, budget=900).over_budget
    assert len(chat.requests) == 3


def test_sample_sends_azure_api_version_and_key_header(sample, chat, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"http://{chat.address}/")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    path = "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    sample(base_url=f"http://{chat.address}{path.replace('/chat/completions', '')}")
    sample(base_url=f"http://{chat.address}{path}", n=2)
    assert (chat.paths, chat.headers[0]["api-key"]) == ([path] * 2, KEY)


def test_sample_omits_keys_of_other_providers(sample, chat, monkeypatch):
    for provider in ("ANTHROPIC", "GEMINI", "OPENROUTER", "AZURE_OPENAI", "OPENAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
    assert sample().replies == 1
    assert KEY not in str(chat.headers[0])


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("HTTP_PROXY", "http://"), ("http_proxy", ""), ("ALL_PROXY", "http://")],
)
def test_sample_sends_decoded_login_to_proxy(
    sample, chat, start_server, monkeypatch, variable, scheme
):
    origin = start_server()
    monkeypatch.setenv(variable, f"{scheme}ann:p%40ssword@{chat.address}")
    sample(base_url=origin.url)
    assert (chat.paths, origin.requests) == ([f"{origin.url}/chat/completions"], [])
    assert base64.b64decode(chat.headers[0]["Proxy-Authorization"][6:]) == b"ann:p@ssword"


@pytest.mark.parametrize("no_proxy", ["*", "[::1], 127.0.0.2", "{address}", "127.0.0.0/8"])
def test_sample_honors_no_proxy(sample, chat, start_server, monkeypatch, no_proxy):
    origin = start_server()
    monkeypatch.setenv("HTTP_PROXY", f"http://{chat.address}")
    monkeypatch.setenv("NO_PROXY", no_proxy.format(address=origin.address))
    sample(base_url=origin.url)
    assert (len(origin.requests), chat.requests) == (1, [])


def test_sample_tunnel_separates_credentials(sample, chat, tls_server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://ann:hunter2@{chat.address}")
    monkeypatch.setenv("SSL_CERT_FILE", "certificates/server.pem")
    sample(model=ChatModel("m", tls_server.url, api_key=KEY))
    [proxy_headers], [origin_headers] = chat.headers, tls_server.headers
    assert ("Proxy-Authorization" in proxy_headers, KEY in str(proxy_headers)) == (True, False)
    assert ("Proxy-Authorization" in origin_headers, KEY in str(origin_headers)) == (False, True)


@pytest.mark.parametrize(
    ("proxy", "scheme", "cause"),
    [
        ("http://ann:hunter2@{}", "https", "user name and password"),
        ("http://ann:hunter2@{}", "http", "user name and password"),
        ("ftp://ann:hunter2@{}", "http", "ALL_PROXY must be like"),
        ("http://ann:hunter2/x@{}", "http", "percent-encoded"),
    ],
)
def test_sample_proxy_error_hides_password(
    sample, chat, start_server, monkeypatch, proxy, scheme, cause
):
    monkeypatch.setenv("ALL_PROXY", proxy.format(chat.address))
    chat.script = [build_failure(407, "hunter2 is wrong")]
    with pytest.raises(LlmError, match=cause) as error:
        sample(base_url=f"{scheme}://{start_server().address}/v1")
    assert "hunter2" not in str(error.value)


def test_sample_untrusted_certificate_names_remedy(sample, tls_server):
    with pytest.raises(LlmError, match=r"cannot verify the certificate.*SSL_CERT_FILE"):
        sample(base_url=tls_server.url)


@pytest.mark.parametrize("variable", ["SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_sample_trusts_private_certificate(sample, tls_server, monkeypatch, variable):
    path = "certificates" if variable.endswith("DIR") else "certificates/server.pem"
    monkeypatch.setenv(variable, path)
    assert sample(base_url=tls_server.url).replies == 1


def test_sample_names_missing_certificate_file(sample, tls_server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    with pytest.raises(LlmError, match=r"SSL_CERT_FILE=absent\.pem"):
        sample(base_url=tls_server.url)


def test_replay_treats_error_finish_reason_as_cut_off(embedded_store):
    record = {"prompt": "p", "reply": json.dumps([["a", "r", "b"]]), "finish_reason": "error"}
    assert embedded_store.replay([record]).outcomes["cut_off"] == 1


def test_sample_logs_retries_rejections_and_budget_without_secrets(
    embedded_store, chat, start_server, monkeypatch, caplog
):
    monkeypatch.setenv("HTTP_PROXY", f"http://ann:hunter2@{chat.address}")
    server_text = f"{KEY} hunter2 Confidential"
    chat.script = [
        build_failure(503, server_text, headers={"retry-after-ms": 1}),
        build_failure(400, f"top_k {server_text}"),
    ]
    model = ChatModel("m", start_server().url, api_key=KEY)
    with caplog.at_level(logging.DEBUG, "kgstore"):
        report = embedded_store.sample(prompt="Confidential likes Bo.", model=model, budget=400)
    assert (report.replies, "Proxy-Authorization" in chat.headers[0]) == (1, True)
    log = "\n".join(
        record.getMessage() for record in caplog.records if record.levelno == logging.INFO
    )
    for expected in ("retry 1 of 5", "resending it with no top_k", "spent 320 of 400 tokens"):
        assert expected in log
    for secret in (KEY, "hunter2", "Confidential"):
        assert secret not in caplog.text
