"""Checks on a user's Cypher that the engines do not make.

An engine's read-only mode refuses every write to the graph, whatever its syntax. So this refuses
only what that mode allows: reading or writing files, calling a procedure that may do so, changing
settings, ending transactions, and running without a parameter.
"""

import re
from collections.abc import Mapping
from typing import Any

from kgstore.errors import QueryError
from kgstore.parameters import format_parameter
from kgstore.storage.graph.cypher_tokens import (
    find_interpolated_tokens,
    find_tokens,
    parse_preamble,
)

_ESCAPE = re.compile(r"\\(?:\\|u+([0-9a-fA-F]{4}))")
_COMMANDS = re.compile(
    "ALTER|ANALYZE|ATTACH|BEGIN|CHECKPOINT|COMMENT|COMMIT|COPY|CREATE|DETACH|DROP|EXPORT|FORCE"
    "|IMPORT|INSERT|INSTALL|LOAD|MERGE|ROLLBACK|UNINSTALL|UPDATE"
)
_READ_ONLY_PROCEDURES = re.compile(
    r"""SHOW_(ATTACHED_DATABASES|CONNECTION|FUNCTIONS|GRAPHS|INDEXES|LOADED_EXTENSIONS|MACROS
            |PROJECTED_GRAPHS|SEQUENCES|TABLES|WARNINGS)
      | (BM|DISK_SIZE|FSM|STATS|STORAGE|TABLE)_INFO | (CATALOG|DB|STORAGE)_VERSION | CURRENT_SETTING
      | DB\.(AWAITINDEX(ES)?|INFO|LABELS|PING|PROPERTYKEYS|RELATIONSHIPTYPES|SCHEMA\.\w+
            |INDEX\.(FULLTEXT|VECTOR)\.(AWAIT|LIST|QUERY)\w+|STATS\.(RETRIEVE\w*|STATUS)
            |CDC\.(CURRENT|EARLIEST|QUERY))
      | DBMS\.(COMPONENTS|INFO|LIST\w+|QUERYJMX|SHOW\w+|UPGRADESTATUS
            |(CLUSTER\.)?ROUTING\.GETROUTINGTABLE)
      | TX\.GETMETADATA""",
    re.VERBOSE,
)
_EXTERNAL_FUNCTIONS = ("AI.", "GENAI.", "APOC.CYPHER.")
"""Namespaces of plugin functions that call a model's server, or run Cypher from a string."""
_WORDS_AFTER_A_VARIABLE = re.compile(
    "AND|AS|ASC|ASCENDING|CALL|CONTAINS|DESC|DESCENDING|ELSE|END|ENDS|FILTER|FINISH|FOR|GROUP|IN|IS"
    "|LET|LIMIT|MATCH|NEXT|OFFSET|OPTIONAL|OR|ORDER|RETURN|SEARCH|SKIP|STARTS|THEN|UNION|UNWIND|USE"
    "|USING|WHEN|WHERE|WITH|XOR"
)


def validate_query(query: str, parameters: Mapping[str, Any], *, write: bool) -> dict[str, Any]:
    """Check that `query` is one statement that may run, and return the parameters that it uses."""
    if re.search("[\0\ud800-\udfff]", query):
        raise QueryError("the query is not valid UTF-8 text")
    parameter_names: set[str] = set()
    for tokens in _tokenize_for_each_engine(query):
        words = [token.upper() for token in tokens]
        statement = words[parse_preamble(words).token_count :]
        if statement in ([], [";"]):
            raise QueryError("the query is empty")
        if ";" in words[:-1]:
            raise QueryError("the query must be one statement, got several")
        if not write:
            _refuse_side_effects(statement)
        parameter_names.update(token[1:].strip("`") for token in tokens if _is_parameter(token))
    if missing := sorted(parameter_names - parameters.keys()):
        example = format_parameter("parameters", {missing[0]: "VALUE"})
        raise QueryError(f"the query needs a value for ${missing[0]}; pass {example}")
    return {name: parameters[name] for name in parameter_names}


def _tokenize_for_each_engine(query: str) -> list[list[str]]:
    r"""Neo4j decodes \uXXXX before it looks for quotes, and Cypher 25 interpolates strings."""
    decoded = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else match[0], query)
    token_lists = [find_tokens(text) for text in dict.fromkeys([query, decoded])]
    if re.search(r"""\b[sS]['"]""", decoded):
        token_lists.append(list(find_interpolated_tokens(decoded)))
    return [[token[0] for token in tokens] for tokens in token_lists]


def _is_parameter(token: str) -> bool:
    """Return whether the token is a query parameter.

    `$(…)`, `$all(…)` and `$any(…)` are dynamic labels, and tokenized as a lone `$`.
    """
    return token[0] == "$" and token != "$"


def _refuse_side_effects(words: list[str]) -> None:
    if _COMMANDS.fullmatch(words[0]):
        raise QueryError(
            f"a read-only query cannot start with {words[0]}; to write, add "
            f"{format_parameter('write', True)}"
        )
    words = [*_join_qualified_names(words), "", ""]
    for word, second, third in zip(words, words[1:], words[2:], strict=False):
        if (
            (word == "LOAD" and (second in ("FROM", "CSV") or third == "HEADERS"))
            or (word == "TERMINATE" and second in ("TRANSACTION", "TRANSACTIONS"))
            or (word == "CALL" and _is_unlisted_procedure(second))
        ):
            raise _make_external_access_error(f"{word} {second}")
        if second == "(" and word.startswith(_EXTERNAL_FUNCTIONS):
            raise _make_external_access_error(f"{word}()")


def _make_external_access_error(syntax: str) -> QueryError:
    option = format_parameter("write", True)
    return QueryError(f"{syntax} can access data outside the graph; allow that with {option}")


def _is_unlisted_procedure(word_after_call: str) -> bool:
    """Where punctuation or a keyword follows it, `CALL` opens a subquery or is a variable."""
    return (
        _is_name(word_after_call)
        and not _WORDS_AFTER_A_VARIABLE.fullmatch(word_after_call)
        and not _READ_ONLY_PROCEDURES.fullmatch(word_after_call)
    )


def _join_qualified_names(words: list[str]) -> list[str]:
    """Make one word of each dotted name. Backticks stay only around a name with no dot."""
    groups: list[list[str]] = []
    for word in words:
        if len(groups) > 1 and groups[-1] == ["."] and _is_name(groups[-2][0]) and _is_name(word):
            groups.pop()
            groups[-1].append(word)
        else:
            groups.append([word])
    return [".".join(group).replace("`", "") if group[1:] else group[0] for group in groups]


def _is_name(word: str) -> bool:
    return word.startswith("`") or word[:1].isidentifier()
