"""Parsing rules in logic notation: `head(X, Y) <- a(X, A), b(A, Y), not c(X, Y), Type(Y)`."""

import json
import re
from typing import NamedTuple

from kgstore.errors import InputError
from kgstore.learning.rules.syntax import OBJECT, SUBJECT, Condition, LogicRule, Step
from kgstore.resolution.names import clean_name

MAX_PATH_LENGTH = 8
_MAX_TEXT_LENGTH = 20_000
_ERROR_CONTEXT_LENGTH = 20
_ENTITY_PREFIX = '"'
_ANONYMOUS_VARIABLE = "_"

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_TERM = rf"\s*+({_QUOTED}|\w++)\s*+"
_ATOM = re.compile(rf'\s*+({_QUOTED}|[^(),"]++)\s*+\({_TERM}(?:,{_TERM})?\)\s*+')
_ARROW = re.compile("<-|←|:-")
_NOT = re.compile(r"\s*+(?:not\s++|¬)")
_OPENING_PARENTHESIS = re.compile(r"\s*+\(")
_CLOSING_PARENTHESIS = re.compile(r"\)\s*")
_COMMA = re.compile(",")
_AND = re.compile("[,∧]")

type _HeadVariables = dict[str, int]
"""`SUBJECT` or `OBJECT`, by variable name."""


class _Atom(NamedTuple):
    """A relation with two terms, or a type with one."""

    name: str
    terms: tuple[str, ...]
    """Variable names, and entity names after `_ENTITY_PREFIX`."""


def parse_rule(text: str) -> LogicRule:
    """Parse `text`, without resolving its names.

    Raises:
        InputError: `text` has a syntax error, or its atoms do not form paths from the head.
    """
    try:
        if len(text) > _MAX_TEXT_LENGTH:
            raise InputError(
                f"its {len(text):,} characters are over the limit of {_MAX_TEXT_LENGTH:,}"
            )
        scanner = _Scanner(text.strip().removesuffix("."))
        head = scanner.read_head()
        positive_atoms, negated_groups = scanner.read_body()
        return _build_rule(head, positive_atoms, negated_groups)
    except InputError as error:
        raise InputError(f"cannot read the rule: {error}") from None


class _Scanner:
    """Reads the atoms of a rule from left to right."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def read_head(self) -> _Atom:
        """Read the head and the arrow after it."""
        head = self._read_atom()
        self._expect_token(_ARROW, "<-")
        return head

    def read_body(self) -> tuple[list[_Atom], list[list[_Atom]]]:
        """Read the rest of the text; return the positive atoms, and the atoms under each `not`."""
        positive_atoms, negated_groups = [], []
        while True:
            if self._accept_token(_NOT):
                negated_groups.append(self._read_negated_atoms())
            else:
                positive_atoms.append(self._read_atom())
            if self._position == len(self._text):
                return positive_atoms, negated_groups
            self._expect_token(_AND, "a comma")

    def _read_negated_atoms(self) -> list[_Atom]:
        """Read one atom, or several in parentheses."""
        if not self._accept_token(_OPENING_PARENTHESIS):
            return [self._read_atom()]
        atoms = [self._read_atom()]
        while self._accept_token(_COMMA):
            atoms.append(self._read_atom())
        self._expect_token(_CLOSING_PARENTHESIS, "a closing parenthesis")
        return atoms

    def _read_atom(self) -> _Atom:
        name, *tokens = self._expect_token(_ATOM, "an atom such as borders(X, Y)").groups()
        terms = tuple(self._parse_term(token, index) for index, token in enumerate(tokens) if token)
        return _Atom(_parse_name(name), terms)

    def _parse_term(self, token: str, argument_index: int) -> str:
        """Convert `token` to a term. Each `_` becomes a distinct variable."""
        if token == _ANONYMOUS_VARIABLE:
            return f"{_ANONYMOUS_VARIABLE}{self._position}.{argument_index}"
        if token[0] in '"0123456789':
            return _ENTITY_PREFIX + _parse_name(token)
        return token

    def _accept_token(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Consume `pattern` if it matches at the current position."""
        match = pattern.match(self._text, self._position)
        if match:
            self._position = match.end()
        return match

    def _expect_token(self, pattern: re.Pattern[str], description: str) -> re.Match[str]:
        if match := self._accept_token(pattern):
            return match
        context = self._text[self._position : self._position + _ERROR_CONTEXT_LENGTH]
        raise InputError(
            f"expected {description} at character {self._position + 1}, before {context!r}"
        )


def _parse_name(token: str) -> str:
    """Convert `token`, which is bare text or a JSON string, to a valid name."""
    try:
        return clean_name(json.loads(token, strict=False) if token.startswith('"') else token)
    except ValueError as error:
        raise InputError(f"{token} is not a valid name ({error})") from None


def _build_rule(
    head_atom: _Atom, positive_atoms: list[_Atom], negated_groups: list[list[_Atom]]
) -> LogicRule:
    variables = [term for term in head_atom.terms if not term.startswith(_ENTITY_PREFIX)]
    if not variables or len(set(variables)) < len(variables):
        raise InputError("its head needs one variable, or two distinct variables")
    head_variables = dict(zip(variables, (SUBJECT, OBJECT), strict=False))
    body = _build_conditions(positive_atoms, head_variables)
    for atoms in negated_groups:
        conditions = _build_conditions(atoms, head_variables)
        if len(conditions) > 1:
            raise InputError(f"`not` takes one path, got {len(conditions)}")
        body.append(conditions[0]._replace(negated=True))
    _check_variable_scopes([positive_atoms, *negated_groups], head_variables)
    head = _build_conditions([head_atom], head_variables)[0]
    return LogicRule(head, _order_conditions(head, body))


def _check_variable_scopes(scopes: list[list[_Atom]], head_variables: _HeadVariables) -> None:
    """Raise `InputError` if two of `scopes` have a common named variable outside the head."""
    seen_variables: set[str] = set()
    for atoms in scopes:
        variables = {
            term
            for atom in atoms
            for term in atom.terms
            if not term.startswith((_ENTITY_PREFIX, _ANONYMOUS_VARIABLE))
            and term not in head_variables
        }
        if common_variables := variables & seen_variables:
            raise InputError(
                "only the head's variables may be both inside a `not` and outside it, "
                f"got {min(common_variables)}"
            )
        seen_variables |= variables


def _build_conditions(atoms: list[_Atom], head_variables: _HeadVariables) -> list[Condition]:
    """Group `atoms` into paths from the head's variables."""
    remaining_atoms = list(atoms)
    conditions = []
    for variable in head_variables:
        while first_atoms := _find_incident_atoms(remaining_atoms, variable):
            conditions.append(_pop_path(remaining_atoms, first_atoms[0], variable, head_variables))
    if remaining_atoms:
        raise InputError(
            f"{remaining_atoms[0].name} is on no path from the head's variables; "
            "each `not` must contain a whole path"
        )
    return conditions


def _pop_path(
    remaining_atoms: list[_Atom], first_atom: _Atom, start: str, head_variables: _HeadVariables
) -> Condition:
    """Remove from `remaining_atoms` the path that leaves the variable `start` by `first_atom`."""
    condition = Condition(start=head_variables[start])
    term, incident_atoms = start, [first_atom]
    while incident_atoms:
        atom, *branches = incident_atoms
        if branches or len(condition.steps) + len(atom.terms) > MAX_PATH_LENGTH + 1:
            raise InputError(
                f"a path may not fork, as at {term}, nor have over {MAX_PATH_LENGTH} steps"
            )
        remaining_atoms.remove(atom)
        if len(atom.terms) == 1:
            return condition._replace(type=atom.name)
        subject, object_ = atom.terms
        backward = subject != term
        term = subject if backward else object_
        if term == start:
            raise InputError(f"a path may not return to its start, {start}")
        is_entity = term.startswith(_ENTITY_PREFIX)
        condition = condition._replace(
            steps=(*condition.steps, Step(atom.name, backward)),
            joins=term in head_variables,
            entity=term.removeprefix(_ENTITY_PREFIX) if is_entity else None,
        )
        if condition.joins or is_entity:
            break
        incident_atoms = _find_incident_atoms(remaining_atoms, term)
    return condition


def _find_incident_atoms(atoms: list[_Atom], variable: str) -> list[_Atom]:
    return [atom for atom in atoms if variable in atom.terms]


def _order_conditions(head: Condition, body: list[Condition]) -> tuple[Condition, ...]:
    """Remove duplicates from `body`, and move to its front a path that `LogicRule` allows there."""
    if head not in body:
        for condition in body:
            if condition.steps and not condition.negated and condition.joins == head.joins:
                return tuple(dict.fromkeys([condition, *body]))
    location = "between its head's variables" if head.joins else "from its head's variable"
    raise InputError(f"its body needs a path {location}, and may not repeat the head")
