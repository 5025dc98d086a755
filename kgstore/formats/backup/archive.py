"""The backup archive: a ZIP of JSON Lines and NumPy arrays, with a manifest of checksums."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from kgstore.errors import InputError, KgstoreError, StoreVersionError
from kgstore.formats.backup.rows import decode_row

BACKUP_FORMAT = 1
_MANIFEST_NAME = "manifest.json"
_BATCH_SIZE = 50_000
_MAX_COMPRESSION_RATIO = 200
_MAX_UNCHECKED_BYTES = 2**30
"""An archive that unpacks to no more than this may have any compression ratio."""
_MAX_MANIFEST_BYTES = 2**27
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(ValueError, LookupError, TypeError, AttributeError),
)


class BackupWriter:
    """Writes the members of a backup. `write_manifest` must be the last write."""

    def __init__(self, file: IO[bytes]) -> None:
        self._archive = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    def write_rows(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """Write the member `name`.jsonl."""
        with self._archive.open(f"{name}.jsonl", "w", force_zip64=True) as member:
            member.writelines(orjson.dumps(row) + b"\n" for row in rows)

    def write_array(self, name: str, array: NDArray[Any]) -> None:
        """Write the member `name`.npy, of any shape."""
        with self._archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)

    def write_manifest(self, fields: Mapping[str, Any]) -> None:
        """Write `fields`, with the format version and the checksum of every other member."""
        checksums = _get_checksums(self._archive)
        manifest = {"kgstore_backup": BACKUP_FORMAT, "checksums": checksums, **fields}
        self._archive.writestr(_MANIFEST_NAME, orjson.dumps(manifest, option=orjson.OPT_INDENT_2))

    def close(self) -> None:
        """Write the archive's central directory."""
        self._archive.close()


class BackupReader:
    """Reads a backup, after verifying its size, format version and checksums."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        _check_unpacked_size(path, archive)
        manifest_json = archive.read(_MANIFEST_NAME)
        manifest = orjson.loads(manifest_json)
        version = manifest["kgstore_backup"]
        if version > BACKUP_FORMAT:
            raise StoreVersionError(
                f"{path} has format {version}, newer than this kgstore's {BACKUP_FORMAT}; "
                "upgrade it"
            )
        if manifest["checksums"] != _get_checksums(archive) or archive.testzip():
            raise ValueError("it has been damaged or edited")
        self.manifest = decode_row("manifest", manifest_json)

    def read_batches(self, name: str) -> Iterator[list[dict[str, Any]]]:
        """Yield the validated rows of the member `name`.jsonl, in batches."""
        with self._archive.open(f"{name}.jsonl") as member:
            for lines in batched(member, _BATCH_SIZE, strict=False):
                yield [decode_row(name, line) for line in lines]

    def read_rows(self, name: str) -> list[dict[str, Any]]:
        """Return all the validated rows of the member `name`.jsonl."""
        return [row for batch in self.read_batches(name) for row in batch]

    def read_arrays(self, directory: str) -> dict[str, NDArray[Any]]:
        """Return the arrays under `directory`, by relative name without the suffix."""
        prefix = f"{directory}/"
        arrays = {}
        for member_name in self._archive.namelist():
            if member_name.startswith(prefix):
                with self._archive.open(member_name) as member:
                    arrays[member_name.removeprefix(prefix).removesuffix(".npy")] = np.load(member)
        return arrays


@contextmanager
def open_backup(path: Path) -> Iterator[BackupReader]:
    """Open and verify a backup, raising `InputError` if it is unreadable or corrupt."""
    with translate_backup_errors(path):
        archive = zipfile.ZipFile(path)
        reader = BackupReader(path, archive)
    with archive:
        yield reader


@contextmanager
def translate_backup_errors(path: Path) -> Iterator[None]:
    """Convert the errors that an unreadable or corrupt backup causes to `InputError`."""
    try:
        yield
    except KgstoreError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"{path} is not a whole kgstore backup: {error}") from None


def _check_unpacked_size(path: Path, archive: zipfile.ZipFile) -> None:
    """Raise `ValueError` for a decompression bomb."""
    size = sum(member.file_size for member in archive.infolist())
    max_size = max(_MAX_UNCHECKED_BYTES, _MAX_COMPRESSION_RATIO * path.stat().st_size)
    if size > max_size or archive.getinfo(_MANIFEST_NAME).file_size > _MAX_MANIFEST_BYTES:
        raise ValueError(f"it would unpack to {size:,} bytes")


def _get_checksums(archive: zipfile.ZipFile) -> dict[str, int]:
    members = archive.infolist()
    return {member.filename: member.CRC for member in members if member.filename != _MANIFEST_NAME}
