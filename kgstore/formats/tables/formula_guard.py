"""The apostrophe that keeps a spreadsheet from evaluating a CSV or TSV cell as a formula."""

import re

_FORMULA_START = re.compile(r"'*[=+\-@]")
"""Text that already has a guard gets another, so that removing one restores it."""


def add_formula_guard(cell: str) -> str:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it."""
    return f"'{cell}" if _FORMULA_START.match(cell) else cell


def remove_formula_guard(cell: str) -> str:
    """Invert `add_formula_guard`."""
    return cell[1:] if cell[:1] == "'" and _FORMULA_START.match(cell) else cell
