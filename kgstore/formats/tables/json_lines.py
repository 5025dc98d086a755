"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import orjson

from kgstore.errors import InputError
from kgstore.formats.inputs import (
    InputData,
    ReadOptions,
    locate_error,
    open_text,
    read_lines,
    require_utf8,
)
from kgstore.formats.json_depth import check_json_depth
from kgstore.formats.tables.columns import Layout, Row

type NumberedObjects = Iterator[tuple[int, dict[str, Any]]]


def read_rows(path: Path, options: ReadOptions, layout: Layout) -> NumberedObjects:
    """Yield the object on each line."""
    return read_objects(path, options.encoding)


def write_rows(
    file: IO[bytes], format_name: str, header: Sequence[str], rows: Iterable[Row]
) -> None:
    """Write each row as an object whose keys are `header`."""
    records = (dict(zip(header, row, strict=True)) for row in rows)
    file.writelines(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)


def read_objects(source: InputData, encoding: str | None = None) -> NumberedObjects:
    """Yield the objects of a file, or the mappings of a list, with lowercase keys."""
    values = _parse_lines(source, encoding) if isinstance(source, Path) else enumerate(source, 1)
    for number, record in values:
        if not isinstance(record, Mapping):
            raise locate_error(source, number, "expected one JSON object on each line")
        yield number, {str(key).strip().lower(): value for key, value in record.items()}


def _parse_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, Any]]:
    """Yield the JSON value of each line that is not blank."""
    with open_text(path, encoding) as text:
        for number, line in enumerate(read_lines(text, path), 1):
            try:
                require_utf8(line)
                if line.strip():
                    check_json_depth(line)
                    yield number, json.loads(line)
            except InputError as error:
                raise locate_error(path, number, error) from None
            except ValueError as error:
                detail = getattr(error, "msg", "a number is too large")
                cause = f"expected one JSON object a line ({detail})"
                raise locate_error(path, number, cause) from None
