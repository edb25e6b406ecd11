"""Write rows in batches, from a thread of its own. Nothing here can fail or delay a request."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections import deque
from concurrent.futures import Future
from math import nan
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import structs

from vouchgate.database import open_database
from vouchgate.database_files import OpenFiles
from vouchgate.errors import SetupError
from vouchgate.learning.book import Book
from vouchgate.observe.ledger.baseline import Prefix, Prompt, priced
from vouchgate.observe.ledger.known_prices import KnownPrices
from vouchgate.observe.ledger.retention import prune
from vouchgate.observe.ledger.rows import COLUMNS, MIGRATIONS, Row, to_values
from vouchgate.quiet_log import QuietLog

log = logging.getLogger(__name__)

MOST_WAITING_BYTES = 64 * 2**20
LOCK_SECONDS = 2.0
_ROW_BYTES = 2000
BATCH_SECONDS = 0.25
_PATIENCE_SECONDS = 1
_PRUNE_SECONDS = 60
_PRUNED_AT_ONCE = 5000
_ROWS_PER_STATEMENT = 64
_RECENT_ROWS = 64  # in which to look for a time that has not yet come
_PLACES = f"({','.join('?' * len(COLUMNS))})"

# What background work cannot change is left as the early row had it.
_KEPT = ("id", "time", "baseline_usd", "feedback")
_AMENDED = [name for name in COLUMNS if name not in _KEPT]


class Pending(NamedTuple):
    row: Row
    prompt: Prompt | None
    amends: bool  # an earlier row with its id


class Ledger:
    """Several processes may write one file. While it is locked, rows wait in memory."""

    def __init__(self, path: Path, retention_days: float) -> None:
        self.path = path.absolute()  # or a change of directory would look like a deletion
        self.retention_days = retention_days
        self.known_prices: KnownPrices | None = None
        self._prices_stored: KnownPrices | None = None
        self._waiting: deque[Pending] = deque()
        self._accounts: dict[str, tuple[float, Book | None]] = {}
        self._accounts_stored: dict[str, tuple[float, Book | None]] = {}
        self._flushes: deque[Future[None]] = deque()
        self._wake = threading.Event()
        self._closing = False
        # Each count has one thread that changes it, so none needs a lock.
        self._bytes_added = self._turned_away = 0
        self._bytes_done = self._lost = self._drops_stored = 0
        self._db: sqlite3.Connection | None = None
        self._files: OpenFiles | None = None
        self._prune_at = 0.0
        self._log = QuietLog(log)
        self._thread = threading.Thread(target=self._run, name="ledger", daemon=True)
        self._thread.start()

    @property
    def dropped(self) -> int:
        """By this process."""
        return self._turned_away + self._lost

    @property
    def unstored_drops(self) -> int:
        return self.dropped - self._drops_stored

    def add(self, row: Row, prompt: Prompt | None = None, *, amends: bool = False) -> None:
        if self._closing or self._bytes_added - self._bytes_done >= MOST_WAITING_BYTES:
            self._turned_away += 1
            return
        self._bytes_added += _size(row)
        self._waiting.append(Pending(row, prompt, amends))

    def note_account(self, route: str, book: Book | None) -> None:
        """Keep a copy of a route's loss account, for commands that have only this file."""
        self._accounts[route] = time.time(), book

    async def flush(self) -> None:
        """Wait a moment for what has been added so far to be written."""
        written: Future[None] = Future()
        self._flushes.append(written)
        self._wake.set()
        await asyncio.wait([asyncio.wrap_future(written)], timeout=_PATIENCE_SECONDS)

    async def close(self) -> None:
        self._closing = True
        self._wake.set()
        await asyncio.to_thread(self._thread.join)

    def _run(self) -> None:
        batch: list[Pending] = []
        closing = False
        while not closing:
            self._wake.wait(BATCH_SECONDS)
            self._wake.clear()
            closing = self._closing
            flushes = [self._flushes.popleft() for _ in range(len(self._flushes))]
            batch += [self._waiting.popleft() for _ in range(len(self._waiting))]
            if self._settle(batch, last_chance=closing):
                self._bytes_done += sum(_size(each.row) for each in batch)
                batch = []
            for flush in flushes:
                flush.set_result(None)
        if self._db:
            self._db.close()
        if self.unstored_drops:
            log.warning("%d rows never reached the ledger.", self.unstored_drops)

    def _settle(self, batch: list[Pending], *, last_chance: bool) -> bool:
        """False if the batch is to be tried again."""
        try:
            self._leave_a_lost_file()
            noted, stored = self._accounts.copy(), self._accounts_stored
            accounts = {
                route: seen for route, seen in noted.items() if seen is not stored.get(route)
            }
            is_news = accounts or self.known_prices is not self._prices_stored
            if batch or is_news or self.unstored_drops or time.monotonic() >= self._prune_at:
                self._write(batch, accounts)
            self._accounts_stored = noted
        except Exception as error:  # noqa: BLE001  # the thread has to outlive any fault
            locked = "locked" in str(error) and not last_chance
            self._warn(error, "Rows wait in memory." if locked else "Rows are being dropped.")
            if locked:
                return False
            self._lost += len(batch)
        return True

    def _leave_a_lost_file(self) -> None:
        if self._db and self._files and self._files.are_gone():
            log.warning("%s was deleted or replaced. New rows go to the file there now.", self.path)
            self._files.let_go(self._db)
            self._db, self._accounts_stored, self._prune_at = None, {}, 0
            self._prices_stored = None

    def _write(self, batch: list[Pending], accounts: dict[str, tuple[float, Book | None]]) -> None:
        if self._db is None:
            self._db = open_database(self.path, MIGRATIONS, LOCK_SECONDS)
            self._db.execute("PRAGMA secure_delete = ON")
            self._files = OpenFiles(self.path, self._db)
        if time.monotonic() >= self._prune_at:
            self._prune(self._db)
        with self._db as db:
            db.execute("BEGIN IMMEDIATE")
            _price(db, batch)
            _append(db, [each.row for each in batch if not each.amends])
            _amend(db, [each.row for each in batch if each.amends])
            _mirror(db, accounts)
            if (prices := self.known_prices) is not self._prices_stored:
                document = msgspec.json.encode(prices).decode()
                db.execute("REPLACE INTO known_prices (rowid, document) VALUES (1, ?)", (document,))
            if drops := self.unstored_drops:
                db.execute("INSERT INTO drops VALUES (?, ?)", (time.time(), drops))
        self._drops_stored += drops
        self._prices_stored = prices

    def _prune(self, db: sqlite3.Connection) -> None:
        """A little at a time, so that other writers get their turn."""
        gone = prune(db, time.time(), self.retention_days, _PRUNED_AT_ONCE)
        if gone < _PRUNED_AT_ONCE:
            self._prune_at = time.monotonic() + _PRUNE_SECONDS
            if gone:  # until a checkpoint, their text is still on the disk
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _warn(self, error: Exception, effect: str) -> None:
        cause = error if isinstance(error, SetupError) else f"{self.path}: {error}."
        self._log.warning("The ledger cannot be written. %s %s", cause, effect)


def _size(row: Row) -> int:
    return _ROW_BYTES + len(row.task or "") + len(row.attempt or "") + len(row.answer or "")


def _append(db: sqlite3.Connection, rows: list[Row]) -> None:
    """Note where the clock stepped back, as times order only the rows between two such steps."""
    now = time.time()
    _insert(db, [row for row in rows if row.time > now])  # they waited here through the step
    db.execute(
        "INSERT INTO steps_back SELECT max(rowid), :now FROM decisions WHERE rowid > max("
        " (SELECT max(rowid) FROM decisions) - :recent,"
        " (SELECT ifnull(max(last_row), 0) FROM steps_back)"
        ") GROUP BY NULL HAVING max(time) > :now",
        {"now": now, "recent": _RECENT_ROWS},
    )
    _insert(db, [row for row in rows if row.time <= now])


def _insert(db: sqlite3.Connection, rows: list[Row]) -> None:
    # `executemany` would give up and retake the interpreter's lock for each row.
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        some = rows[start : start + _ROWS_PER_STATEMENT]
        # SQLite stores NaN as NULL, and Python binds it far faster than None.
        values = [nan if value is None else value for row in some for value in to_values(row)]
        places = ",".join([_PLACES] * len(some))
        # A failure rolls the whole batch back, so the statement needs no journal of its own.
        db.execute(f"INSERT OR FAIL INTO decisions ({','.join(COLUMNS)}) VALUES {places}", values)


def _amend(db: sqlite3.Connection, rows: list[Row]) -> None:
    changes = ",".join(f"{name} = :{name}" for name in _AMENDED)
    for row in rows:
        values = dict(zip(COLUMNS, to_values(row), strict=True))
        if not db.execute(f"UPDATE decisions SET {changes} WHERE id = :id", values).rowcount:
            _insert(db, [row])  # the early row went with an earlier file


def _mirror(db: sqlite3.Connection, accounts: dict[str, tuple[float, Book | None]]) -> None:
    """Of several workers' copies, the one that was seen last stands."""
    for route, (seen, book) in accounts.items():
        outdated = "route = ? AND (time <= ? OR time > ?)"  # or from before the clock stepped back
        db.execute(f"DELETE FROM accounts WHERE {outdated}", (route, seen, time.time()))
        if book:
            copy = route, seen, msgspec.json.encode(book).decode()
            db.execute("INSERT OR IGNORE INTO accounts VALUES (?, ?, ?)", copy)


def _price(db: sqlite3.Connection, batch: list[Pending]) -> None:
    """Prefixes are kept in the file, because a conversation moves between processes."""
    entries = [(row, prompt) for row, prompt, _ in batch if prompt]
    if not entries:
        return
    keys = {key for _, prompt in entries for key in (prompt.conversation, prompt.preamble)}
    found = db.execute(
        "SELECT * FROM prefixes WHERE key IN (SELECT value FROM json_each(?))",
        (msgspec.json.encode(keys).decode(),),
    )
    prefixes = {key: Prefix(*values) for key, *values in found}
    for row, prompt in entries:
        cost = priced(prompt, prefixes)
        if prompt.shadow:
            row.projected_usd = row.spent_usd - (row.baseline_usd or 0) + cost
            if row.audit and all(call.purpose != "audit" for call in row.calls):
                row.projected_usd += row.baseline_usd or 0  # the audit used the served answer
        else:
            row.baseline_usd = cost
    changed = [(key, *structs.astuple(prefix)) for key, prefix in prefixes.items()]
    db.executemany("REPLACE INTO prefixes VALUES (?, ?, ?, ?)", changed)
