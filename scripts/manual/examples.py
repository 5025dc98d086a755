"""Running the code blocks of a page, and inserting the output of its commands.

| Block | Effect |
|---|---|
| Any language, with `title="NAME"` | Is written to that file |
| `console` | Each `$ kgstore` line runs, and is followed by its whole output |
| `console learned` | The same, for output whose numbers depend on the CPU's arithmetic |
| `python` | Is executed |
"""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner

from kgstore.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DEMO_STORE_NAME = ".kgstore-demo"
CODE_BLOCK = re.compile(
    r'^```(?P<language>\w+)(?P<learned> learned)?(?: title="(?P<title>.+?)")?\n(?P<body>.*?)^```',
    re.MULTILINE | re.DOTALL,
)
PROMPT = "$ kgstore "


def create_demo_store(directory: Path) -> Path:
    with chdir(directory):
        run_command("demo")
    return directory / DEMO_STORE_NAME


def run_page(text: str, directory: Path, demo_store: Path) -> str:
    """Run a page's blocks in order, in an empty `directory`, and return it with their output.

    The directory looks like a clone in which `kgstore demo` has run.
    """
    shutil.copytree(demo_store, directory / DEMO_STORE_NAME)
    shutil.copytree(ROOT / "kgstore" / "example", directory / "kgstore" / "example")
    with chdir(directory):
        return CODE_BLOCK.sub(_run_block, text)


def run_command(arguments: str) -> str:
    """Return a command's standard output, with paths relative to the working directory."""
    result = CliRunner().invoke(main, shlex.split(arguments), catch_exceptions=False)
    if result.exit_code != 0:
        raise RuntimeError(f"kgstore {arguments} exited with {result.exit_code}: {result.output}")
    return result.stdout.replace(f"{Path.cwd()}/", "")


def _run_block(block: re.Match[str]) -> str:
    if block["title"]:
        path = Path(block["title"])
        path.parent.mkdir(exist_ok=True)
        path.write_text(block["body"], "utf-8")
    elif block["language"] == "python":
        exec(block["body"], {})
    elif block["language"] == "console":
        commands = [line for line in block["body"].splitlines() if line.startswith(PROMPT)]
        transcript = "".join(
            f"{line}\n{run_command(line.removeprefix(PROMPT))}" for line in commands
        )
        return f"```console{block['learned'] or ''}\n{transcript}```"
    return block[0]
