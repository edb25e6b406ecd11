"""The kill switch, when its store cannot be written or read."""

import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.support.agent import Clock
from tests.support.clock import skip
from tests.support.gateway import config_text
from tests.support.process import logged, serving
from tests.support.redis_server import running_redis
from vouchgate.config.settings import State
from vouchgate.state import sqlite
from vouchgate.state.kill_switch import KillSwitch
from vouchgate.state.sqlite import SqliteStore
from vouchgate.state.switch_copies import Copies

ALONE = {"connection": "close"}  # each request may then reach any worker


@pytest.fixture
async def worker(tmp_path, monkeypatch):
    """Gives the switch of one more process on the same folder."""
    monkeypatch.setattr(sqlite, "_LOCK_SECONDS", 0.01)
    stores = []

    def worker():
        stores.append(SqliteStore(tmp_path / "state.db"))
        return KillSwitch(stores[-1], Copies(State(), tmp_path, None))

    yield worker
    for store in stores:
        await store.close()


def opened(folder):
    return closing(sqlite3.connect(folder / "state.db", isolation_level=None))


def delete(folder):
    for file in folder.glob("state.db*"):
        file.unlink()


def spoil(folder):
    delete(folder)
    (folder / "state.db").write_text("This is no database.")


async def test_a_change_that_was_not_stored_is_an_error(start, tmp_path):
    spoil(tmp_path)
    gateway = await start(tmp_path)
    for asked, engaged, reason in (
        (False, False, "unverified"),
        (True, True, "kill_switch"),
        (False, True, "kill_switch"),
    ):
        reply = await gateway.kill_switch(asked)
        assert (reply.status, reply.json["engaged"]) == (503, engaged)
        assert "did not take" in reply.json["error"]["message"]
        assert (await gateway.chat()).reason == reason
    assert "is away" in (await gateway.send("GET", "/v1/kill-switch")).json["warning"]
    delete(tmp_path)
    await skip(6)
    assert (await gateway.send("GET", "/v1/kill-switch")).json == {"engaged": True}
    assert (await gateway.kill_switch(False)).json == {"engaged": False}


@pytest.mark.parametrize("engaged", [True, False])
async def test_one_that_was_ever_set_is_engaged_while_it_cannot_be_read(worker, tmp_path, engaged):
    running = worker()
    assert await running.set(engaged)
    spoil(tmp_path)
    restarted = worker()
    assert [await one.read() for one in (running, restarted)] == [(True, False)] * 2
    delete(tmp_path)
    await skip(6)
    assert [await one.read() for one in (restarted, running)] == [(engaged, True)] * 2


@pytest.mark.parametrize("damage", ["DROP TABLE state", "UPDATE state SET value = x'00ff'"])
async def test_so_is_a_damaged_one(worker, tmp_path, damage):
    await worker().set(False)
    with opened(tmp_path) as db:
        db.execute(damage)
    assert await worker().is_engaged()


async def test_a_store_that_can_only_be_read_takes_the_engagement_later(worker, tmp_path):
    one, other = worker(), worker()
    await one.set(False)
    with opened(tmp_path) as db:
        db.execute("BEGIN IMMEDIATE")
        assert (await one.set(True), await other.read()) == (False, (True, False))
        assert not await one.set(False)
    assert await worker().read() == (True, True)


async def test_a_damaged_copy_gives_way_to_the_store(worker, tmp_path):
    await worker().set(False)
    (tmp_path / "kill-switch.json").write_bytes(b"\xff")
    assert not await worker().is_engaged()


@pytest.mark.parametrize("days", [-400, 400])
async def test_the_last_change_stands_whatever_the_clock(worker, monkeypatch, days):
    clock = Clock(monkeypatch)
    for engaged in (True, False, True):
        await worker().set(engaged)
        clock.advance(days * 86_400)
        assert await worker().is_engaged() == engaged


@pytest.mark.operations
@pytest.mark.parametrize("fault", ["file", "folder", "redis"])
async def test_every_worker_obeys_without_a_store(backend, tmp_path, fault):
    async def reasons(gateway):
        await logged(gateway, "Listening")
        first, second = psutil.Process(gateway.process.pid).children()
        for idle in (second, first):
            idle.suspend()
            yield (await gateway.chat(headers=ALONE)).reason
            idle.resume()

    spoil(tmp_path)
    folder = tmp_path / "state.db" / "none" if fault == "folder" else tmp_path
    async with running_redis(tmp_path) as redis:
        tables = {"state": {"url": redis.url}} if fault == "redis" else {}
    (config := tmp_path / "gate.toml").write_text(config_text(backend.url, tables=tables))
    command = ("serve", "--config", config, "--data-dir", folder, "--workers", 2)
    async with serving(*command) as gateway:
        assert (await gateway.chat(headers=ALONE)).reason == "unverified"
        assert (await gateway.kill_switch(True, ALONE)).status == 503
        assert [reason async for reason in reasons(gateway)] == ["kill_switch"] * 2
    if fault != "folder":
        async with serving(*command) as gateway:
            assert [reason async for reason in reasons(gateway)] == ["kill_switch"] * 2


@pytest.mark.operations
async def test_a_redis_that_restarts_empty_is_told_by_a_restarted_gateway(start, tmp_path):
    async with running_redis(tmp_path) as redis:
        tables = {"state": {"url": redis.url}}
        assert (await (await start(tmp_path, tables=tables)).kill_switch(True)).status == 200
        await redis.kill()
        await redis.start()
        restarted, replica = [await start(one, tables=tables) for one in (tmp_path, None)]
        assert [(await one.chat()).reason for one in (restarted, replica)] == ["kill_switch"] * 2
