"""Atomic output: a file is replaced, or a stream written to, only after its content is complete."""

import gzip
import hashlib
import logging
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, cast

from kgstore.errors import InputError
from kgstore.formats.inputs import STANDARD_STREAM, ReadOptions
from kgstore.formats.registry import get_writable_formats

logger = logging.getLogger(__name__)

_DESCRIPTOR_PATH = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")
_NEW_FILE_MODE = 0o666


def check_output_path(
    path: str | os.PathLike[str], format_name: str, allowed_formats: Collection[str]
) -> None:
    """Raise `InputError` if `path` cannot be written, before its content is computed."""
    # `path` may be a server's address with a password.
    redacted_path = str(path).rpartition("@")[2]
    if format_name not in allowed_formats:
        suffixes = ", ".join(f".{name.strip('.')}" for name in allowed_formats)
        raise InputError(f"{redacted_path} must end in one of {suffixes}")
    entry = get_writable_formats().get(format_name)
    if entry and entry.is_compressed and redacted_path.lower().endswith(".gz"):
        raise InputError(f"{format_name} is compressed already; remove .gz from {redacted_path}")
    if not _is_stream(Path(path)) and not os.access(Path(os.path.realpath(path)).parent, os.W_OK):
        raise InputError(f"cannot write {path}: its directory is missing or read-only")


def check_table_path(path: str | os.PathLike[str]) -> None:
    """Raise `InputError` if `write_table` cannot write `path`."""
    format_name = ReadOptions().resolve_format(Path(path))
    check_output_path(path, format_name, get_writable_formats(tables_only=True))


def write_table(
    path: str | os.PathLike[str], header: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Write a table in the format of the suffix of `path`, which passed `check_table_path`."""
    format_name = ReadOptions().resolve_format(Path(path))
    module = get_writable_formats(tables_only=True)[format_name].load_module()
    with open_output(path) as file:
        module.write_rows(file, format_name, header, rows)


@contextmanager
def open_output(path: str | os.PathLike[str], *, compress: bool = True) -> Iterator[IO[bytes]]:
    """Yield a temporary file whose content goes to `path` only if the block succeeds.

    A stream receives it after the block, so a stalled consumer never prolongs the block's locks.
    With `compress`, a `path` that ends in `.gz` is gzipped.
    """
    target = Path(path)
    try:
        with _spool_to_stream(target) if _is_stream(target) else _replace_file(target) as file:
            if compress and target.suffix.lower() == ".gz":
                with gzip.GzipFile(target, "wb", fileobj=file) as compressed_file:
                    yield cast(IO[bytes], compressed_file)
            else:
                yield file
    except OSError as error:
        destination = "to the pipe" if target == STANDARD_STREAM or target.is_fifo() else path
        raise InputError(f"cannot write {destination}: {error.strerror}") from error


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, device or open descriptor, which no rename may replace."""
    is_descriptor = path == STANDARD_STREAM or _DESCRIPTOR_PATH.fullmatch(str(path)) is not None
    return is_descriptor or path.is_fifo() or path.is_char_device()


@contextmanager
def _spool_to_stream(path: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file, and append it to the stream `path` after the block."""
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        is_stdout = path == STANDARD_STREAM
        with nullcontext(sys.stdout.buffer) if is_stdout else path.open("ab") as stream:
            shutil.copyfileobj(spool, stream)
            stream.flush()


@contextmanager
def _replace_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a uniquely named partial file and rename it, after removing earlier partial files."""
    try:
        creation_mode = path.stat().st_mode & stat.S_IRWXU
    except FileNotFoundError:
        creation_mode = _NEW_FILE_MODE
    target = path.resolve()
    stem = hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
    partial_path = target.parent / f".{stem}-{secrets.token_hex(4)}.partial"
    for stale_path in target.parent.glob(f".{stem}-*.partial"):
        with suppress(FileNotFoundError, PermissionError):
            stale_path.unlink()
            logger.info("Removed the partial file %s of an earlier write", stale_path.name)
    try:
        descriptor = os.open(partial_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, creation_mode)
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            with suppress(FileNotFoundError):
                _copy_permissions(target, partial_path)
            os.fsync(file.fileno())
        if not partial_path.exists():
            raise InputError(f"cannot write {path}: a later command has begun to write it too")
        partial_path.replace(target)
    finally:
        partial_path.unlink(missing_ok=True)


def _copy_permissions(original: Path, replacement: Path) -> None:
    """Copy the owner, group, mode and ACL. If the group cannot be kept, grant no group access."""
    status = original.stat()
    # Only root may change the owner, and some file systems have no permissions at all.
    for user_id, group_id in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(replacement, user_id, group_id)
    with suppress(PermissionError):
        if replacement.stat().st_gid == status.st_gid:
            shutil.copystat(original, replacement)
            os.utime(replacement)
        else:
            replacement.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)
