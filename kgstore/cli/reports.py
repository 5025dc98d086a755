"""Parts of the output that several command groups share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kgstore.cli.output import print_line, print_list, print_records

if TYPE_CHECKING:
    from kgstore.records import FactChanges, Loaded, Statement, TableReport


def print_fact_changes(facts: FactChanges) -> None:
    print_line(
        f"Facts: {facts.added:,} added, {facts.updated:,} updated, {facts.removed:,} removed."
    )


def print_loaded(loaded: Loaded) -> None:
    print_records(loaded.sources, "name", "kind", "records", "change")
    print_fact_changes(loaded.facts)
    print_uncovered(loaded.uncovered)


def print_uncovered(names: Sequence[str]) -> None:
    print_list("LLMs and sources with too few verdicts to calibrate", names)


def print_statements(heading: str, facts: Sequence[Statement]) -> None:
    print_list(heading, [f"{fact.subject} | {fact.relation} | {fact.object}" for fact in facts])


def print_single_valued_conflicts(facts: Sequence[Statement]) -> None:
    print_statements("Certain facts kept although their relation is single-valued", facts)


def print_outcomes(outcomes: dict[str, int]) -> None:
    counts = [f"{count:,} {name.replace('_', ' ')}" for name, count in outcomes.items() if count]
    print_line(f"Replies by outcome: {', '.join(counts)}.")


def print_table_reports(tables: Sequence[TableReport]) -> None:
    """Print how each table's header and columns were interpreted."""
    for table in tables:
        if table.header:
            columns = ", ".join(f"{role}={name}" for role, name in table.columns.items())
            prefix = "the first row was read as a header" if table.first_row else "read by key"
            print_line(f"{table.file}: {prefix} ({columns}).")
        elif table.first_row:
            cells = " | ".join(table.first_row)
            print_line(
                f"{table.file}: the first row was read as data ({cells}); --header skips it."
            )
        if table.false_rows:
            print_line(f"{table.file}: rows skipped as false or negated: {table.false_rows:,}.")
        if table.count_column:
            print_line(
                f"{table.file}: the column {table.count_column} holds counts and was not read; "
                "its facts are certain unless --confidence is given."
            )
