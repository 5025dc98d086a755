"""Markdown helpers for the generated references."""

from collections.abc import Iterable, Sequence

GENERATED_NOTICE = "<!-- Generated from the code by `poe docs`. Do not edit. -->"


def render_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [_render_row(headers), "|" + "---|" * len(headers), *map(_render_row, rows)]
    return "\n".join(lines)


def render_code(text: str, language: str = "text") -> str:
    return f"```{language}\n{text}\n```"


def join_blocks(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
