import sqlite3
from contextlib import closing

import pytest

from tests.support.agent import COMPACTED, DIGEST, Agent, Clock, long_run, with_and_without_ids
from tests.support.gateway import config_text
from tests.support.histories import step
from tests.support.process import serving
from vouchgate.state import sqlite

pytestmark = pytest.mark.slow

WORK = long_run()
MORE = [*WORK, *step("newer", "fresh output")]


def opened(data_dir):
    return closing(sqlite3.connect(data_dir / "state.db", isolation_level=None))


async def test_the_prefix_survives_kill_9(backend, tmp_path):
    config = tmp_path / "gate.toml"
    config.write_text(config_text(backend.url, **COMPACTED))
    command = ("serve", "--config", config, "--data-dir", tmp_path / "data")
    callers, prefixes = ({}, {"x-switchyard-session-id": "one"}), []
    async with serving(*command) as gateway:
        for number, headers in enumerate(callers):
            agent = Agent(gateway, backend, headers)
            await agent.escalate(WORK, f"Claim {number}.")
            prefixes.append(agent.prefix)
        gateway.process.kill()
        assert await gateway.process.wait() == -9
    async with serving(*command) as gateway:
        for headers, prefix in zip(callers, prefixes, strict=True):
            agent = Agent(gateway, backend, headers)
            assert (await agent.ask(MORE), agent.prefix) == ("held", prefix)
            assert DIGEST.encode() in prefix


@with_and_without_ids
async def test_a_turn_expires_only_when_it_is_idle(start, backend, monkeypatch, ids):
    clock = Clock(monkeypatch)
    agent = Agent(await start(tables={"state": {"idle_seconds": 100}}), backend, ids)
    await agent.escalate(WORK)
    for seconds, reason in ((90, "held"), (90, "held"), (101, "tool_call")):
        clock.advance(seconds)
        assert await agent.ask(MORE) == reason


async def test_the_file_is_private_and_holds_no_credential(start, backend, tmp_path):
    headers = {"authorization": "Bearer PRIVATE", "x-switchyard-session-id": "PRIVATE"}
    await Agent(await start(tmp_path, **COMPACTED), backend, headers).escalate(WORK)
    files = list(tmp_path.glob("state.db*"))
    stored = b"".join(file.read_bytes() for file in files)
    assert DIGEST.encode() in stored
    assert b"PRIVATE" not in stored
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


async def test_a_locked_store_fails_no_request(start, backend, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sqlite, "_LOCK_SECONDS", 0.01)
    agent = Agent(await start(tmp_path, **COMPACTED), backend)
    await agent.escalate(WORK)
    prefix, other = agent.prefix, long_run(task="Another task.")
    with opened(tmp_path) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert (await agent.ask(MORE), agent.prefix) == ("held", prefix)
        await agent.escalate(other)
        assert DIGEST.encode() in agent.prefix
    assert caplog.text.count("database is locked") == 1
    await agent.escalate(other)
    assert await agent.ask(other) == "held"


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE state",
        "UPDATE state SET value = x'00ff'",
        'UPDATE state SET value = CAST(\'{"started": "no"}\' AS BLOB)',
        "UPDATE state SET value = 7",
        "UPDATE state SET used = 'never'",
    ],
)
async def test_damage_while_running_fails_no_request(start, backend, tmp_path, damage):
    agent = Agent(await start(tmp_path, **COMPACTED), backend)
    await agent.escalate(WORK)
    with opened(tmp_path) as db:
        db.execute(damage)
    assert await agent.ask(MORE, "Done.") in ("unverified", "held")
    assert DIGEST.encode() in agent.prefix


def corrupt(data_dir):
    (data_dir / "state.db").write_bytes(b"not a database " * 100)


def newer(data_dir):
    with opened(data_dir) as db:
        db.execute(f"PRAGMA user_version = {len(sqlite.MIGRATIONS) + 1}")


@pytest.mark.parametrize(
    ("spoil", "cause"), [(corrupt, "not a database"), (newer, "needs a newer vouchgate")]
)
async def test_a_file_that_cannot_be_used_is_left_alone(
    start, backend, tmp_path, caplog, spoil, cause
):
    spoil(tmp_path)
    before = (tmp_path / "state.db").read_bytes()
    agent = Agent(await start(tmp_path), backend)
    await agent.escalate(WORK)
    assert await agent.ask(MORE) == "held"
    assert cause in caplog.text
    assert (tmp_path / "state.db").read_bytes() == before
