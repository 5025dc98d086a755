"""Reasoning blocks, which precede a model's answer."""

import re

_TAG_NAMES = "think|thinking|thought|reasoning"
_START = rf"<(?:{_TAG_NAMES})>|\[THINK\]|<\|channel\|>analysis"
_END = rf"</(?:{_TAG_NAMES})>|\[/THINK\]|<\|channel\|>final(?:<\|message\|>)?"
_TAG = re.compile(f"{_START}|{_END}", re.IGNORECASE)
# The unnamed alternatives consume the values in which a tag is text: a string that is an element
# of a list or object, a code span, a tuple or call, a table cell, and the items of an answer.
_TOKEN = re.compile(
    rf"""(?<=[\[{{(,:])\s*+(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')(?=\s*+(?:[,\]}})]|\Z))
       | `(?:{_START}|{_END})`
       | \((?=[^()\n]*,)[^()\n]*+\)
       | (?<=\|)\ *+(?:{_START}|{_END})(?=\ *+(?:\||$))
       | ^[^<|\n]*+\|[^<|\n]*+\|[^<\n]*+(?:{_START})
       | ANSWER:(?:\ *+(?:{_START}|{_END})(?:,|\.?\s*+\Z))++
       | (?P<start>{_START}) | (?P<end>{_END})""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)


def strip_reasoning(text: str) -> str | None:
    """Return the text after the last reasoning block, or None if that block is not closed."""
    if not _TAG.search(text):
        return text
    answer_start: int | None = 0
    for token in _TOKEN.finditer(text):
        if token.lastgroup:
            answer_start = token.end() if token.lastgroup == "end" else None
    return None if answer_start is None else text[answer_start:]
