"""The state store in one SQLite file.

A trip to a thread costs ten times as much as a query. So queries run on the event loop, and only
what has to wait, for a lock or for the disk, goes to the store's thread.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

import msgspec

from vouchgate.database import open_database
from vouchgate.database_files import OpenFiles
from vouchgate.errors import SetupError
from vouchgate.quiet_log import QuietLog
from vouchgate.state.store import StoreAwayError

log = logging.getLogger(__name__)
T = TypeVar("T")

# Append only. The version of a file is the number of these that it has been through.
MIGRATIONS = (
    (
        "CREATE TABLE state"
        " (key TEXT PRIMARY KEY, value BLOB NOT NULL, used REAL NOT NULL, expires REAL NOT NULL)",
        "CREATE INDEX state_by_use ON state (used)",
        "CREATE INDEX state_by_expiry ON state (expires)",
    ),
)
MOST_BYTES = 256 * 2**20
_ROW_BYTES = 4096  # a page
_LOCK_SECONDS = 0.5
_PATIENCE_SECONDS = 2
_SWEEP_SECONDS = 60
_REOPEN_SECONDS = 5
_RENEWAL_SHARE = 0.05  # of a row's life, after which using it renews it
_VALUE = "CAST(state.value AS BLOB)"  # a damaged row may hold any type
# What was committed is marked by its time of use. It never expires, as the clock may be wrong.
_IS_COMMITTED = "used >= expires"
_IS_LIVE = f"(expires > ? OR {_IS_COMMITTED})"


class SqliteStore:
    """With no path, or until the file will open, state is kept in memory."""

    def __init__(self, path: Path | None, most_bytes: int = MOST_BYTES) -> None:
        self._path = path.absolute() if path else None
        self._most_file_bytes = most_bytes
        self._thread = ThreadPoolExecutor(1, "state")
        self._log = QuietLog(log)
        self._sweep_at = self._reopen_at = 0.0
        self._in_thread = self._written = 0
        self._files: OpenFiles | None = None
        self._reopening: asyncio.Future[None] | None = None
        self._rescued: list[tuple[object, ...]] = []
        self._patient = self._quick = open_database(None, MIGRATIONS, _LOCK_SECONDS)
        if self._path:
            self._open(self._path)

    async def get(self, keys: Sequence[str], seconds: float) -> list[bytes | None]:
        rows: list[tuple[str, bytes, bool]] = []
        if keys:
            rows = await self._run(lambda db: _get(db, keys, seconds), rows)
        # Renewing only now and then keeps most reads from being writes.
        if stale := [key for key, _, is_stale in rows if is_stale]:
            await self._write(lambda db: _renew(db, stale, seconds), None, _ROW_BYTES * len(stale))
        found = {key: value for key, value, _ in rows}
        return [found.get(key) for key in keys]

    async def swap(
        self, key: str, old: bytes | None, new: bytes | None, seconds: float
    ) -> bytes | None:
        size = _ROW_BYTES + len(new or b"")
        return await self._write(lambda db: _swap(db, key, old, new, seconds), new, size)

    async def commit(
        self, key: str, old: bytes | None, new: bytes | None, seconds: float
    ) -> bytes | None:
        def swap(db: Connection) -> list[bytes | None]:
            if self._path and not self._files:
                return []
            return [_swap(db, key, old, new, seconds, is_committed=True)]

        stored: list[bytes | None] = await self._write(swap, [], _ROW_BYTES + len(new or b""))
        if not stored:
            raise StoreAwayError
        return stored[0]

    async def close(self) -> None:
        def close(patient: Connection) -> None:
            self._quick.close()
            patient.close()

        await self._run(close, None, may_wait=True)
        self._path = self._files = None
        self._thread.shutdown(wait=False)

    @property
    def _most_bytes(self) -> int:
        return self._most_file_bytes if self._files else self._most_file_bytes // 8

    def _open(self, path: Path) -> None:
        self._reopen_at = time.monotonic() + _REOPEN_SECONDS
        try:
            with ExitStack() as opened:
                patient = open_database(path, MIGRATIONS, _LOCK_SECONDS)
                opened.callback(patient.close)
                opened.callback((quick := _never_waiting(path)).close)
                _restore(patient, self._rescued)
                files = OpenFiles(path, patient)
                opened.pop_all()
        except (SetupError, sqlite3.Error) as error:
            cause = error if isinstance(error, SetupError) else f"Cannot write {path}: {error}."
            self._log.warning("%s Until that is fixed, turn state is lost at each restart.", cause)
            return
        self._quick.close()
        self._patient, self._quick, self._files, self._rescued = patient, quick, files, []

    def _reopen(self, path: Path) -> None:
        if files := self._files:
            log.warning(
                "%s was deleted or replaced. Spend and loss accounts that the new file lacks"
                " are copied to it, but turn state and stored responses are not.",
                path,
            )
            with suppress(sqlite3.Error):
                query = f"SELECT * FROM state WHERE {_IS_COMMITTED}"
                self._rescued = self._patient.execute(query).fetchall()
            self._quick.close()
            files.let_go(self._patient)
            self._files = None
            self._patient = self._quick = open_database(None, MIGRATIONS, _LOCK_SECONDS)
        self._open(path)

    async def _follow_the_file(self, path: Path) -> None:
        """No query runs while the store's thread changes the connections."""
        if not self._reopening or self._reopening.done():
            files, self._reopening = self._files, None
            if not (files.are_gone() if files else time.monotonic() >= self._reopen_at):
                return
            self._reopening = asyncio.wrap_future(self._thread.submit(self._reopen, path))
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while self._reopening and not self._reopening.done():
                await asyncio.shield(self._reopening)

    async def _write(self, work: Callable[[Connection], T], otherwise: T, size: int) -> T:
        self._written += size
        if self._written < self._most_bytes // 64 and time.monotonic() < self._sweep_at:
            return await self._run(work, otherwise, may_wait=self._in_thread > 0)
        self._written, self._sweep_at = 0, time.monotonic() + _SWEEP_SECONDS

        def after_sweep(db: Connection) -> T:
            _sweep(db, self._most_bytes)
            return work(db)

        return await self._run(after_sweep, otherwise, may_wait=True)

    async def _run(
        self, work: Callable[[Connection], T], otherwise: T, *, may_wait: bool = False
    ) -> T:
        try:
            if self._path:
                await self._follow_the_file(self._path)
            if not self._files:
                return work(self._quick)
            if not may_wait:
                with suppress(sqlite3.OperationalError):  # locked, so the thread waits for it
                    return work(self._quick)
            return await self._run_in_thread(work)
        except (sqlite3.Error, TimeoutError) as error:
            self._warn(error)
            return otherwise

    async def _run_in_thread(self, work: Callable[[Connection], T]) -> T:
        self._in_thread += 1
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await asyncio.wrap_future(self._thread.submit(work, self._patient))
        finally:
            self._in_thread -= 1

    def _warn(self, error: Exception) -> None:
        cause = str(error) or "it is too slow"
        self._log.warning("The state store failed, so holds and digests may be lost: %s.", cause)


def _never_waiting(path: Path) -> Connection:
    db = open_database(path, MIGRATIONS, _LOCK_SECONDS)
    db.execute("PRAGMA busy_timeout = 0")
    db.execute("PRAGMA wal_autocheckpoint = 0")  # a checkpoint waits for the disk
    return db


def _get(db: Connection, keys: Sequence[str], seconds: float) -> list[tuple[str, bytes, bool]]:
    now = time.time()
    # A join, because `IN` builds a temporary table each time.
    query = (
        f"SELECT state.key, {_VALUE}, used < ? FROM json_each(?) AS asked"
        f" CROSS JOIN state ON state.key = asked.value WHERE {_IS_LIVE}"
    )
    return db.execute(query, (now - seconds * _RENEWAL_SHARE, _json(keys), now)).fetchall()


def _renew(db: Connection, keys: Sequence[str], seconds: float) -> None:
    now = time.time()
    query = (
        f"UPDATE state SET used = iif({_IS_COMMITTED}, :until, :now), expires = :until"
        " WHERE key IN (SELECT value FROM json_each(:keys))"
    )
    db.execute(query, {"now": now, "until": now + seconds, "keys": _json(keys)})


def _restore(db: Connection, rows: list[tuple[object, ...]]) -> None:
    """Every worker does this before its first query, so none undoes what another has added."""
    if rows:
        with db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany("INSERT OR IGNORE INTO state VALUES (?, ?, ?, ?)", rows)


def _swap(
    db: Connection,
    key: str,
    old: bytes | None,
    new: bytes | None,
    seconds: float,
    *,
    is_committed: bool = False,
) -> bytes | None:
    now = time.time()
    if old and new:
        # Most writes follow the read that renewed their row, and need touch no index.
        query = f"UPDATE state SET value = ? WHERE key = ? AND {_VALUE} = ? AND expires > ?"
        if db.execute(query, (new, key, old, now + seconds * (1 - _RENEWAL_SHARE))).rowcount:
            return new
    with db:
        db.execute("BEGIN IMMEDIATE")
        query = f"SELECT {_VALUE} FROM state WHERE key = ? AND {_IS_LIVE}"
        row = db.execute(query, (key, now)).fetchone()
        stored: bytes | None = row[0] if row else None
        if stored != old:
            return stored
        if new is None:
            db.execute("DELETE FROM state WHERE key = ?", (key,))
        else:
            used = now + seconds if is_committed else now  # so it is evicted last, too
            db.execute("REPLACE INTO state VALUES (?, ?, ?, ?)", (key, new, used, now + seconds))
    return new


def _sweep(db: Connection, most_bytes: int) -> None:
    """Make room, and empty the write-ahead log."""
    db.execute(f"DELETE FROM state WHERE expires <= ? AND NOT {_IS_COMMITTED}", (time.time(),))
    oldest = "DELETE FROM state WHERE key IN (SELECT key FROM state ORDER BY used LIMIT 16)"
    while _bytes_used(db) > most_bytes and db.execute(oldest).rowcount:
        pass
    db.execute("PRAGMA wal_checkpoint(RESTART)")


def _bytes_used(db: Connection) -> int:
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _json(keys: Sequence[str]) -> str:
    return msgspec.json.encode(keys).decode()
