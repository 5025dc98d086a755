"""The throughput of `sample` relative to a server's own, and how `replay` scales."""

import asyncio
import json
import random
import tempfile
import threading
import time
from pathlib import Path

from common import (
    create_parser,
    format_numbers,
    print_header,
    print_row,
    run_kgstore,
    write_records,
)

LATENCY_SECONDS, CONCURRENCY, REPLIES_PER_PROMPT = 0.2, 64, 5


class MockServer(threading.Thread):
    """A chat server that returns one reply to each request, after a fixed latency."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.loop = asyncio.new_event_loop()
        self.request_times: list[float] = []
        listening = asyncio.start_server(self.handle_connection, "127.0.0.1", 0)
        server = self.loop.run_until_complete(listening)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        self.start()

    def run(self) -> None:
        self.loop.run_forever()

    async def handle_connection(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        while await reader.read(1):
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            body_size = int(headers.split(b"content-length:")[1].split()[0])
            request = json.loads(await reader.readexactly(body_size))
            subject = request["messages"][-1]["content"].split()[-1]
            self.request_times.append(time.perf_counter())
            await asyncio.sleep(LATENCY_SECONDS)
            facts = [[subject, "likes", f"thing {random.randrange(4)}"] for _ in range(3)]
            body = json.dumps({"choices": [{"message": {"content": json.dumps(facts)}}]}).encode()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def measure_sample(directory: Path, graph_option: list[str], reply_count: int) -> None:
    server = MockServer()
    documents = [
        {"id": f"{reply_count}-{index}", "text": f"About p{reply_count}-{index}"}
        for index in range(reply_count // REPLIES_PER_PROMPT)
    ]
    path = write_records(directory / "documents.jsonl", documents)
    store_options = ["--store", directory / str(reply_count), *graph_option]
    options = ["--model", "m", "--base-url", server.url, "--concurrency", CONCURRENCY]
    run = run_kgstore(*store_options, "sample", path, *options)
    assert run.result["replies"] == reply_count
    ideal_seconds = reply_count * LATENCY_SECONDS / CONCURRENCY
    request_seconds = server.request_times[-1] - server.request_times[0] + LATENCY_SECONDS
    efficiencies = [ideal_seconds / request_seconds, ideal_seconds / run.seconds]
    print_row(f"{reply_count:,}", f"{ideal_seconds:.0f}", *format_numbers(efficiencies, ".1%"))


def measure_replay(directory: Path, reply_count: int, replies_per_prompt: int) -> float:
    generator, prompt_count = random.Random(0), max(1, reply_count // replies_per_prompt)
    records = []
    for index in range(reply_count):
        facts = [
            ["all", "agree on", "this"],
            [f"s{index // 10}", "r", f"o{generator.randrange(5)}"],
        ]
        records.append({"prompt": f"prompt {index % prompt_count}", "reply": json.dumps(facts)})
    path = write_records(directory / "replies.jsonl", records)
    store = directory / f"{reply_count}-{prompt_count}"
    return run_kgstore("--store", store, "replay", path).seconds


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--graph", help="an empty Neo4j store for `sample`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        print_header("Replies", "Ideal, s", "Rate during requests", "Rate of the whole command")
        for reply_count in (1600, 9600):
            measure_sample(
                directory, ["--graph", options.graph] if options.graph else [], reply_count
            )
        print_header("`replay`, one fact in every reply", "10,000, s", "100,000, s")
        variants = {"One prompt": 100_000, "Ten replies to a prompt": 10, "One to a prompt": 1}
        for label, per_prompt in variants.items():
            seconds = [measure_replay(directory, count, per_prompt) for count in (10_000, 100_000)]
            print_row(label, *format_numbers(seconds, ".1f"))
        paths = sorted((options.data / "lm-kbc-2026").glob("samples-*.jsonl.gz"))
        run = run_kgstore("--store", directory / "kbc", "replay", *paths)
        print(f"\nlm-kbc-2026: {run.seconds:.1f} s")


if __name__ == "__main__":
    main()
