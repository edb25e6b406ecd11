"""Delete old rows, by a clock that may be wrong."""

import logging
import sqlite3

from vouchgate.state.prompt_cache import CACHE_SECONDS

log = logging.getLogger(__name__)

_DAY_SECONDS = 86_400
_SHORTEST_LEAP = 300
_LONGEST_DOUBT = 30 * _DAY_SECONDS  # a reading this much later is a new leap, and confirms nothing


def prune(db: sqlite3.Connection, now: float, retention_days: float, most: int) -> int:
    """Gives the number of decisions that went, which is `most` if more may be due."""
    kept_seconds = retention_days * _DAY_SECONDS
    with db:
        db.execute("BEGIN IMMEDIATE")
        leap = max(_SHORTEST_LEAP, min(_DAY_SECONDS, kept_seconds / 10))
        oldest = _believed_time(db, now, leap) - kept_seconds
        # A row that is dated in the future is at least as old as the clock's next step back.
        due = (
            "SELECT rowid FROM decisions WHERE time < :oldest UNION ALL"
            " SELECT rowid FROM decisions WHERE time > :now"
            " AND +rowid <= (SELECT max(last_row) FROM steps_back WHERE time < :oldest) LIMIT :most"
        )
        values = {"oldest": oldest, "now": now + leap, "most": most}
        gone = db.execute(f"DELETE FROM decisions WHERE rowid IN ({due})", values).rowcount
        db.execute("DELETE FROM drops WHERE time < ?", (oldest,))
        db.execute("DELETE FROM accounts WHERE time < ?", (oldest,))
        db.execute("DELETE FROM prefixes WHERE abs(time - ?) > ?", (now, 2 * CACHE_SECONDS))
        db.execute(
            "DELETE FROM steps_back WHERE last_row NOT BETWEEN"
            " ifnull((SELECT min(rowid) FROM decisions), 0)"
            " AND ifnull((SELECT max(rowid) FROM decisions), 0)"
        )
    return gone


def _believed_time(db: sqlite3.Connection, now: float, leap: float) -> float:
    """A long pause looks like a wrong clock. So a leap counts once it has lasted `leap` more."""
    newest_row = "SELECT ifnull(max(time), ?), NULL FROM decisions"
    believed, doubted = (
        db.execute("SELECT believed, doubted FROM clock").fetchone()
        or db.execute(newest_row, (now,)).fetchone()
    )
    if doubted is not None and not 0 <= now - doubted <= _LONGEST_DOUBT:
        doubted = None
    if doubted is not None and now - doubted >= leap:
        believed, doubted = doubted + leap, None
    if now - believed <= leap:
        believed, doubted = now, None
    elif doubted is None:
        doubted = now
        log.warning(
            "The clock is %.1f days past the ledger's last use. In case it is wrong,"
            " rows that have expired since then stay for another %.1f hours.",
            (now - believed) / _DAY_SECONDS,
            leap / 3600,
        )
    db.execute(
        "REPLACE INTO clock (rowid, believed, doubted) VALUES (1, ?, ?)", (believed, doubted)
    )
    return float(believed)
