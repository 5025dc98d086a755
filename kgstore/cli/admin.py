"""The admin commands, which act on the store as a whole."""

import os
import shlex
import shutil
import sys
from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, open_store, register_command
from kgstore.cli.believe import print_audited, print_calibrated
from kgstore.cli.options import database_option, file_format_option
from kgstore.cli.output import print_line, print_records, print_rows
from kgstore.cli.predict.inference import print_predictions
from kgstore.cli.predict.training import print_trained
from kgstore.cli.query import print_completions
from kgstore.cli.reports import print_fact_changes, print_outcomes

if TYPE_CHECKING:
    from kgstore.records import BackedUp, Demo, Exported, FactChanges, Migrated, Source, Status
    from kgstore.store import Store

_DEMO_STORE_PATH = ".kgstore-demo"
_AUDIT_STATES = {None: "none", False: "done", True: "stale: run `kgstore audit`"}
_SUGGESTED_COMMANDS = (
    "distribution Hungary borders",
    "complete Austria",
    "predict Bulgaria currency",
    "status",
)


def _open_demo_store(context: click.Context) -> Store:
    """Open the store that an option or a variable selects, or else `_DEMO_STORE_PATH`."""
    options = context.find_root().params
    has_variable = "KGSTORE_STORE" in os.environ or "KGSTORE_GRAPH" in os.environ
    if not (options["path"] or options["graph"] or has_variable):
        options["path"] = _DEMO_STORE_PATH
    return open_store(context)


def _print_heading(heading: str) -> None:
    click.secho(f"\n{heading}", bold=True)


def _print_demo(demo: Demo) -> None:
    _print_heading("1. Load certain facts, and a small LLM's replies about borders and currencies")
    fact_count = demo.imported.sources[0].records
    print_line(f"Certain facts: {fact_count}. Questions: {demo.replayed.prompts}.")
    print_outcomes(demo.replayed.outcomes)
    _print_heading("2. Audit the replies against the certain facts, to find repeated errors")
    print_audited(demo.audited)
    _print_heading("3. Label the answers for some countries, and learn how often the LLM is right")
    print_calibrated(demo.calibrated)
    _print_heading("4. Complete an unlabelled prefix: each answer's frequency and probability")
    print_completions(demo.completion)
    _print_heading("5. Query the probabilities in Cypher")
    click.echo(demo.query)
    print_rows(demo.answers)
    _print_heading("6. Train, and predict a fact that no source asserts")
    print_trained(demo.model)
    print_predictions(demo.predictions)
    _print_heading("Try next")
    options = click.get_current_context().find_root().params
    words = ["kgstore"] if shutil.which("kgstore") else [sys.executable, "-m", "kgstore"]
    if options["path"]:
        words += ["--store", options["path"]]
    # The real URLs may contain passwords.
    server_options = "".join(f" --{name} URL" for name in ("graph", "sql") if options[name])
    for command in _SUGGESTED_COMMANDS:
        print_line(f"  {shlex.join(words)}{server_options} {command}")


@register_command("demo", _print_demo, _open_demo_store)
def run_demo(store: Store) -> Demo:
    """Run the main workflows on a small example.

    It needs no server, key or network. Unless a store is selected, it creates ./.kgstore-demo.
    """
    return store.demo()


def _format_staleness(is_stale: bool, command: str) -> str:
    return f" (stale: run `kgstore {command}`)" if is_stale else ""


def _print_status(status: Status) -> None:
    lines = {
        "Graph": status.graph + ("" if status.format else " (not created yet)"),
        "SQL": status.sql,
        "Entities": f"{status.entities:,}",
        "Facts": f"{status.facts:,}",
        "Sources": f"{status.sources:,}",
        "Calibrator": "none",
        "Audit": _AUDIT_STATES[status.audit_stale],
        "Model": "none",
    }
    if calibrator := status.calibrator:
        curves = ", ".join(f"{method} on the {kind}" for kind, method in calibrator.methods.items())
        lines["Calibrator"] = curves + _format_staleness(calibrator.stale, "calibrate")
    if model := status.model:
        lines["Model"] = model.name + _format_staleness(model.stale, "train")
    if status.pending:
        lines["Pending"] = "sampled replies are not yet in the facts; `kgstore refresh` adds them"
    for name, value in lines.items():
        print_line(f"{name + ':':<12}{value}")


@register_command("status", _print_status)
def run_status(store: Store) -> Status:
    """Show what the store holds, and what is stale."""
    return store.status()


def _print_sources(sources: list[Source]) -> None:
    print_records(sources, "name", "kind", "records", "origin")


@register_command("sources", _print_sources)
def run_sources(store: Store) -> list[Source]:
    """List the sources of the evidence."""
    return store.sources()


def _print_saved(backup: BackedUp) -> None:
    print_line(f"Saved to {backup.file}. Sources: {backup.sources}; models: {backup.models}.")


@register_command("backup", _print_saved)
@add_argument("file", "The backup file to write.")
def run_backup(store: Store, file: str) -> BackedUp:
    """Save the whole store in one file."""
    return store.backup(file)


def _print_restored(backup: BackedUp) -> None:
    print_line(f"Restored. Sources: {backup.sources}; models: {backup.models}.")


@register_command("restore", _print_restored)
@add_argument("file", "A file that `backup` wrote, from either kind of engine.")
@click.option("--replace", is_flag=True, help="Delete all that the store holds now.")
def run_restore(store: Store, **options: Any) -> BackedUp:
    """Load a backup into an empty store."""
    return store.restore(**options)


def _print_exported(exported: Exported) -> None:
    print_line(f"Wrote {exported.facts:,} facts to {exported.file}.")
    if exported.threshold is not None:
        print_line(f"Omitted at the threshold of {exported.threshold:g}: {exported.left_out:,}.")
        if click.get_current_context().params["min_probability"] is None:
            print_line("RDF triples have no probability; --min-probability sets another threshold.")
            print_line("With --evidence, probabilities are written as RDF 1.2 annotations.")
    if exported.legacy_nodes:
        print_line(
            f"Kept {exported.legacy_nodes:,} nodes of a 0.3.0 export that does not match this "
            "store. They are the KgExported nodes with no kg_store property."
        )
    if exported.precision is not None:
        print_line(
            f"Of {exported.verdicts:,} verdicts above the cut-off, {exported.observed:.1%} are "
            f"true. With 95% confidence, so are at least {exported.precision:.1%} of the facts, "
            "if the labelled facts are a random sample, as those of `review` are."
        )


@register_command("export", _print_exported)
@add_argument(
    "file", "The file to write, - for standard output, or a Neo4j URL.", metavar="FILE|URL"
)
@file_format_option
@database_option
@click.option(
    "--min-probability", type=float, metavar="P", help="Omit the facts with a probability below P."
)
@click.option(
    "--precision",
    type=float,
    metavar="P",
    help="Write as many facts as the verdicts show to have a precision of at least P.",
)
@click.option("--evidence", is_flag=True, help="Add each fact's sources and passages.")
def run_export(store: Store, **options: Any) -> Exported:
    """Write the facts to a table, RDF, GraphML or Neo4j."""
    return store.export(**options)


@register_command("refresh", print_fact_changes)
def run_refresh(store: Store) -> FactChanges:
    """Derive every entity and fact from the evidence again."""
    return store.refresh()


def _print_migrated(migrated: Migrated) -> None:
    for name, old_format, new_format in (
        ("Graph", migrated.graph_before, migrated.graph),
        ("SQL", migrated.sql_before, migrated.sql),
    ):
        if old_format == new_format:
            print_line(f"{name}: already at format {new_format}.")
        elif old_format:
            print_line(f"{name}: upgraded to format {new_format}.")
        else:
            print_line(f"{name}: created at format {new_format}.")


@register_command("migrate", _print_migrated)
def run_migrate(store: Store) -> Migrated:
    """Create the store, or upgrade its format."""
    return store.migrate()
