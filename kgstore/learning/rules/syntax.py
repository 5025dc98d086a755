"""The syntax tree of first-order rules: a head, and a body of conditions that are each a path.

These tuples are stored as JSON arrays, so the order of their fields is fixed.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, SupportsInt

SUBJECT = 0
OBJECT = 1
MIN_CONFIDENCE = 0.0002
SMOOTHING_TRIES = 5
"""Added to the denominator of every confidence, so that 2 hits in 2 tries are far from certain."""

_NULL_CONFIDENCE = 0.1
_SIGNIFICANCE_LEVEL = 1e-6


class Step(NamedTuple):
    """One edge of a path, followed from subject to object unless it is `backward`."""

    relation: str
    backward: bool = False


class Condition(NamedTuple):
    """The existence of a simple path from `start`, which is `SUBJECT` or `OBJECT`.

    The path ends at the rule's object if `joins` is true; otherwise at `entity`, at an entity of
    `type`, or anywhere. With no steps, the condition is that `start` has the type.
    """

    steps: tuple[Step, ...] = ()
    joins: bool = False
    entity: str | None = None
    type: str | None = None
    start: int = SUBJECT
    negated: bool = False

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        steps, *other_fields = stored
        return cls(tuple(Step(*step) for step in steps), *other_fields)


class LogicRule(NamedTuple):
    """The claim that `head` holds where all conditions of `body` do.

    The first condition is a path from the subject, not negated, that joins if the head does.
    """

    head: Condition
    body: tuple[Condition, ...]

    @classmethod
    def from_path(cls, relation: str, steps: tuple[Step, ...]) -> Self:
        """Build the rule that `relation` holds between the ends of the path `steps`."""
        return cls(Condition((Step(relation),), joins=True), (Condition(steps, joins=True),))

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        head, body = stored
        return cls(Condition.from_json(head), tuple(map(Condition.from_json, body)))

    @property
    def is_path(self) -> bool:
        """Whether the body is a single path between the head's two variables."""
        return self.head.joins and len(self.body) == 1

    def is_equivalent(self, other: LogicRule) -> bool:
        """Return whether the rules differ at most in the order of their conditions."""
        return self.head == other.head and set(self.body) == set(other.body)


class CountedRule(NamedTuple):
    """A rule with its counts in one graph."""

    rule: LogicRule
    support: int
    """The number of cases that satisfy the body and the head."""
    tries: int
    """The number of cases that satisfy the body."""
    exact: bool = True
    """False if a limit on the number of paths truncated the counts."""

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        rule, *counts = stored
        return cls(LogicRule.from_json(rule), *counts)

    @property
    def confidence(self) -> float:
        return self.support / (self.tries + SMOOTHING_TRIES)

    @property
    def is_trusted(self) -> bool:
        """Whether a binomial test rejects a true confidence of 0.1, allowing for 10^6 rules."""
        from scipy.special import bdtrc

        if not self.support:
            return False
        return bool(bdtrc(self.support - 1, self.tries, _NULL_CONFIDENCE) < _SIGNIFICANCE_LEVEL)


def decode_steps(body: Iterable[SupportsInt], relations: Sequence[str]) -> tuple[Step, ...]:
    """Convert the directed relations in `body`, which may be padded with -1, to steps."""
    steps = []
    for directed_relation in map(int, body):
        if directed_relation >= 0:
            direction, relation = divmod(directed_relation, len(relations))
            steps.append(Step(relations[relation], backward=bool(direction)))
    return tuple(steps)
