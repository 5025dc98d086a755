"""The `sample` and `replay` commands, which load LLM replies."""

from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.options import add_mapping_option, add_reading_options, source_option
from kgstore.cli.output import print_line, print_list, show_progress
from kgstore.cli.reports import print_fact_changes, print_loaded, print_outcomes, print_uncovered

if TYPE_CHECKING:
    from kgstore.records import Replayed, Sampled
    from kgstore.store import Store


def _print_reply_warnings(report: Replayed | Sampled) -> None:
    print_list(
        "Replies stored, but excluded from the marginals",
        [f"{reply.place}: {reply.outcome.replace('_', ' ')}" for reply in report.unusable],
    )
    dropped_items = [
        f"{dropped.location}: {dropped.reason.replace('_', ' ')}: {dropped.item}"
        for dropped in report.dropped_items
    ]
    print_list("Items dropped from replies", dropped_items)
    print_list("Relations stored, but not in the schema", report.undeclared_relations)


def _print_sampled(sampled: Sampled) -> None:
    documents = f"Documents: {sampled.documents:,}. " if sampled.documents else ""
    print_line(
        f"{documents}Prompts: {sampled.prompts:,}. Replies already stored: {sampled.reused:,}."
    )
    requests = f"{sampled.requests:,} requests"
    tokens = f"{sampled.prompt_tokens:,} prompt and {sampled.reply_tokens:,} reply tokens"
    if sampled.dry_run:
        print_line(f"Missing: {sampled.missing:,}. That is about {requests}, and {tokens}.")
        if sampled.requests < sampled.missing:
            print_line("A server that ignores `n`, as Ollama does, needs one request per reply.")
    else:
        print_line(f"New replies: {sampled.replies:,}, from {requests}, for {tokens}.")
        if sampled.replies:
            print_outcomes(sampled.outcomes)
        if sampled.replies and sampled.rejected_settings:
            settings = ", ".join(sampled.rejected_settings)
            print_line(f"Settings that the server does not accept: {settings}.")
        print_list("Sources", [f"{source.name} ({source.change})" for source in sampled.sources])
        print_fact_changes(sampled.facts)
        print_uncovered(sampled.uncovered)
    print_list("To be forgotten" if sampled.dry_run else "Forgotten", sampled.forgotten)
    print_list("Renamed, with their replies kept", sampled.renamed)
    deleted_documents = sorted({*sampled.vanished} - {*sampled.renamed})
    print_list("Deleted documents, kept until --sync", deleted_documents)
    print_list("Files skipped, as neither text nor Markdown", sampled.skipped)
    _print_reply_warnings(sampled)
    print_list(
        "Requests that failed",
        [f"{failure.place}: {failure.error}" for failure in sampled.failures],
    )
    if sampled.missing and not sampled.dry_run:
        cause = "The budget is spent. " if sampled.over_budget else ""
        print_line(f"{cause}Run it again for the {sampled.missing:,} replies that are missing.")


@register_command("sample", _print_sampled)
@add_argument(
    "documents",
    "Text or Markdown files, directories of them, or JSON Lines with an id and a text.",
    nargs=-1,
    metavar="[DOCUMENTS]...",
)
@click.option(
    "--model",
    multiple=True,
    required=True,
    metavar="NAME",
    help="The name of a model on the server. Repeatable.",
)
@click.option(
    "--base-url",
    metavar="URL",
    help="An OpenAI-compatible server.  [default: OPENAI_BASE_URL, else OpenAI]",
)
@click.option(
    "--prompt",
    metavar="TEXT",
    help="The prompt to send or, with documents or questions, the instruction.",
)
@click.option(
    "--question",
    nargs=2,
    multiple=True,
    metavar="SUBJECT RELATION",
    help="Ask for the objects of this subject and relation. Repeatable.",
)
@click.option(
    "--questions", metavar="FILE", help="A table with a subject and a relation on each row."
)
@add_reading_options
@click.option(
    "--source", metavar="NAME", help="The source that stores the replies to a prompt or questions."
)
@click.option(
    "-n",
    "--samples",
    "n",
    default=5,
    show_default=True,
    metavar="N",
    help="The number of replies to each prompt from each model.",
)
@click.option(
    "--until-agree", type=int, metavar="K", help="Stop a prompt at K replies if they all agree."
)
@click.option("--budget", type=int, metavar="TOKENS", help="The maximum number of tokens to spend.")
@click.option("--dry-run", is_flag=True, help="Estimate the requests and tokens, and send none.")
@click.option("--sync", is_flag=True, help="Forget the stored documents that no longer exist.")
@click.option(
    "--passage-size",
    default=2000,
    show_default=True,
    metavar="N",
    help="The maximum length, in characters, of the passages that documents are split into.",
)
@click.option(
    "--temperature",
    default=1.0,
    show_default=True,
    metavar="T",
    help="The sampling temperature. At 1, frequencies estimate the model's own probabilities.",
)
@click.option(
    "--max-tokens",
    default=4096,
    show_default=True,
    metavar="N",
    help="The maximum number of tokens in one reply.",
)
@click.option(
    "--structured/--no-structured",
    default=True,
    show_default=True,
    help="Whether to send a JSON schema that replies must follow.",
)
@click.option(
    "--concurrency",
    default=8,
    show_default=True,
    metavar="N",
    help="The maximum number of concurrent requests.",
)
@click.option(
    "--timeout",
    default=600.0,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for one reply.",
)
@click.option(
    "--retries",
    default=5,
    show_default=True,
    metavar="N",
    help="How many times to retry a request that is rate-limited, fails or times out.",
)
def run_sample(
    store: Store,
    documents: tuple[str, ...],
    question: tuple[tuple[str, str], ...],
    questions: str | None,
    **options: Any,
) -> Sampled:
    """Ask LLMs for the facts in documents, or for answers.

    The input is DOCUMENTS, a prompt or questions. A second run requests only the replies that
    are missing.
    """
    if question and questions:
        raise click.UsageError(
            f"give --question or --questions, not both; got --questions {questions!r}"
        )
    if question:
        options["header"] = False
    with show_progress("Sampling") as progress:
        return store.sample(
            *documents, questions=question or questions, **options, progress=progress
        )


def _print_replayed(replayed: Replayed) -> None:
    print_loaded(replayed)
    print_outcomes(replayed.outcomes)
    _print_reply_warnings(replayed)


@register_command("replay", _print_replayed)
@add_argument("files", "JSON Lines files of replies.", nargs=-1, required=True, metavar="FILE...")
@source_option
@add_mapping_option(
    "--field",
    "fields",
    "FIELD=KEY",
    "reply=response",
    "The key under which the records have a field, such as reply=response. Repeatable.",
)
@click.option(
    "--prompts",
    multiple=True,
    metavar="FILE",
    help="JSON Lines with more fields, joined to the replies by id. Repeatable.",
)
@click.option("--model", metavar="NAME", help="The model of the records that name none.")
def run_replay(store: Store, files: tuple[str, ...], **options: Any) -> Replayed:
    """Load recorded LLM replies from JSON Lines.

    Each record has a prompt, or a subject and a relation; a model; and a reply, or a list of
    samples.
    """
    return store.replay(*files, **options)
