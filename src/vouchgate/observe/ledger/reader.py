"""Read the ledger, while gateways go on writing it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice, pairwise
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct, structs

from vouchgate.database import open_database
from vouchgate.database_files import open_to_read
from vouchgate.errors import SetupError
from vouchgate.observe.ledger.known_prices import KnownPrices
from vouchgate.observe.ledger.schema import MIGRATIONS

if TYPE_CHECKING:  # they bring in most of the gateway, and `status` needs neither
    from vouchgate.learning.book import Book
    from vouchgate.observe.ledger.rows import Row

_LOCK_SECONDS = 2
_LAST_ROW = 2**63 - 1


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
    shadow_reason: str | None = None
    outcome: str | None = None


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

        return map(from_values, self._in_order(",".join(COLUMNS), "", limit, newest_first))

    def latest(self) -> "Row | None":
        return next(self.rows(1, newest_first=True), None)

    def users_latest(self, columns: str) -> tuple[Any, ...] | None:
        """Of the newest request that was not a background one, or else of the newest."""
        found = next(self._in_order(columns, "AND is_background IS NOT 1", 1, True), None)
        return found or next(self._in_order(columns, "", 1, True), None)

    def accounts(self) -> dict[str, "Book"]:
        """Each route's loss account, as a gateway last saw it."""
        from vouchgate.learning.book import Book

        found = self._db.execute("SELECT route, book FROM accounts ORDER BY route")
        return {route: msgspec.json.decode(book, type=Book) for route, book in found}

    def known_prices(self) -> KnownPrices | None:
        """Of the config that a gateway loaded last."""
        found = self._db.execute("SELECT document FROM known_prices").fetchone()
        return msgspec.json.decode(found[0], type=KnownPrices) if found else None

    def summed_blocks(self) -> set[int]:
        return {block for (block,) in self._db.execute("SELECT block FROM summed_blocks")}

    def block_sums(self) -> Iterator[tuple[int, bytes | None]]:
        """Of the blocks that `since` does not cut. None where the filter leaves one no rows."""
        query = """SELECT summed.block, part FROM summed_blocks AS summed LEFT JOIN block_sums
            ON block_sums.block = summed.block AND caller IS :caller AND first_time >= :since
            WHERE first_time >= :since OR last_time < :since"""
        since = -inf if self.only.since is None else self.only.since
        return self._db.execute(query, {"caller": self.only.caller, "since": since})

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

    def stretches(self) -> list[tuple[int, int]]:
        """Between the clock's steps back, oldest first: the rowid before each, and its last."""
        steps = [row for (row,) in self._db.execute("SELECT last_row FROM steps_back ORDER BY 1")]
        return list(pairwise([0, *steps, _LAST_ROW]))

    def _in_order(
        self, columns: str, condition: str, limit: int, newest_first: bool
    ) -> Iterator[tuple[Any, ...]]:
        """Of arrival. That is by time, within each stretch between the clock's steps back."""
        stretches = sorted(self.stretches(), reverse=newest_first)
        order = "DESC" if newest_first else "ASC"
        ending = f"{condition} ORDER BY time {order}, rowid {order} LIMIT {limit:d}"
        found = (
            values
            for after, last in stretches
            # The plus keeps SQLite on the index of times.
            for values in self.select(
                columns, f"AND +rowid BETWEEN {after + 1} AND {last} {ending}"
            )
        )
        return islice(found, limit if limit >= 0 else None)


@contextmanager
def reading(path: Path | None, only: Filter = Filter()) -> Iterator[Reader]:  # noqa: B008
    """One consistent view. A ledger that does not exist is empty. Raises `SetupError`."""
    try:
        with (
            open_to_read(path, MIGRATIONS, _LOCK_SECONDS)
            if path and path.exists()
            else closing(open_database(None, MIGRATIONS, _LOCK_SECONDS))
        ) as db:
            db.execute("BEGIN")
            yield Reader(db, only)
    except (sqlite3.Error, PermissionError) as error:
        raise SetupError(f"Cannot read {path}: {error}.") from None
