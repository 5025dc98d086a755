"""Edits of facts, as materialization passes them to `Graph.edit_facts`."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from kgstore.storage.graph.fact_columns import FACT_PROPERTY_NAMES, PARTIAL_UPDATES
from kgstore.storage.graph.statements import StatementRef, bind_placeholders

if TYPE_CHECKING:
    from kgstore.evidence.derivation import FactGroup, FactProperties


class EditKind(NamedTuple):
    """A statement that edits facts, and the properties that it sets."""

    statement: StatementRef
    property_names: tuple[str, ...]


def _define_update(property_names: tuple[str, ...]) -> EditKind:
    assignments = ", ".join(f"f.{name} = <row.{name}>" for name in property_names)
    statement = bind_placeholders("facts/update_facts", assignments=assignments)
    return EditKind(statement, property_names)


def _make_complement_getter(property_names: tuple[str, ...]) -> Callable[[FactProperties], object]:
    """Return a function from a fact to the values of all its other properties."""
    return itemgetter(
        *(index for index, name in enumerate(FACT_PROPERTY_NAMES) if name not in property_names)
    )


CREATE = EditKind("facts/create_facts", FACT_PROPERTY_NAMES)
DELETE = EditKind("facts/delete_facts", ())
_FULL_UPDATE = _define_update(FACT_PROPERTY_NAMES)
_PARTIAL_UPDATES = [
    (_define_update(names), _make_complement_getter(names)) for names in PARTIAL_UPDATES
]


class FactEdit(NamedTuple):
    """One kind of edit to some facts that share a subject and a relation."""

    kind: EditKind
    group: FactGroup
    """The facts with their new properties, or the facts to delete. It is never empty."""

    def encode_rows(self) -> Iterator[dict[str, Any]]:
        """Yield a statement row for each fact."""
        subject, relation, facts = self.group
        for object_, properties in facts.items():
            row = {name: getattr(properties, name) for name in self.kind.property_names}
            if "sources" in row:
                row["sources"] = list(row["sources"])
            yield row | {"subject": subject, "relation": relation, "object": object_}


def choose_update(old: FactProperties, new: FactProperties) -> EditKind:
    """Return the cheapest update that sets every property in which `old` and `new` differ."""
    for kind, get_other_values in _PARTIAL_UPDATES:
        if get_other_values(old) == get_other_values(new):
            return kind
    return _FULL_UPDATE


def sort_deletions_last(kinds: Iterable[EditKind]) -> list[EditKind]:
    """Order edits so that a fact is deleted only after its replacements have been created.

    After an interruption, recovery then still finds the fact's subject and relation.
    """
    return sorted(kinds, key=lambda kind: kind is DELETE)
