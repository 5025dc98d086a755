"""Detecting the sources of verdicts that concentrate on an audit's suspects."""

import pytest

from kgstore.calibration.selection_bias import classify_suspects, find_biased_verdict_sources
from kgstore.evidence.schema import Schema
from kgstore.evidence.verdicts import SourceVerdict

TRIPLES = [(f"s{index}", "r", "o") for index in range(200)]
IS_SUSPECT = {triple: index < 20 for index, triple in enumerate(TRIPLES)}


def test_classify_suspects_selects_least_plausible_and_reported_facts():
    plausibilities = {triple: index / 200 for index, triple in enumerate(TRIPLES)}
    is_suspect = classify_suspects(plausibilities, [TRIPLES[-1]], Schema())
    assert is_suspect == IS_SUSPECT | {TRIPLES[-1]: True}


@pytest.mark.parametrize(
    ("triples", "verdict", "expected"),
    [
        pytest.param(TRIPLES[:20], SourceVerdict(False, "v"), ["v"], id="suspects"),
        pytest.param(TRIPLES[::5], SourceVerdict(False, "v"), [], id="uniform"),
        pytest.param(TRIPLES[:2], SourceVerdict(False, "v"), [], id="not significant"),
        pytest.param(TRIPLES[:20], SourceVerdict(False, "v", 2.0), [], id="review"),
    ],
)
def test_find_biased_verdict_sources_by_selection(triples, verdict, expected):
    verdicts_by_triple = {triple: [verdict] for triple in triples}
    assert find_biased_verdict_sources(verdicts_by_triple, IS_SUSPECT) == expected
