"""The statement files and the table of fact properties, without a database."""

import re
from dataclasses import fields

import pytest

from kgstore.evidence.derivation import FactProperties
from kgstore.records import Completion
from kgstore.storage.graph.fact_columns import FACT_PROPERTY_NAMES
from kgstore.storage.graph.fact_edits import choose_update
from tests.support.helpers import ROOT
from tests.support.statement_files import CYPHER_DIRECTORY, list_statement_names


def test_statement_files_match_the_names_in_storage():
    code = "".join(path.read_text() for path in (ROOT / "kgstore" / "storage").rglob("*.py"))
    used_names = set(re.findall(r'"([a-z_]+/[a-z_]+)"', code))
    public_names = {"complete", "complete_reverse", "find", "suggest"}
    assert used_names | public_names == set(list_statement_names())


@pytest.mark.parametrize("name", ["complete", "complete_reverse"])
def test_public_completion_statement_returns_the_fields_of_completion(name):
    text = (CYPHER_DIRECTORY / f"{name}.cypher").read_text()
    expressions = text.partition("RETURN ")[2].partition("ORDER BY")[0].split(",")
    columns = [expression.split()[-1] for expression in expressions]
    assert columns == [field.name for field in fields(Completion)]


def test_fact_columns_match_fact_properties():
    assert FactProperties._fields == FACT_PROPERTY_NAMES


@pytest.mark.parametrize("name", FACT_PROPERTY_NAMES)
def test_choose_update_sets_the_changed_property(name):
    old = FactProperties._make([None] * len(FACT_PROPERTY_NAMES))
    assert name in choose_update(old, old._replace(**{name: 1})).property_names
