"""Deriving the entity, relation and type nodes from the evidence."""

from collections import defaultdict
from collections.abc import Iterable

from kgstore.readers.evidence_reader import EvidenceReader
from kgstore.readers.names import read_titles
from kgstore.resolution.name_index import NameDescription
from kgstore.resolution.names import NameKind, get_key_kind, make_name_key, normalize_name
from kgstore.storage.graph.entities import (
    NodeProperties,
    create_entities,
    delete_nodes,
    list_titles,
    merge_nodes,
)
from kgstore.storage.graph.evidence import CitedKind, read_mentioning_ids

_KINDS: tuple[NameKind, ...] = ("entity", "relation", "type")
_MIN_ROWS_FOR_EXISTENCE_CHECK = 1000  # creating an entity takes a third of the time of merging it


class NameWriter:
    """Writes the nodes whose evidence changed, or with `repair` all that it is given."""

    def __init__(self, reader: EvidenceReader, *, repair: bool) -> None:
        self._reader, self._graph, self._repair = reader, reader.graph, repair
        self._reresolved_keys: set[str] = set()
        """Keys under which a surface form now resolves to another name."""
        self.retyped_entities: set[str] = set()
        self.similar_names: list[list[str]] = []
        self._obsolete_names = {
            kind: set(list_titles(self._graph, kind)) if repair else set() for kind in _KINDS
        }

    def write_names(self, keys: list[str]) -> None:
        """Write the new and changed nodes under `keys`."""
        reader = self._reader
        reader.evict_cached_names()
        reader.load_names(keys)
        name_indexes = before, after = reader.before.name_index, reader.after.name_index
        alias_keys = reader.expand_alias_keys(keys)
        reader.load_names(
            {
                make_name_key("type", type_name)
                for name_index in name_indexes
                for key in alias_keys
                for type_name in name_index[key].type_counts
            }
        )
        rows: defaultdict[NameKind, list[NodeProperties]] = defaultdict(list)
        for key in keys:
            kind, old, new = (
                get_key_kind(key),
                before.describe_names(key),
                after.describe_names(key),
            )
            self._obsolete_names[kind].update(old)
            self._obsolete_names[kind].difference_update(new)
            for name, description in new.items():
                if self._repair or old.get(name) != description:
                    rows[kind].append(_build_node_properties(name, description))
                    if name in old and old[name].types != description.types:
                        self.retyped_entities.add(name)
            if (
                key in reader.mentioned_keys
                and before[key].get_resolution_signature() != after[key].get_resolution_signature()
            ):
                self._reresolved_keys.add(key)
            if len(similar := after[key].declared.keys() & new.keys()) > 1:
                self.similar_names += _group_case_variants(kind, similar)
        if len(rows["entity"]) >= _MIN_ROWS_FOR_EXISTENCE_CHECK:
            stored = read_titles(self._graph, "entity", (row["name"] for row in rows["entity"]))
            absent = [row for row in rows["entity"] if row["name"] not in stored]
            rows["entity"] = [row for row in rows["entity"] if row["name"] in stored]
            create_entities(self._graph, absent)
        for node_kind, nodes in rows.items():
            merge_nodes(self._graph, node_kind, nodes)

    def read_affected_ids(self, cited_kind: CitedKind, kinds: Iterable[NameKind]) -> set[str]:
        """Return the ids that mention a name of `kinds` whose resolution changed."""
        keys = [key for key in self._reresolved_keys if get_key_kind(key) in kinds]
        return read_mentioning_ids(self._graph, keys, cited_kind)

    def delete_obsolete_names(self) -> None:
        """Delete the nodes that no evidence names any longer. Call after writing the facts."""
        for kind, names in self._obsolete_names.items():
            delete_nodes(self._graph, kind, names)


def _group_case_variants(kind: NameKind, names: Iterable[str]) -> list[list[str]]:
    """Group the names that differ only in case. Equal numbers share a key but are not grouped."""
    names_by_normalized_form = defaultdict(list)
    for name in sorted(names):
        names_by_normalized_form[normalize_name(name) if kind == "entity" else ""].append(name)
    return [similar for similar in names_by_normalized_form.values() if len(similar) > 1]


def _build_node_properties(name: str, description: NameDescription) -> NodeProperties:
    titles, types, aliases, literal = description
    return {
        "name": name,
        "title": titles[0] if titles else None,
        "types": types,
        "search": f"|{'|'.join(map(normalize_name, (name, *titles, *aliases)))}|",
        "datatype": literal.datatype if literal else None,
        "value": literal.value if literal else None,
    }
