"""The believe commands, which estimate which stored facts are true."""

import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.options import (
    add_reading_options,
    add_top_option,
    minutes_option,
    seed_option,
    source_option,
)
from kgstore.cli.output import (
    escape_controls,
    format_fact,
    print_facts,
    print_line,
    print_list,
    print_omitted_count,
    print_records,
    print_table,
    show_progress,
)
from kgstore.cli.reports import (
    print_fact_changes,
    print_loaded,
    print_outcomes,
    print_statements,
    print_table_reports,
    print_uncovered,
)

if TYPE_CHECKING:
    from kgstore.records import Audited, Calibrated, Distribution, Labelled, Reviewed, UnderReview
    from kgstore.store import Store

_MAX_GRAPHS_SHOWN = 10
_MAX_FEATURES_SHOWN = 8
_RESPONSES_BY_KEY: dict[str, bool | str | None] = {
    "y": True,
    "n": False,
    "s": None,
    "u": "undo",
    "q": "quit",
}


def _print_labelled(labelled: Labelled) -> None:
    print_loaded(labelled)
    print_table_reports(labelled.tables)
    if any(source.change != "unchanged" for source in labelled.sources):
        print_line(
            f"Labelled facts: {labelled.true:,} true, {labelled.false:,} false. "
            f"Verdicts with no matching fact: {labelled.waiting:,}."
        )
    print_statements("Facts left without a verdict, because verdicts disagree", labelled.conflicts)


@register_command("label", _print_labelled)
@add_argument("files", "Files of verdicts.", nargs=-1, required=True, metavar="FILE...")
@source_option
@click.option(
    "--drawn",
    type=click.Choice(["random", "by-hand"]),
    help="How the facts were selected. `calibrate` does not train on those selected by hand.",
)
@click.option("--accept", is_flag=True, help="Also assert the true triples, such as predictions.")
@add_reading_options
def run_label(store: Store, files: tuple[str, ...], **options: Any) -> Labelled:
    """Load verdicts on facts.

    A table has the columns subject, relation, object and verdict. A JSON Lines record has a
    subject, a relation and all its objects, so that any other object is false.
    """
    return store.label(*files, **options)


def _prompt_for_verdict(fact: UnderReview) -> bool | str | None:
    for line in ("", format_fact(fact), fact.passage, fact.reason):
        if line is not None:
            click.echo(escape_controls(line, keep="\n"), err=True)
    click.echo("True? [y]es [n]o [s]kip [u]ndo [q]uit ", err=True, nl=False)
    while (key := _read_key()) not in _RESPONSES_BY_KEY:
        pass
    click.echo(key, err=True)
    return _RESPONSES_BY_KEY[key]


def _read_key() -> str:
    """Read one character in lower case. The end of the input reads as `q`."""
    key = click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
    return key.lower() or "q"


def _print_reviewed(reviewed: Reviewed) -> None:
    if reviewed.output:
        has_predictions = any(fact.reason for fact in reviewed.drawn)
        accept_option = " --accept" if has_predictions else ""
        print_line(f"Wrote {len(reviewed.drawn):,} facts. Fill in the verdicts, and then run:")
        print_line(f"  kgstore label {shlex.quote(reviewed.output)}{accept_option}")
    else:
        location = f", in the source {reviewed.source!r}" if reviewed.source else ""
        print_line(f"Verdicts: {reviewed.true:,} true and {reviewed.false:,} false{location}.")


@register_command("review", _print_reviewed)
@click.option(
    "--count",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    metavar="N",
    help="The number of facts to sample.",
)
@click.option("--predictions", is_flag=True, help="Accept or reject PREDICTED edges, best first.")
@click.option(
    "--output", metavar="FILE", help="Write a .csv or .tsv file to fill in, instead of prompting."
)
@click.option("--seed", type=int, metavar="N", help="The random seed, to sample the same facts.")
def run_review(store: Store, **options: Any) -> Reviewed:
    """Give verdicts on a sample of facts, one keystroke each.

    The facts are sampled to be informative for `calibrate`. Each verdict is stored immediately,
    and the next review continues with other facts.
    """
    return store.review(None if options["output"] else _prompt_for_verdict, **options)


def print_audited(audited: Audited) -> None:
    print_line(f"Audited {audited.audited:,} facts.")
    if audited.unplaced:
        print_line(f"Facts with a name that the rest of the graph lacks: {audited.unplaced:,}.")
    print_facts(audited.suspects, "probability", "plausibility", "reason")


@register_command("audit", print_audited)
@add_top_option(20, "The maximum number of likely errors to list.")
@click.option(
    "--from-certain", is_flag=True, help="Check uncertain facts against the certain facts only."
)
@minutes_option
@seed_option
def run_audit(store: Store, **options: Any) -> Audited:
    """List the facts that are most likely to be errors.

    Each fact is checked against the rest of the graph, and gets a plausibility.
    """
    with show_progress("Auditing") as progress:
        return store.audit(**options, progress=progress)


def print_calibrated(calibrated: Calibrated) -> None:
    for curve in calibrated.curves:
        print_line(
            f"Calibrated the {curve.evidence} by {curve.method}, on {curve.verdicts:,} verdicts "
            f"({curve.true:,} true). Cross-validated by subject:"
        )
        print_table(
            ["", "Brier score", "calibration error", "AUC"],
            [
                [name, quality.brier, quality.calibration_error, quality.auc]
                for name, quality in {"uncalibrated": curve.before, **curve.methods}.items()
            ],
        )
        print_list(
            "Features, by typical effect on the log-odds",
            [f"{influence.effect:+.2f}  {influence.feature}" for influence in curve.influences],
            max_items=_MAX_FEATURES_SHOWN,
        )
    print_list("Not calibrated", calibrated.skipped)
    print_list("Verdict sources excluded as biased to the audit's suspects", calibrated.hand_picked)
    print_uncovered(calibrated.uncovered)
    print_fact_changes(calibrated.facts)


@register_command("calibrate", print_calibrated)
@click.option(
    "--method",
    type=click.Choice(["isotonic", "platt", "beta", "context"]),
    help="The calibration method.  [default: the best in cross-validation]",
)
@click.option(
    "--closed-world",
    is_flag=True,
    help="Treat the certain objects of a subject and relation as complete, and others as false.",
)
@click.option(
    "--extend", is_flag=True, help="Also apply the calibrator to LLMs and sources with no verdicts."
)
@click.option(
    "--plot", metavar="FILE", help="Plot the reliability and yield curves to a .png, .svg or .pdf."
)
@click.option("--reset", is_flag=True, help="Remove the calibrator.")
def run_calibrate(store: Store, **options: Any) -> Calibrated:
    """Learn from the verdicts how likely each fact is to be true."""
    return store.calibrate(**options)


def _print_distribution(distribution: Distribution) -> None:
    graphs = distribution.graphs
    print_line(f"Prompt: {distribution.prompt}")
    if distribution.passage:
        print_line(f"Passage: {distribution.passage}")
    print_outcomes(distribution.outcomes)
    print_line(f"Distinct graphs: {len(graphs):,}. Entropy: {distribution.entropy:.3f} nats.")
    if len(distribution.llms) > 1:
        split = distribution.uncertainty
        print_line(
            f"Disagreement between the models: {split.between:.3f} of {split.total:.3f} nats."
        )
        print_line()
        print_records(distribution.llms, "llm", "samples", "entropy")
    print_line()
    print_line("The most likely graph first:")
    print_table(
        ["probability", "graph"],
        [
            [graph.probability, "; ".join(map(" | ".join, graph.triples)) or "(no facts)"]
            for graph in graphs[:_MAX_GRAPHS_SHOWN]
        ],
    )
    print_omitted_count(len(graphs) - _MAX_GRAPHS_SHOWN)
    print_line()
    print_facts(distribution.marginals, "probability")


@register_command("distribution", _print_distribution)
@add_argument(
    "prompt",
    "A prompt's text or id, a document of one passage or, with RELATION, a question's subject.",
)
@add_argument("relation", "The question's relation.", required=False)
def run_distribution(store: Store, prompt: str, relation: str | None) -> Distribution:
    """Show the graphs sampled for one prompt, and their marginals."""
    return store.distribution(prompt, relation)
