"""The layouts of tables of triples, verdicts, titles, types and questions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, override

from kgstore.formats.tables.columns import Layout, Row, Selector, find_column, normalize_headers
from kgstore.formats.tables.header_keys import (
    CONFIDENCES,
    EDGE_LISTS,
    ENDPOINT_PAIRS,
    FALLBACK_RELATIONS,
    GENERIC_RELATIONS,
    MIXED_OBJECTS,
    MIXED_SUBJECTS,
    NODE_IDS,
    NODE_TYPES,
    PROVENANCE_KEYS,
    RELATIONS,
    SPECIFIC_PAIRS,
    SUMMARY_RELATIONS,
    UNAMBIGUOUS_ENDPOINTS,
)
from kgstore.formats.tables.qualifiers import (
    NEGATION_KINDS,
    VERDICT_KEYS,
    ColumnKind,
    Qualifier,
    find_qualifier_columns,
    read_qualifier,
)
from kgstore.parameters import format_parameter

EDGE_KEY = "edge key"
"""The column that holds the key of a multigraph's edge."""

_TRIPLE_ROLES = (("subject",), ("relation",), ("object",))


class _TripleSelector(Selector):
    """Appends the row's `Qualifier` after the layout's columns, if the header implies any."""

    def __init__(
        self,
        header: Row,
        indices: Mapping[str, int],
        column_count: int,
        kinds: Mapping[int, ColumnKind],
        base_qualifier: Qualifier,
    ) -> None:
        super().__init__(header, indices)
        self._padding = [None] * (column_count - len(indices))
        self._qualifier_columns = [(index, kinds[index], str(header[index])) for index in kinds]
        self._base_qualifier = base_qualifier
        self.used_indices |= {
            index for index, kind in kinds.items() if kind is not ColumnKind.STATUS
        }

    @override
    def select_cells(self, row: Row) -> list[Any]:
        qualifier = self._base_qualifier
        for index, kind, header in self._qualifier_columns:
            qualifier |= read_qualifier(kind, header, row[index])
        return [*super().select_cells(row), *self._padding, qualifier]


@dataclass(frozen=True)
class TripleLayout(Layout):
    """Matches the subject, relation and object together, from the whole header."""

    is_graph: bool = False
    """Whether the rows are a graph's edges, whose `label` is by convention the relation."""

    @property
    @override
    def selectable_roles(self) -> list[str]:
        return list(dict.fromkeys([*self.roles, "verdict", "negated"]))

    @override
    def match_columns(self, keys: Sequence[str], sample: Sequence[Row] = ()) -> dict[str, int]:
        indices = self._match_selected_headers(keys)
        self._match_endpoints(indices, keys)
        self._match_role(indices, "relation", keys, RELATIONS)
        for role, *aliases in self.columns[len(_TRIPLE_ROLES) :]:
            if role == "confidence":
                aliases = self._rank_confidence_keys(keys, sample)
            self._match_role(indices, role, keys, aliases)
        if "relation" not in indices and "relation" not in self.selected_headers:
            self._match_generic_relation(indices, keys, sample)
        if self._is_subject_provenance(indices, keys):
            del indices["subject"]
        return indices

    @override
    def find_reserved_columns(self, keys: Sequence[str], sample: Sequence[Row]) -> set[int]:
        kinds = find_qualifier_columns(keys, sample, self.selected_headers)
        reserved = {index for index, kind in kinds.items() if kind is not ColumnKind.STATUS}
        return reserved | super().find_reserved_columns(keys, sample)

    @override
    def create_selector(
        self, header: Row, indices: Mapping[str, int], sample: Sequence[Row]
    ) -> Selector:
        keys = normalize_headers(header)
        role_indices = {role: indices[role] for role in self.roles if role in indices}
        kinds = {
            index: kind
            for index, kind in find_qualifier_columns(keys, sample, self.selected_headers).items()
            if index not in role_indices.values()
            and ("verdict" not in self.roles or kind in NEGATION_KINDS)
        }
        qualifier = Qualifier.NONE
        is_inferred = "confidence" in role_indices and "confidence" not in self.selected_headers
        if is_inferred and keys[role_indices["confidence"]] == "weight":
            qualifier = Qualifier.MAY_BE_COUNT
            if (
                ColumnKind.DIRECTION in kinds.values()
                or keys[role_indices["relation"]] in SUMMARY_RELATIONS
            ):
                qualifier |= Qualifier.LIKELY_COUNT
        if not kinds and not qualifier:
            return Selector(header, role_indices)
        return _TripleSelector(header, role_indices, len(self.columns), kinds, qualifier)

    @override
    def describe_mismatch(self, keys: Sequence[str]) -> str | None:
        has_id = any(key in (*NODE_IDS, "name") for key in keys)
        has_details = any(key in (*NODE_TYPES, "name", "title") for key in keys)
        indices = self.match_columns(keys)
        if has_id and has_details and "object" not in indices and not {*keys} & {*RELATIONS}:
            return (
                "this is a table of nodes, not of triples; import it with "
                f"{format_parameter('types')} or {format_parameter('titles')}"
            )
        return None

    def _match_endpoints(self, indices: dict[str, int], keys: Sequence[str]) -> None:
        """Add the subject and the object to `indices`, preferring keys that form a pair."""
        available = {key for index, key in enumerate(keys) if index not in indices.values()}
        selected_keys = {keys[indices[role]] for role in ("subject", "object") if role in indices}
        for pair in SPECIFIC_PAIRS if available & UNAMBIGUOUS_ENDPOINTS else ENDPOINT_PAIRS:
            if pair[0] in keys and available | selected_keys >= {*pair}:
                self._match_role(indices, "subject", keys, pair[:1])
                self._match_role(indices, "object", keys, pair[1:])
                break
        self._match_role(indices, "subject", keys, MIXED_SUBJECTS)
        self._match_role(indices, "object", keys, MIXED_OBJECTS)

    def _is_subject_provenance(self, indices: Mapping[str, int], keys: Sequence[str]) -> bool:
        """Return whether `source` may be provenance, with the subject in an unmatched column."""
        if "subject" in self.selected_headers or not indices.keys() >= {
            "subject",
            "relation",
            "object",
        }:
            return False
        subject, relation, object_ = indices["subject"], indices["relation"], indices["object"]
        if keys[subject] not in PROVENANCE_KEYS or subject == relation - 1:
            return False
        unmatched = [
            index
            for index in range(relation)
            if index not in indices.values() and not keys[index].startswith((keys[subject], "id"))
        ]
        if (keys[subject], keys[object_]) in ENDPOINT_PAIRS:
            return relation < object_ and relation - 1 in unmatched and subject != object_ - 1
        return bool(unmatched)

    def _rank_confidence_keys(self, keys: Sequence[str], sample: Sequence[Row]) -> list[str]:
        """Return the confidence's header keys by priority. A `weight` above 1 comes last."""
        ranked = list(CONFIDENCES)
        if self.is_graph or "basis" in keys:
            ranked.insert(0, "probability")
        if "weight" in keys and any(_is_above_one(row[keys.index("weight")]) for row in sample):
            ranked.append(ranked.pop(ranked.index("weight")))
        return ranked

    def _match_generic_relation(
        self, indices: dict[str, int], keys: Sequence[str], sample: Sequence[Row]
    ) -> None:
        """Match `label`, `type` and the like, unless the header leaves the choice ambiguous."""
        excluded = {*indices.values(), *self.find_reserved_columns(keys, sample)}
        candidates = [
            index
            for alias in GENERIC_RELATIONS
            if (index := find_column(keys, [alias], excluded)) is not None
        ]
        inner_indices = [
            index for index in self._iterate_inner_columns(indices, keys) if index not in excluded
        ]
        fallbacks = (*FALLBACK_RELATIONS, *(SUMMARY_RELATIONS if "weight" in keys else ()))
        is_unambiguous = len(candidates) == 1 and (
            candidates[0] in inner_indices or not inner_indices
        )
        if len(inner_indices) == 1 and keys[inner_indices[0]] in (
            *GENERIC_RELATIONS,
            *FALLBACK_RELATIONS,
        ):
            indices["relation"] = inner_indices[0]
        elif candidates and (self.is_graph or not sample or is_unambiguous):
            indices["relation"] = candidates[0]
        elif not candidates and (index := find_column(keys, fallbacks, excluded)) is not None:
            indices["relation"] = index
        elif not candidates and "label" in keys and keys.index("label") not in indices.values():
            # With no other candidate, `supports` and `refutes` are relations, not verdicts.
            index = keys.index("label")
            labels = {str(row[index] or "").strip().lower() for row in sample}
            if not sample or any(len(label) > 3 for label in labels - {"true", "false"}):
                indices["relation"] = index

    def _iterate_inner_columns(
        self, indices: Mapping[str, int], keys: Sequence[str]
    ) -> Iterator[int]:
        """Yield the columns between the subject and the object, except those that describe them."""
        if "subject" in indices and "object" in indices:
            first, last = sorted((indices["subject"], indices["object"]))
            prefixes = tuple(keys[index][:4] for index in (first, last) if len(keys[index]) > 2)
            for index in range(first + 1, last):
                if not keys[index].startswith(prefixes):
                    yield index


def _is_above_one(cell: Any) -> bool:
    try:
        return float(cell) > 1
    except TypeError, ValueError, OverflowError:
        return False


@dataclass(frozen=True)
class NodeLayout(Layout):
    """A name and its title or type, possibly among the other columns of a node table."""

    @override
    def match_columns(self, keys: Sequence[str], sample: Sequence[Row] = ()) -> dict[str, int]:
        indices = super().match_columns(keys, sample)
        # GraphRAG's relationships refer to an entity by its title, not by its id.
        if {"humanreadableid", "title"} <= {*keys} and self.roles[0] not in self.selected_headers:
            indices[self.roles[0]] = keys.index("title")
        return indices


TRIPLES = TripleLayout((*_TRIPLE_ROLES, ("confidence",)), required_count=3, json_keys=EDGE_LISTS)
EDGES = TripleLayout(TRIPLES.columns, required_count=3, is_graph=True)
VERDICTS = TripleLayout(
    (*_TRIPLE_ROLES, ("verdict", *VERDICT_KEYS, "label", "valid"), ("chance", "chance")),
    required_count=4,
    json_keys=("verdicts", *EDGE_LISTS),
)
TITLES = NodeLayout(
    (
        ("id", *NODE_IDS, "relation", "relationid", "type", "typeid", "name"),
        ("title", "label", "name", "value", "description", "text"),
    ),
    required_count=2,
    json_keys=("titles", "nodes", "entities"),
)
TYPES = NodeLayout(
    (("entity", *NODE_IDS, "name"), ("type", *NODE_TYPES, "value")),
    required_count=2,
    json_keys=("types", "nodes", "entities"),
)
QUESTIONS = Layout(
    (("subject", "h", *MIXED_SUBJECTS), ("relation", *RELATIONS, *GENERIC_RELATIONS, "p", "r")),
    required_count=2,
    json_keys=("questions",),
)
