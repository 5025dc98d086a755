"""The `attach` and `detach` commands."""

import sys
from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.options import database_option
from kgstore.cli.output import print_line, print_list
from kgstore.cli.reports import print_fact_changes, print_loaded

if TYPE_CHECKING:
    from kgstore.records import Attached, Detached
    from kgstore.store import Store

_PRESETS = ("langchain", "llamaindex", "graphrag", "graphiti", "generic")


def _print_attached(attached: Attached) -> None:
    print_line(
        f"Read as {attached.preset}: {attached.entities:,} entities, {attached.read:,} facts."
    )
    for heading, counts in (
        ("Relations", attached.relations),
        ("Nodes skipped", attached.skipped_nodes),
        ("Relationships skipped", attached.skipped_relationships),
    ):
        print_list(heading, [f"{name}: {count:,}" for name, count in counts.items()])
    if attached.joined_nodes:
        print_line(
            f"Nodes merged with another of the same key and labels: {attached.joined_nodes:,}. "
            "If they are distinct, give a --key that distinguishes them."
        )
    if attached.unusable_weights:
        print_line(f"Confidences ignored, as not from 0 to 1: {attached.unusable_weights:,}.")
    if attached.sources:
        print_loaded(attached)
    if attached.written_back:
        print_line(f"Wrote back to {attached.written_back:,} relationships.")


@register_command("attach", _print_attached)
@add_argument("url", "The Neo4j server that holds the graph.")
@click.option(
    "--preset",
    type=click.Choice(_PRESETS, case_sensitive=False),
    help="The library that wrote the graph.  [default: detected from its labels]",
)
@database_option
@click.option("--source", metavar="NAME", help="The source's name.  [default: the graph's address]")
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="LABEL",
    help="Read only the nodes with this label. Repeatable.",
)
@click.option(
    "--key",
    multiple=True,
    metavar="PROPERTY",
    help="The property that identifies a node. If repeated, the first one that a node has.",
)
@click.option("--title", metavar="PROPERTY", help="The property that holds a node's title.")
@click.option(
    "--relation",
    metavar="PROPERTY",
    help="The property that holds a relationship's relation.  [default: its type]",
)
@click.option(
    "--weight",
    metavar="PROPERTY",
    help="The property that holds a relationship's confidence, from 0 to 1.",
)
@click.option(
    "--confidence",
    type=float,
    metavar="P",
    help="The confidence of relationships with no weight.  [default: 0.5]",
)
@click.option("--tenant", metavar="VALUE", help="Read only this tenant's nodes.")
@click.option(
    "--tenant-key",
    metavar="PROPERTY",
    help="The property that holds a node's tenant.  [default: group_id]",
)
@click.option("--dry-run", is_flag=True, help="Only show what would be read and skipped.")
@click.option(
    "--write-back",
    is_flag=True,
    help="Write kgstore's results to the graph's relationships, as three kg_ properties.",
)
def run_attach(store: Store, **options: Any) -> Attached:
    """Read an existing Neo4j graph as a source.

    A second run loads the graph's changes.
    """
    return store.attach(**options)


def _print_detached(detached: Detached) -> None:
    print_list("Detached", detached.sources)
    print_fact_changes(detached.facts)
    print_line(f"Removed the kg_ properties of {detached.cleaned:,} relationships.")
    if click.get_current_context().params["drop_store"]:
        print_line("Deleted the store, with its indexes, models and other sources.")


@register_command("detach", _print_detached)
@add_argument(
    "url",
    "The attached graph's URL or source name. By default, all attached graphs.",
    required=False,
    metavar="[URL|SOURCE]",
)
@click.option(
    "--drop-store", is_flag=True, help="Also delete the whole store from its Neo4j server."
)
def run_detach(store: Store, **options: Any) -> Detached:
    """Forget an attached graph, and remove what was written back."""
    if options["drop_store"] and sys.stdin.isatty():
        question = f"Delete the whole store, with {len(store.sources()):,} source(s)?"
        click.confirm(question, abort=True, err=True)
    return store.detach(**options)
