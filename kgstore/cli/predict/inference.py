"""The commands that apply a model: `predict`, `score`, `infer`, `rules` and `classify`."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.options import (
    add_reading_options,
    add_top_option,
    closed_world_option,
    reverse_option,
    shots_option,
)
from kgstore.cli.output import print_facts, print_line, print_records, show_progress

if TYPE_CHECKING:
    from kgstore.records import Classified, Inferred, Prediction, Rule, Scored
    from kgstore.store import Store


def print_predictions(predictions: list[Prediction]) -> None:
    print_facts(predictions, "probability", "share")


@register_command("predict", print_predictions)
@add_argument("subject", "The name or title of an entity.")
@add_argument("relation", "The name or title of a relation.")
@reverse_option
@add_top_option(10, "The maximum number of predictions.")
@click.option("--type", metavar="TYPE", help="Predict only entities of this type.")
def run_predict(store: Store, **options: Any) -> list[Prediction]:
    """Rank the missing objects of a subject and relation."""
    return store.predict(**options)


@register_command("score", lambda rows: print_facts(rows, "probability", "basis"))
@add_argument("file", "A file of triples; - is standard input.")
@add_reading_options
def run_score(store: Store, file: str, **options: Any) -> list[Scored]:
    """Give the probability of each triple in a file."""
    return store.score(file, **options)


@register_command("infer", lambda rows: print_facts(rows, "probability", "reason"))
@add_top_option(100, "The maximum number of predictions.")
@click.option("--relation", metavar="RELATION", help="Predict only facts of this relation.")
@click.option("--per-subject", is_flag=True, help="Apply --top to each subject separately.")
@click.option("--output", metavar="FILE", help="Write a table, and leave the graph unchanged.")
def run_infer(store: Store, **options: Any) -> list[Inferred]:
    """Store the most probable missing facts as PREDICTED edges.

    They replace the earlier PREDICTED edges.
    """
    with show_progress("Searching") as progress:
        return store.infer(**options, progress=progress)


def _print_rule_detail(rule: Rule) -> None:
    print_line(rule.rule)
    print_line(f"  {rule.words} It holds in {rule.support:,} of {rule.tries:,} cases.")
    for line in rule.cypher.split("\n"):
        print_line(f"  {line}")


def _print_rules(rules: list[Rule]) -> None:
    options = click.get_current_context().params
    if options["detail"]:
        for rule in rules:
            _print_rule_detail(rule)
    else:
        print_records(rules, "confidence", "support", "tries", "trusted", "rule")
    if not all(rule.exact for rule in rules):
        print_line("Some rules have too many paths to count exactly; --json shows which.")
    if options["add"] or options["ban"]:
        source = shlex.quote(str(rules[0].source))
        print_line(f"It applies from the next `train`. To undo it: kgstore forget {source}")


@register_command("rules", _print_rules)
@add_argument(
    "relation",
    "List only the rules that conclude this relation or type.",
    required=False,
    metavar="[RELATION|TYPE]",
)
@add_top_option(20, "The maximum number of learned rules.")
@click.option("--types", is_flag=True, help="List only the rules that conclude a type.")
@click.option(
    "--constants/--no-constants",
    default=True,
    show_default=True,
    help="Whether to include rules that name an entity.",
)
@click.option("--detail", is_flag=True, help="Also show each rule in English and in Cypher.")
@click.option("--add", metavar="RULE", help="Add a rule of your own, and show its confidence.")
@click.option("--ban", metavar="RULE", help="Exclude this rule from models.")
def run_rules(store: Store, relation: str | None, detail: bool, **options: Any) -> list[Rule]:
    """List the most confident rules, or add or ban one."""
    return store.rules(relation, **options)


def _print_classified(rows: list[Classified]) -> None:
    print_records(rows, "entity", "type", "probability", "reason")


@register_command("classify", _print_classified)
@add_argument("entity", "The entity to classify. By default, all untyped ones.", required=False)
@add_top_option(3, "The maximum number of types for each entity.")
@closed_world_option
@shots_option
def run_classify(store: Store, **options: Any) -> list[Classified]:
    """Give the most probable types of entities."""
    return store.classify(**options)
