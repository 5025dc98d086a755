"""An OpenAI-compatible server on loopback, whose behaviour request test sets."""

import json
import re
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def extract_triples(request):
    """Return as JSON the facts of the sentences of the form `A likes B`."""
    pairs = re.findall(r"(\w+) likes (\w+)", request["messages"][-1]["content"])
    return json.dumps({"triples": [[subject, "likes", object_] for subject, object_ in pairs]})


def build_completion(*messages, finish_reason="stop"):
    """Build the status, body and headers of a successful response."""
    choices = [
        {
            "message": message if isinstance(message, dict) else {"content": message},
            "finish_reason": finish_reason,
        }
        for message in messages
    ]
    usage = {"prompt_tokens": 300, "completion_tokens": 20 * len(choices)}
    return 200, {"choices": choices, "usage": usage}, {}


def build_failure(status, message, code=None, headers=None):
    """Build the status, body and headers of an error response."""
    return status, {"error": {"message": message, "code": code}}, headers or {}


def respond_correctly(request):
    """Respond with as many correct replies as `request` asks for."""
    return build_completion(*[extract_triples(request)] * request.get("n", 1))


class ChatServer(ThreadingHTTPServer):
    """Records requests, and answers from `script` until it is empty and then with `respond`."""

    request_queue_size = 128

    def __init__(self, host="127.0.0.1", ssl_context=None):
        super().__init__((host, 0), _Handler)
        if ssl_context:
            self.socket = ssl_context.wrap_socket(self.socket, server_side=True)
        self.address = f"{host}:{self.server_port}"
        self.url = f"{'https' if ssl_context else 'http'}://{self.address}/v1"
        self.paths, self.headers = [], []
        self.requests, self.keys, self.script, self.respond = [], [], [], respond_correctly
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stall_response(self, request):
        """Delay the response until `released` is set."""
        self.released.wait(30)
        return respond_correctly(request)

    def pop_passages(self):
        """Return the sorted passages of the recorded requests, and clear those requests."""
        requests, self.requests = self.requests, []
        return sorted(
            request["messages"][-1]["content"].split("Passage:\n")[-1] for request in requests
        )

    def handle_error(self, request, address):
        """Ignore the broken pipes of clients that time out or are killed."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.paths.append(self.path)
        self.server.headers.append(self.headers)
        self.server.keys.append(self.headers["Authorization"])
        step = self.server.script.pop(0) if self.server.script else self.server.respond
        status, body, headers = step(request) if callable(step) else step
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_CONNECT(self):
        """Act as a proxy: tunnel to the loopback address, or give the scripted status."""
        self.server.paths.append(self.path)
        self.server.headers.append(self.headers)
        status = self.server.script.pop(0)[0] if self.server.script else 200
        self.send_response(status)
        self.end_headers()
        self.wfile.flush()
        self.close_connection = True
        if status == 200:
            host, port = self.path.split(":")
            with socket.create_connection((host, int(port))) as origin:
                peers = {origin: self.connection, self.connection: origin}
                while ready := select.select(list(peers), [], [], 5)[0]:
                    if not (data := ready[0].recv(2**16)):
                        break
                    peers[ready[0]].sendall(data)

    def log_message(self, *arguments):
        pass
