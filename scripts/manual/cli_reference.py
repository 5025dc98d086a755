"""The command-line reference, rendered from the Click commands."""

import inspect
from collections.abc import Iterator

import click

from kgstore.cli import main
from kgstore.cli.base import COMMAND_GROUPS
from scripts.manual.markdown import GENERATED_NOTICE, join_blocks, render_code, render_table

INTRODUCTION = """Each command prints a table, or one JSON document if `--json` follows it. \
Progress and errors go to standard error. Control characters are escaped, in tables and in JSON. \
The exit status is 0 on success, 1 on failure, and 2 for invalid arguments. \
[Storage](storage.md#choosing-a-store) explains how the store is chosen."""


def render_cli_reference() -> str:
    root = click.Context(main, info_name="kgstore")
    index_rows = [
        (heading, ", ".join(f"[`{name}`](#{name})" for name in names))
        for heading, names in COMMAND_GROUPS.items()
    ]
    blocks = ["# Command-line reference", GENERATED_NOTICE, INTRODUCTION]
    blocks += [render_table(["Group", "Commands"], index_rows), *_render_usage(root)]
    for heading, names in COMMAND_GROUPS.items():
        blocks.append(f"## {heading} commands")
        for name in names:
            command = main.commands[name]
            blocks += [f"### {name}", inspect.cleandoc(command.help or "")]
            blocks += _render_usage(click.Context(command, root, name))
    return join_blocks(blocks)


def _render_usage(context: click.Context) -> Iterator[str]:
    """Yield a command's synopsis, and the table of its arguments and options."""
    pieces = context.command.collect_usage_pieces(context)
    yield render_code(" ".join([context.command_path, *pieces]))
    rows = []
    for parameter in context.command.params:
        if isinstance(parameter, click.Argument):
            rows.append((f"`{parameter.human_readable_name}`", parameter.help or ""))
        elif parameter.name != "as_json" and (record := parameter.get_help_record(context)):
            rows.append((f"`{record[0]}`", record[1]))
    if rows:
        yield render_table(["Parameter", "Meaning"], rows)
