"""A store in a service, a shell or a notebook."""

import os
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from html import unescape

import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

from kgstore import InputError
from kgstore.cli import main
from tests.support.helpers import ROOT, generate_families

MISSING = ("father3", "spouse", "mother3")
FAST_TRAINING = {"dim": 8, "minutes": 0.05}
HTML_TITLE = '</script><img src=x onerror="document.title=1">'


@pytest.fixture
def trained(store):
    store.add(
        [fact for fact in generate_families(12) if fact != MISSING], titles={"mother3": HTML_TITLE}
    )
    store.train(**FAST_TRAINING)
    store.infer(top=3)
    return store


def test_predict_uses_one_model_during_retraining(backend, trained):
    stop = threading.Event()
    with backend.open(read_only=True) as reader, ThreadPoolExecutor(8) as pool:
        reader.warm_up()

        def read_predictions():
            return tuple((row.object, row.probability) for row in reader.predict(*MISSING[:2]))

        def collect_predictions():
            seen = {read_predictions()}
            while not stop.wait(0.1):
                seen.add(read_predictions())
            return seen | {read_predictions()}

        old, watchers = read_predictions(), [pool.submit(collect_predictions) for _ in range(8)]
        try:
            assert trained.train(**FAST_TRAINING, if_stale=True).skipped
            trained.train(**FAST_TRAINING, seed=1)
        finally:
            stop.set()
        assert [watcher.result() for watcher in watchers] == [{old, read_predictions()}] * 8
        assert old != read_predictions()
        with pytest.raises(InputError, match="read-only"):
            reader.restore("any")

    suggested = trained.cypher(
        (ROOT / "cypher/suggest.cypher").read_text(),
        {"subject": "father3", "relation": None, "top": 1},
    )
    assert suggested[0]["object"] == "mother3"
    assert "v2 is up to date" in backend.run("train", "--if-stale").stdout
    trained.add([MISSING])
    assert backend.run_json("train", "--if-stale", "--dim=8", "--minutes=0.05")["version"] == 3


@pytest.mark.parametrize("backend", ["embedded"], indirect=True)
def test_documented_service_returns_predictions(backend, trained, monkeypatch):
    monkeypatch.setenv("KGSTORE_STORE", str(backend.path))
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/service.md").read_text(), re.DOTALL)
    exec(code, module := {})
    with TestClient(module["app"]) as client:
        response = client.get("/missing", params={"subject": "father3", "relation": "spouse"})
        assert response.json()[0]["object"] == "mother3"
        unknown = client.get("/missing", params={"subject": "father33", "relation": "spouse"})
        assert (unknown.status_code, "did you mean" in unknown.text) == (404, True)


@pytest.mark.parametrize("backend", ["embedded"], indirect=True)
def test_draw_escapes_html_in_chromium(backend, trained, tmp_path):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("KGSTORE_TEST_NEEDS_SERVERS") else pytest.skip)(
            "no Chromium"
        )
    drawn = backend.run_json("draw", *MISSING)
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
    flags += [f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = [chromium, *flags, "--dump-dom", (tmp_path / "graph.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert unescape(re.search("<h1>(.*)</h1>", page)[1]) == f"father3 [spouse] {HTML_TITLE}"
    assert not re.search("<img|<script|https?:", page)
    assert (page.count('class="edge"'), page.count('class="edge predicted"')) == (
        drawn["edges"] - 1,
        1,
    )
    assert drawn["edges"] > 1


def test_draw_keeps_most_probable_edges(store, tmp_path):
    store.add(
        [("a", "r", "b", 0.2), ("c", "r", "a", 1), ("b", "r", "d", 0.9), ("b", "s", "a", 0.5)]
    )

    def draw_edges(*names, **options):
        store.draw(*names, **options)
        page = (tmp_path / "graph.html").read_text()
        return re.findall(r'<title>(\w) \[(\w)\] (\w): [^>]*><path[^>]*opacity="([\d.]+)', page)

    assert draw_edges("A", top=2) == [("c", "r", "a", "1.00"), ("b", "s", "a", "0.57")]
    assert [len(draw_edges("a", depth=depth)) for depth in (1, 2)] == [3, 4]
    query = "MATCH p = (:KgEntity {name: 'a'})-[:FACT]->(:KgEntity) RETURN p"
    assert [edge[:3] for edge in draw_edges(query=query)] == [("a", "r", "b")]


def test_repr_html_renders_escaped_table(embedded, embedded_store):
    embedded_store.add(
        [("Austria", "borders", "<b>", 0.25), ("Australia", "lies in", "Oceania", 1)]
    )
    assert "<td>&lt;b&gt;</td><td>0.25</td>" in embedded_store.complete("Austria")._repr_html_()
    assert "<th>facts</th>" in embedded_store.status()._repr_html_()


def test_shell_completion_lists_stored_names(embedded, embedded_store):
    embedded_store.add([("Austria", "borders", "Italy"), ("Australia", "lies in", "Oceania")])

    def list_completions(*words):
        line = " ".join(["kgstore", *embedded.flags, *words])
        shell = {
            "_KGSTORE_COMPLETE": "bash_complete",
            "COMP_WORDS": line,
            "COMP_CWORD": str(len(words) + 2),
        }
        return CliRunner().invoke(main, prog_name="kgstore", env=shell).stdout.splitlines()

    assert list_completions("complete", "Austr") == ["plain,Australia", "plain,Austria"]
    assert list_completions("predict", "Austria", "b") == ["plain,borders"]
