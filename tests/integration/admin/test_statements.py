"""Each engine accepts every statement that it can be given."""

import ladybug
import pytest

from kgstore.storage.graph.ladybug.arrow_tables import build_row_table
from kgstore.storage.graph.neo4j.transactions import render_with_index_hints
from kgstore.storage.graph.statements import (
    GRAPH_FORMAT,
    LADYBUG,
    LADYBUG_JOIN,
    NEO4J,
    bind_placeholders,
    list_row_fields,
    load_migration,
    render_statement,
)
from tests.support.statement_files import list_statement_names

CALLER_PLACEHOLDERS = {
    "assignments": "f.basis = <row.basis>",
    "completion_query": render_statement("complete", NEO4J),
    "completion_columns": "subject, object",
    "relationship_map": "basis: row[3]",
    "relationship_values": "r.basis",
}


@pytest.fixture
def connection():
    with ladybug.Database(max_db_size=2**30) as database, ladybug.Connection(database) as opened:
        for version in range(1, GRAPH_FORMAT + 1):
            opened.execute(";".join(load_migration("ladybug", version)))
        opened.execute(render_statement("facts/create_next_table", LADYBUG))
        yield opened


def test_ladybug_accepts_every_statement(connection):
    for name in list_statement_names("ladybug"):
        if name in ("facts/create_next_table", "facts/copy_to_next_table"):
            continue  # the fixture runs the first, and only a table of facts fits the second
        statement = bind_placeholders(name, **CALLER_PLACEHOLDERS)
        if row_fields := list_row_fields(statement, LADYBUG_JOIN):
            text = render_statement(statement, LADYBUG_JOIN)
            connection.execute(text, {"rows": build_row_table(row_fields, [])})
        if "/copy_" not in name:
            prepared = ladybug.PreparedStatement(connection, render_statement(statement, LADYBUG))
            assert prepared.is_success(), (name, prepared.get_error_message())


def test_fact_columns_match_the_migrated_table(connection):
    migrated, rebuilt = (
        connection.execute(f"CALL table_info('{table}') RETURN name, type").get_all()
        for table in ("FACT", "KG_NEXT_FACT")
    )
    assert ["probability", "DOUBLE"] in migrated
    assert rebuilt == migrated


@pytest.mark.server
def test_neo4j_accepts_every_statement(servers, driver):
    with driver.session() as session:
        session.run(render_statement("export/create_export_constraint", NEO4J)).consume()
        for name in list_statement_names("neo4j"):
            text = render_with_index_hints(bind_placeholders(name, **CALLER_PLACEHOLDERS))
            if name.startswith(("export/", "external_graph/")):
                text = render_statement(bind_placeholders(name, **CALLER_PLACEHOLDERS), NEO4J)
            assert session.run(f"EXPLAIN {text}").consume().plan, name
