"""The registry of the file formats that hold facts.

A format is one module and one entry in `FORMATS`. The module is imported on first use, and
defines the functions that apply to it:

`read_rows(path, options, layout) -> Iterable[tuple[int, Any]]`
    Yields the rows of a table, each after its line number. `tables.table.Table` then finds the
    header and the columns, so every command that reads tables accepts the format.
`write_rows(file, format_name, header, rows) -> None`
    Writes a table to a binary file.
`read_facts(path, options, evidence, collector) -> None`
    Adds a file's facts, titles and types to `evidence`. `import` prefers it to `read_rows`.
`write_graph(file, format_name, graph) -> None`
    Writes an `exported_graph.ExportedGraph`, for a format that is not a table.
`open_types(path, options) -> Table | Iterable[Scene]`
    Opens a file of entity types, for a format in which that is not always a table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from importlib import import_module
from types import ModuleType


class RowType(Enum):
    """What a format's `read_rows` yields as a row."""

    VALUES = auto()
    """A sequence of cells, or a mapping from header to cell. `Table` validates each row."""
    TEXT = auto()
    """A list of strings, which may have an apostrophe as a guard against formulas."""
    CELLS = auto()
    """A list of strings that need no unescaping."""
    COLUMNS = auto()
    """As `CELLS`, and the first row is always the header."""


@dataclass(frozen=True)
class Format:
    """One entry of the registry. A format's name is its file suffix, without the dot."""

    module_name: str
    """Relative to `kgstore.formats`."""
    readable: Sequence[str]
    """The names of the formats that the module reads."""
    writable: Sequence[str] = ()
    """The names of the formats that the module writes."""
    _: KW_ONLY
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The name for each alternative suffix."""
    is_table: bool = True
    """Whether the module has `read_rows` and `write_rows`, rather than `write_graph`."""
    row_type: RowType = RowType.VALUES
    row_noun: str = "line"
    """What error messages call the unit that `read_rows` numbers."""
    is_compressed: bool = False
    """Whether the format has its own compression, so that `.gz` output is rejected."""
    asserts_facts: bool = False
    """Whether the format states each fact as true unless the evidence is written too."""

    def load_module(self) -> ModuleType:
        """Import the format's module."""
        return import_module(f"{__package__}.{self.module_name}")


DEFAULT_FORMAT = Format(
    "tables.delimited", ["csv", "tsv", "txt"], ["csv", "tsv"], row_type=RowType.TEXT
)
"""Also reads any file whose suffix is unknown."""

FORMATS = (
    DEFAULT_FORMAT,
    Format("tables.sif", ["sif"], row_type=RowType.TEXT),
    Format("tables.json_lines", ["jsonl"], ["jsonl"], aliases={"ndjson": "jsonl"}),
    Format("graphs.json_graphs", ["json"], row_noun="item"),
    Format(
        "tables.spreadsheets",
        ["xlsx", "xlsm", "xlsb", "xls", "ods"],
        ["xlsx"],
        aliases={"excel": "xlsx"},
        row_type=RowType.CELLS,
        is_compressed=True,
    ),
    Format(
        "tables.parquet",
        ["parquet"],
        ["parquet"],
        aliases={"pq": "parquet"},
        row_type=RowType.COLUMNS,
    ),
    Format(
        "graphs.rdf",
        ["nt", "ttl", "nq", "trig", "jsonld", "rdf", "owl", "n3"],
        ["nt", "ttl"],
        aliases={
            "turtle": "ttl",
            "ntriples": "nt",
            "nquads": "nq",
            "json-ld": "jsonld",
            "rdfxml": "rdf",
            "rdfs": "rdf",
        },
        is_table=False,
        asserts_facts=True,
    ),
    Format("graphs.graphml", ["graphml"], ["graphml"], is_table=False),
    Format("graphs.xml_graphs", ["xml"], is_table=False),
)


def resolve_alias(name: str) -> str:
    """Return the format name that `name` is an alias of, or else `name`."""
    return next((entry.aliases[name] for entry in FORMATS if name in entry.aliases), name)


def get_readable_formats() -> dict[str, Format]:
    """Return the entry for the name of each format that can be read."""
    return {name: entry for entry in FORMATS for name in entry.readable}


def get_writable_formats(*, tables_only: bool = False) -> dict[str, Format]:
    """Return the entry for the name of each format that can be written."""
    entries = [entry for entry in FORMATS if entry.is_table or not tables_only]
    return {name: entry for entry in entries for name in entry.writable}
