"""Golden values of what the language model clients store or hash."""

from kgstore.llm.callable_state import FINGERPRINT_KEYS, Fingerprint
from kgstore.llm.models import DECODING_KEYS, USAGE_KEYS, Decoding, Usage
from kgstore.storage.graph.sources import SourceKind
from kgstore.workflows.load.sampling.cache import TargetSource


def test_encode_usage_uses_stored_keys():
    assert USAGE_KEYS.encode(Usage(3, 5)) == {"prompt_tokens": 3, "reply_tokens": 5}


def test_encode_decoding_uses_stored_keys():
    expected = {"temperature": 0.5, "max_tokens": 9, "structured": True}
    assert DECODING_KEYS.encode(Decoding(0.5, 9, True)) == expected


def test_encode_fingerprint_uses_stored_keys():
    expected = {"digest": "ab", "is_exact": True, "python": "cpython-314"}
    assert FINGERPRINT_KEYS.encode(Fingerprint("ab", True, "cpython-314")) == expected


def test_buffer_source_id_is_stable():
    target = TargetSource("a", SourceKind.DOCUMENT, None)
    assert target.buffer_source.id == "df1f6e804ad29dcfca31ea45"
