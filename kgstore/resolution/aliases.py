"""Maps the names that `merge` or the schema declares equivalent to one canonical name."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kgstore.resolution.components import find_connected_components
from kgstore.resolution.names import NameKind, make_name_key
from kgstore.stored_keys import StoredKeys


class Merge(NamedTuple):
    """A declaration that `others` are aliases of `keep`."""

    kind: NameKind
    keep: str
    others: list[str]


MERGE_KEYS = StoredKeys(Merge, "kind", "keep", "others")


class Aliases:
    """The transitive closure of all merges, which does not depend on their order.

    A relation that the schema declares is also the canonical name of all its surface forms.
    """

    def __init__(self, merges: Iterable[Merge], stored_schema: Mapping[str, Any]) -> None:
        self._schema_relation_by_key = {
            make_name_key("relation", alias): relation
            for relation, alias in iter_relation_names(stored_schema)
        }
        self._canonical_names = self._compute_canonical_names(merges)

        key_pairs = [
            (make_name_key(kind, name), make_name_key(kind, canonical_name))
            for (kind, name), canonical_name in self._canonical_names.items()
        ]
        key_pairs += [
            (key, make_name_key("relation", relation))
            for key, relation in self._schema_relation_by_key.items()
        ]
        self.alias_keys = {key: keys for keys in _group_connected_nodes(key_pairs) for key in keys}
        """For each key that has an alias, all the keys that aliases connect it to, and itself."""

    def get_canonical_name(self, kind: NameKind, name: str) -> str:
        """Return the name that `name` is an alias of, or else `name`."""
        name = self._get_schema_name(kind, name)
        return self._canonical_names.get((kind, name), name)

    def _get_schema_name(self, kind: NameKind, name: str) -> str:
        if kind != "relation":
            return name
        return self._schema_relation_by_key.get(make_name_key(kind, name), name)

    def _compute_canonical_names(self, merges: Iterable[Merge]) -> dict[tuple[NameKind, str], str]:
        """Map each merged name to the lowest name in its component that no merge replaces."""
        pairs = [
            ((kind, self._get_schema_name(kind, alias)), (kind, self._get_schema_name(kind, keep)))
            for kind, keep, others in merges
            for alias in others
        ]
        replaced = {alias for alias, keep in pairs if alias != keep}
        canonical_names: dict[tuple[NameKind, str], str] = {}
        for component in _group_connected_nodes(pairs):
            candidates = component - replaced or component  # in a cycle, all are replaced
            _, canonical_name = min(candidates)
            canonical_names |= dict.fromkeys(component, canonical_name)
        return canonical_names


def iter_relation_names(stored_schema: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield (relation, name) for each declared relation's name and for each of its aliases."""
    for relation, declaration in stored_schema.items():
        for name in (relation, *declaration["aliases"]):
            yield relation, name


def _group_connected_nodes[Node: Hashable](
    edges: Sequence[tuple[Node, Node]],
) -> Iterator[set[Node]]:
    for edge_indices in find_connected_components(edges):
        yield {node for index in edge_indices for node in edges[index]}
