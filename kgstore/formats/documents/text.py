"""Documents to sample: text and Markdown files, directories of them, and JSON Lines."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kgstore.errors import InputError
from kgstore.formats.cells import parse_name
from kgstore.formats.inputs import InputData, get_suffix, locate_error, open_text, require_utf8
from kgstore.formats.tables.json_lines import read_objects
from kgstore.resolution.names import sanitize_text

MAX_DOCUMENT_LENGTH = 50_000_000
_TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown")
_RECORD_SUFFIXES = (".jsonl", ".ndjson")
_TEXT_FIELDS = ("text", "content", "page_content", "body", "passage", "sentence")
_NAME_FIELDS = ("id", "_id", "name", "title")


class Document(NamedTuple):
    """A text file, or one record of a JSON Lines file or of a list."""

    origin: str | None
    """The file's resolved path, with `#` and the name for a record. None if it is in memory."""
    name: str | None
    """The record's id. None for a whole file."""
    text: str


class DocumentCollection(NamedTuple):
    """The documents of one input."""

    documents: list[Document]
    skipped_paths: list[str]
    """The files of a directory that are not text documents."""
    origin_prefix: str | None
    """The start of the origin of every document that belongs to this input."""


def read_documents(source: InputData, encoding: str | None = None) -> DocumentCollection:
    """Read a text file, a JSON Lines file, a directory of text files, or a list of records."""
    if not isinstance(source, Path):
        return DocumentCollection(list(_read_records(source, None, encoding)), [], None)
    origin = sanitize_text(str(source.resolve()))
    if source.is_dir():
        return _read_directory(source, origin.rstrip(os.sep) + os.sep, encoding)
    if get_suffix(source) in _RECORD_SUFFIXES:
        documents = list(_read_records(source, origin, encoding))
    else:
        documents = [Document(origin, None, _read_text_file(source, encoding))]
    return DocumentCollection(documents, [], f"{origin}#")


def _read_directory(
    directory: Path, origin_prefix: str, encoding: str | None
) -> DocumentCollection:
    documents, skipped_paths = [], []
    for path in sorted(_iterate_visible_files(directory)):
        if get_suffix(path) in _TEXT_SUFFIXES:
            origin = origin_prefix + sanitize_text(str(path.relative_to(directory)))
            documents.append(Document(origin, None, _read_text_file(path, encoding)))
        else:
            skipped_paths.append(str(path))
    return DocumentCollection(documents, sorted(skipped_paths), origin_prefix)


def _iterate_visible_files(directory: Path) -> Iterator[Path]:
    """Yield the files under `directory`, except for hidden files and directories."""

    def raise_input_error(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    for parent, directory_names, file_names in os.walk(directory, onerror=raise_input_error):
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        yield from (Path(parent, name) for name in file_names if not name.startswith("."))


def _read_text_file(path: Path, encoding: str | None) -> str:
    with open_text(path, encoding) as file:
        text = file.read(MAX_DOCUMENT_LENGTH + 1)
    try:
        require_utf8(text)
        _check_length(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return text


def _read_records(
    source: InputData, file_origin: str | None, encoding: str | None
) -> Iterator[Document]:
    """Yield a document for each record. A repeated id is an error; a repeated text is skipped."""
    numbers_by_name: dict[str, int] = {}
    for number, record in read_objects(source, encoding):
        try:
            name, text = _parse_record(record)
        except InputError as error:
            raise locate_error(source, number, error) from None
        first_number = numbers_by_name.setdefault(name, number)
        if first_number == number:
            yield Document(file_origin and f"{file_origin}#{name}", name, text)
        elif _get_first_value(record, _NAME_FIELDS) is not None:
            cause = f"{name!r} names document {first_number} too; give each an `id`"
            raise locate_error(source, number, cause)


def _parse_record(record: Mapping[str, Any]) -> tuple[str, str]:
    """Return a record's name and text. The default name is a digest of the text."""
    text, name = _get_first_value(record, _TEXT_FIELDS), _get_first_value(record, _NAME_FIELDS)
    if not isinstance(text, str):
        raise InputError("a document needs a `text`")
    text = sanitize_text(text).replace("\r\n", "\n")
    _check_length(text)
    if name is None:
        name = f"document-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return parse_name(name, "id"), text


def _get_first_value(record: Mapping[str, Any], fields: Iterable[str]) -> Any:
    return next((record[field] for field in fields if record.get(field) is not None), None)


def _check_length(text: str) -> None:
    if len(text) > MAX_DOCUMENT_LENGTH:
        raise InputError(f"the document is over the limit of {MAX_DOCUMENT_LENGTH:,} characters")
