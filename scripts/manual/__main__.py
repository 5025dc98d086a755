"""Regenerate the manual: python -m scripts.manual [PAGE...]."""

import sys
import tempfile
from pathlib import Path

from scripts.manual.api_reference import render_api_reference
from scripts.manual.cli_reference import render_cli_reference
from scripts.manual.examples import PAGES, ROOT, create_demo_store, run_page


def main(pages: list[Path]) -> None:
    (ROOT / "docs" / "commands.md").write_text(render_cli_reference(), "utf-8")
    (ROOT / "docs" / "api.md").write_text(render_api_reference(), "utf-8")
    with tempfile.TemporaryDirectory() as demo_directory:
        demo_store = create_demo_store(Path(demo_directory))
        for page in pages:
            with tempfile.TemporaryDirectory() as directory:
                text = run_page(page.read_text("utf-8"), Path(directory), demo_store)
            page.write_text(text, "utf-8")


if __name__ == "__main__":
    main([Path(argument).resolve() for argument in sys.argv[1:]] or PAGES)
