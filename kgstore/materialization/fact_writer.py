"""Comparing derived facts with the stored ones, and writing the differences."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from kgstore.evidence.derivation import FactGroup, FactProperties
from kgstore.readers.evidence_reader import SubjectRelation
from kgstore.storage.graph.base import Graph
from kgstore.storage.graph.fact_edits import CREATE, DELETE, EditKind, FactEdit, choose_update
from kgstore.storage.graph.facts import delete_facts, read_facts

type _FactsByObject = dict[str, FactProperties]


class DerivedBatch(NamedTuple):
    """Some (subject, relation) pairs, and all the facts that they should have."""

    subject_relations: list[SubjectRelation]
    fact_groups: Iterable[FactGroup]


def write_differences(graph: Graph, batches: Iterable[DerivedBatch]) -> Counter[str]:
    """Make the stored facts equal to `batches`, and count those added, updated and removed.

    No pair may be in two batches, since the edits may be deferred until all have been compared.
    """
    differ = _FactDiffer(graph)
    graph.edit_facts(chain.from_iterable(map(differ.generate_edits, batches)))
    return differ.change_counts


class _FactDiffer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.change_counts: Counter[str] = Counter()

    def generate_edits(self, batch: DerivedBatch) -> Iterator[FactEdit]:
        """Yield the updates and creations of `batch`, and then its deletions."""
        stored = self._read_stored_facts(batch.subject_relations)
        added_count = 0
        for group in batch.fact_groups:
            if stored and (old_facts := stored.get((group.subject, group.relation))):
                yield from self._generate_updates(old_facts, group)
            if group.facts:
                added_count += len(group.facts)
                yield FactEdit(CREATE, group)
        self.change_counts["added"] += added_count
        for (subject, relation), obsolete_facts in stored.items():
            if obsolete_facts:
                self.change_counts["removed"] += len(obsolete_facts)
                yield FactEdit(DELETE, FactGroup(subject, relation, obsolete_facts))

    def _read_stored_facts(
        self, subject_relations: list[SubjectRelation]
    ) -> dict[SubjectRelation, _FactsByObject]:
        """Read the stored facts. One that a user stored twice is deleted, to be created again."""
        stored: dict[SubjectRelation, _FactsByObject] = defaultdict(dict)
        duplicates = set()
        for (subject, relation, object_), properties in read_facts(self._graph, subject_relations):
            facts = stored[subject, relation]
            if object_ in facts:
                duplicates.add((subject, relation, object_))
            facts[object_] = properties
        delete_facts(self._graph, duplicates)
        self.change_counts["removed"] += len(duplicates)
        for subject, relation, object_ in duplicates:
            del stored[subject, relation][object_]
        return stored

    def _generate_updates(self, old_facts: _FactsByObject, group: FactGroup) -> Iterator[FactEdit]:
        """Yield updates, leaving only obsolete facts in `old_facts` and new ones in `group`."""
        facts_by_kind: defaultdict[EditKind, _FactsByObject] = defaultdict(dict)
        for object_ in old_facts.keys() & group.facts.keys():
            old, new = old_facts.pop(object_), group.facts.pop(object_)
            if old != new:
                facts_by_kind[choose_update(old, new)][object_] = new
        for kind, facts in facts_by_kind.items():
            self.change_counts["updated"] += len(facts)
            yield FactEdit(kind, FactGroup(group.subject, group.relation, facts))
