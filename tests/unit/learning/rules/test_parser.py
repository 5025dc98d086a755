"""Parsing rules, and its agreement with the printer."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kgstore.errors import InputError
from kgstore.learning.rules.parser import MAX_PATH_LENGTH, parse_rule
from kgstore.learning.rules.printer import RuleFormatter
from kgstore.learning.rules.syntax import OBJECT, SUBJECT, Condition, LogicRule, Step
from tests.support.helpers import AWKWARD_NAMES

NAMES = st.sampled_from(["r", "born in", "f(x)", "a, b", "not a", "¬a", "X", "_", *AWKWARD_NAMES])


class IdentityLabels:
    def get_label(self, kind, name):
        return name

    get_resolvable_label = get_label


def generate_steps(max_size=MAX_PATH_LENGTH):
    return st.lists(st.builds(Step, NAMES, st.booleans()), min_size=1, max_size=max_size).map(tuple)


def generate_conditions(**fields):
    # `st.builds` would also draw the fields of a NamedTuple that have defaults.
    return st.fixed_dictionaries(fields).map(lambda values: Condition(**values))


def generate_open_conditions(**fields):
    """Generate paths that end anywhere, at an entity, or at a type."""
    return st.one_of(
        generate_conditions(steps=generate_steps(), **fields),
        generate_conditions(steps=generate_steps(), entity=NAMES, **fields),
        generate_conditions(steps=generate_steps(), type=NAMES, **fields),
    )


@st.composite
def generate_rules(draw):
    if draw(st.booleans()):
        head = Condition((Step(draw(NAMES)),), joins=True)
        first = Condition(draw(generate_steps()), joins=True)
        fields = {"start": st.sampled_from([SUBJECT, OBJECT]), "negated": st.booleans()}
        extras = [
            generate_conditions(steps=generate_steps(), joins=st.just(True), negated=st.booleans())
        ]
    else:
        head = draw(
            generate_conditions(type=NAMES)
            | generate_conditions(steps=generate_steps(1), entity=NAMES)
        )
        first = draw(generate_open_conditions())
        fields, extras = {"negated": st.booleans()}, []
    extras += [generate_open_conditions(**fields), generate_conditions(type=NAMES, **fields)]
    body = (first, *draw(st.lists(st.one_of(extras), max_size=3)))
    assume(head not in body)
    return LogicRule(head, body)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(generate_rules())
def test_parse_rule_inverts_format_logic(rule):
    parsed = parse_rule(RuleFormatter(IdentityLabels()).format_logic(rule))
    assert parsed.is_equivalent(rule)
    assert parsed.body[0] == rule.body[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("r(X, Y)", "expected <- at character 8"),
        ("r(X, Y) <- r(X, A) r(A, Y)", "expected a comma"),
        ("r(X, Y) <- r(X, A)", "needs a path between"),
        ("r(X, Y) <- r(X, Y)", "may not repeat the head"),
        ("r(X, Y) <- r(X, A), r(A, Y), r(A, B)", "may not fork, as at A"),
        ("r(X, Y) <- r(Y, X), r(A, B)", "on no path"),
        ("r(X, Y) <- r(X, A), r(A, Y), not r(A, X)", "inside a `not` and outside"),
    ],
)
def test_parse_rule_rejects_invalid_rule(text, message):
    with pytest.raises(InputError, match=message):
        parse_rule(text)
