"""Stored sums of blocks of rows, so that a report on a big ledger reads few of the rows.

A trigger drops a block's sums when one of its rows changes. What has no sums is added up live,
so they are never needed: a ledger that is locked or read-only is only slower.
"""

import os
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path

import msgspec

from vouchgate.database import open_database
from vouchgate.errors import SetupError
from vouchgate.observe.ledger.reader import Filter, Reader, reading
from vouchgate.observe.ledger.schema import BLOCK_ROWS, MIGRATIONS
from vouchgate.observe.stats.sums import Part, Sums, joined, part_of, parts_by_caller, whole

_LOCK_SECONDS = 0.2
_decode = msgspec.msgpack.Decoder(Part).decode


def sums_of(reader: Reader) -> Sums:
    return whole(_parts(reader), reader.only.route)


def _parts(reader: Reader) -> Iterator[Part]:
    only, blocks, covered = reader.only, _blocks(reader), set()
    if only == Filter(caller=only.caller, route=only.route, since=only.since):
        for block, part in reader.block_sums():
            covered.add(block)
            if part:
                yield _decode(part)
    for is_covered, run in groupby(blocks, covered.__contains__):
        if not is_covered:
            live = list(run)
            yield part_of(reader, _within(live[0], live[-1]))


def _blocks(reader: Reader) -> range:
    """From the first that may have a row of the period, to the one that is filling."""
    every = reader.narrowed(**msgspec.structs.asdict(Filter()))
    # The plus keeps SQLite on the index of times.
    start = "min(rowid)" if reader.only.since is None else "min(+rowid)"
    (first,) = next(every.narrowed(since=reader.only.since).select(start))
    (last,) = next(every.select("max(rowid)"))
    return range(0) if first is None else range(first // BLOCK_ROWS, last // BLOCK_ROWS + 1)


def _within(first: int, last: int) -> str:
    return f"AND decisions.rowid BETWEEN {first * BLOCK_ROWS} AND {(last + 1) * BLOCK_ROWS - 1}"


def sum_blocks(path: Path, since: float | None = None) -> None:
    """Store the sums that a report would otherwise work out and forget."""
    for block in unsummed_blocks(path, since):
        if not sum_block(path, block):
            return


def unsummed_blocks(path: Path, since: float | None = None) -> list[int]:
    """Shuffled, so that workers share the job. Empty if sums cannot be stored."""
    with suppress(SetupError), reading(path, Filter(since=since)) as reader:
        if _is_writable(path):
            missing = list(set(_blocks(reader)[:-1]) - reader.summed_blocks())
            return random.sample(missing, len(missing))
    return []


def sum_block(path: Path, block: int) -> bool:
    """False if the ledger cannot be written just now."""
    if not _is_writable(path):
        return False
    try:
        with closing(open_database(path, MIGRATIONS, _LOCK_SECONDS)) as db:
            db.execute("PRAGMA secure_delete = ON")
            _sum_block(db, block)
    except (SetupError, sqlite3.Error):
        return False
    return True


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def _sum_block(db: sqlite3.Connection, block: int) -> None:
    """The adding holds no lock. A row that changes meanwhile takes the claim away."""
    reader, rows, claim = Reader(db, Filter()), _within(block, block), os.urandom(8)
    if block in reader.summed_blocks() or not list(reader.select("1", f"{rows} LIMIT 1")):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        if block not in _blocks(reader)[:-1]:
            return
        db.execute("DELETE FROM blocks WHERE block = ?", (block,))
        db.execute("INSERT INTO blocks (block, claim) VALUES (?, ?)", (block, claim))
    [ends] = reader.select("min(time), max(time), max(rowid)", rows)
    parts = parts_by_caller(reader, rows)
    stored = [(None, joined(parts.values())), *parts.items()]
    encoded = [(block, caller, msgspec.msgpack.encode(part)) for caller, part in stored]
    with db:
        db.execute("BEGIN IMMEDIATE")
        if db.execute(
            "UPDATE blocks SET first_time = ?, last_time = ?, (last_row, last_id) ="
            " (SELECT rowid, id FROM decisions WHERE rowid = ?) WHERE block = ? AND claim = ?",
            (*ends, block, claim),
        ).rowcount:
            db.executemany("INSERT INTO block_sums VALUES (?, ?, ?)", encoded)
