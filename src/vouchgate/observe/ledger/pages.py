"""The newest decisions, a page at a time."""

from collections.abc import Iterator
from itertools import islice

from vouchgate.observe.ledger.reader import Reader
from vouchgate.observe.ledger.rows import COLUMNS, Row, from_values


def place_of(reader: Reader, decision_id: str) -> int | None:
    """Among all of the caller's rows, since an amendment can move one out of a filter."""
    own = reader.narrowed(id=decision_id, route=None, since=None, reason=None, outcome=None)
    place: int | None = next(own.select("min(rowid)"))[0]
    return place


def page(reader: Reader, limit: int, before: int | None = None) -> tuple[list[Row], bool]:
    """The rows that follow the place `before`, newest first, and whether there are more."""
    places = list(islice(_places(reader, limit + 1, before), limit + 1))
    any_reason, columns = reader.narrowed(reason=None), ",".join(COLUMNS)
    found = (next(any_reason.select(columns, f"AND rowid = {one:d}")) for one in places[:limit])
    return list(map(from_values, found)), len(places) > limit


def _places(reader: Reader, most: int, before: int | None) -> Iterator[int]:
    # With an OR of the two reasons, SQLite would read and sort every row that has either.
    readers = [reader]
    if reason := reader.only.reason:
        readers.append(reader.narrowed(reason=None, shadow_reason=reason))
    index = unserved = ""
    if reader.only.outcome not in (None, "served"):
        index, unserved = "INDEXED BY decisions_unserved", "AND outcome != 'served'"
    for after, last in reversed(reader.stretches()):
        if before is not None and before <= after:
            continue
        ending = f"{unserved} AND +rowid BETWEEN {after + 1} AND {last}"
        if before is not None and before <= last:
            ending += (
                f" AND (time, rowid) < (SELECT time, rowid FROM decisions WHERE rowid = {before:d})"
            )
        ending += f" ORDER BY time DESC, rowid DESC LIMIT {most:d}"
        found = {each for one in readers for each in one.select("time, rowid", ending, index)}
        yield from (place for _, place in sorted(found, reverse=True))
