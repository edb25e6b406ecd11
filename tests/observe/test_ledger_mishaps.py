"""The ledger against a wrong clock, a file that goes, and a folder that is read-only."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.agent import Clock
from tests.support.ledger import stored
from vouchgate.database import open_database
from vouchgate.observe.ledger.following import follow
from vouchgate.observe.ledger.reader import Filter, reading
from vouchgate.observe.ledger.rows import MIGRATIONS, Row
from vouchgate.observe.ledger.writer import Ledger
from vouchgate.tuning.shadow.grades import kept_grades

pytestmark = pytest.mark.operations

DAY = 86_400


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.db"


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


def row(name):
    return Row(name, time.time(), "gw", "active", "me", "served", 1.0)


def ids(path):
    return "".join(one.id for one in stored(path))


async def one_run(path, names=""):
    ledger = Ledger(path, 30)
    for name in names:
        ledger.add(row(name))
    await ledger.close()


@pytest.mark.parametrize("leaps", [[40], [40, 0, 0.5], [40, 400], [-40], [-15_000], [40, -40, 42]])
async def test_starts_with_a_wrong_clock_delete_nothing(path, clock, leaps):
    await one_run(path, "a")
    for days in (*leaps, -sum(leaps)):
        clock.advance(days * DAY)
        await one_run(path, "b")
    assert ids(path) == "a" + "b" * (len(leaps) + 1)


async def test_nor_from_a_ledger_that_has_no_note_of_the_clock(path, clock, caplog):
    await one_run(path, "a")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM clock")
    clock.advance(40 * DAY)
    await one_run(path)
    assert (ids(path), "40.0 days past" in caplog.text) == ("a", True)


@pytest.mark.parametrize("pauses", [[40, 1.01], [7] * 6, [0.9] * 34])
async def test_rows_still_expire_when_the_time_has_really_passed(path, clock, pauses):
    await one_run(path, "a")
    for days in pauses:
        assert ids(path) == "a"
        clock.advance(days * DAY)
        await one_run(path)
    assert ids(path) == ""


async def test_a_row_from_the_future_expires_too(path, clock):
    clock.advance(4000 * DAY)
    await one_run(path, "a")
    for days, names in ((-4000, "b"), (29, "c"), (1.5, "")):
        clock.advance(days * DAY)
        await one_run(path, names)
    assert ids(path) == "c"


def test_a_clock_that_is_ahead_deletes_no_grade(tmp_path, clock):
    with kept_grades(tmp_path, 30) as grades:
        grades.keep("a", True)
    clock.advance(40 * DAY)
    with kept_grades(tmp_path, 30) as grades:
        assert grades.known() == {"a": True}


@pytest.mark.parametrize("seconds", [5, 40 * DAY])
async def test_the_latest_request_is_found_after_a_step_back(start, tmp_path, clock, seconds):
    gateway, asked = await start(tmp_path), []
    for step in (1, 1, -seconds, 1, -seconds, 1):
        clock.advance(step)
        asked.append((await gateway.chat(f"{len(asked)}?")).id)
        assert (await gateway.send("GET", "/v1/decisions/latest")).json["id"] == asked[-1]
    listed = (await gateway.send("GET", "/v1/decisions?limit=5")).json["decisions"]
    assert [one["id"] for one in listed] == asked[:0:-1]


async def test_rows_keep_their_order_of_arrival_through_a_step_back(path, clock):
    rows = []
    for name, step in zip("abcd", (1, 1, -60, 1), strict=True):
        clock.advance(step)
        rows.append(row(name))
    ledger = Ledger(path, 30)
    for index in (1, 0, 3, 2):
        ledger.add(rows[index])
    await ledger.close()
    assert ids(path) == "abcd"


@pytest.mark.parametrize(
    ("mishap", "left"),
    [
        ("rm ledger.db", ""),
        ("rm ledger.db*", ""),
        (": > ledger.db", ""),
        ("rm -r $PWD", ""),
        ("rm ledger.db-*", "ab"),
        ("mv ledger.db moved.db", ""),
        ("mv backup.db ledger.db", "x"),
    ],
)
async def test_later_rows_reach_the_file_that_is_there_now(path, caplog, mishap, left):
    await one_run(path.with_name("backup.db"), "x")
    workers = [Ledger(path, 30), Ledger(path, 30)]
    for ledger, name in zip(workers, "ab", strict=True):
        ledger.add(row(name))
        await ledger.flush()
    subprocess.run(mishap, shell=True, cwd=path.parent, check=True)  # noqa: ASYNC221
    for ledger, name in zip(workers, "cd", strict=True):
        ledger.add(row(name), amends=name == "d")
        await ledger.flush()
    assert ids(path) == left + "cd"
    for ledger in workers:
        await ledger.close()
    with reading(path) as reader:
        assert (ids(path), reader.dropped()) == (left + "cd", 0)
    assert caplog.text.count("deleted or replaced") == 2
    assert ids(path.with_name("moved.db")) == ("ab" if "moved" in mishap else "")


async def test_watch_misses_no_row_of_a_longer_replacement(path):
    await one_run(path, "a")
    rows = follow(path, Filter(), 1)
    assert next(rows).id == "a"
    path.unlink()
    await one_run(path, "bc")
    assert [next(rows).id, next(rows).id] == ["b", "c"]


# Root may write anywhere. The modules are loaded first, as another user may not reach them.
AS_A_READER = """
import os, sys, time, tempfile, shutil
from vouchgate.cli import main

def interrupt(seconds):
    raise KeyboardInterrupt

def commands(folder):
    for command in ("stats", "explain", "status", "watch"):
        sys.argv = ["vouchgate", command, "--data-dir", folder]
        try:
            main()
        except SystemExit as end:
            assert not end.code, command

time.sleep = interrupt
folder, writable = sys.argv[1:]
commands(writable)
print("--- read-only", flush=True)
if not os.getuid():
    os.setuid(65534)
assert not os.access(folder, os.W_OK)
commands(folder)
"""


def assert_reports_alike(folder, writable):
    for file in (*(before := sorted(folder.iterdir())), folder):
        file.chmod(0o555)
    command = [sys.executable, "-c", AS_A_READER, folder, writable]
    ran = subprocess.run(command, input="", capture_output=True, text=True)
    expected, _, printed = ran.stdout.partition("--- read-only\n")
    assert (ran.returncode, ran.stderr, printed) == (0, "", expected)
    assert printed.count("the-id") >= 2
    assert sorted(folder.iterdir()) == before


@pytest.mark.parametrize("state", ["closed", "in use", "crashed", "older"])
async def test_every_report_reads_a_read_only_folder(path, state):
    with TemporaryDirectory() as name:
        folder = Path(name)
        ledger = Ledger(folder / path.name if state in ("closed", "in use") else path, 30)
        ledger.add(one := row("the-id"))
        await (ledger.close() if state == "closed" else ledger.flush())
        if state == "crashed":
            for suffix in ("", "-wal"):
                shutil.copy(f"{path}{suffix}", folder)
        if state == "older":
            with closing(open_database(folder / path.name, MIGRATIONS[:1], 1)) as db:
                db.execute(
                    "INSERT INTO decisions (id, time, route, mode, caller, outcome, seconds,"
                    " spent_usd, unpriced, estimated, calls)"
                    " VALUES (?, ?, 'gw', 'active', 'me', 'served', 1, 0, 0, 0, '[]')",
                    (one.id, one.time),
                )
        writable = Ledger(path.parent / "writable" / path.name, 30)
        writable.add(one)
        await writable.close()
        assert_reports_alike(folder, writable.path.parent)
        await ledger.close()
