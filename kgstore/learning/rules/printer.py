"""Formatting a rule in logic notation, and as an English sentence."""

import json
import re
from typing import Protocol

from kgstore.learning.rules.syntax import LogicRule
from kgstore.learning.rules.variables import BoundPath, assign_variables
from kgstore.resolution.names import NameKind

_NEEDS_QUOTES = re.compile(r'[(),"]|^not |^¬')


class LabelSource(Protocol):
    """Provides the text that is displayed for a stored name."""

    def get_label(self, kind: NameKind, name: str) -> str:
        """Return the title of `name`, or `name` if it has none."""

    def get_resolvable_label(self, kind: NameKind, name: str) -> str:
        """Return a label that resolves to `name` when a user enters it."""


class RuleFormatter:
    """Formats rules, with labels in place of names."""

    def __init__(self, labels: LabelSource) -> None:
        self._labels = labels

    def format_logic(self, rule: LogicRule) -> str:
        """Format `rule` in the notation that `parse_rule` reads."""
        head, body = assign_variables(rule)
        return f"{self._format_atoms(head)} <- {', '.join(map(self._format_atoms, body))}"

    def format_sentence(self, rule: LogicRule) -> str:
        """Format `rule` as "If X [a] A and A [b] Y, then X [c] Y."."""
        head, body = assign_variables(rule)
        premises = ", and ".join(map(self._format_clause, body))
        return f"If {premises}, then {self._format_clause(head)}."

    def _format_atoms(self, path: BoundPath) -> str:
        condition = path.condition
        end_label = self._format_name("entity", condition.entity) if condition.entity else None
        atoms = [
            f"{self._format_name('relation', relation)}({subject}, {object_})"
            for subject, relation, object_ in path.iter_atoms(end_label)
        ]
        if condition.type:
            atoms.append(f"{self._format_name('type', condition.type)}({path.variables[-1]})")
        text = ", ".join(atoms)
        if not condition.negated:
            return text
        return f"not ({text})" if len(atoms) > 1 else f"not {text}"

    def _format_name(self, kind: NameKind, name: str) -> str:
        """Return the label of `name`, quoted if it is an entity's or would be read as syntax."""
        label = self._labels.get_resolvable_label(kind, name)
        if kind == "entity" or _NEEDS_QUOTES.search(label):
            return json.dumps(label, ensure_ascii=False)
        return label

    def _format_clause(self, path: BoundPath) -> str:
        condition, get_label = path.condition, self._labels.get_label
        end_label = None
        if condition.entity:
            end_label = get_label("entity", condition.entity)
        elif condition.steps and not (condition.joins or condition.type):
            end_label = "something"
        phrases = [
            f"{subject} [{get_label('relation', relation)}] {object_}"
            for subject, relation, object_ in path.iter_atoms(end_label)
        ]
        if condition.type:
            phrases.append(f"{path.variables[-1]} is of type {get_label('type', condition.type)}")
        if condition.negated:
            return f"it is not known that {' where '.join(phrases)}"
        return " and ".join(phrases)
