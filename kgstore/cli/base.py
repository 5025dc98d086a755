"""The `kgstore` group, and what all commands share: the store, error handling and `--json`."""

import atexit
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any, override

import click

from kgstore.cli.option_names import format_option
from kgstore.cli.output import escape_controls, print_json
from kgstore.errors import KgstoreError
from kgstore.parameters import use_parameter_formatter

if TYPE_CHECKING:
    from kgstore.store import Store

COMMAND_GROUPS = {
    "Load": ("import", "sample", "replay", "attach", "detach", "merge", "schema", "forget"),
    "Believe": ("label", "review", "audit", "calibrate", "distribution"),
    "Query": ("complete", "find", "cypher", "ask", "explain", "draw"),
    "Predict": ("train", "predict", "score", "infer", "rules", "classify", "evaluate", "models"),
    "Admin": ("demo", "status", "sources", "backup", "restore", "export", "refresh", "migrate"),
}
"""The commands of each group, in the order of `--help` and of the manual."""

_GC_THRESHOLD = 100_000
_COMPLETION_TIMEOUT_SECONDS = 2
_COMPLETION_LABELS = {
    **dict.fromkeys(["subject", "object", "entity", "names"], "KgEntity"),
    "relation": "KgRelation",
    "source": "KgSource",
}
"""For each argument name, the label of the nodes whose names the shell offers."""
_COMPLETION_QUERY = (
    "MATCH (n:{label}) WHERE n.name STARTS WITH $prefix "
    "RETURN n.name AS name ORDER BY name LIMIT 200"
)


class _SectionedGroup(click.Group):
    """A group whose help lists its commands under the headings of `COMMAND_GROUPS`."""

    @override
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.commands))
        for heading, names in COMMAND_GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [
                        (name.ljust(name_width), self.commands[name].get_short_help_str(120))
                        for name in names
                    ]
                )


@click.group(cls=_SectionedGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--store",
    "path",
    metavar="DIR",
    help="The directory of the embedded store.  [default: KGSTORE_STORE, else ./.kgstore]",
)
@click.option("--graph", metavar="URL", help="A Neo4j server to use instead of the embedded graph.")
@click.option("--sql", metavar="URL", help="A PostgreSQL server to use instead of SQLite.")
@click.option(
    "--lock-timeout",
    type=float,
    metavar="SECONDS",
    help="How long to wait for another process to release the store's lock.  [default: 600]",
)
@click.option(
    "-v",
    "--verbose",
    is_flag=True,
    help="Log stages, statements, recovery and retries to standard error.",
)
@click.version_option(package_name="kgstore")
@click.pass_context
def main(context: click.Context, /, verbose: bool, **store_options: Any) -> None:
    """A probabilistic knowledge store: which facts to believe, which are missing, and why.

    Start with `kgstore demo`.
    """
    # Collecting cycles while libraries load, and again at exit, is a fifth of a short command.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    if verbose:
        from kgstore.cli.logs import log_to_stderr

        context.with_resource(log_to_stderr())


def open_store(context: click.Context) -> Store:
    """Open the store that the global options select."""
    from kgstore.store import Store

    options = context.find_root().params
    # The Neo4j driver imports these if it can, to send their values as parameters. That doubles
    # its start-up time, and no command sends any.
    with _block_imports("numpy", "pandas", "pyarrow"):
        return Store(
            options["path"],
            graph=options["graph"],
            sql=options["sql"],
            lock_timeout=options["lock_timeout"],
        )


@contextmanager
def _block_imports(*module_names: str) -> Iterator[None]:
    """Make importing `module_names` raise `ImportError`, unless they are already loaded."""
    unloaded_names = [name for name in module_names if name not in sys.modules]
    sys.modules.update(dict.fromkeys(unloaded_names))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in unloaded_names:
            del sys.modules[name]


def register_command(
    name: str,
    print_result: Callable[[Any], None],
    store_opener: Callable[[click.Context], Store] = open_store,
) -> Callable[[Callable[..., Any]], click.Command]:
    """Return a decorator that adds a function of the store and the options to `main`.

    Args:
        name: The command's name, which must be listed in `COMMAND_GROUPS`.
        print_result: Prints the function's result, unless `--json` is given.
        store_opener: Opens the store that the function receives.
    """

    def decorate_function(function: Callable[..., Any]) -> click.Command:
        @functools.wraps(function)
        def run_command(as_json: bool, **arguments: Any) -> None:
            context = click.get_current_context()
            formatter = functools.partial(format_option, context)
            try:
                with use_parameter_formatter(formatter), store_opener(context) as store:
                    result = function(store, **arguments)
            except KgstoreError as error:
                raise click.ClickException(escape_controls(str(error), keep="\n")) from error
            # If the data was written to standard output, the report goes to standard error.
            is_piped = "-" in (getattr(result, "file", None), arguments.get("output"))
            with redirect_stdout(sys.stderr) if is_piped else nullcontext():
                (print_json if as_json else print_result)(result)

        command = main.command(name)(run_command)
        json_help = "Print the result as one JSON document."
        command.params.append(click.Option(["--json", "as_json"], is_flag=True, help=json_help))
        return command

    return decorate_function


def add_argument(
    name: str, help: str, **attributes: Any
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that adds an argument, with shell completion if it is a stored name."""
    if label := _COMPLETION_LABELS.get(name):
        attributes["shell_complete"] = functools.partial(_complete_name, label)
    return click.argument(name, help=help, **attributes)


def _complete_name(
    label: str, context: click.Context, _: click.Parameter, prefix: str
) -> list[str]:
    """List the printable names of `label` nodes that start with `prefix`; none on an error."""
    query = _COMPLETION_QUERY.format(label=label)
    try:
        with open_store(context) as store:
            rows = store.cypher(query, {"prefix": prefix}, timeout=_COMPLETION_TIMEOUT_SECONDS)
    except KgstoreError:
        return []
    return [row["name"] for row in rows if row["name"] == escape_controls(row["name"])]
