"""The random events of a query: one for each edge.

Events are independent, except that the objects of a single-valued relation are mutually exclusive.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from kgstore.errors import QueryError

type EdgeKey = tuple[str, str, str, str]
"""An edge's type, subject, relation and object."""
type ExclusiveGroup = tuple[str, str]
"""A subject and a single-valued relation, whose objects are mutually exclusive."""

_ROUNDING_TOLERANCE = 1e-9


class InconsistentExclusivityError(QueryError):
    """The probabilities of mutually exclusive events determine no single joint distribution."""


class EventInterval(NamedTuple):
    """An event holds when the uniform random variable of its group is in [low, high)."""

    group: ExclusiveGroup
    low: float
    high: float


class EventTable:
    """Assigns consecutive ids to events, and records which are mutually exclusive.

    Attributes:
        edge_keys: The edge of each event.
        probabilities: The probability of each event.
        exclusive_groups: For each event that is in any group, its object in each of its groups.
    """

    def __init__(
        self,
        inverses: Mapping[str, str],
        single_valued_relations: Iterable[str],
        get_representative: Callable[[str, str, str], str],
    ) -> None:
        """Create an empty collection of events.

        Objects for which `get_representative(s, r, o)` is equal do not exclude each other.
        """
        self._inverses = inverses
        self._single_valued = set(single_valued_relations)
        self._get_representative = get_representative
        self._invertible_event_ids: dict[EdgeKey, int] = {}
        self.edge_keys: list[EdgeKey] = []
        self.probabilities: list[float] = []
        self.exclusive_groups: dict[int, dict[ExclusiveGroup, str]] = {}

    def add_event(self, edge_key: EdgeKey, probability: float) -> int:
        """Return the event id of a new edge. An edge and its inverse are one event."""
        edge_type, subject, relation, object_ = edge_key
        event = len(self.edge_keys)
        equivalent_keys = [edge_key]
        if relation in self._inverses:
            if edge_key in self._invertible_event_ids:
                return self._invertible_event_ids[edge_key]
            equivalent_keys.append((edge_type, object_, self._inverses[relation], subject))
            self._invertible_event_ids |= dict.fromkeys(equivalent_keys, event)
        if self._single_valued and probability < 1:
            groups = {
                (subject, relation): object_
                for _, subject, relation, object_ in equivalent_keys
                if relation in self._single_valued
            }
            if groups:
                self.exclusive_groups[event] = groups
        self.edge_keys.append(edge_key)
        self.probabilities.append(probability)
        return event

    def assign_intervals(self, events: Iterable[int]) -> dict[int, EventInterval]:
        """Assign an interval to each of `events` that shares an exclusive group with another.

        Raises:
            InconsistentExclusivityError: An event shares two groups, or a group sums to over 1.
        """
        if not self.exclusive_groups:
            return {}
        members_by_group = defaultdict(list)
        for event in sorted(self.exclusive_groups.keys() & set(events)):
            for group, object_ in self.exclusive_groups[event].items():
                members_by_group[group].append((event, object_))
        intervals: dict[int, EventInterval] = {}
        for group, members in members_by_group.items():
            if len(members) < 2:
                continue
            subject, relation = group
            events_by_representative = defaultdict(list)
            for event, object_ in members:
                representative = self._get_representative(subject, relation, object_)
                events_by_representative[representative].append(event)
                if event in intervals:
                    raise InconsistentExclusivityError(
                        f"ask cannot compute a probability with {subject} [{relation}] {object_}: "
                        "the relation is single-valued both ways, and one answer depends on "
                        "conflicting facts at both ends"
                    )
            intervals |= self._partition_unit_interval(group, events_by_representative.values())
        return intervals

    def _partition_unit_interval(
        self, group: ExclusiveGroup, outcomes: Iterable[list[int]]
    ) -> dict[int, EventInterval]:
        """Give disjoint intervals to the outcomes. The events of one outcome are nested."""
        intervals, low = {}, 0.0
        for events in outcomes:
            for event in events:
                intervals[event] = EventInterval(group, low, low + self.probabilities[event])
            low += max(self.probabilities[event] for event in events)
        if low > 1 + _ROUNDING_TOLERANCE:
            subject, relation = group
            raise InconsistentExclusivityError(
                f"ask cannot combine the PREDICTED objects of {subject} [{relation}]: the "
                f"relation is single-valued, but their probabilities sum to {low:.2f}"
            )
        return intervals
