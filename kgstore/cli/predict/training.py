"""The `train` and `models` commands."""

from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import register_command
from kgstore.cli.options import (
    add_reading_options,
    closed_world_option,
    minutes_option,
    seed_option,
    shots_option,
)
from kgstore.cli.output import print_line, print_records, show_progress

if TYPE_CHECKING:
    from kgstore.records import Model
    from kgstore.store import Store

_EMBEDDINGS = ("complex", "distmult", "transe", "transe-l1", "rotate", "rotate-l1")


def print_trained(model: Model) -> None:
    if model.skipped:
        print_line(f"{model.name} is up to date.")
        return
    start = "from the previous vectors" if model.warm else "from scratch"
    print_line(
        f"Trained {model.name} {start} on {model.facts:,} facts in {model.seconds:.0f} s: "
        f"{model.embedding} of {model.dim} dimensions, and {model.rules:,} rules."
    )
    if model.types:
        print_line(f"It classifies entities into {model.types:,} types.")
    if model.valid_mrr is not None:
        print_line(f"MRR on {model.valid_facts:,} validation facts: {model.valid_mrr:.3f}.")
    print_line(
        f"Its probabilities assume that {model.missing_rate:.1%} more facts are true but missing; "
        "--missing-rate sets your own estimate."
    )
    if not model.active:
        print_line(f"It is not active; to use it, run `kgstore models --activate {model.version}`.")


@register_command("train", print_trained)
@click.option(
    "--valid", metavar="FILE", help="Validate on these facts, and hold out no stored ones."
)
@minutes_option
@click.option(
    "--embedding",
    type=click.Choice(_EMBEDDINGS, case_sensitive=False),
    help="The embedding model's scoring function.  [default: complex]",
)
@click.option("--dim", type=int, metavar="N", help="The number of dimensions of each vector.")
@click.option("--epochs", type=int, metavar="N", help="The number of passes over the facts.")
@seed_option
@click.option(
    "--missing-rate",
    type=float,
    metavar="FRACTION",
    help="The number of true facts that the graph lacks, per stored fact.  "
    "[default: the validation fraction]",
)
@closed_world_option
@shots_option
@click.option("--vectors", metavar="FILE", help="Use pretrained vectors from an .npz file.")
@click.option("--name", metavar="NAME", help="The model's name.  [default: v and its version]")
@click.option(
    "--activate/--no-activate",
    default=True,
    show_default=True,
    help="Whether the new model becomes the active one.",
)
@click.option("--if-better", is_flag=True, help="Activate it only if its validation MRR is higher.")
@click.option("--fresh", is_flag=True, help="Train from scratch, not from the previous vectors.")
@click.option("--if-stale", is_flag=True, help="Do nothing if the active model is up to date.")
@add_reading_options
def run_train(store: Store, **options: Any) -> Model:
    """Fit a model that ranks missing facts."""
    with show_progress("Training") as progress:
        return store.train(**options, progress=progress)


def _print_models(models: list[Model]) -> None:
    fields = ("version", "name", "active", "stale", "embedding", "dim", "facts", "valid_mrr")
    print_records(models, *fields, "created")


@register_command("models", _print_models)
@click.option("--activate", metavar="MODEL", help="Activate the model with this name or version.")
@click.option("--delete", metavar="MODEL", help="Delete the model with this name or version.")
@click.option("--export", metavar="FILE", help="Write the active model's vectors to an .npz file.")
def run_models(store: Store, **options: Any) -> list[Model]:
    """List the models, or activate, delete or export one."""
    return store.models(**options)
