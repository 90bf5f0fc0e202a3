"""A versioned SQLite file. Its transactions survive a kill at any moment."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from annealearn.storage.atomic import DiskFullError


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    tables: tuple[str, ...]

    @property
    def application_id(self) -> int:
        return zlib.crc32(self.name.encode()) >> 1


@contextmanager
def open_database(
    path: Path | None, kind: Format, create: bool = True
) -> Iterator[sqlite3.Connection]:
    """Each statement commits at once, unless inside `transaction`. None is a database in memory."""
    if path is not None and not path.exists():
        if not create:
            raise FileNotFoundError(f"{path}: no such {kind.name}")
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path or ":memory:", 600, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            if _is_blank(database):
                _create(database, kind)
            if database.execute("PRAGMA application_id").fetchone()[0] != kind.application_id:
                raise ValueError(f"{path} is not an annealearn {kind.name}")
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > kind.version:
                raise ValueError(
                    f"{path} is a {kind.name} of format version {version}, newer than this "
                    f"annealearn reads ({kind.version}); upgrade annealearn"
                )
            yield database
    except sqlite3.DatabaseError as error:
        is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        raise (DiskFullError if is_full else OSError)(
            f"cannot use {path} as a {kind.name}: {error}"
        ) from error


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    """Shuts out other writers from the start, so that what is read inside stays true."""
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def _is_blank(database: sqlite3.Connection) -> bool:
    return not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]


def _create(database: sqlite3.Connection, kind: Format) -> None:
    with transaction(database):
        if _is_blank(database):  # another process may have been quicker
            for statement in kind.tables:
                database.execute(statement)
            database.execute(f"PRAGMA application_id = {kind.application_id}")
            database.execute(f"PRAGMA user_version = {kind.version}")
