"""Computing the rows of `complete.cypher` and `complete_reverse.cypher` on the embedded engine.

Ladybug reuses the plan of a statement with no aggregate, which makes it ten times as fast as the
public statements. So the matches are summed and sorted here.
"""

from typing import Any, NamedTuple

from kgstore.storage.graph.base import Fields, Row
from kgstore.storage.graph.ladybug.session import LadybugSession

_MAX_MATCHES_TO_SORT = 2_000
"""With more matches, the best are selected before their other properties are read."""
_SUBJECT, _RELATION, _OBJECT, _PROBABILITY = range(4)
"""The indices of the first columns of a match."""


class _CompletionStatements(NamedTuple):
    match: str
    read_sort_keys: str
    read_selected: str


_STATEMENTS_BY_ENDPOINT = {
    "subject": _CompletionStatements(
        "completions/match_by_subject",
        "completions/read_sort_keys_by_subject",
        "completions/read_selected_by_subject",
    ),
    "object": _CompletionStatements(
        "completions/match_by_object",
        "completions/read_sort_keys_by_object",
        "completions/read_selected_by_object",
    ),
}


class CompletionReader:
    """Reads completions, caching the titles of relations."""

    def __init__(self, session: LadybugSession) -> None:
        self._session = session
        self._relation_titles: dict[str, str | None] = {}

    def clear_cache(self) -> None:
        """Discard the cached titles. Call after the store has been written."""
        self._relation_titles = {}

    def read_rows(self, prefix: Fields, top: int) -> list[Row]:
        """Return the `top` matches of `prefix`, with the columns of `Completion`."""
        endpoint = "subject" if "subject" in prefix else "object"
        statements = _STATEMENTS_BY_ENDPOINT[endpoint]
        limit = _MAX_MATCHES_TO_SORT if top < _MAX_MATCHES_TO_SORT else None
        matches = self._session.run_statement(statements.match, dict(prefix), limit)
        if len(matches) == limit:
            edges, total = self._select_best_edges(statements.read_sort_keys, prefix, top)
            parameters = {"edges": edges, endpoint: prefix[endpoint]}
            matches = self._session.run_statement(statements.read_selected, parameters)
        else:
            total = sum(match[_PROBABILITY] for match in matches)
        matches.sort(key=_make_sort_key)
        return [
            (
                subject,
                relation,
                object_,
                probability,
                probability / total,
                *other_values,
                self._read_relation_title(relation),
                object_title,
            )
            for subject, relation, object_, probability, *other_values, object_title in matches[
                :top
            ]
        ]

    def _select_best_edges(
        self, statement: str, prefix: Fields, top: int
    ) -> tuple[list[int], float]:
        """Return the offsets of the `top` matching edges, and the total probability of all."""
        import pyarrow.compute as pc

        table = self._session.read_table(statement, dict(prefix))
        offset_column, probability_column, *tie_breakers = table.column_names
        order = [(probability_column, "descending")]
        order += [(column, "ascending") for column in tie_breakers]
        offsets = table[offset_column].take(pc.select_k_unstable(table, top, order))
        return offsets.to_pylist(), pc.sum(table[probability_column]).as_py()

    def _read_relation_title(self, name: str) -> str | None:
        if name not in self._relation_titles:
            rows = self._session.run_for_rows("entities/read_relation_titles", [{"name": name}])
            self._relation_titles[name] = next((title for _, title in rows), None)
        return self._relation_titles[name]


def _make_sort_key(match: Row) -> tuple[Any, ...]:
    return -match[_PROBABILITY], match[_SUBJECT], match[_RELATION], match[_OBJECT]
