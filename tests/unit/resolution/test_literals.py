"""Parsing numbers and dates."""

import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore.resolution.literals import parse_literal

FEW_EXAMPLES = settings(derandomize=True, max_examples=50, deadline=None, database=None)


@FEW_EXAMPLES
@given(st.integers(-(10**12), 10**12), st.sampled_from(["{}", "{:,}", "{}.0", "{:,}.00"]))
def test_parse_literal_gives_one_name_to_every_format_of_an_integer(number, template):
    literal = parse_literal(template.format(number))
    assert (literal.name, literal.value) == (str(number), number)


@FEW_EXAMPLES
@given(
    st.dates(min_value=datetime.date(1000, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%b. %d, %Y"]),
)
def test_parse_literal_gives_iso_name_to_every_format_of_a_date(date, template):
    assert parse_literal(date.strftime(template)).name == date.isoformat()


@pytest.mark.parametrize("text", ["", "007", "+1", "Q42", "03/04/2001", "2001-02-30", "3 foo 2001"])
def test_parse_literal_rejects_codes_and_ambiguous_dates(text):
    assert parse_literal(text) is None
