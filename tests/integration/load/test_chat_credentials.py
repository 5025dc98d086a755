"""Which server gets which key, and SOCKS proxies. No request leaves the loopback interface."""

import os
import select
import socket
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import httpx
import pytest

from kgstore.errors import LlmError
from tests.support.chat_server import build_completion

KEY_PREFIXES = ("OPENAI", "AZURE_OPENAI", "GEMINI", "ANTHROPIC", "OPENROUTER")
AZURE_URL = "https://team.openai.azure.com"


@pytest.fixture(autouse=True)
def set_keys(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for prefix in KEY_PREFIXES:
        monkeypatch.setenv(f"{prefix}_API_KEY", f"key-{prefix}")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", AZURE_URL)


def sample_note(store, base_url):
    return store.sample({"note": "Ann likes Bo."}, model="m", base_url=base_url, n=1)


@pytest.mark.parametrize(
    ("base_url", "expected"),
    [
        (None, {"OPENAI"}),
        (f"{AZURE_URL}/openai/v1", {"AZURE_OPENAI"}),
        (f"{AZURE_URL}/openai/deployments/m?api-version=1", {"AZURE_OPENAI"}),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", {"GEMINI"}),
        ("https://API.anthropic.com:443/v1", {"ANTHROPIC"}),
        ("https://openrouter.ai/api/v1", {"OPENROUTER"}),
        ("https://other.openai.azure.com/openai/v1", set()),
        ("http://api.anthropic.com/v1", set()),
        ("https://api.openai.com.example/v1", set()),
        ("http://localhost:11434/v1", set()),
    ],
)
def test_sample_sends_a_key_only_to_its_provider(embedded_store, monkeypatch, base_url, expected):
    requests = []

    def handle_request(request):
        requests.append(request)
        return httpx.Response(200, json=build_completion("(Ann, likes, Bo)")[1])

    client = httpx.Client(transport=httpx.MockTransport(handle_request), trust_env=False)
    monkeypatch.setattr("kgstore.llm.transport.create_client", lambda url, proxy: client)
    sample_note(embedded_store, base_url)
    [request] = requests
    sent = f"{request.url} {request.headers.raw} {request.content}"
    assert {prefix for prefix in KEY_PREFIXES if f"key-{prefix}" in sent} == expected


class SocksHandler(StreamRequestHandler):
    """A SOCKS 5 proxy with a login, which connects every request to the mock chat server."""

    def read_field(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def handle(self):
        if self.rfile.read(1) != b"\5" or self.server.is_http:
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            self.rfile.read()
            return
        self.read_field()
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        is_accepted = (self.read_field(), self.read_field()) == (b"ann", b"p@ssword")
        self.wfile.write(b"\1\0" if is_accepted else b"\1\1")
        if is_accepted:
            self.rfile.read(4)
            self.server.hosts.append(self.read_field().decode())
            self.rfile.read(2)
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(self.server.origin_address) as origin:
                peers = {origin: self.connection, self.connection: origin}
                while ready := select.select(list(peers), [], [], 5)[0]:
                    if not (data := ready[0].recv(2**16)):
                        break
                    peers[ready[0]].sendall(data)


@pytest.fixture
def socks(chat):
    with ThreadingTCPServer(("127.0.0.1", 0), SocksHandler) as server:
        server.daemon_threads, server.is_http = True, False
        server.hosts, server.origin_address = [], chat.server_address
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_sample_connects_through_a_socks_proxy(embedded_store, socks, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://ann:p%40ssword@{socks.address}")
    assert sample_note(embedded_store, "http://llm.invalid/v1").replies == 1
    assert socks.hosts == ["llm.invalid"]


@pytest.mark.parametrize("is_http", [False, True])
def test_sample_names_a_failing_socks_proxy_without_its_password(
    embedded_store, socks, monkeypatch, is_http
):
    socks.is_http = is_http
    monkeypatch.setenv("ALL_PROXY", f"socks5://ann:hunter2@{socks.address}")
    with pytest.raises(LlmError, match="through the proxy socks5://127") as error:
        sample_note(embedded_store, "http://llm.invalid/v1")
    assert "hunter2" not in str(error.value)
