"""Replacing the embedded database by a rewritten one, atomically. Call with the write lock held.

The database is a file and its logs, and a rename replaces only one file. So the new file is built
in a work directory, which afterwards shows whether the rename happened and the logs are stale.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOG_SUFFIXES = (".wal", ".wal.checkpoint")
_SIDE_SUFFIXES = (*LOG_SUFFIXES, ".shadow", ".tmp")
_READY_NAME = "ready"


def list_side_files(path: Path) -> list[Path]:
    """List the logs and recovery files that exist beside the database file `path`."""
    candidates = (path.with_name(path.name + suffix) for suffix in _SIDE_SUFFIXES)
    return [candidate for candidate in candidates if candidate.exists()]


@contextmanager
def replace_database(path: Path) -> Iterator[Path]:
    """Yield the path at which to build a checkpointed database, which then replaces `path`."""
    work_directory = _get_work_directory(path)
    work_directory.mkdir(mode=0o700)
    try:
        new_path = work_directory / path.name
        yield new_path
        status = path.stat()
        for user_id, group_id in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(PermissionError):  # only root may change the owner
                os.chown(new_path, user_id, group_id)
        shutil.copymode(path, new_path)
        _sync_to_disk(new_path)
        (work_directory / _READY_NAME).touch()
        _sync_to_disk(work_directory)
        _sync_to_disk(path.parent)
        new_path.replace(path)
        _sync_to_disk(path.parent)
    finally:
        finish_replacement(path)


def has_unfinished_replacement(path: Path) -> bool:
    """Return whether a replacement of `path` was interrupted."""
    return _get_work_directory(path).exists()


def finish_replacement(path: Path) -> None:
    """Delete the old file's logs if it was replaced, and then the work directory."""
    if not has_unfinished_replacement(path):
        return
    work_directory = _get_work_directory(path)
    ready_marker = work_directory / _READY_NAME
    if ready_marker.exists() and not (work_directory / path.name).exists():
        for side_file in list_side_files(path):
            side_file.unlink()
        _sync_to_disk(path.parent)
    ready_marker.unlink(missing_ok=True)
    _sync_to_disk(work_directory)
    shutil.rmtree(work_directory)


def _get_work_directory(path: Path) -> Path:
    return path.with_name("graph.rewrite")


def _sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
