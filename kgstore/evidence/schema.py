"""The constraints that a user has declared on relations."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from kgstore.records import RelationSchema
from kgstore.resolution.names import Triple

_UNDECLARED = RelationSchema()


class Schema:
    """The declared relations, by name."""

    def __init__(self, relations: Mapping[str, RelationSchema] | None = None) -> None:
        self.relations = dict(sorted((relations or {}).items()))
        self.inverses: dict[str, str] = {}
        """Each relation's inverse, in both directions. A symmetric relation maps to itself."""
        for name, declaration in self.relations.items():
            inverse = name if declaration.symmetric else declaration.inverse
            if inverse is not None and name not in self.inverses and inverse not in self.inverses:
                self.inverses |= {name: inverse, inverse: name}

    @classmethod
    def from_stored(
        cls, stored: Mapping[str, Any], get_canonical_name: Callable[[str], str]
    ) -> Self:
        """Decode a stored schema. Of merged relations, the canonical one's declaration applies."""
        relations = {}
        # Canonical names sort last, so that they overwrite their aliases.
        for name in sorted(stored, key=lambda name: (get_canonical_name(name) == name, name)):
            inverse = stored[name]["inverse"]
            fields = stored[name] | {"inverse": inverse and get_canonical_name(inverse)}
            relations[get_canonical_name(name)] = RelationSchema(**fields)
        return cls(relations)

    @property
    def types(self) -> list[str]:
        """The sorted names of the types in any relation's domain or range."""
        types: set[str] = set()
        for declaration in self.relations.values():
            types.update(declaration.subject, declaration.object)
        return sorted(types)

    def get_relation(self, relation: str) -> RelationSchema:
        """Return the declaration of `relation`, or one without constraints if it has none."""
        return self.relations.get(relation, _UNDECLARED)

    def get_equivalent_triples(self, triple: Triple) -> list[Triple]:
        """Return `triple`, and then its inverse triple if that differs. Both are one event."""
        subject, relation, object_ = triple
        if relation not in self.inverses:
            return [triple]
        inverse_triple = (object_, self.inverses[relation], subject)
        return [triple] if inverse_triple == triple else [triple, inverse_triple]

    def get_domain_and_range(self, relation: str) -> tuple[list[str], list[str]]:
        """Return the allowed types of subjects and of objects. An empty list allows any type."""
        declaration = self.get_relation(relation)
        inverse = _UNDECLARED
        if relation in self.inverses:
            inverse = self.get_relation(self.inverses[relation])
        return declaration.subject or inverse.object, declaration.object or inverse.subject
