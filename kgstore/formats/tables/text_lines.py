"""Opening a text table, for the formats that split it line by line."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from kgstore.formats.inputs import locate_error, open_text, read_lines
from kgstore.formats.known_formats import reject_known_content
from kgstore.formats.tables.columns import SAMPLE_SIZE
from kgstore.parameters import format_parameter

type TextRows = Iterator[tuple[int, list[str]]]
"""The cells of each row, after its line number."""

_PREFIX_LENGTH = 4096


class TextLines(NamedTuple):
    """The lines of an open text file, with their line endings."""

    lines: Iterator[str]
    sample: list[str]
    """The first lines, which `lines` yields too."""
    prefix: str
    """The first characters of `sample`."""
    encoding: str


@contextmanager
def open_lines(path: Path, encoding: str | None) -> Iterator[TextLines]:
    """Open `path`, and raise `InputError` if it is binary or in another known format."""
    with open_text(path, encoding, newline="") as text:
        remaining_lines = read_lines(text, path)
        sample = list(islice(remaining_lines, SAMPLE_SIZE))
        prefix = "".join(line[:_PREFIX_LENGTH] for line in sample)[:_PREFIX_LENGTH]
        reject_known_content(path, prefix.encode(errors="surrogateescape"))
        if sample and "\0" in sample[0]:
            remedy = f"save it as UTF-8, or give {format_parameter('encoding')}"
            raise locate_error(path, 1, f"this is not UTF-8 text; {remedy}")
        yield TextLines(chain(sample, remaining_lines), sample, prefix, text.encoding)
