"""The `evaluate` command."""

from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.options import add_reading_options, shots_option
from kgstore.cli.output import (
    print_line,
    print_list,
    print_omitted_count,
    print_records,
    print_table,
)

if TYPE_CHECKING:
    from kgstore.records import ClassEvaluation, Evaluation, Metrics
    from kgstore.store import Store

_MIN_FACTS_FOR_PRECISE_METRICS = 100
_MAX_RELATIONS_SHOWN = 15
_METRIC_FIELDS = ("questions", "mean_rank", "mrr", "hits_at_1", "hits_at_3", "hits_at_10")


def _print_metrics(heading: str, metrics_by_name: dict[str, Metrics]) -> None:
    print_table(
        [heading, *(field.replace("_at_", "@") for field in _METRIC_FIELDS)],
        (
            [name, *(getattr(metrics, field) for field in _METRIC_FIELDS)]
            for name, metrics in metrics_by_name.items()
        ),
    )


def _print_class_evaluation(result: ClassEvaluation) -> None:
    print_table(
        ["entities", "r@1", "r@5", "mrr"],
        [[result.entities, result.r_at_1, result.r_at_5, result.mrr]],
    )
    if result.without_facts:
        print_line(f"Entities skipped, as they are in no fact: {result.without_facts:,}.")
    if result.in_training:
        print_line(f"Entities that it was trained on: {result.in_training:,}.")


def _print_ranking_evaluation(result: Evaluation) -> None:
    print_line(f"{result.model} on {result.facts:,} facts. MRR at chance: {result.chance_mrr:.3f}.")
    if result.facts < _MIN_FACTS_FOR_PRECISE_METRICS:
        print_line(f"With only {result.facts} facts, these metrics are imprecise.")
    for count, description in (
        (result.unknown, "with a name unknown to the model, ranked at chance"),
        (result.in_training, "that it was trained on"),
        (result.in_validation, "that it was validated on"),
        (result.mirrored, "whose reverse it was trained on"),
    ):
        if count:
            print_line(f"Facts {description}: {count:,}.")
    print_line()
    _print_metrics("component", result.components)
    print_line()
    largest = sorted(result.relations, key=lambda row: -row.questions)[:_MAX_RELATIONS_SHOWN]
    _print_metrics("relation", {row.relation: row for row in largest})
    print_omitted_count(len(result.relations) - len(largest))
    print_list("Relations with no facts to evaluate on", result.untested_relations)
    if result.calibration_error is not None:
        print_line()
        print_line(
            f"Predictions above 0.1, with a calibration error of {result.calibration_error:.3f}:"
        )
        print_records(result.reliability, "lower", "upper", "count", "predicted", "observed")


def _print_evaluation(result: Evaluation | ClassEvaluation) -> None:
    from kgstore.records import ClassEvaluation

    if isinstance(result, ClassEvaluation):
        _print_class_evaluation(result)
    else:
        _print_ranking_evaluation(result)


@register_command("evaluate", _print_evaluation)
@add_argument(
    "test",
    "A file of test facts. By default, the facts that training held out.",
    required=False,
    metavar="[FILE]",
)
@click.option(
    "--known",
    multiple=True,
    metavar="FILE",
    help="More true facts to filter out of the rankings. Repeatable.",
)
@click.option("--raw", is_flag=True, help="Do not filter other true answers out of the rankings.")
@click.option(
    "--side",
    type=click.Choice(["both", "head", "tail"], case_sensitive=False),
    default="both",
    show_default=True,
    help="Rank each fact's subject (head), its object (tail), or both.",
)
@click.option(
    "--ties",
    type=click.Choice(["mean", "best", "worst"], case_sensitive=False),
    default="mean",
    show_default=True,
    help="The rank of an answer among candidates with the same score.",
)
@click.option(
    "--component",
    type=click.Choice(["fused", "embeddings", "rules"]),
    help="Measure only this component of the model.  [default: all]",
)
@click.option(
    "--classes",
    metavar="FILE",
    help="Measure `classify` instead, on a file of entity types or scene graphs.",
)
@shots_option
@add_reading_options
def run_evaluate(store: Store, **options: Any) -> Any:
    """Measure the model on facts that it was not trained on."""
    return store.evaluate(**options)
