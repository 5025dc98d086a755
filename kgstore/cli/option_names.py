"""Showing the parameters that an error message names as command-line options."""

import shlex
from collections.abc import Iterator, Mapping

import click

from kgstore.parameters import format_keyword_argument


def format_option(context: click.Context, name: str, value: object) -> str:
    """Format the keyword argument `name` as its option, with `value` unless that is `...`."""
    option = next((option for option in _list_options(context) if option.name == name), None)
    if option is None:
        return format_keyword_argument(name, value)
    flag = max(option.opts, key=len)
    if option.is_flag and value is False:
        return option.secondary_opts[0] if option.secondary_opts else f"no {flag}"
    if option.is_flag or value is ...:
        return flag
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {shlex.quote(f'{key}={item}')}" for key, item in value.items())
    return f"{flag} {shlex.quote(str(value))}"


def _list_options(context: click.Context) -> Iterator[click.Option]:
    """Yield the running command's options, then the global ones, then those of other commands."""
    group = context.find_root().command
    assert isinstance(group, click.Group)
    for command in (context.command, group, *group.commands.values()):
        yield from (option for option in command.params if isinstance(option, click.Option))
