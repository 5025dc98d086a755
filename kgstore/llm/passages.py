"""Splitting of a document into passages."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

_PARAGRAPH_BOUNDARY = re.compile(r"\n[^\S\n]*+\n")
_SENTENCE_BOUNDARY = re.compile(r"\n(?=\W|\d)|(?<=[.!?])\s|(?<=[。\uff01\uff1f])")
_WORD_BOUNDARY = re.compile(r"\s")
_BOUNDARIES = (_PARAGRAPH_BOUNDARY, _SENTENCE_BOUNDARY, _WORD_BOUNDARY)
_HEADING = re.compile(r"#{1,6} [^\n]*")
_INDEX_PREFIX_LENGTH = 8


class _Span(NamedTuple):
    """A half-open range of character indices."""

    start: int
    end: int


def split_passages(text: str, max_length: int, previous_passages: Iterable[str] = ()) -> list[str]:
    """Split `text` into distinct passages of whole paragraphs, or else of whole sentences.

    A new passage has at most `max_length` characters. The `previous_passages` that `text` still
    contains are kept unchanged, so that an edit does not shift the boundaries of other passages.
    """
    segments = list(_split_segments(text, _Span(0, len(text)), max_length, level=0))
    index_by_end = {segment.end: index for index, segment in enumerate(segments)}
    previous_by_prefix = defaultdict(list)
    for passage in sorted(filter(None, previous_passages), key=lambda p: (-len(p), p)):
        previous_by_prefix[passage.split(maxsplit=1)[0][:_INDEX_PREFIX_LENGTH]].append(passage)

    def find_previous_passage(start: int) -> str | None:
        prefix = text[start : start + _INDEX_PREFIX_LENGTH].split()[0]
        for candidate in previous_by_prefix.get(prefix, ()):
            if start + len(candidate) in index_by_end and text.startswith(candidate, start):
                return candidate
        return None

    passages: list[str] = []
    pending_segments: list[_Span] = []
    index = 0
    while index < len(segments):
        start = segments[index].start
        if previous_passage := find_previous_passage(start):
            passages += [*_pack_segments(text, pending_segments, max_length), previous_passage]
            pending_segments = []
            index = index_by_end[start + len(previous_passage)]
        else:
            pending_segments.append(segments[index])
        index += 1
    passages += _pack_segments(text, pending_segments, max_length)
    return list(dict.fromkeys(passages))


def _split_segments(text: str, span: _Span, max_length: int, level: int) -> Iterator[_Span]:
    """Split `span` at `_BOUNDARIES[level]`, and any part over `max_length` at the next level."""
    if level == len(_BOUNDARIES):
        for start, end in pairwise([*range(span.start, span.end, max_length), span.end]):
            yield _Span(start, end)
        return
    boundaries = [match.end() for match in _BOUNDARIES[level].finditer(text, *span)]
    for start, end in pairwise([span.start, *boundaries, span.end]):
        part = text[start:end]
        stripped = _Span(end - len(part.lstrip()), start + len(part.rstrip()))
        if stripped.end - stripped.start > max_length:
            yield from _split_segments(text, stripped, max_length, level + 1)
        elif stripped.start < stripped.end:
            yield stripped


def _pack_segments(text: str, segments: list[_Span], max_length: int) -> Iterator[str]:
    """Join consecutive segments up to `max_length`, keeping a heading with the text after it."""
    first = 0
    while first < len(segments):
        start, last = segments[first].start, first
        while last + 1 < len(segments) and segments[last + 1].end - start <= max_length:
            last += 1
        while first < last < len(segments) - 1 and _HEADING.fullmatch(text, *segments[last]):
            last -= 1
        yield text[start : segments[last].end]
        first = last + 1
