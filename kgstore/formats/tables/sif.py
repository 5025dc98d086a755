"""Cytoscape's Simple Interaction Format."""

from pathlib import Path

from kgstore.formats.inputs import ReadOptions
from kgstore.formats.tables.columns import Layout
from kgstore.formats.tables.text_lines import TextRows, open_lines


def read_rows(path: Path, options: ReadOptions, layout: Layout) -> TextRows:
    """Yield a row for each target of each line `source interaction target...`.

    A line with only an isolated node is skipped. Spaces separate cells unless there are tabs.
    """
    with open_lines(path, options.encoding) as text:
        has_tabs = "\t" in text.prefix
        for number, line in enumerate(text.lines, 1):
            cells = line.split("\t" if has_tabs or "\t" in line else None)
            cells = [cell.strip() for cell in cells if cell.strip()]
            if len(cells) == 2:
                yield number, cells  # `Table` reports the missing target.
            yield from ((number, [*cells[:2], target]) for target in cells[2:])
