"""A limit on the nesting of JSON, checked before a parser spends memory or stack on it."""

from itertools import accumulate

from kgstore.errors import InputError

MAX_JSON_DEPTH = 100
_DEPTH_CHANGES = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)
_NON_BRACKETS = bytes(byte for byte in range(256) if byte not in _DEPTH_CHANGES)


class DepthChecker:
    """Tracks the nesting depth over consecutive chunks of one JSON text."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False
        self._pending_escape = b""

    def check_chunk(self, chunk: bytes) -> None:
        """Raise `InputError` if the depth exceeds `MAX_JSON_DEPTH` within the next `chunk`."""
        unescaped = (self._pending_escape + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._pending_escape = b"\\" if unescaped.endswith(b"\\") else b""
        segments = unescaped.split(b'"')
        outside_strings = segments[1::2] if self._in_string else segments[::2]
        brackets = b"".join(outside_strings).translate(None, _NON_BRACKETS)
        quote_count = len(segments) - 1
        if quote_count % 2:
            self._in_string = not self._in_string
        depths = list(accumulate(map(_DEPTH_CHANGES.__getitem__, brackets), initial=self._depth))
        self._depth = depths[-1]
        if max(depths) > MAX_JSON_DEPTH:
            raise InputError(f"the JSON is nested too deeply: over {MAX_JSON_DEPTH} levels")


def check_json_depth(text: str) -> None:
    """Raise `InputError` if `text` nests arrays and objects beyond `MAX_JSON_DEPTH`."""
    if text.count("[") + text.count("{") > MAX_JSON_DEPTH:
        DepthChecker().check_chunk(text.encode(errors="replace"))
