"""The query commands, which read stored facts."""

import re
from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.options import add_top_option, parameters_option, reverse_option
from kgstore.cli.output import (
    format_fact,
    print_facts,
    print_line,
    print_list,
    print_records,
    print_rows,
    print_table,
)

if TYPE_CHECKING:
    from kgstore.records import Completion, Drawn, Entity, Explanation
    from kgstore.store import Store

_PROOF_COLUMNS = ("proofs", "decisive")
_MAX_REPLIES_SHOWN = 3
_EXCERPT_LENGTH = 200
_MAX_MENTION_GAP = 100  # characters between the subject and the object in a reply
_TRAILING_CONTEXT_LENGTH = 40

_timeout_option = click.option(
    "--timeout",
    default=300.0,
    show_default=True,
    metavar="SECONDS",
    help="How long the query may run.",
)


def print_completions(completions: list[Completion]) -> None:
    print_facts(completions, "marginal", "probability", "share", "basis")


@register_command("complete", print_completions)
@add_argument("subject", "The name or title of an entity.")
@add_argument("relation", "The name or title of a relation. By default, all.", required=False)
@reverse_option
@add_top_option(None, "The maximum number of facts.  [default: all]")
@click.option(
    "--prompt", metavar="PROMPT", help="Use only the samples of the prompt with this text or id."
)
def run_complete(store: Store, **options: Any) -> list[Completion]:
    """List the facts that start with a subject and relation."""
    return store.complete(**options)


def _print_entities(entities: list[Entity]) -> None:
    print_records(entities, "name", "title", "types")


@register_command("find", _print_entities)
@add_argument("text", "The text to search for.")
@add_top_option(20, "The maximum number of entities.")
def run_find(store: Store, text: str, top: int) -> list[Entity]:
    """List the entities whose name or title contains a text."""
    return store.find(text, top=top)


@register_command("cypher", print_rows)
@add_argument("query", "One Cypher statement.")
@parameters_option
@click.option("--write", is_flag=True, help="Allow the statement to modify the database.")
@_timeout_option
def run_cypher(store: Store, query: str, **options: Any) -> list[dict[str, Any]]:
    """Run a Cypher statement, read-only unless --write."""
    return store.cypher(query, **options)


def _print_answers(rows: list[dict[str, Any]]) -> None:
    all_columns = dict.fromkeys(column for row in rows for column in row)
    columns = [column for column in all_columns if column not in _PROOF_COLUMNS]
    print_table(columns, ([row.get(column) for column in columns] for row in rows))
    for row_number, row in enumerate(rows, 1):
        if row.get("proofs"):
            print_line()
            print_line(f"Row {row_number}, at {row['probability']:.3f}")
        for proof in row.get("proofs", ()):
            facts = _format_proof_facts(proof["facts"])
            unless = f"; unless {_format_proof_facts(proof['unless'])}" if proof["unless"] else ""
            print_line(f"  Proof at {proof['probability']:.3f}: {facts}{unless}")
        for fact in row.get("decisive", ()):
            outcomes = f"{fact['if_true']:.3f} if true, {fact['if_false']:.3f} if false"
            print_line(f"  Check {_format_proof_facts([fact])}: {outcomes}")


def _format_proof_facts(facts: list[dict[str, Any]]) -> str:
    template = "{subject} [{relation}] {object} ({probability:.2f})"
    return ", ".join(map(template.format_map, facts)) or "no fact"


@register_command("ask", _print_answers)
@add_argument("query", "A Cypher query, written as if the facts were certain.")
@parameters_option
@click.option(
    "--prompt",
    metavar="PROMPT",
    help="Use only the graphs sampled for the prompt with this text or id.",
)
@click.option(
    "--why",
    default=0,
    metavar="K",
    help="Add each answer's K best proofs, and the K facts whose verdict would change it most.",
)
@click.option(
    "--estimate", is_flag=True, help="Sample possible worlds, even if an exact result is feasible."
)
@click.option("--seed", default=0, metavar="N", help="The random seed of estimates.")
@_timeout_option
def run_ask(store: Store, query: str, **options: Any) -> list[dict[str, Any]]:
    """Give the probability of each answer to a Cypher query."""
    return store.ask(query, **options)


def _extract_excerpt(reply: str, triple: Explanation) -> str:
    """Return the text around the last mention of the subject and object, or else the end."""
    subject, object_ = (
        "|".join(re.escape(name) for name in names if name)
        for names in ((triple.subject, triple.subject_title), (triple.object, triple.object_title))
    )
    pattern = f"(?:{subject})(?:(?!{subject}).){{0,{_MAX_MENTION_GAP}}}?(?:{object_})"
    if mentions := list(re.finditer(pattern, reply, re.IGNORECASE | re.DOTALL)):
        reply = reply[: mentions[-1].end() + _TRAILING_CONTEXT_LENGTH]
    return reply[-_EXCERPT_LENGTH:]


def _print_explanation(explanation: Explanation) -> None:
    print_facts([explanation], "probability", "basis", "plausibility")
    print_line()
    if not explanation.stored:
        print_line(f"No source asserts it. {explanation.reason or ''}".strip())
    elif explanation.reason:
        print_line(explanation.reason)
    print_list(
        "Asserted by",
        [
            f"{assertion.source}, as certain"
            if assertion.confidence is None
            else f"{assertion.source}, at {assertion.confidence:g}"
            for assertion in explanation.assertions
        ],
    )
    for prompt in explanation.prompts:
        prompt_text = prompt.prompt[:_EXCERPT_LENGTH]
        print_line(f"In {len(prompt.replies)} of {prompt.samples} replies to: {prompt_text}")
        if prompt.passage:
            sources = ", ".join(sorted({reply.source for reply in prompt.replies}))
            print_line(f"  Passage {prompt.id} of {sources}: {' '.join(prompt.passage.split())}")
        for reply in prompt.replies[:_MAX_REPLIES_SHOWN]:
            excerpt = _extract_excerpt(reply.text, explanation)
            print_line(f"  {reply.llm or reply.source}: {excerpt}")
    for rule in explanation.rules:
        print_line(f"Rule, true in {rule.support:,} of {rule.tries:,} cases: {rule.rule}")
        for fact in rule.facts:
            print_line(f"  {format_fact(fact)}")


@register_command("explain", _print_explanation)
@add_argument("subject", "The name or title of the triple's subject.")
@add_argument("relation", "The name or title of its relation.")
@add_argument("object", "The name or title of its object.")
def run_explain(store: Store, **triple: str) -> Explanation:
    """Show the evidence for a triple, stored or not."""
    return store.explain(**triple)


def _print_drawn(drawn: Drawn) -> None:
    print_line(f"Drew {drawn.edges} edges in {drawn.file}; {drawn.left_out:,} omitted.")


@register_command("draw", _print_drawn)
@add_argument(
    "names",
    "An entity, to draw its neighbourhood; or a triple, to draw its explanation.",
    nargs=-1,
    metavar="[ENTITY | SUBJECT RELATION OBJECT]",
)
@click.option("--query", metavar="CYPHER", help="Draw the entities that this query returns.")
@parameters_option
@click.option(
    "-o",
    "--output",
    default="graph.html",
    show_default=True,
    metavar="FILE",
    help="The HTML file to write.",
)
@click.option(
    "--depth",
    default=1,
    show_default=True,
    metavar="N",
    help="The maximum number of hops from ENTITY.",
)
@add_top_option(80, "The maximum number of edges, up to 500.")
def run_draw(store: Store, names: tuple[str, ...], **options: Any) -> Drawn:
    """Draw part of the graph as a self-contained HTML page."""
    return store.draw(*names, **options)
