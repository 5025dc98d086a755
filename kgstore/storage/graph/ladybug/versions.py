"""Which release of Ladybug wrote a store, and upgrading the files of an earlier one."""

import logging
import shutil
import struct
from collections.abc import Callable
from pathlib import Path

import ladybug

from kgstore.errors import StoreVersionError
from kgstore.storage.graph.ladybug.log_upgrade import upgrade_log
from kgstore.storage.graph.ladybug.rewrite import LOG_SUFFIXES, list_side_files, replace_database

_FILE_HEADER = struct.Struct("<4sQ")
_OLD_FILE_HEADER = _FILE_HEADER.pack(b"LBUG", 49)  # Ladybug 0.22, in kgstore 0.1.0 to 0.3.0
_ENGINE_VERSION = str(ladybug.__version__)
_VERSION_FILE_NAME = "graph.engine"

logger = logging.getLogger(__name__)


def needs_upgrade(path: Path) -> bool:
    """Return whether Ladybug 0.22 wrote the database, which must then be upgraded to open."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        return file.read(_FILE_HEADER.size) == _OLD_FILE_HEADER


def upgrade_database(path: Path, open_database: Callable[[Path], ladybug.Database]) -> None:
    """Replay the log into a copy of the database, which then replaces it."""
    logger.info("Upgrading the files at %s from Ladybug 0.22", path.parent)
    try:
        with replace_database(path) as new_path:
            for old_file in (path, *list_side_files(path)):
                new_file = new_path.with_name(old_file.name)
                if old_file.name.endswith(LOG_SUFFIXES):
                    new_file.write_bytes(upgrade_log(old_file.read_bytes()))
                else:
                    shutil.copyfile(old_file, new_file)
            with open_database(new_path) as database, ladybug.Connection(database) as connection:
                # With nothing to write, a checkpoint would leave the old header.
                connection.execute("CREATE NODE TABLE KgUpgrade (id INT64 PRIMARY KEY)")
                connection.execute("DROP TABLE KgUpgrade")
                connection.execute("CHECKPOINT")
    except (OSError, RuntimeError, ValueError) as error:
        raise StoreVersionError(
            f"the store at {path.parent} was written with Ladybug 0.22 and cannot be upgraded: "
            f"{error}. The store was not changed. Free as much disk space as it takes and run "
            "again; or run `kgstore backup FILE` with kgstore 0.3.0, and `kgstore restore FILE` "
            "into a new store with this one"
        ) from error


def record_engine_version(directory: Path) -> None:
    """Call before writing, so that a later release can tell whose log it finds."""
    if _read_engine_version(directory) != _ENGINE_VERSION:
        partial_file = directory / f"{_VERSION_FILE_NAME}.partial"
        partial_file.write_text(f"ladybug {_ENGINE_VERSION}\n", "ascii")
        partial_file.replace(directory / _VERSION_FILE_NAME)


def require_known_engine(directory: Path) -> None:
    """Refuse the files of a later series of Ladybug, whose log this one may misread."""
    recorded = _read_engine_version(directory)
    if recorded is not None and _parse_series(recorded) > _parse_series(_ENGINE_VERSION):
        raise StoreVersionError(
            f"the store at {directory} was written with Ladybug {recorded}, newer than this "
            f"kgstore's {_ENGINE_VERSION}; upgrade kgstore. The store was not changed."
        )


def _read_engine_version(directory: Path) -> str | None:
    try:
        text = (directory / _VERSION_FILE_NAME).read_text("ascii", "replace")
    except FileNotFoundError:
        return None
    return text.removeprefix("ladybug").strip()


def _parse_series(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2] if part.isdecimal()]
