"""The state store in one SQLite file, used from one thread of its own."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import msgspec

from vouchgate.database import open_database
from vouchgate.errors import SetupError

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
_LOCK_SECONDS = 0.5
_PATIENCE_SECONDS = 2
_QUIET_SECONDS = 60
_SWEEP_SECONDS = 60
_AMONG = "key IN (SELECT value FROM json_each(?))"
_VALUE = "CAST(value AS BLOB)"  # a damaged row may hold any type


class SqliteStore:
    """With no path, or a file that will not open, state lasts as long as the process."""

    def __init__(self, path: Path | None, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes = most_bytes if path else most_bytes // 8
        self._thread = ThreadPoolExecutor(1, "state")
        self._warn_at = self._sweep_at = 0.0
        try:
            self._db = open_database(path, MIGRATIONS, _LOCK_SECONDS)
        except SetupError as error:
            log.warning("%s Until that is fixed, turn state is lost at each restart.", error)
            self._db = open_database(None, MIGRATIONS, _LOCK_SECONDS)

    async def get(self, keys: Sequence[str], seconds: float) -> list[bytes | None]:
        found: dict[str, bytes] = {}
        if keys:
            found = await self._run(lambda: self._get(keys, seconds), found)
        return [found.get(key) for key in keys]

    async def swap(
        self, key: str, old: bytes | None, new: bytes | None, seconds: float
    ) -> bytes | None:
        return await self._run(lambda: self._swap(key, old, new, seconds), new)

    async def close(self) -> None:
        await self._run(self._db.close, None)
        self._thread.shutdown(wait=False)

    async def _run(self, work: Callable[[], T], otherwise: T) -> T:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (sqlite3.Error, TimeoutError) as error:
            self._warn(error)
            return otherwise

    def _warn(self, error: Exception) -> None:
        if time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + _QUIET_SECONDS
            cause = str(error) or "it is too slow"
            log.warning("The state store failed, so holds and digests may be lost: %s.", cause)

    def _get(self, keys: Sequence[str], seconds: float) -> dict[str, bytes]:
        now = time.time()
        rows = self._db.execute(
            f"SELECT key, {_VALUE}, used < ? FROM state WHERE {_AMONG} AND expires > ?",
            (now - seconds / 20, _json(keys), now),
        ).fetchall()
        # Renewing only now and then keeps most reads from being writes.
        if stale := [key for key, _, is_stale in rows if is_stale]:
            try:
                self._db.execute(
                    f"UPDATE state SET used = ?, expires = ? WHERE {_AMONG}",
                    (now, now + seconds, _json(stale)),
                )
            except sqlite3.Error as error:
                self._warn(error)
        return {key: value for key, value, _ in rows}

    def _swap(self, key: str, old: bytes | None, new: bytes | None, seconds: float) -> bytes | None:
        now = time.time()
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            query = f"SELECT {_VALUE} FROM state WHERE key = ? AND expires > ?"
            row = self._db.execute(query, (key, now)).fetchone()
            stored: bytes | None = row[0] if row else None
            if stored != old:
                return stored
            if new is None:
                self._db.execute("DELETE FROM state WHERE key = ?", (key,))
            else:
                self._make_room(now)
                entry = (key, new, now, now + seconds)
                self._db.execute("REPLACE INTO state VALUES (?, ?, ?, ?)", entry)
        return new

    def _make_room(self, now: float) -> None:
        if now >= self._sweep_at:
            self._sweep_at = now + _SWEEP_SECONDS
            self._db.execute("DELETE FROM state WHERE expires <= ?", (now,))
        oldest = "DELETE FROM state WHERE key IN (SELECT key FROM state ORDER BY used LIMIT 16)"
        while self._bytes_used() > self._most_bytes and self._db.execute(oldest).rowcount:
            pass

    def _bytes_used(self) -> int:
        pages, free, size = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)


def _json(keys: Sequence[str]) -> str:
    return msgspec.json.encode(keys).decode()
