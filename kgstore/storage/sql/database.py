"""The SQL database: connections, transactions and migrations."""

import logging
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DataError, OperationalError, SQLAlchemyError

from kgstore.errors import InputError, LockTimeoutError, StorageError, StoreVersionError
from kgstore.storage.lock_wait import DEFAULT_LOCK_TIMEOUT, LockWait
from kgstore.storage.package_data import find_data_directory

SQL_FORMAT = 1
_VERSION_TABLE = "kg_alembic_version"  # the database may hold someone else's Alembic history too
_WRITER_LOCK = 0x6B6773746F7265
_MAX_BUSY_SECONDS = 2e6  # SQLite counts milliseconds in 32 bits
_LOSSLESS_ENCODINGS = ("UTF8", "SQL_ASCII")  # SQL_ASCII stores a client's bytes unconverted

logger = logging.getLogger(__name__)


class _WriteTransaction(threading.local):
    connection: sa.Connection | None = None


class SqlDatabase:
    """An SQLite or PostgreSQL database, given as a URL, a path or the caller's engine."""

    def __init__(
        self, target: str | sa.Engine | Path, lock_timeout: float = DEFAULT_LOCK_TIMEOUT
    ) -> None:
        self._lock_timeout = lock_timeout
        self._is_external = isinstance(target, sa.Engine)
        self._engine = (
            target if isinstance(target, sa.Engine) else _create_engine(target, lock_timeout)
        )
        url = self._engine.url
        self.is_embedded = url.get_backend_name() == "sqlite"
        is_file = self.is_embedded and url.database not in (None, "", ":memory:")
        self._file = Path(str(url.database)) if is_file else None
        self.location = str(self._file or url.set(query={}).render_as_string(hide_password=True))
        self._is_format_checked = False
        self._write_transaction = _WriteTransaction()

    def read_stored_format(self) -> int:
        """Return the tables' format, or 0 if there are none. A newer format is refused."""
        if self._file is not None and not self._file.exists():
            return 0
        with self.reading() as connection:
            version = None
            if sa.inspect(connection).has_table(_VERSION_TABLE):
                version = connection.scalar(sa.text(f"SELECT version_num FROM {_VERSION_TABLE}"))
        if version is not None and not (version.isdecimal() and int(version) <= SQL_FORMAT):
            raise StoreVersionError(
                f"the tables at {self.location} have format {version}, newer than this kgstore's "
                f"{SQL_FORMAT}; upgrade kgstore. The store was not changed."
            )
        return int(version or 0)

    def has_tables(self) -> bool:
        """Return whether the tables exist. Only an embedded database may lack them."""
        if not self._is_format_checked:
            version = self.read_stored_format()
            if version < SQL_FORMAT and not self.is_embedded:
                state = (
                    f"tables of the older format {version}" if version else "no kgstore tables yet"
                )
                raise StoreVersionError(f"{self.location} has {state}; run `kgstore migrate`")
            if 0 < version < SQL_FORMAT:
                self.migrate()
            self._is_format_checked = version > 0
        return self._is_format_checked

    def migrate(self) -> None:
        """Create the tables, or upgrade them to `SQL_FORMAT`."""
        if self.read_stored_format() == SQL_FORMAT:
            return
        from alembic import command
        from alembic.config import Config

        logger.info("Migrating the tables at %s to format %d", self.location, SQL_FORMAT)
        self.require_encodable()
        if self._file is not None and not self._is_external:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with self._lock_exclusively() as connection:
            config = Config(attributes={"connection": connection, "version_table": _VERSION_TABLE})
            scripts = str(find_data_directory("migrations") / "sql")
            config.set_main_option("script_location", scripts.replace("%", "%%"))
            command.upgrade(config, "head")

    def require_encodable(self, names: Iterable[str] | None = None) -> None:
        """Raise `StorageError` unless the database can store `names`; by default, any text."""
        if self.is_embedded:
            return
        with self.reading() as connection:
            encoding = connection.scalar(sa.text("SHOW server_encoding"))
            if encoding in _LOSSLESS_ENCODINGS:
                return
            if names is not None:
                characters = "".join(set("".join(names)))
                with suppress(DataError, UnicodeEncodeError):
                    connection.execute(sa.select(sa.literal(characters)))
                    return
        raise StorageError(
            f"the database at {self.location} has encoding {encoding}, which cannot store all "
            "names; use one made by CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0"
        )

    def compact(self) -> None:
        """Rewrite an SQLite file and empty its log, erasing deleted bytes. Servers are skipped."""
        if self._file is None or not self._file.exists():
            return
        with self.reading() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("PRAGMA secure_delete=ON")
            connection.exec_driver_sql("VACUUM")
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        if is_busy:
            raise LockTimeoutError(
                f"timed out waiting for a reader of {self.location}, so it was not purged; "
                "run `kgstore forget --purge` again"
            )

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Yield a connection whose errors become `StorageError`."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).splitlines()[0]
            raise StorageError(f"the SQL database at {self.location} failed: {cause}") from error

    @contextmanager
    def read_snapshot(self) -> Iterator[sa.Connection]:
        """Yield a connection whose queries all see the same committed state."""
        with self.reading() as connection:
            if self.is_embedded:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Yield a connection in a transaction that holds the write lock. Nested calls join it."""
        if self._write_transaction.connection is not None:
            yield self._write_transaction.connection
            return
        self._is_format_checked = False
        if not self.has_tables():
            self.migrate()
        with self._lock_exclusively() as connection:
            self._write_transaction.connection = connection
            try:
                yield connection
            finally:
                self._write_transaction.connection = None

    def close(self) -> None:
        """Dispose of the engine, unless the caller supplied it."""
        if not self._is_external:
            self._engine.dispose()

    @contextmanager
    def _lock_exclusively(self) -> Iterator[sa.Connection]:
        try_lock = _try_sqlite_lock if self.is_embedded else _try_postgres_lock
        wait = LockWait(self.location, self._lock_timeout)
        with self.reading() as connection, connection.begin():
            while not try_lock(connection):
                wait.sleep()
            yield connection


def _try_sqlite_lock(connection: sa.Connection) -> bool:
    busy_timeout = connection.exec_driver_sql("PRAGMA busy_timeout").scalar()
    connection.exec_driver_sql("PRAGMA busy_timeout=0")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except OperationalError as error:
        if getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            return False
        raise
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={busy_timeout}")
    return True


def _try_postgres_lock(connection: sa.Connection) -> bool:
    return bool(connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_WRITER_LOCK))))


def _connect_read_only(path: Path, timeout: float) -> sqlite3.Connection:
    """Open a file in a read-only directory, where SQLite cannot create the log that it lacks."""
    has_log = path.with_name(f"{path.name}-wal").exists()
    uri = f"{path.as_uri()}?mode=ro&immutable={int(not has_log)}"
    return sqlite3.connect(uri, timeout=timeout, uri=True)


def _create_engine(target: str | Path, lock_timeout: float) -> sa.Engine:
    try:
        url = (
            sa.URL.create("sqlite", database=str(target))
            if isinstance(target, Path)
            else sa.make_url(target)
        )
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite":
            timeout = min(lock_timeout, _MAX_BUSY_SECONDS)
            path = Path(url.database or "")
            if path.is_file() and not os.access(path.parent, os.W_OK):
                connect = partial(_connect_read_only, path.resolve(), timeout)
                return sa.create_engine(url, creator=connect, poolclass=sa.NullPool)
            return sa.create_engine(url.set(query={"timeout": str(timeout), **url.query}))
        if url.get_backend_name() == "postgresql" and "@" not in (url.host or ""):
            url = url.set(query={"connect_timeout": "10", **url.query, "client_encoding": "utf8"})
            return sa.create_engine(url, pool_pre_ping=True)
    except ArgumentError, ValueError, ImportError:
        pass
    # The URL is not repeated, since a malformed one may show its password.
    raise InputError("an SQL URL must look like postgresql://user@host/database or sqlite:///file")
