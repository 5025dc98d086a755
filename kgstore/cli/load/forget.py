"""The `forget` command."""

from typing import TYPE_CHECKING

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.output import print_line
from kgstore.cli.reports import print_fact_changes

if TYPE_CHECKING:
    from kgstore.records import Forgotten
    from kgstore.store import Store


def _print_forgotten(forgotten: Forgotten) -> None:
    if forgotten.source:
        print_line(f"Forgot {forgotten.source.name}.")
        print_fact_changes(forgotten.facts)
    if forgotten.same_file_sources:
        print_line(f"Kept from the same file: {', '.join(map(repr, forgotten.same_file_sources))}.")
    if forgotten.calibrator == "refitted":
        print_line("Refitted the calibrator on the remaining verdicts.")
    elif forgotten.calibrator == "removed":
        print_line("Removed the calibrator: too few verdicts remain to refit it.")
    if forgotten.pruned_models:
        print_line(
            f"Pruned models: {', '.join(forgotten.pruned_models)}. Their vectors keep a "
            "statistical influence; to remove it, run `train` and delete them."
        )
    if forgotten.deleted_models:
        print_line(
            f"Deleted models with no training facts left: {', '.join(forgotten.deleted_models)}."
        )
    if forgotten.removed_predictions:
        print_line(f"Predictions removed: {forgotten.removed_predictions:,}.")
    for location in forgotten.purged:
        print_line(f"Purged {location}.")
    for location in forgotten.not_purged:
        print_line(
            f"Not purged: {location}. The server's files and logs may still hold deleted bytes."
        )


@register_command("forget", _print_forgotten)
@add_argument("source", "The name of the source, or the path of its file.", required=False)
@click.option(
    "--purge",
    is_flag=True,
    help="Also rewrite the embedded files, so that no deleted bytes remain. SOURCE is optional.",
)
def run_forget(store: Store, source: str | None, purge: bool) -> Forgotten:
    """Delete one source and all that was derived from it."""
    if source is None and not purge:
        raise click.UsageError("Missing argument 'SOURCE'.")
    return store.forget(source, purge=purge)
