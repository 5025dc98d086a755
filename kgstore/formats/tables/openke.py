"""OpenKE's id files, such as `train2id.txt`.

They have no suffix of their own, so `delimited` recognizes them by their content.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from kgstore.formats.tables.text_lines import TextRows

_ROW = re.compile(r"\d+\s+\d+\s+\d+|[^\t]+\t\d+|\S+ \d+")


def is_openke(sample: Sequence[str]) -> bool:
    """Return whether a row count precedes lines of three ids, or of a name and an id."""
    lines = [line.strip() for line in sample if line.strip()]
    return len(lines) > 1 and lines[0].isdecimal() and all(map(_ROW.fullmatch, lines[1:]))


def split_openke(lines: Iterable[str]) -> TextRows:
    """Skip the row count, and swap the last two cells of `head tail relation` or `name id`."""
    rows = ((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in islice(rows, 1, None):
        cells = line.split("\t" if "\t" in line else None)
        yield number, [*cells[:-2], *reversed(cells[-2:])]
