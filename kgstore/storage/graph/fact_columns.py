"""The properties of a `FACT` relationship, other than its `relation`.

This table fills the internal statements, the DDL of a rebuilt table, the Arrow types and the
header of an export. To store a new property, append it here and to `FactProperties`, and add a
migration for the embedded engine.
"""

from enum import StrEnum
from typing import NamedTuple


class ColumnType(StrEnum):
    """A property's type, as the embedded engine's DDL spells it."""

    STRING = "STRING"
    STRING_LIST = "STRING[]"
    DOUBLE = "DOUBLE"
    INTEGER = "INT64"
    BOOLEAN = "BOOLEAN"


class FactColumn(NamedTuple):
    """One stored property of a fact."""

    name: str
    type: ColumnType
    is_exported: bool = False
    """Whether every export has it as a column."""


FACT_COLUMNS = (
    FactColumn("sources", ColumnType.STRING_LIST),
    FactColumn("confidence", ColumnType.DOUBLE),
    FactColumn("marginal", ColumnType.DOUBLE),
    FactColumn("plausibility", ColumnType.DOUBLE),
    FactColumn("verdict", ColumnType.BOOLEAN),
    FactColumn("p_true", ColumnType.DOUBLE),
    FactColumn("probability", ColumnType.DOUBLE, is_exported=True),
    FactColumn("basis", ColumnType.STRING, is_exported=True),
)
"""In the order of the fields of `FactProperties`."""

PARTIAL_UPDATES = (("p_true", "probability", "basis"), ("plausibility",))
"""The subsets that large changes update alone, since an update costs time for each property."""

FACT_PROPERTY_NAMES = tuple(column.name for column in FACT_COLUMNS)
EXPORTED_PROPERTY_NAMES = tuple(column.name for column in FACT_COLUMNS if column.is_exported)
EXPORT_COLUMNS = ("subject", "relation", "object", *EXPORTED_PROPERTY_NAMES)
"""The header of an export without evidence."""
