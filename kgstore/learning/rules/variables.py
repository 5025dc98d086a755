"""Assigning variable names to the entities on a rule's paths, for printing."""

from collections.abc import Iterator
from itertools import count, pairwise
from typing import NamedTuple

from kgstore.learning.rules.syntax import OBJECT, SUBJECT, Condition, LogicRule

_HEAD_VARIABLES = {SUBJECT: "X", OBJECT: "Y"}
_BODY_VARIABLES = "ABCDEFGHIJKLMNOPQRSTUVW"


class BoundPath(NamedTuple):
    """A condition with a variable for each entity on its path."""

    condition: Condition
    variables: list[str]
    """One for the start, and one for the end of each step."""

    def iter_atoms(self, end_label: str | None = None) -> Iterator[tuple[str, str, str]]:
        """Yield each step's subject, relation and object; `end_label` replaces the last term."""
        terms = self.variables if end_label is None else [*self.variables[:-1], end_label]
        for step, (source, target) in zip(self.condition.steps, pairwise(terms), strict=True):
            if step.backward:
                yield target, step.relation, source
            else:
                yield source, step.relation, target


def assign_variables(rule: LogicRule) -> tuple[BoundPath, list[BoundPath]]:
    """Return the paths of the head and the body, which have only X and Y in common."""
    unused_variables = _generate_variables()

    def bind_path(condition: Condition) -> BoundPath:
        variables = [_HEAD_VARIABLES[condition.start]]
        if condition.joins:
            variables += [next(unused_variables) for _ in condition.steps[:-1]]
            variables.append(_HEAD_VARIABLES[OBJECT])
        else:
            variables += [next(unused_variables) for _ in condition.steps]
        return BoundPath(condition, variables)

    body = [bind_path(condition) for condition in rule.body]
    return bind_path(rule.head), body


def _generate_variables() -> Iterator[str]:
    """Yield A to W, then A_ to W_, and so on."""
    for suffix_length in count():
        for letter in _BODY_VARIABLES:
            yield letter + "_" * suffix_length
