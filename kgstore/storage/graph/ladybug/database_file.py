"""Opening the embedded database safely.

Ladybug lets a reader stay open, and go wrong, while another writes. So every use takes our own
lock. Between uses the file stays open for reading only, which blocks no process, and is reopened
if someone has written since.
"""

import os
import resource
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ladybug

from kgstore.storage.graph.ladybug.directory_lock import DirectoryLock
from kgstore.storage.graph.ladybug.rewrite import (
    finish_replacement,
    has_unfinished_replacement,
    replace_database,
)
from kgstore.storage.graph.ladybug.versions import (
    needs_upgrade,
    record_engine_version,
    require_known_engine,
    upgrade_database,
)
from kgstore.storage.lock_wait import LockWait

_BUFFER_POOL_BYTES = 3 * 2**30
_WRITE_HEADROOM_BYTES = 2**35
_MIN_LOG_BYTES_TO_CHECKPOINT = 2**19
_LOG_BYTES_PER_SQRT_FILE_BYTES = 64
_MAX_LOG_BYTES = 2**28


class LadybugFile:
    """The database file in a store's directory, with its lock and its open handle."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / "graph.lbug"
        self._log_path = directory / "graph.lbug.wal"
        self.lock = DirectoryLock(directory)
        self._reopen_lock = threading.Lock()
        self._database: ladybug.Database | None = None
        self._idle_connections: list[ladybug.Connection] = []
        self._stamp: bytes | None = None

    @contextmanager
    def open_shared(self, wait: LockWait) -> Iterator[tuple[ladybug.Connection, bytes]]:
        """Hold the shared lock. Yield a read-only connection and the stamp of the last write."""
        try:
            lock_descriptor, stamp = self._lock_and_open(wait)
        except RuntimeError:
            # An earlier engine's files, a torn log or an unfinished checkpoint need a writing open.
            with self.open_exclusive(wait, may_checkpoint=False):
                pass
            lock_descriptor, stamp = self._lock_and_open(wait)
        try:
            with self._reopen_lock:
                connection = (
                    self._idle_connections.pop() if self._idle_connections else self.connect()
                )
            yield connection, stamp
            self._idle_connections.append(connection)
        finally:
            os.close(lock_descriptor)

    @contextmanager
    def open_exclusive(
        self, wait: LockWait, *, may_checkpoint: bool = True
    ) -> Iterator[ladybug.Connection]:
        """Hold the exclusive lock, and yield a connection that can write."""
        with self._lock_exclusively(wait):
            self._database = _open_database(self.path, read_only=False, may_be_torn=True)
            # An open connection would keep the file locked after our own lock is freed.
            with self.connect() as connection, _discard_log_on_io_error(self._log_path):
                connection.execute("CALL force_checkpoint_on_close=false")
                yield connection
                if may_checkpoint and self._needs_checkpoint():
                    connection.execute("CHECKPOINT")

    def compact(self, wait: LockWait) -> None:
        """Replace the database by a copy of its live rows; a checkpoint keeps freed pages."""
        with (
            self._lock_exclusively(wait),
            replace_database(self.path) as new_path,
            TemporaryDirectory() as link_directory,
        ):
            # The engine pastes the dump's path into statements, where a quote or `)` breaks them.
            (link := Path(link_directory, "store")).symlink_to(new_path.parent)
            with _open_database(self.path, read_only=False, may_be_torn=True) as database:
                _run_statements(database, f"EXPORT DATABASE '{link}/dump'")
            with _open_database(new_path, read_only=False) as database:
                _run_statements(database, f"IMPORT DATABASE '{link}/dump'", "CHECKPOINT")

    def connect(self) -> ladybug.Connection:
        """Open another connection. The caller must hold the lock."""
        assert self._database is not None
        return ladybug.Connection(self._database)

    def close(self) -> None:
        """Close the database handle."""
        database, self._database, self._stamp, self._idle_connections = (
            self._database,
            None,
            None,
            [],
        )
        if database is not None:
            database.close()

    def _needs_checkpoint(self) -> bool:
        """Weigh replaying the log on each open against a checkpoint, which may rewrite the file."""
        limit = _LOG_BYTES_PER_SQRT_FILE_BYTES * self.path.stat().st_size ** 0.5
        return self._log_path.exists() and self._log_path.stat().st_size > max(
            _MIN_LOG_BYTES_TO_CHECKPOINT, limit
        )

    @contextmanager
    def _lock_exclusively(self, wait: LockWait) -> Iterator[None]:
        """Hold the lock, on closed files that this release of the engine can open."""
        directory = self.path.parent
        directory.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.callback(os.close, self.lock.acquire(wait, exclusive=True))
            stack.callback(self.close)
            self.close()
            require_known_engine(directory)
            finish_replacement(self.path)
            if needs_upgrade(self.path):
                upgrade_database(self.path, partial(_open_database, read_only=False))
            record_engine_version(directory)
            yield

    def _lock_and_open(self, wait: LockWait) -> tuple[int, bytes]:
        lock_descriptor = self.lock.acquire(wait, exclusive=False)
        try:
            stamp = self.lock.read_stamp(lock_descriptor)
            with self._reopen_lock:
                if stamp != self._stamp:
                    self.close()
                    require_known_engine(self.path.parent)
                    if has_unfinished_replacement(self.path) or needs_upgrade(self.path):
                        raise RuntimeError("its files must be upgraded first")
                    self._database = _open_database(self.path, read_only=True)
                    self._stamp = stamp
        except BaseException:
            os.close(lock_descriptor)
            raise
        return lock_descriptor, stamp


def _open_database(path: Path, *, read_only: bool, may_be_torn: bool = False) -> ladybug.Database:
    size = path.stat().st_size if path.exists() else 0
    # By default Ladybug maps 8 TB, which fails under an address limit or at the 16th open.
    mapped_bytes = 2 * size + (2**28 if read_only else _WRITE_HEADROOM_BYTES)
    pool = _BUFFER_POOL_BYTES
    address_limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_limit != resource.RLIM_INFINITY:
        mapped_bytes = min(mapped_bytes, address_limit // 8)
        pool = min(pool, address_limit // 4)
    return ladybug.Database(
        path,
        read_only=read_only,
        buffer_pool_size=pool,
        max_db_size=1 << (mapped_bytes - 1).bit_length(),
        checkpoint_threshold=_MAX_LOG_BYTES,
        throw_on_wal_replay_failure=not may_be_torn,
    )


def _run_statements(database: ladybug.Database, *statements: str) -> None:
    with ladybug.Connection(database) as connection:
        connection.execute("CALL force_checkpoint_on_close=false")
        for statement in statements:
            connection.execute(statement)


@contextmanager
def _discard_log_on_io_error(log: Path) -> Iterator[None]:
    """Keep Ladybug from retrying a failed log write on closing, which would abort the process."""
    try:
        yield
    except Exception as error:
        if "IO exception" in str(error) and log.exists():
            _discard_writes_to(log)
        raise


def _discard_writes_to(path: Path) -> None:
    with Path(os.devnull).open("wb") as null_device:
        for descriptor in (int(entry.name) for entry in Path("/dev/fd").iterdir()):
            with suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    os.dup2(null_device.fileno(), descriptor)
