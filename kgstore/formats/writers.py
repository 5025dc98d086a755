"""Writing a graph in any format of the registry."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from kgstore.formats.exported_graph import ExportedGraph
from kgstore.formats.inputs import ReadOptions
from kgstore.formats.outputs import check_output_path
from kgstore.formats.registry import Format, get_writable_formats


@dataclass(frozen=True)
class GraphWriter:
    """Writes a graph in one format."""

    format_name: str
    entry: Format

    @property
    def asserts_facts(self) -> bool:
        """Whether the format states each fact as true unless the evidence is written too."""
        return self.entry.asserts_facts

    def write_graph(self, file: IO[bytes], graph: ExportedGraph) -> None:
        """Write `graph` to `file`. A table has a row for each fact, and no titles or types."""
        module = self.entry.load_module()
        if self.entry.is_table:
            module.write_rows(file, self.format_name, graph.columns, graph.iterate_rows())
        else:
            module.write_graph(file, self.format_name, graph)


def create_graph_writer(path: str | os.PathLike[str], format_name: str | None) -> GraphWriter:
    """Return the writer for `format_name`, or else for the suffix of `path`.

    Raises:
        InputError: The format has no writer, or `path` cannot be written.
    """
    format_name = ReadOptions(format=format_name).resolve_format(Path(path))
    entries = get_writable_formats()
    check_output_path(path, format_name, entries)
    return GraphWriter(format_name, entries[format_name])
