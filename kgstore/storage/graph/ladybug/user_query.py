"""Running a user's Cypher query on the embedded engine."""

import math
import re
import resource
import signal
import time
from decimal import Decimal
from functools import partial
from typing import Any, cast

import ladybug

from kgstore.errors import QueryError
from kgstore.parameters import format_parameter
from kgstore.storage.graph.base import Fields, make_query_timeout_error, make_write_refused_error
from kgstore.storage.graph.cypher_tokens import blank_comments, find_tokens, parse_preamble
from kgstore.storage.graph.ladybug.query_complexity import is_quick_to_plan
from kgstore.storage.graph.statements import GRAPH_FORMAT, load_migration

_READING_CLAUSES = ("MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL")
_MISSING_SYNTAX = re.compile(
    r"^(?:ORDER BY|LIMIT|OFFSET|SHOW|SKIP|USE|WHEN|\{)"
    r"|(?<![.:] )(?<!AS )\b(?:FILTER|FINISH|FOR|FOREACH|INSERT|LET|NEXT|OFFSET|OPTIONAL CALL|REDUCE"
    r"|REMOVE|SEARCH)(?!\w| [.:,)])"
    r"|\bCALL (?:\{|\(|DB\b|DBMS\b)|\bCOLLECT \{"
)
_TRIAL_STACK_BYTES = 2**20  # less than any thread that then plans the query has
_PLANNING_PASSES = 3  # the trial, and then the engine's own before and after it binds parameters


def run_user_query(
    connection: ladybug.Connection, query: str, parameters: Fields, *, write: bool, timeout: float
) -> list[dict[str, Any]]:
    """Run one statement within `timeout` seconds, and return plain values by column.

    The engine cannot interrupt parsing or planning. So a complex read runs in a child process, and
    a complex write, which needs the caller's connection, is first planned in one.
    """
    end_time = time.monotonic() + timeout
    query, words = _convert_to_dialect(query, write=write)
    parameters = dict(parameters)
    try:
        if not is_quick_to_plan(words):
            from kgstore.storage.graph.ladybug.child_process import call_in_subprocess

            settings = _get_read_only_settings(connection.database)
            remaining_seconds = max(0.001, end_time - time.monotonic())
            arguments = settings, query, parameters, remaining_seconds
            if not write:
                return call_in_subprocess(partial(_open_and_execute, *arguments), remaining_seconds)
            call_in_subprocess(partial(_plan_on_empty_store, *arguments), remaining_seconds)
        return _execute_query(connection, query, parameters, end_time - time.monotonic())
    except TimeoutError:
        raise make_query_timeout_error(timeout) from None
    except RecursionError:
        raise QueryError("a parameter or a result is nested too deeply") from None
    except RuntimeError as error:
        message = str(error)
        if message.startswith("Parser exception"):
            raise _explain_syntax_error(words, message) from error
        if "read-only" in message:
            raise make_write_refused_error() from error
        if "Interrupted" in message:
            raise make_query_timeout_error(timeout) from error
        raise QueryError(message) from error


def _convert_to_dialect(query: str, *, write: bool) -> tuple[str, list[str]]:
    """Return the text without `CYPHER` options, and the statement's upper-case tokens.

    Ladybug ends a comment at another `*/` than Neo4j does, so it is given none.
    """
    tokens = find_tokens(query)
    words = [token[0].upper() for token in tokens]
    token_count, modes, version = parse_preamble(words)
    words = words[token_count:]
    if version not in (None, "5", "25"):
        raise QueryError(f"the version after CYPHER must be 5 or 25, got {version}")
    # The engine's other statements are commands, which its read-only mode may allow.
    if not write and words[0] not in _READING_CLAUSES:
        clauses = ", ".join(_READING_CLAUSES)
        raise _explain_syntax_error(
            words,
            f"without {format_parameter('write', True)}, a query starts with one of {clauses}",
        )
    # The driver substitutes a parameter into this text even between quotes, which it then ends.
    if any(re.search(r"TO_JSON\(\s*\$", word) for word in words):
        raise QueryError("a string in the query contains 'to_json($'; pass it as a parameter")
    start = tokens[token_count].start()
    prefix = " ".join([*modes, ""]) if modes else re.sub(".", " ", query[:start])
    return prefix + blank_comments(query[start:]), words


def _explain_syntax_error(words: list[str], message: str) -> QueryError:
    code = " ".join("''" if word[0] in "'\"`" else word for word in words)
    if syntax := _MISSING_SYNTAX.search(code):
        return QueryError(
            f"the embedded engine does not support {syntax[0]!r}, which needs Neo4j "
            f"({format_parameter('graph')}): {message}"
        )
    return QueryError(f"the embedded engine cannot parse the query: {message}")


def _execute_query(
    connection: ladybug.Connection, query: str, parameters: dict[str, Any], timeout: float
) -> list[dict[str, Any]]:
    connection.set_query_timeout(max(1, math.ceil(timeout * 1000)))
    with cast(ladybug.QueryResult, connection.execute(query, parameters)) as result:
        columns = result.get_column_names()
        return [
            dict(zip(columns, map(_to_plain_value, row), strict=True)) for row in result.get_all()
        ]


def _get_read_only_settings(database: ladybug.Database) -> dict[str, Any]:
    names = ("database_path", "buffer_pool_size", "max_db_size")
    return {name: getattr(database, name) for name in names} | {"read_only": True}


def _open_and_execute(
    settings: dict[str, Any], query: str, parameters: dict[str, Any], timeout: float
) -> list[dict[str, Any]]:
    """Run a read query in a child process, on the store whose lock the parent holds."""
    with ladybug.Database(**settings) as database, ladybug.Connection(database) as connection:
        return _execute_query(connection, query, parameters, timeout)


def _plan_on_empty_store(
    settings: dict[str, Any], query: str, parameters: dict[str, Any], timeout: float
) -> None:
    """Plan a query in a child process; a read-only database rejects a write before planning."""
    in_memory: dict[str, Any] = settings | {"database_path": ":memory:", "read_only": False}
    with ladybug.Database(**in_memory) as database, ladybug.Connection(database) as connection:
        for version in range(1, GRAPH_FORMAT + 1):
            connection.execute(";".join(load_migration("ladybug", version)))
        hard_limit = resource.getrlimit(resource.RLIMIT_STACK)[1]
        resource.setrlimit(resource.RLIMIT_STACK, (_TRIAL_STACK_BYTES, hard_limit))
        signal.setitimer(signal.ITIMER_REAL, timeout / _PLANNING_PASSES)
        ladybug.PreparedStatement(connection, query, parameters)
        signal.setitimer(signal.ITIMER_REAL, 0)


def _to_plain_value(value: Any) -> Any:
    """Convert a value as on Neo4j: a node or relationship becomes its non-null properties."""
    if isinstance(value, list):
        return [_to_plain_value(item) for item in value]
    if isinstance(value, Decimal):  # how a sum of integers comes back
        return int(value) if value == int(value) else float(value)
    if not isinstance(value, dict):
        return value
    if "_NODES" in value:
        return {
            "nodes": _to_plain_value(value["_NODES"]),
            "relationships": _to_plain_value(value["_RELS"]),
        }
    if "_LABEL" in value:
        return {key: item for key, item in value.items() if key[0] != "_" and item is not None}
    return {key: _to_plain_value(item) for key, item in value.items()}
