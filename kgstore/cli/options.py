"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from kgstore.errors import InputError

type OptionDecorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_MAX_QUOTED_LENGTH = 100

source_option = click.option(
    "--source",
    metavar="NAME",
    help="Load all the files as one source with this name, replacing any that has it.",
)
reverse_option = click.option(
    "--reverse", is_flag=True, help="Treat SUBJECT as the object, and list subjects."
)
closed_world_option = click.option(
    "--closed-world", is_flag=True, help="Learn types with untyped entities as negative examples."
)
shots_option = click.option(
    "--shots",
    type=float,
    metavar="K",
    help="Learn types from K entities of each type or, if K < 1, from that fraction of them.",
)
file_format_option = click.option(
    "--format",
    metavar="SUFFIX",
    help="The file format, such as csv. It overrides the file's suffix, and applies to - too.",
)
database_option = click.option(
    "--database", metavar="NAME", help="The database on the Neo4j server at URL."
)
minutes_option = click.option(
    "--minutes", type=float, metavar="M", help="The approximate time budget, on two cores."
)
seed_option = click.option(
    "--seed", default=0, show_default=True, metavar="N", help="The random seed."
)


def add_top_option(
    default: int | None, help: str = "The maximum number of rows."
) -> OptionDecorator:
    """Return a decorator that adds `--top`."""
    return click.option(
        "--top", type=click.IntRange(1), default=default, show_default=True, metavar="K", help=help
    )


def add_mapping_option(
    flag: str, name: str, metavar: str, example: str, help: str, *, allow_empty: bool = False
) -> OptionDecorator:
    """Return a decorator that adds a repeatable `KEY=VALUE` option, whose value is a dict."""

    def parse_pairs(
        _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
    ) -> dict[str, str]:
        mapping = {}
        for pair in pairs:
            key, separator, value = pair.partition("=")
            if not (key and separator and (value or allow_empty)):
                raise click.BadParameter(f"expected {metavar}, such as {example}, got {pair!r}")
            mapping[key] = value
        return mapping

    return click.option(flag, name, multiple=True, callback=parse_pairs, metavar=metavar, help=help)


def add_reading_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of every command that reads a table."""
    options = (
        file_format_option,
        click.option(
            "--encoding",
            metavar="NAME",
            help="The encoding of text that is not UTF-8, such as cp1252.",
        ),
        add_mapping_option(
            "--column",
            "columns",
            "ROLE=HEADER",
            "subject=Drug",
            "The header of the column that has a role, such as subject=Drug. With an empty "
            "HEADER, no column is read for that role. Repeatable.",
            allow_empty=True,
        ),
        click.option("--sheet", metavar="NAME", help="The sheet to read from a workbook."),
        click.option(
            "--header/--no-header",
            default=None,
            help="Whether a table's first row is a header.  [default: inferred]",
        ),
    )
    for option in reversed(options):
        function = option(function)
    return function


def _parse_query_parameters(
    _: click.Context, __: click.Parameter, assignments: tuple[str, ...]
) -> dict[str, Any]:
    """Parse `NAME=TEXT` and `NAME:=JSON` assignments."""
    import json

    from kgstore.formats.json_depth import check_json_depth

    parameters = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise click.BadParameter(f"expected NAME=TEXT or NAME:=JSON, got {assignment!r}")
        if not name.endswith(":"):
            parameters[name] = value
            continue
        try:
            check_json_depth(value)
            parameters[name.removesuffix(":")] = json.loads(value)
        except (InputError, ValueError) as error:
            message = f"{value[:_MAX_QUOTED_LENGTH]!r} is not JSON ({error})"
            raise click.BadParameter(message) from error
    return parameters


parameters_option = click.option(
    "--param",
    "parameters",
    multiple=True,
    callback=_parse_query_parameters,
    metavar="NAME=TEXT",
    help="The value of $NAME in the query. For a number or a list, write NAME:=JSON. Repeatable.",
)
