"""Apache Parquet."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from pyarrow import parquet

from kgstore.errors import InputError
from kgstore.formats.cells import format_cell
from kgstore.formats.column_types import get_column_type
from kgstore.formats.inputs import STANDARD_STREAM, ReadOptions, open_bytes
from kgstore.formats.tables.columns import Layout, Row

_BATCH_SIZE = 20_000
_ARROW_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    tuple: pa.list_(pa.string()),
}


def read_rows(path: Path, options: ReadOptions, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield the header and then the rows as text, without any nested column."""
    return enumerate(_read_cells(path), 1)


def _read_cells(path: Path) -> Iterator[list[str]]:
    try:
        with open_bytes(path) as file:
            # The reader must seek to the footer.
            seekable_file = io.BytesIO(file.read()) if path == STANDARD_STREAM else file
            table = parquet.ParquetFile(seekable_file)
            header = [
                column.name for column in table.schema_arrow if not pa.types.is_nested(column.type)
            ]
            yield header
            for batch in table.iter_batches(_BATCH_SIZE, columns=header):
                columns = (map(format_cell, _convert_column(column)) for column in batch.columns)
                yield from map(list, zip(*columns, strict=True))
    except (pa.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not Parquet that can be read: {error}") from None


def _convert_column(column: Any) -> Any:
    """Return a list of the values. Widened directly, a float32 0.9 would be 0.8999999761581421."""
    if column.type == "float32":
        column = column.cast("string").cast("float64")
    return column.to_pylist()


def write_rows(
    file: IO[bytes], format_name: str, header: Sequence[str], rows: Iterable[Row]
) -> None:
    """Write a row group for each batch of `rows`."""
    schema = pa.schema([(name, _ARROW_TYPES[get_column_type(name)]) for name in header])
    with parquet.ParquetWriter(file, schema) as writer:
        for batch in batched(rows, _BATCH_SIZE, strict=False):
            columns = [list(column) for column in zip(*batch, strict=True)]
            writer.write_table(pa.table(columns, schema=schema))
