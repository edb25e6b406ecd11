"""Open a private, versioned SQLite file."""

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from vouchgate.errors import SetupError

Migrations = Sequence[Sequence[str]]

_CREATION_SECONDS = 5


def default_data_dir() -> Path:
    return platformdirs.user_data_path("vouchgate", appauthor=False)


def open_database(
    path: Path | None, migrations: Migrations, lock_seconds: float, shown: Path | None = None
) -> sqlite3.Connection:
    """A connection in autocommit mode; in memory if there is no path. Raises `SetupError`."""
    try:
        if path:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
        db = sqlite3.connect(
            path or ":memory:", timeout=lock_seconds, isolation_level=None, check_same_thread=False
        )
        try:
            _migrate_in_turn(db, migrations)
        except sqlite3.Error:
            db.close()
            raise
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SetupError(f"Cannot open {shown or path}: {cause}.") from None
    return db


def _migrate_in_turn(db: sqlite3.Connection, migrations: Migrations) -> None:
    """Workers create a file together, and SQLite's change to WAL does not wait for its lock."""
    deadline = time.monotonic() + _CREATION_SECONDS
    while True:
        try:
            return _migrate(db, migrations)
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def _migrate(db: sqlite3.Connection, migrations: Migrations) -> None:
    version = version_of(db)
    if version > len(migrations):
        raise sqlite3.DatabaseError(f"its format, {version}, needs a newer vouchgate")
    # A commit then survives the death of the process, without waiting for the disk.
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    if version == len(migrations):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        for migration in migrations[version_of(db) :]:
            for statement in migration:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(migrations)}")


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])
