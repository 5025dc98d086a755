"""The Cypher statements in `cypher/`, and their placeholders.

The statement `facts/count_facts` is the file `cypher/facts/count_facts.ENGINE.cypher` if that
exists, and otherwise `cypher/facts/count_facts.cypher`. A file may contain these placeholders:

- `<for_each_row>` starts a statement that runs for many rows, and `<row.key>` is a row's field.
- `<begin_row>` and `<end_row>` enclose the columns that such a statement returns.
- `<page_filter>` is the condition that restricts the entity `s` to one page.
- `<fact_values>`, `<exported_fact_values>`, `<fact_map>` and `<fact_definitions>` list the
  properties in `FACT_COLUMNS`.
- Any other is filled by the caller, with `bind_placeholders`.
"""

import logging
import re
import time
from functools import cache
from typing import NamedTuple

from kgstore.storage.graph.fact_columns import (
    EXPORTED_PROPERTY_NAMES,
    FACT_COLUMNS,
    FACT_PROPERTY_NAMES,
)
from kgstore.storage.package_data import find_data_directory

GRAPH_FORMAT = 2
"""The version of the stored graph that this program reads and writes."""

_PLACEHOLDER = re.compile(r"<([a-z_]+)>")
_ROW_FIELD = re.compile(r"<row\.(\w+)>")
_FACT_PLACEHOLDERS = {
    "fact_values": ", ".join(f"f.{name}" for name in FACT_PROPERTY_NAMES),
    "exported_fact_values": ", ".join(f"f.{name}" for name in EXPORTED_PROPERTY_NAMES),
    "fact_map": ", ".join(f"{name}: <row.{name}>" for name in FACT_PROPERTY_NAMES),
    "fact_definitions": ", ".join(f"{column.name} {column.type}" for column in FACT_COLUMNS),
}

logger = logging.getLogger(__name__)


class Dialect(NamedTuple):
    """The text that one engine substitutes for each placeholder of the same name."""

    engine: str
    for_each_row: str
    row_field_prefix: str
    begin_row: str
    end_row: str
    page_filter: str


NEO4J = Dialect(
    engine="neo4j",
    for_each_row="UNWIND $rows AS row",
    row_field_prefix="row.",
    # The driver decodes one list of rows much faster than as many records.
    begin_row="collect([",
    end_row="])",
    page_filter="true",  # the server streams the result
)
LADYBUG = Dialect(
    engine="ladybug",
    for_each_row="",
    row_field_prefix="$",
    begin_row="",
    end_row="",
    page_filter="offset(id(s)) >= $low AND offset(id(s)) < $high",
)
"""Runs a statement for a single row, whose fields are the parameters."""
LADYBUG_JOIN = LADYBUG._replace(for_each_row="LOAD FROM $rows", row_field_prefix="row_")
"""Runs a statement for all rows at once, as a join with an Arrow table."""


class BoundStatement(NamedTuple):
    """A statement with the text of the placeholders that its caller fills."""

    name: str
    placeholders: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        return self.name


type StatementRef = str | BoundStatement


def bind_placeholders(name: str, /, **placeholders: str) -> BoundStatement:
    """Fill placeholders of the statement `name` with Cypher text, which is never a user's."""
    return BoundStatement(name, tuple(placeholders.items()))


@cache
def render_statement(statement: StatementRef, dialect: Dialect) -> str:
    """Return the text of `statement` with every placeholder filled."""
    text = _fill_named_placeholders(statement, dialect)
    return _ROW_FIELD.sub(lambda match: dialect.row_field_prefix + match[1], text)


@cache
def list_row_fields(statement: StatementRef, dialect: Dialect) -> tuple[str, ...]:
    """Return the sorted names of the row fields that `statement` uses."""
    return tuple(sorted(set(_ROW_FIELD.findall(_fill_named_placeholders(statement, dialect)))))


def load_migration(engine: str, version: int) -> list[str]:
    """Return the idempotent statements that upgrade the schema to the format `version`."""
    path = find_data_directory("migrations") / "graph" / f"{version:04}" / f"{engine}.cypher"
    return [text for text in path.read_text("utf-8").split(";") if text.strip()]


def log_statement(statement: StatementRef, row_count: int, start_time: float) -> None:
    """Log a finished statement, without its parameters.

    Args:
        row_count: The rows that it returned or, for a write, that it was given.
        start_time: The value of `time.perf_counter` when it began.
    """
    logger.debug("%s: %d rows in %.4f s", statement, row_count, time.perf_counter() - start_time)


def _fill_named_placeholders(statement: StatementRef, dialect: Dialect) -> str:
    placeholders = _FACT_PLACEHOLDERS | dialect._asdict()
    if isinstance(statement, BoundStatement):
        placeholders |= dict(statement.placeholders)
    directory = find_data_directory("cypher")
    path = directory / f"{statement}.{dialect.engine}.cypher"
    if not path.is_file():
        path = directory / f"{statement}.cypher"
    return _PLACEHOLDER.sub(lambda match: placeholders[match[1]], path.read_text("utf-8"))
