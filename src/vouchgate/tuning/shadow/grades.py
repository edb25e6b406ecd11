"""The grades that have been paid for, kept beside the ledger. The file holds no text."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path

from vouchgate import prompts
from vouchgate.database import open_database
from vouchgate.errors import SetupError
from vouchgate.tuning.shadow.labels import Verdicts

GRADES_FILE = "grades.db"
_MIGRATIONS = (
    (
        "CREATE TABLE grades (decision TEXT PRIMARY KEY, time REAL NOT NULL,"
        " prompt TEXT NOT NULL, agrees INTEGER)",
    ),
)
_PROMPT = sha256(f"{prompts.REVIEWER}\0{prompts.GRADE}".encode()).hexdigest()[:8]
_LOCK_SECONDS = 5


class Grades:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def known(self) -> Verdicts:
        found = self._db.execute("SELECT decision, agrees FROM grades WHERE prompt = ?", (_PROMPT,))
        return {decision: None if agrees is None else agrees == 1 for decision, agrees in found}

    def keep(self, decision: str, agrees: bool | None) -> None:
        values = (decision, time.time(), _PROMPT, agrees)
        self._db.execute("REPLACE INTO grades VALUES (?, ?, ?, ?)", values)


@contextmanager
def kept_grades(folder: Path, retention_days: float) -> Iterator[Grades]:
    """Open the file of grades. Raises `SetupError`."""
    path = folder / GRADES_FILE
    try:
        with closing(open_database(path, _MIGRATIONS, _LOCK_SECONDS)) as db:
            # By the newest grade, so that a clock that is ahead deletes nothing that was paid for.
            old = "time < min(?, (SELECT max(time) FROM grades)) - ?"
            db.execute(f"DELETE FROM grades WHERE {old}", (time.time(), retention_days * 86_400))
            yield Grades(db)
    except sqlite3.Error as error:
        raise SetupError(f"Cannot keep grades in {path}: {error}.") from None
