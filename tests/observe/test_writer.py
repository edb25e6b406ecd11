"""The ledger's file, when things go wrong."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.gateway import config_text, eventually
from tests.support.ledger import rows_of, stored
from tests.support.process import serving
from vouchgate import quiet_log
from vouchgate.config import Price
from vouchgate.conversation.reply import Usage
from vouchgate.errors import SetupError
from vouchgate.observe.ledger import writer
from vouchgate.observe.ledger.baseline import Prompt
from vouchgate.observe.ledger.reader import reading
from vouchgate.observe.ledger.rows import Row
from vouchgate.observe.ledger.writer import Ledger


def row(name, age=0):
    return Row(str(name), time.time() - age, "gw", "active", "me", "served", 1.0)


def dropped(path):
    with reading(path) as reader:
        return reader.dropped()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.db"


async def test_closing_writes_what_waits_to_a_private_file(path):
    ledger = Ledger(path, 30)
    rows = [row(n) for n in range(200)]
    for one in rows:
        ledger.add(one)
    await ledger.close()
    assert stored(path) == rows
    assert path.stat().st_mode & 0o077 == 0


async def test_old_rows_are_pruned(path, monkeypatch):
    monkeypatch.setattr(writer, "_PRUNED_AT_ONCE", 2)
    ledger = Ledger(path, 30)
    for days in (29, 1.9, 2.1, 3, 4, 5):
        ledger.add(row(days, age=days * 86_400))
    await ledger.close()
    ledger = Ledger(path, 2)
    for _ in range(3):
        await ledger.flush()
    await ledger.close()
    assert [one.id for one in stored(path)] == ["1.9"]


async def test_pruned_text_leaves_the_disk_while_the_gateway_runs(path):
    def on_disk():
        return b"".join(file.read_bytes() for file in path.parent.iterdir())

    ledger, old = Ledger(path, 30), row("old", age=3 * 86_400)
    old.task = "a secret " * 1000
    ledger.add(old)
    await ledger.close()
    assert b"a secret" in on_disk()
    ledger = Ledger(path, 2)
    await ledger.flush()
    assert b"a secret" not in on_disk()
    await ledger.close()


async def test_writers_share_a_file_and_its_prefixes(path):
    ledgers = [Ledger(path, 30) for _ in range(3)]
    price = Price(input=1e6, output=0, cache_read=0)
    same = {
        "price": price,
        "conversation": "c",
        "preamble": "",
        "preamble_tokens": 0,
        "local": True,
    }
    for n in range(300):
        ledgers[n % 3].add(row(n))
    for ledger, after, tokens in zip(ledgers, (0, 299, 600), (2000, 2500, 3000), strict=True):
        ledger.add(row("step"), Prompt(time=time.time() + after, usage=Usage(tokens, 0), **same))
        await ledger.close()
    assert len(stored(path)) == 303
    assert [one.baseline_usd for one in stored(path, id="step")] == [2000, 500, 3000]


async def test_a_locked_file_delays_rows_and_then_drops_them(start, path, monkeypatch, caplog):
    monkeypatch.setattr(writer, "LOCK_SECONDS", 0.01)
    monkeypatch.setattr(writer, "MOST_WAITING_BYTES", 3 * writer._ROW_BYTES)
    gateway = await start(path.parent)
    await rows_of(gateway)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert [(await gateway.chat()).status for _ in range(5)] == [200] * 5
        assert await rows_of(gateway) == []
    assert (len(await rows_of(gateway)), dropped(path)) == (3, 2)
    assert "database is locked" in caplog.text


def test_a_lasting_fault_is_logged_once_a_minute(monkeypatch, caplog):
    log = quiet_log.QuietLog(writer.log)
    for second in (0, 1, 59, 60, 119, 500):
        monkeypatch.setattr(quiet_log, "monotonic", lambda now=second: now)
        log.warning("at %d", second)
    assert caplog.messages == ["at 0", "at 60", "at 500"]


async def test_a_full_disk_drops_rows_and_counts_them(start, path, caplog):
    gateway = await start(path.parent)
    await rows_of(gateway)
    ledger = gateway.gate.ledger
    ledger._db.execute("PRAGMA max_page_count = 1")  # no more than it has
    results = await asyncio.gather(*(gateway.chat() for _ in range(20)))
    assert {result.status for result in results} == {200}
    kept = len(await rows_of(gateway))
    assert 0 < ledger.dropped == 20 - kept
    assert "disk is full" in caplog.text
    ledger._db.execute("PRAGMA max_page_count = 100000")
    await gateway.chat()
    assert (len(await rows_of(gateway)), dropped(path)) == (kept + 1, 20 - kept)


@pytest.mark.parametrize("cause", ["not a database", "needs a newer vouchgate"])
async def test_a_file_that_cannot_be_used_is_left_alone(start, path, caplog, cause):
    if cause == "not a database":
        path.write_text("notes " * 100)
    else:
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    gateway = await start(path.parent)
    assert (await gateway.chat()).status == 200
    with pytest.raises(SetupError, match=cause):
        await rows_of(gateway)
    assert (gateway.gate.ledger.dropped, path.read_bytes()) == (1, before)
    assert cause in caplog.text


@pytest.mark.slow
async def test_the_ledger_opens_whole_after_kill_9(backend, path):
    config = path.with_name("gate.toml")
    config.write_text(config_text(backend.url))
    answered = []

    async def ask(gateway):
        while True:
            answered.append((await gateway.chat()).id)

    async with serving("serve", "--config", config, "--data-dir", path.parent) as gateway:
        load = [asyncio.create_task(ask(gateway)) for _ in range(8)]
        await eventually(lambda: len(answered) > 20 and stored(path))
        seen = {one.id for one in stored(path)}
        gateway.process.kill()
        await asyncio.gather(*load, return_exceptions=True)
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    rows = stored(path)
    assert seen <= {one.id for one in rows}
    assert all(len(one.calls) == 5 for one in rows)
    ledger = Ledger(path, 30)
    ledger.add(row("next"))
    await ledger.close()
    assert len(stored(path)) == len(rows) + 1
