"""Resolves surface forms to names, from what all sources store under each name key."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

from kgstore.resolution.aliases import Aliases
from kgstore.resolution.literals import LiteralValue, parse_literal, parse_typed_literal
from kgstore.resolution.names import (
    NameKind,
    Triple,
    get_key_kind,
    make_name_key,
    select_most_frequent,
)


class NameEntry:
    """The `names` columns of all sources' evidence records for one key, merged.

    Most entries have only `declared` names, so the other attributes default to shared values.
    """

    titled: frozenset[str] = frozenset()
    """The declared names, under any key, that have a title under this key."""
    pinned: frozenset[str] = frozenset()
    """The names that a merge or the schema mentions."""
    surface_form_counts: Mapping[str, int] = {}
    """The number of replies that use each surface form; 0 if only a question uses it."""
    type_counts: Mapping[str, int] = {}
    """The number of replies that give the entity each type, by the type's surface form."""

    def __init__(self, get_canonical_name: Callable[[str], str], *, can_be_literal: bool) -> None:
        self.get_canonical_name = get_canonical_name
        self.can_be_literal = can_be_literal
        self.declared: dict[str, dict[str, list[str]]] = {}
        """The names that files use, each with its details, such as `titles` and `types`."""

    def add_stored_names(self, stored: Mapping[str, Any]) -> None:
        """Merge in the decoded `names` column of one evidence record."""
        for name, details in stored.get("declared", {}).items():
            merged = self.declared.setdefault(name, {})
            for detail, values in details.items():
                merged[detail] = sorted({*merged.get(detail, ()), *values})
        if "titled" in stored:
            self.titled = self.titled.union(stored["titled"])
        if "pinned" in stored:
            self.pinned = self.pinned.union(stored["pinned"])
        if "spellings" in stored:
            self.surface_form_counts = _add_counts(self.surface_form_counts, stored["spellings"])
        if "typings" in stored:
            self.type_counts = _add_counts(self.type_counts, stored["typings"])

    def find_matches(self, surface_form: str) -> set[str]:
        """Return the canonical declared names that `surface_form` could refer to."""
        if surface_form in self.declared or surface_form in self.pinned:
            return {self.get_canonical_name(surface_form)}
        names = (*self.declared, *self.pinned, *self.titled)
        return {self.get_canonical_name(name) for name in names}

    def resolve_name(self, surface_form: str) -> str:
        """Return the only declared name that `surface_form` matches, or else `fallback_name`."""
        matches = self.find_matches(surface_form)
        if len(matches) == 1:
            return matches.pop()
        return self.get_canonical_name(self.fallback_name or surface_form)

    @cached_property
    def fallback_name(self) -> str | None:
        """The name shared by the surface forms that match no declared name, or several.

        It is the most frequent of them or, for a literal, the literal's canonical name.
        """
        if not self._unmatched_counts:
            return None
        surface_form = select_most_frequent(self._unmatched_counts)
        literal = parse_literal(surface_form) if self.can_be_literal else None
        return literal.name if literal else surface_form

    @cached_property
    def _unmatched_counts(self) -> dict[str, int]:
        return {
            surface_form: count
            for surface_form, count in self.surface_form_counts.items()
            if len(self.find_matches(surface_form)) != 1
        }

    @property
    def is_used_in_replies(self) -> bool:
        return any(self.surface_form_counts.values())

    def list_names(self) -> list[str]:
        """Return the names that exist under the key, before aliases are applied."""
        names = [*self.declared, *self.pinned]
        if self.surface_form_counts and any(self._unmatched_counts.values()):
            names.append(str(self.fallback_name))
        return names

    def get_resolution_signature(self) -> object:
        """Return a value that is equal for two entries that resolve every surface form alike."""
        fallback_names = [self.fallback_name] if self.fallback_name else []
        mappings = [
            {name: self.get_canonical_name(name) for name in names}
            for names in (self.declared.keys() | self.pinned, self.titled, fallback_names)
        ]
        return mappings, self.is_used_in_replies


def _add_counts(totals: Mapping[str, int], counts: Mapping[str, int]) -> Counter[str]:
    """Add `counts` to `totals`, in place unless `totals` is the shared class default."""
    counter = totals if isinstance(totals, Counter) else Counter()
    counter.update(counts)
    return counter


class NameDescription(NamedTuple):
    """The derived properties of an entity, relation or type."""

    titles: list[str]
    """The display title first."""
    types: list[str]
    aliases: list[str]
    literal: LiteralValue | None


class NameIndex(dict[str, NameEntry]):
    """The entries by name key. A key must be added before any of its names is resolved."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases

    def add_empty_entry(self, key: str) -> None:
        kind = get_key_kind(key)
        get_canonical_name: Callable[[str], str] = str  # a fast identity function
        if self.aliases.alias_keys:
            get_canonical_name = partial(self.aliases.get_canonical_name, kind)
        self[key] = NameEntry(get_canonical_name, can_be_literal=kind == "entity")

    def get_entry(self, kind: NameKind, surface_form: str) -> NameEntry:
        return self[make_name_key(kind, surface_form)]

    def resolve_name(self, kind: NameKind, surface_form: str) -> str:
        return self.get_entry(kind, surface_form).resolve_name(surface_form)

    def resolve_triple(self, subject: str, relation: str, object_: str) -> Triple:
        return (
            self.resolve_name("entity", subject),
            self.resolve_name("relation", relation),
            self.resolve_name("entity", object_),
        )

    def get_title_keys(self, key: str) -> list[str]:
        """Return the keys of the titles of the names under `key`."""
        return [
            make_name_key(get_key_kind(key), title)
            for details in self[key].declared.values()
            for title in details.get("titles", ())
        ]

    def describe_names(self, key: str) -> dict[str, NameDescription]:
        """Describe the canonical names under `key`, whose aliases and types must be loaded too."""
        entry = self[key]
        descriptions = {}
        for name in entry.list_names():
            if entry.get_canonical_name(name) == name:
                alias_keys = self.aliases.alias_keys.get(key, [key])
                descriptions[name] = self._describe_name(name, entry, alias_keys)
        return descriptions

    def _describe_name(
        self, name: str, entry: NameEntry, alias_keys: Iterable[str]
    ) -> NameDescription:
        """Merge the details of `name`, which is in `entry`, with those of its aliases.

        An entity that no file gives a type has the type that replies give it most often.
        """
        titles: set[str] = set()
        types: set[str] = set()
        aliases: set[str] = set()
        type_counts: dict[str, int] = {}
        for alias_key in alias_keys:
            alias_entry = self[alias_key]
            is_named_by_replies = False
            for alias in alias_entry.list_names():
                if alias_entry.get_canonical_name(alias) != name:
                    continue
                aliases.add(alias)
                alias_details = alias_entry.declared.get(alias)
                if alias_details is None:
                    is_named_by_replies = True
                elif alias_details:
                    titles.update(alias_details.get("titles", ()))
                    types.update(alias_details.get("types", ()))
            if is_named_by_replies:
                for surface_form, count in alias_entry.type_counts.items():
                    type_ = self.resolve_name("type", surface_form)
                    type_counts[type_] = type_counts.get(type_, 0) + count
        if type_counts and not types:
            types.add(select_most_frequent(type_counts))

        details = entry.declared.get(name, {})
        literal = None
        if "datatype" in details:
            literal = parse_typed_literal(name, details["datatype"][0])
        elif entry.can_be_literal and name not in entry.declared:
            literal = parse_literal(name)
        primary_titles = details.get("titles", ())
        return NameDescription(
            [*primary_titles, *sorted(titles.difference(primary_titles))],
            sorted(types),
            sorted(aliases - {name}),
            literal,
        )
