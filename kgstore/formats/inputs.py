"""Inputs, which are files (optionally gzipped) or rows in memory, and their read options."""

import codecs
import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TextIO, cast

from kgstore.errors import InputError
from kgstore.formats.data_frames import is_data_frame, read_data_frame
from kgstore.formats.registry import resolve_alias
from kgstore.parameters import format_parameter

type Input = str | os.PathLike[str] | Iterable[Any]
"""What a user may pass: a path, rows, a list of paths, a data frame or a NetworkX graph."""
type InputData = Path | list[Any]
"""A normalized input: a path, a list of rows, or a list of NetworkX graphs."""

STANDARD_STREAM = Path("-")
"""Standard input or output."""
MAX_LINE_LENGTH = 200_000_000
_STANDARD_STREAM_FORMAT = "tsv"
_BOM_ENCODINGS = ("utf-8-sig", "utf-16", "utf-32")


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for reading files."""

    format: str | None = None
    """Overrides the file's suffix."""
    encoding: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The header for each role, such as `subject`. An empty string disables the role."""
    sheet: str | None = None
    base: str | None = None
    """The base for relative IRIs."""
    header: bool | None = None
    """Whether a table's first row is a header. With None, the reader infers it."""

    def __post_init__(self) -> None:
        if not isinstance(self.header, bool | None):
            raise InputError(
                f"{format_parameter('header')} must be True, False or None, got {self.header!r}"
            )
        try:
            # `lookup` alone would accept codecs that are not for text, such as `hex`.
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"{format_parameter('encoding')} must be a text encoding, got {self.encoding!r}"
            ) from None

    def resolve_format(self, path: Path) -> str:
        """Return the format name from `format`, or else from `path`. It may be unregistered."""
        default = _STANDARD_STREAM_FORMAT if path == STANDARD_STREAM else get_suffix(path)
        return resolve_alias((self.format or default).lower().strip("."))


def is_networkx_graph(value: object) -> bool:
    """Return whether `value` is a NetworkX graph, without importing NetworkX."""
    return hasattr(value, "is_multigraph")


def normalize_inputs(inputs: Iterable[Input | None]) -> list[InputData]:
    """Convert each input to a path or a list. A list of paths is flattened, and None skipped."""
    normalized: list[InputData] = []
    for input_ in inputs:
        if isinstance(input_, str | os.PathLike):
            normalized.append(Path(input_).expanduser())
        elif is_data_frame(input_):
            normalized.append(read_data_frame(input_))
        elif is_networkx_graph(input_):
            normalized.append([input_])
        elif isinstance(input_, Iterable) and not isinstance(input_, Mapping):
            rows = list(input_)
            if rows and all(isinstance(row, str | os.PathLike) for row in rows):
                normalized += normalize_inputs(rows)
            else:
                normalized.append(rows)
        elif input_ is not None:
            type_name = type(input_).__name__
            raise InputError(f"expected a file's path or a list of rows, not {type_name}")
    return normalized


def format_location(source: InputData, number: int, noun: str = "line") -> str:
    """Describe the line `number` of a file, or the row `number` of a list."""
    return f"{source}, {noun} {number}" if isinstance(source, Path) else f"row {number}"


def locate_error(source: InputData, number: int, cause: object) -> InputError:
    """Return an error whose message is `cause`, prefixed with its location."""
    return InputError(f"{format_location(source, number)}: {cause}")


def get_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, with its dot, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file or standard input, and decompress a `.gz` file. I/O errors are `InputError`."""
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        if path == STANDARD_STREAM:
            file = io.BufferedReader(cast(Any, sys.stdin.buffer))
        else:
            file = open_file(path, "rb")
        with file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", "") or error
        raise InputError(f"cannot read {path}: {cause}") from error


@contextmanager
def open_text(
    path: Path, encoding: str | None = None, newline: str | None = None
) -> Iterator[TextIO]:
    """Open a text file in the encoding of its byte-order mark, else `encoding`, else UTF-8.

    Undecodable bytes become lone surrogates, so that they can be rejected with a line number.
    """
    with open_bytes(path) as file:
        detected_encoding = json.detect_encoding(file.peek(4)[:4])
        if not encoding or detected_encoding in _BOM_ENCODINGS:
            encoding = detected_encoding
        try:
            with io.TextIOWrapper(file, encoding, "surrogateescape", newline) as text:
                yield text
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not {encoding} text ({error.reason})") from None


def read_lines(text: TextIO, path: Path) -> Iterator[str]:
    """Yield the lines of `text`, never holding more than `MAX_LINE_LENGTH` characters."""
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > MAX_LINE_LENGTH:
            cause = f"it is over the limit of {MAX_LINE_LENGTH:,} characters"
            raise locate_error(path, number, cause)
        yield line


def require_utf8(text: str) -> None:
    """Raise `InputError` if `text` from `open_text` has an undecodable byte or a NUL."""
    try:
        is_valid = b"\0" not in text.encode()
    except UnicodeEncodeError:
        is_valid = False
    if not is_valid:
        raise InputError("this is not UTF-8 text; save the file as UTF-8")
