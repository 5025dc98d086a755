import json
import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kgstore import Store
from kgstore.cli import main
from kgstore.cli.base import COMMAND_GROUPS
from tests.support.helpers import write_file


@pytest.mark.parametrize("name", main.commands)
def test_command_has_help_json_and_store_method(name):
    assert main.commands[name].help
    assert "--json" in CliRunner().invoke(main, [name, "--help"]).output
    assert callable(getattr(Store, "add" if name == "import" else name))


@pytest.mark.parametrize(
    "command", [main, *main.commands.values()], ids=lambda command: command.name
)
def test_command_parameters_have_help(command):
    assert command.params
    assert [parameter.name for parameter in command.params if not parameter.help] == []


def test_help_lists_every_command_under_its_group():
    output = CliRunner().invoke(main, ["--help"]).output
    assert sorted(name for names in COMMAND_GROUPS.values() for name in names) == sorted(
        main.commands
    )
    for heading, names in COMMAND_GROUPS.items():
        section = output.split(f"\n{heading}:\n")[1].split("\n\n")[0]
        assert re.findall(r"^  (\w+)", section, re.MULTILINE) == list(names)


def test_verbose_logs_to_stderr_for_one_command(embedded):
    path = write_file("a.tsv", "a\tr\tconfidential\n")
    result = embedded.run("--verbose", "import", path, "--json")
    assert json.loads(result.stdout)["facts"]["added"] == 1
    assert " DEBUG kgstore." in result.stderr
    assert "confidential" not in result.stderr
    assert embedded.run("sources").stderr == ""


def test_verbose_escapes_controls_and_hides_credentials(embedded, monkeypatch):
    def log_url(store):
        logging.getLogger("kgstore.test").info("\x1b[2J at %s", "bolt://user:s3c@ret@host/db")
        logging.getLogger("neo4j").debug("driver message")
        return []

    monkeypatch.setattr(Store, "sources", log_url)
    log = embedded.run("-v", "sources").stderr
    assert "INFO kgstore.test: \\x1b[2J at bolt://host/db\n" in log
    assert "driver message" not in log


def test_verbose_omits_secrets_of_variables(embedded, chat, monkeypatch):
    for name in ("OPENAI_API_KEY", "NEO4J_PASSWORD"):
        monkeypatch.setenv(name, "s3cret")
    options = ["--prompt", "Say it.", "--model", "m", "-n", 1, "--retries", 0]
    log = embedded.run("-v", "sample", *options, "--base-url", chat.url).stderr
    assert " DEBUG kgstore." in log
    assert "s3cret" not in log


def test_help_loads_no_heavy_library():
    script = (
        "import sys, kgstore.cli; print(sys.modules.keys() & {'numpy', 'ladybug', 'neo4j', 'rich'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_output_escapes_control_characters(embedded):
    embedded.run_json("import", write_file("a.tsv", "a\tr\t\x1b[2Jb\n"))
    assert "\\x1b[2Jb" in embedded.run("complete", "a").stdout
    assert embedded.run_json("complete", "a")[0]["object"] == "\x1b[2Jb"


def test_demo_uses_separate_store_and_suggests_valid_commands(monkeypatch):
    monkeypatch.setenv("NEO4J_URI", "bolt://127.0.0.1:1")
    output = CliRunner().invoke(main, ["demo"], catch_exceptions=False).output
    assert not Path(".kgstore").exists()
    assert "marginal  probability" in output
    suggested = output.split("Try next\n")[1].splitlines()
    assert len(suggested) >= 3
    for line in suggested:
        words = line.split()
        result = CliRunner().invoke(main, [*words[words.index("--store") :], "--json"])
        assert json.loads(result.stdout), line


def test_demo_calibrates_and_predicts(backend):
    demo = backend.run_json("demo")
    [curve] = demo["calibrated"]["curves"]
    assert curve["after"]["brier"] < curve["before"]["brier"]
    assert {row["basis"] for row in demo["completion"]} == {"calibrated"}
    suspect = demo["audited"]["suspects"][0]
    assert (suspect["kind"], suspect["probability"] > 0.5 > suspect["plausibility"]) == (
        "contradiction",
        True,
    )
    assert demo["predictions"][0]["object"] == "euro"


def test_demo_rejects_store_with_other_data(embedded, embedded_store):
    embedded_store.add([("a", "r", "b")])
    assert "holds other data" in embedded.run_failing("demo")
    assert embedded_store.status().facts == 1
