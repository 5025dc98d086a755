"""The limit on the nesting of JSON."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgstore.errors import InputError
from kgstore.formats.json_depth import MAX_JSON_DEPTH, DepthChecker
from tests.support.fact_files import read_evidence
from tests.support.helpers import (
    write_file,
)


@settings(derandomize=True, deadline=None)
@given(text=st.text('[]{}"\\a', max_size=12), chunk_size=st.integers(1, 9))
def test_check_chunk_ignores_strings_at_any_chunk_boundary(text, chunk_size):
    def check_document(depth):
        document = f"[{json.dumps(text)}," * depth + "0" + "]" * depth
        checker = DepthChecker()
        for start in range(0, len(document), chunk_size):
            checker.check_chunk(document[start : start + chunk_size].encode())

    check_document(MAX_JSON_DEPTH)
    with pytest.raises(InputError, match="nested too deeply"):
        check_document(MAX_JSON_DEPTH + 1)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_read_input_rejects_deep_json(name, opening):
    with pytest.raises(InputError, match="nested too deeply"):
        read_evidence(write_file(name, opening * 100_000))
