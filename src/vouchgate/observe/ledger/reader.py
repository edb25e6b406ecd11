"""Read the ledger, while gateways go on writing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct, structs

from vouchgate.database import open_database
from vouchgate.errors import SetupError
from vouchgate.observe.ledger.schema import MIGRATIONS

if TYPE_CHECKING:  # they bring in most of the gateway, and `status` needs neither
    from vouchgate.learning.book import Book
    from vouchgate.observe.ledger.rows import Row

_LOCK_SECONDS = 2


class Filter(Struct, frozen=True, kw_only=True):
    """Which rows a read may see. None is any."""

    caller: str | None = None
    route: str | None = None
    mode: str | None = None
    since: float | None = None
    before: float | None = None
    id: str | None = None
    reply_id: str | None = None
    run: str | None = None
    conversation: str | None = None
    reason: str | None = None


_CONDITIONS = {name: f"decisions.{name} = ?" for name in Filter.__struct_fields__}
_CONDITIONS |= {"since": "time >= ?", "before": "time < ?"}


class Reader:
    def __init__(self, db: sqlite3.Connection, only: Filter) -> None:
        self._db = db
        self.only = only

    def narrowed(self, **more: object) -> "Reader":
        return Reader(self._db, structs.replace(self.only, **more))

    def rows(self, limit: int = -1, *, newest_first: bool = False) -> Iterator["Row"]:
        from vouchgate.observe.ledger.rows import COLUMNS, from_values

        order = "DESC" if newest_first else "ASC"
        ending = f"ORDER BY time {order}, rowid {order} LIMIT {limit:d}"
        return map(from_values, self.select(",".join(COLUMNS), ending))

    def latest(self) -> "Row | None":
        return next(self.rows(1, newest_first=True), None)

    def users_latest(self, columns: str) -> tuple[Any, ...] | None:
        """Of the newest request that was not a background one, or else of the newest."""
        newest = "ORDER BY time DESC, rowid DESC LIMIT 1"
        found = next(self.select(columns, f"AND is_background IS NOT 1 {newest}"), None)
        return found or next(self.select(columns, newest), None)

    def accounts(self) -> dict[str, "Book"]:
        """Each route's loss account, as a gateway last saw it."""
        from vouchgate.learning.book import Book

        found = self._db.execute("SELECT route, book FROM accounts ORDER BY route")
        return {route: msgspec.json.decode(book, type=Book) for route, book in found}

    def dropped(self) -> int:
        """Nobody knows whose those rows were, so only `since` applies."""
        query = "SELECT total(count) FROM drops WHERE time >= ?"
        return int(self._db.execute(query, (self.only.since or 0,)).fetchone()[0])

    def select(self, columns: str, ending: str = "", join: str = "") -> Iterator[tuple[Any, ...]]:
        """Every query of decisions passes here, so none can miss the filter."""
        given = {
            condition: value
            for name, condition in _CONDITIONS.items()
            if (value := getattr(self.only, name)) is not None
        }
        where = " AND ".join(given) or "1"
        query = f"SELECT {columns} FROM decisions {join} WHERE {where} {ending}"
        return self._db.execute(query, list(given.values()))


@contextmanager
def reading(path: Path | None, only: Filter = Filter()) -> Iterator[Reader]:  # noqa: B008
    """One consistent view. A ledger that does not exist is empty. Raises `SetupError`."""
    try:
        found = path if path and path.exists() else None
        with closing(open_database(found, MIGRATIONS, _LOCK_SECONDS)) as db:
            db.execute("BEGIN")
            yield Reader(db, only)
    except (sqlite3.Error, PermissionError) as error:
        raise SetupError(f"Cannot read {path}: {error}.") from None
