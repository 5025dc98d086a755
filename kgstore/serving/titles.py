"""Displaying names and facts by their titles."""

from collections.abc import Iterable, Sequence

from kgstore.learning.graph.vocabulary import Vocabulary
from kgstore.learning.rules.listing import Atom, Grounding, Term
from kgstore.readers.names import read_titles, try_resolve_user_name
from kgstore.records import Titled
from kgstore.resolution.names import NameKind, Triple
from kgstore.storage.graph.base import Graph


class TitleCache:
    """Reads each name's title at most once. Use it while reading the graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._titles: dict[NameKind, dict[str, str | None]] = {}

    def load_titles(self, kind: NameKind, names: Iterable[str]) -> dict[str, str | None]:
        """Return the cached titles of `kind`, which include a title or None for all `names`."""
        titles = self._titles.setdefault(kind, {})
        missing_names = {name for name in names if name not in titles}
        titles.update(dict.fromkeys(missing_names) | read_titles(self._graph, kind, missing_names))
        return titles

    def get_label(self, kind: NameKind, name: str) -> str:
        """Return the title of `name`, or `name` if it has none."""
        return self.load_titles(kind, [name])[name] or name

    def get_resolvable_label(self, kind: NameKind, name: str) -> str:
        """Return the title of `name` if that resolves to `name`, and otherwise `name`."""
        label = self.get_label(kind, name)
        if label == name or try_resolve_user_name(self._graph, kind, label) == name:
            return label
        return name

    def add_titles(self, triples: Sequence[Triple]) -> list[Titled]:
        entities = self.load_titles("entity", (name for triple in triples for name in triple[::2]))
        relations = self.load_titles("relation", (relation for _, relation, _ in triples))
        return [
            Titled(
                subject,
                relation,
                object_,
                entities[subject],
                relations[relation],
                entities[object_],
            )
            for subject, relation, object_ in triples
        ]


class FactFormatter(TitleCache):
    """Formats facts that are given as indices into `vocabulary`.

    `types` are numbered after the entities, and the relation "is a" after the relations.
    """

    def __init__(self, graph: Graph, vocabulary: Vocabulary, types: Sequence[str] = ()) -> None:
        super().__init__(graph)
        self._vocabulary = vocabulary
        self._types = types

    def format_entity(self, term: Term) -> str:
        index, entities = int(term), self._vocabulary.entities
        if index >= len(entities):
            return self.get_label("type", self._types[index - len(entities)])
        return self.get_label("entity", entities[index])

    def format_relation(self, index: int) -> str:
        relations = self._vocabulary.relations
        return self.get_label("relation", relations[index]) if index < len(relations) else "is a"

    def format_fact(self, fact: Atom) -> str:
        subject, relation, object_ = fact
        relation_label = self.format_relation(relation)
        return f"{self.format_entity(subject)} [{relation_label}] {self.format_entity(object_)}"

    def format_grounding(self, grounding: Grounding) -> str:
        """Format the facts that satisfy a rule's body, followed by the rule's counts."""
        cases = f"{grounding.clause.hits:,.0f} of {grounding.clause.tries:,.0f}"
        facts = ", and ".join(map(self.format_fact, grounding.facts))
        return f"{facts}; in {cases} such cases, such a fact is known."
