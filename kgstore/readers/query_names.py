"""Resolves the string literals and labels in an `ask` query to stored names."""

from collections import defaultdict
from collections.abc import Collection

from kgstore.errors import KgstoreError, QueryError
from kgstore.evidence.derivation import FactProperties
from kgstore.query_engine.deadline import Deadline
from kgstore.query_engine.language.labels import UnknownLabelError
from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.names import resolve_loaded_name
from kgstore.resolution.names import NameKind, clean_name, make_name_key
from kgstore.storage.graph.entities import ENTITY_PROPERTIES, read_node_titles


class QueryNameResolver:
    """Resolves texts in batches, by the same rules as `resolve_user_name`, and caches them."""

    entity_properties: Collection[str] = ENTITY_PROPERTIES
    edge_properties: Collection[str] = ("relation", *FactProperties._fields, "model", "reason")

    def __init__(self, evidence_reader: EvidenceReader, deadline: Deadline) -> None:
        self._reader = evidence_reader
        self._graph = evidence_reader.graph
        self._deadline = deadline
        self._names: defaultdict[NameKind, dict[str, str]] = defaultdict(dict)
        self._titles: dict[str, tuple[str, bool]] = {}

    def resolve_names(self, kind: NameKind, texts: Collection[str]) -> dict[str, str]:
        """Map each text to a stored name, or raise `UnknownNameError`.

        The result also has the texts of earlier calls.
        """
        names = self._names[kind]
        new_names = {text: clean_name(text, kind) for text in texts if text not in names}
        if not new_names:
            return names
        exact_names = set(read_node_titles(self._graph, kind, new_names.values()))
        if kind == "type":
            exact_names.update(self._reader.after.schema.types)
        self._reader.load_names(
            make_name_key(kind, name) for name in new_names.values() if name not in exact_names
        )
        for text, name in self._deadline.iterate_items(list(new_names.items())):
            is_exact = name in exact_names
            names[text] = name if is_exact else resolve_loaded_name(self._reader, kind, name)
        return names

    def resolve_titles(self, texts: Collection[str]) -> dict[str, tuple[str, bool]]:
        """Map each text to (its entity's title, True) or, with no title, to (its name, False).

        Several entities may share a title, so that is not an ambiguity here.
        """
        new_titles = {text: clean_name(text, "title") for text in texts if text not in self._titles}
        self._reader.load_names(make_name_key("entity", title) for title in new_titles.values())
        for text, title in new_titles.items():
            self._deadline.raise_if_expired()
            self._titles[text] = self._resolve_title(text, title)
        return {text: self._titles[text] for text in texts}

    def explain_label(self, error: UnknownLabelError) -> QueryError:
        """Extend `error` with the stored name that its label refers to, or with suggestions."""
        try:
            name = self.resolve_names(error.kind, [error.label])[error.label]
        except KgstoreError as name_error:
            return QueryError(f"{error}. But {name_error}")
        return QueryError(error.format_message(name))

    def _resolve_title(self, text: str, title: str) -> tuple[str, bool]:
        """Resolve one `text`, whose cleaned form `title` is loaded: as a title, or else a name."""
        key = make_name_key("entity", title)
        entry = self._reader.after.name_index[key]
        titled_names = map(entry.get_canonical_name, entry.titled)
        matches = {
            display_title
            for display_title in read_node_titles(self._graph, "entity", titled_names).values()
            if display_title and make_name_key("entity", display_title) == key
        }
        if title in matches:
            return title, True
        if len(matches) == 1:
            return matches.pop(), True
        name = self.resolve_names("entity", [text])[text]
        display_title = read_node_titles(self._graph, "entity", [name]).get(name)
        return display_title or name, display_title is not None
