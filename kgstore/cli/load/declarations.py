"""The `merge` and `schema` commands, which declare what names and relations mean."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.options import add_top_option
from kgstore.cli.output import append_title, escape_controls, print_line, print_list, print_table
from kgstore.cli.reports import print_fact_changes, print_single_valued_conflicts

if TYPE_CHECKING:
    from kgstore.records import Declared, Duplicate, Merged
    from kgstore.store import Store


def _print_duplicates(pairs: list[Duplicate]) -> None:
    rows = []
    for pair in pairs:
        names = append_title(pair.keep, pair.keep_title), append_title(pair.other, pair.other_title)
        rows.append([pair.kind, *names, pair.score, pair.spelling, pair.shared_facts])
    print_table(["kind", "keep", "other", "score", "spelling", "shared facts"], rows)


def _print_merge_result(result: Merged | list[Duplicate]) -> None:
    if isinstance(result, list):
        _print_duplicates(result)
        return
    print_line(f"Merged {', '.join(result.others)} into the {result.kind} {result.keep}.")
    print_fact_changes(result.facts)
    print_line(f"To undo it: kgstore forget {shlex.quote(result.sources[0].name)}")


@register_command("merge", _print_merge_result)
@add_argument(
    "names",
    "The name to keep, followed by the names that become its aliases.",
    nargs=-1,
    metavar="[KEEP OTHER...]",
)
@click.option("--relations", is_flag=True, help="Merge relations rather than entities.")
@click.option("--source", metavar="NAME", help="The source name by which to forget this merge.")
@click.option("--suggest", is_flag=True, help="List likely duplicates, and change nothing.")
@add_top_option(20, "The maximum number of duplicates that --suggest lists.")
def run_merge(store: Store, names: tuple[str, ...], **options: Any) -> Any:
    """Make names aliases of one entity or relation.

    The merge applies to present and future facts.
    """
    return store.merge(*names, **options)


def _print_schema(declared: Declared) -> None:
    if click.get_current_context().params["file"] is None:
        toml = escape_controls(declared.toml, keep="\n\t").rstrip()
        click.echo(toml if declared.relations else "# No relations.")
        return
    print_line(f"The schema has {len(declared.relations):,} relations.")
    print_fact_changes(declared.facts)
    print_list("Relations that no source has yet", declared.unused)
    print_single_valued_conflicts(declared.rivals)


@register_command("schema", _print_schema)
@add_argument("file", "A TOML schema. Without it, the stored schema is printed.", required=False)
@click.option(
    "--suggest", is_flag=True, help="Print a schema inferred from the facts, and change nothing."
)
def run_schema(store: Store, file: str | None, suggest: bool) -> Declared:
    """Replace the schema with a TOML file, or print it."""
    return store.schema(file, suggest=suggest)
