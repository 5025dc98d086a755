"""A compact buffer for the facts of a source that is being read."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from typing import Any

from kgstore.evidence.source_records import Weight

type WeightsByRelation = dict[str, dict[str, Weight]]
"""The weights of one subject's facts, by relation and then by object."""

_RELATIONS = slice(0, None, 3)
_OBJECTS = slice(1, None, 3)
_WEIGHTS = slice(2, None, 3)


class FactList:
    """Holds each subject's facts in one flat list: relation, object, weight, relation, ...

    Nested dictionaries would use far more memory, so they are built for one subject at a time.
    """

    def __init__(self) -> None:
        self._values_by_subject: defaultdict[str, list[Any]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._values_by_subject)

    def __contains__(self, subject: str) -> bool:
        return subject in self._values_by_subject

    def add_facts(self, facts: Iterable[tuple[str, str, str, Weight]]) -> None:
        values_by_subject = self._values_by_subject
        for subject, relation, object_, weight in facts:
            values_by_subject[subject] += relation, object_, weight

    def pop_subject(self, subject: str) -> WeightsByRelation:
        """Remove and return the facts of `subject`."""
        return _group_by_relation(self._values_by_subject.pop(subject))

    def has_weights(self) -> bool:
        """Return whether any fact is uncertain."""
        weight_lists = (values[_WEIGHTS] for values in self._values_by_subject.values())
        return any(weights.count(None) < len(weights) for weights in weight_lists)

    def collect_names(self) -> tuple[set[str], set[str]]:
        """Return the entities and the relations of the facts."""
        entities, relations = set(self._values_by_subject), set[str]()
        for values in self._values_by_subject.values():
            relations.update(values[_RELATIONS])
            entities.update(values[_OBJECTS])
        return entities, relations

    def count_facts_by_relation(self) -> Counter[str]:
        """Count the distinct facts of each relation."""
        counts: Counter[str] = Counter()
        for values in self._values_by_subject.values():
            for relation, weights in _group_by_relation(values).items():
                counts[relation] += len(weights)
        return counts

    def drop_relations(self, relations: Container[str]) -> None:
        """Remove the facts whose relation is in `relations`."""
        for subject in list(self._values_by_subject):
            weights_by_relation = self.pop_subject(subject)
            self.add_facts(
                (subject, relation, object_, weight)
                for relation, weights in weights_by_relation.items()
                if relation not in relations
                for object_, weight in weights.items()
            )


def _group_by_relation(values: list[Any]) -> WeightsByRelation:
    """Nest one subject's flat list. A repeated fact keeps its highest weight; None is highest."""
    weights_by_relation: defaultdict[str, dict[str, Weight]] = defaultdict(dict)
    iterator = iter(values)
    for relation, object_, weight in zip(iterator, iterator, iterator, strict=True):
        weights = weights_by_relation[relation]
        previous_weight = weights.get(object_, 0.0)
        if weight is None or (previous_weight is not None and weight >= previous_weight):
            weights[object_] = weight
    return weights_by_relation
