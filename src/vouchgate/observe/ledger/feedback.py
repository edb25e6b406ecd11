"""A user's own verdict on a reply. No random sample, it teaches the score but not the bound."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from vouchgate.database import open_database
from vouchgate.errors import SetupError
from vouchgate.observe.ledger.rows import MIGRATIONS

_LOCK_SECONDS = 5
# Feedback on a capable answer says nothing of the attempt, and one reply teaches only once.
_TO_LEARN = (
    "INSERT OR IGNORE INTO new_feedback SELECT id FROM decisions"
    " WHERE id = ? AND tier = 'local' AND max_loss AND feedback IS NULL"
)
_NEW = (
    "SELECT route, time, feedback, json_extract(evidence, '$.weighing.features')"
    " FROM new_feedback JOIN decisions USING (id) ORDER BY new_feedback.rowid"
)


class Rating(Struct, frozen=True):
    route: str
    time: float  # of the request
    good: bool
    features: dict[str, float]


def give_feedback(path: Path, decision_id: str, *, good: bool) -> None:
    """It replaces any earlier feedback on that decision. Raises `SetupError`."""
    with _opened(path) as db:
        db.execute("BEGIN IMMEDIATE")
        db.execute(_TO_LEARN, (decision_id,))
        db.execute("UPDATE decisions SET feedback = ? WHERE id = ?", (good, decision_id))


def take_new_feedback(path: Path) -> list[Rating]:
    """Each is given once, to whichever worker asks first. Raises `SetupError`."""
    if not path.exists():
        return []
    with _opened(path) as db:
        if not db.execute("SELECT 1 FROM new_feedback").fetchone():
            return []
        db.execute("BEGIN IMMEDIATE")
        found = db.execute(_NEW).fetchall()
        db.execute("DELETE FROM new_feedback")
    return [
        Rating(route, time, bool(good), msgspec.json.decode(features, type=dict[str, float]))
        for route, time, good, features in found
        if features
    ]


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(open_database(path, MIGRATIONS, _LOCK_SECONDS)) as db, db:
            yield db
    except sqlite3.Error as error:
        raise SetupError(f"Cannot write {path}: {error}.") from None
