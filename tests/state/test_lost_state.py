"""Spend and loss accounts, against a file that goes and a clock that is wrong."""

import asyncio
from pathlib import Path

import pytest

from tests.support.agent import Agent, Clock, long_run
from tests.support.clock import skip
from tests.support.gateway import config_text, eventually
from tests.support.loss import LEARNT_AFTER, QUICK, agreeing, learn, loss_of
from tests.support.process import serving
from tests.support.script import HANG
from vouchgate.state.spent import add_to
from vouchgate.state.sqlite import SqliteStore
from vouchgate.state.store import StoreAwayError

pytestmark = pytest.mark.operations

DAY = 86_400
PAID = {"cloud": {"price": {"input": 0, "output": 200_000}}}  # a dollar a call
CAPPED = {"max_spend": {"usd": LEARNT_AFTER, "per": "month"}, **PAID}


@pytest.mark.parametrize("files", ["state.db", "state.db*", "state.db-*", "*"])
async def test_workers_meet_again_in_a_new_file_with_their_spend(tmp_path, files, caplog):
    path = tmp_path / "state.db"
    stores = [SqliteStore(path), SqliteStore(path)]
    for _ in range(2):
        await add_to(stores[0], "spend", 1)
        for file in tmp_path.glob(files):
            file.unlink()
        await asyncio.gather(*(add_to(store, "spend", 1) for store in stores * 3))
    stores.append(SqliteStore(path))
    assert [await add_to(store, "spend", 0) for store in stores] == [14] * 3
    assert "deleted or replaced" in caplog.text
    for store in stores:
        await store.close()


async def test_a_change_of_directory_is_no_deletion(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gateway = await start(Path("data"))
    monkeypatch.chdir("data")
    await gateway.kill_switch(True)
    await gateway.chat()
    assert (await gateway.send("GET", "/v1/stats")).json["requests"] == 1
    assert not (tmp_path / "data" / "data").exists()


async def test_a_file_that_goes_just_before_the_end_is_made_again(tmp_path):
    store = SqliteStore(path := tmp_path / "state.db")
    await add_to(store, "spend", 1)
    await store.swap("digest", None, b"private", 60)
    path.unlink()
    await store.close()
    store = SqliteStore(path)
    assert (await add_to(store, "spend", 0), await store.get(["digest"], 60)) == (1, [None])
    await store.close()


@pytest.mark.parametrize("days", [-400, 400])
async def test_a_start_with_a_wrong_clock_keeps_spend_and_account(
    start, backend, tmp_path, monkeypatch, days
):
    clock = Clock(monkeypatch)
    agreeing(backend)
    await learn(await start(tmp_path, **QUICK, **CAPPED))
    clock.advance(days * DAY)
    wrong = await start(tmp_path, **QUICK, **CAPPED)
    await Agent(wrong, backend).ask(long_run(1))  # its first write sweeps the store
    assert (await loss_of(wrong))["answers"] == LEARNT_AFTER
    clock.advance(-days * DAY)
    right = await start(tmp_path, **QUICK, **CAPPED)
    assert (await right.chat(model="gw:capable")).status == 402


async def test_a_dead_processes_audit_runs_out_after_a_step_back(
    start, backend, tmp_path, monkeypatch, always_audits
):
    clock = Clock(monkeypatch)
    agreeing(backend)
    backend.on(audit=HANG)
    dead, live = [await start(tmp_path, **QUICK) for _ in "ab"]
    await learn(dead)
    assert (await dead.chat()).reason == "verified"
    dead.gate.keepers.close()
    clock.advance(-40 * DAY)
    assert (await loss_of(live))["open"] == 1
    clock.advance(11)
    assert [(await loss_of(live))[count] for count in ("open", "bad")] == [0, 1]


async def test_a_process_never_gives_up_its_own_audit(start, backend, monkeypatch, always_audits):
    clock, gateway = Clock(monkeypatch), await start(**QUICK)
    agreeing(backend)
    backend.on(audit=HANG)
    await learn(gateway)
    assert (await gateway.chat()).reason == "verified"
    clock.advance(60)
    await gateway.chat("Another?")
    clock.advance(60)
    assert (await loss_of(gateway))["bad"] == 0


async def test_a_step_back_does_not_lengthen_a_turns_budget(start, backend, monkeypatch):
    clock, agent = Clock(monkeypatch), Agent(await start(local_turn_budget_seconds=600), backend)
    assert await agent.ask(long_run(1)) == "tool_call"
    clock.advance(-DAY)
    await agent.ask(long_run(2))
    assert len(backend.asked("serve")) == 1


async def test_a_step_back_does_not_stop_the_sweeps(tmp_path, monkeypatch):
    clock, store = Clock(monkeypatch), SqliteStore(tmp_path / "state.db")
    await store.swap("first", None, b"1", 1)
    clock.advance(-DAY)
    await store.swap("brief", None, b"1", 1)
    clock.advance(61)
    await skip(61)
    await store.swap("next", None, b"1", 1)
    assert not store._quick.execute("SELECT 1 FROM state WHERE key = 'brief'").fetchall()
    await store.close()


@pytest.mark.parametrize("files", ["*.db", "*"])
async def test_real_workers_go_on_counting_after_their_files_are_deleted(backend, tmp_path, files):
    async def ask():
        asked = (gateway.chat(f"{n}?", {"connection": "close"}) for n in range(20))
        assert {result.status for result in await asyncio.gather(*asked)} == {200}
        await asyncio.sleep(1)  # for each worker's batch of rows

    capped = PAID | {"max_spend": {"usd": 1000, "per": "month"}}
    (config := tmp_path / "gate.toml").write_text(config_text(backend.url, **capped))
    command = ("serve", "--config", config, "--data-dir", tmp_path / "data", "--workers", 2)
    async with serving(*command) as gateway:
        await ask()
        for file in (tmp_path / "data").glob(files):
            file.unlink()
        await ask()
        stats = (await gateway.send("GET", "/v1/stats")).json
    assert (stats["requests"], stats["dropped_rows"]) == (20, 0)
    assert stats["caps"][0]["spent_usd"] == pytest.approx(40)


async def test_spend_that_was_stored_too_late_to_say_so_counts_once(start):
    async def late(*change):
        del store.commit
        await store.commit(*change)
        await add_to(store, change[0], 10)  # another worker
        raise StoreAwayError

    gateway = await start(**PAID, max_spend={"usd": 100, "per": "month"})
    store, spending = gateway.gate._state, gateway.gate.spending
    await gateway.chat()
    await eventually(lambda: not spending._storing)
    store.commit = late
    await gateway.chat()
    await skip(2)
    await gateway.chat()
    await eventually(lambda: not spending._storing)
    assert (await gateway.send("GET", "/v1/stats")).json["caps"][0]["spent_usd"] == 13
