"""SQLite files that are not as their user left them: deleted, emptied, replaced, or read-only."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from vouchgate.database import Migrations, open_database, version_of
from vouchgate.errors import SetupError

_SUFFIXES = ("", "-wal", "-shm")


class OpenFiles:
    """The files behind a connection. SQLite goes on writing to ones that have lost their names."""

    def __init__(self, path: Path, db: sqlite3.Connection) -> None:
        version_of(db)  # a read opens the write-ahead log
        self._folder = path.parent
        # The log lies beside a link's target.
        names = [str(path), *(f"{path.resolve()}{suffix}" for suffix in _SUFFIXES[1:])]
        self._file, self._log, self._index = ((name, _identity(name)) for name in names)

    def are_gone(self) -> bool:
        return not (_is_in_place(*self._file, least_bytes=1) and _is_in_place(*self._log))

    def let_go(self, db: sqlite3.Connection) -> None:
        """Close `db`, and clear its log away: the next file of that name would take it as its."""
        with suppress(OSError), _one_process_at_a_time(self._folder):
            # Open connections would write their old pages into a file that was emptied.
            if _is_in_place(*self._file) and not _is_in_place(*self._file, least_bytes=1):
                Path(self._file[0]).resolve().unlink()
        with suppress(sqlite3.Error):
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # a file that was moved is then whole
        with suppress(OSError), _one_process_at_a_time(self._folder):
            for name, identity in (self._log, self._index):
                if identity and _is_in_place(name, identity):
                    Path(name).unlink()
        db.close()


def _identity(name: str, least_bytes: int = 0) -> tuple[int, int] | None:
    try:
        found = os.stat(name)  # noqa: PTH116  # before every query, and `Path` costs twice as much
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if found.st_size >= least_bytes else None


def _is_in_place(name: str, identity: tuple[int, int] | None, least_bytes: int = 0) -> bool:
    return _identity(name, least_bytes) == identity


@contextmanager
def _one_process_at_a_time(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":  # where an open file cannot be deleted
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def open_to_read(
    path: Path, migrations: Migrations, lock_seconds: float
) -> Iterator[sqlite3.Connection]:
    """In the newest format, with no need to write there. Raises `SetupError`."""
    path = path.resolve()
    has_log = Path(f"{path}-wal").exists()
    is_writable = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    with ExitStack() as stack:
        if has_log or not is_writable:
            # Without a log nobody is writing, and only `immutable` keeps SQLite from making one.
            uri = f"{path.as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
            db = None
            with suppress(sqlite3.Error):
                found = sqlite3.connect(uri, lock_seconds, isolation_level=None, uri=True)
                stack.callback(found.close)
                db = found if version_of(found) == len(migrations) else None
            if db:
                yield db
                return
            stack.close()
        if not is_writable:  # it needs a migration, or recovery from a crash
            copy = _copy(path, _SUFFIXES[: 1 + has_log], stack)
            yield stack.enter_context(closing(open_database(copy, migrations, 0, shown=path)))
        else:
            yield stack.enter_context(closing(open_database(path, migrations, lock_seconds)))


def _copy(path: Path, suffixes: tuple[str, ...], until: ExitStack) -> Path:
    import shutil  # these two are slow to import
    from tempfile import TemporaryDirectory

    try:
        copy = Path(until.enter_context(TemporaryDirectory())) / path.name
        for suffix in suffixes:
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    return copy
