"""The `import` command."""

from typing import TYPE_CHECKING, Any

import click

from kgstore.cli.base import add_argument, register_command
from kgstore.cli.options import add_reading_options, source_option
from kgstore.cli.output import print_list
from kgstore.cli.reports import print_loaded, print_single_valued_conflicts, print_table_reports

if TYPE_CHECKING:
    from kgstore.records import Imported
    from kgstore.store import Store


def _print_imported(imported: Imported) -> None:
    print_loaded(imported)
    print_table_reports(imported.tables)
    print_list("Columns that were not read", imported.ignored_columns)
    print_list(
        "Distinct names that differ only by case or spacing",
        [", ".join(map(repr, names)) for names in imported.similar_names],
    )
    print_single_valued_conflicts(imported.rivals)
    print_list(
        "Relations dropped",
        [f"{relation}: {count:,} facts" for relation, count in imported.dropped.items()],
    )


@register_command("import", _print_imported)
@add_argument("files", "Files of triples; - is standard input.", nargs=-1, metavar="FILE...")
@source_option
@click.option(
    "--confidence",
    type=float,
    metavar="P",
    help="The confidence, from 0 to 1, of rows that have none.  [default: they are certain]",
)
@click.option("--titles", metavar="FILE", help="A table of entities and their readable titles.")
@click.option("--relation-titles", metavar="FILE", help="A table of relations and their titles.")
@click.option("--type-titles", metavar="FILE", help="A table of types and their titles.")
@click.option("--types", metavar="FILE", help="A table with an entity and a type on each row.")
@click.option(
    "--drop", multiple=True, metavar="RELATION", help="Skip this relation's facts. Repeatable."
)
@click.option("--min-count", default=1, metavar="N", help="Skip relations with fewer than N facts.")
@add_reading_options
@click.option("--base", metavar="IRI", help="The base against which relative IRIs in RDF resolve.")
def run_import(store: Store, files: tuple[str, ...], **options: Any) -> Imported:
    """Load triples from tables, RDF, GraphML or scene graphs.

    The columns are subject, relation, object and, optionally, confidence. Facts with no
    confidence are certain. Importing a file again replaces its source.
    """
    return store.add(*files, **options)
