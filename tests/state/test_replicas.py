"""Two gateways, each a process with its own data folder, on one real Redis."""

import asyncio
import signal
from collections import Counter
from contextlib import AsyncExitStack
from itertools import count

import pytest

from tests.support.agent import COMPACTED, DIGEST, Agent, long_run, with_and_without_ids
from tests.support.gateway import config_text, eventually
from tests.support.loss import QUICK, agreeing, idle, learn, loss_of
from tests.support.process import serving
from tests.support.redis_server import running_redis
from tests.support.script import OUTPUT_TOKENS, Say
from vouchgate.errors import SetupError
from vouchgate.state.redis import RedisStore

pytestmark = pytest.mark.operations


@pytest.fixture
async def redis(tmp_path):
    async with running_redis(tmp_path) as redis:
        yield redis


@pytest.fixture
async def replicas(backend, redis, tmp_path):
    config = tmp_path / "gate.toml"
    config.write_text(config_text(backend.url, tables={"state": {"url": redis.url}}, **COMPACTED))
    async with AsyncExitStack() as stack:
        command = ("serve", "--config", config, "--data-dir")
        yield [await stack.enter_async_context(serving(*command, tmp_path / n)) for n in "ab"]


async def until(attempt):
    async with asyncio.timeout(60):
        while not await attempt():  # noqa: ASYNC110
            await asyncio.sleep(0.1)


async def test_a_cap_holds_under_load_and_counts_what_the_backend_did(backend, redis, tmp_path):
    cap, clients, config = 60, 12, tmp_path / "gate.toml"
    text = config_text(
        backend.url,
        tables={"state": {"url": redis.url}},
        cloud={"price": {"input": 0, "output": 1e6 / OUTPUT_TOKENS}},  # a dollar for each call
        cloud_judge_target="cloud",
        max_spend={"usd": cap, "per": "month"},
    )
    config.write_text(text)
    backend.on(typing="answer", serve=Say("Yes.", delay=0.02))
    command, numbers = ("serve", "--config", config, "--data-dir"), count()

    async def client(replica):
        statuses = []
        while 402 not in statuses:
            number = next(numbers)
            statuses.append((await replica.chat(f"{number}?", stream=number % 2 == 0)).status)
            assert statuses[-1] in (200, 402)
        return statuses.count(200)

    async def spent(replica):
        return (await replica.send("GET", "/v1/stats")).json["caps"][0]["spent_usd"]

    async with serving(*command, tmp_path / "a") as one, serving(*command, tmp_path / "b") as other:
        served = await asyncio.gather(*map(client, [one, other] * (clients // 2)))
        paid = [call.purpose for call in backend.calls if call.body["model"] == "big"]
        assert [await spent(one), await spent(other)] == [len(paid)] * 2
    assert min(sum(served[::2]), sum(served[1::2])) > 0
    assert Counter(paid) == dict.fromkeys(("answer", "evidence", "serve"), sum(served))
    assert cap <= len(paid) < cap + 3 * clients
    async with serving(*command, tmp_path / "c") as new:
        assert ((await new.chat()).status, await spent(new)) == (402, len(paid))


@with_and_without_ids
async def test_one_note_and_one_prefix_also_when_a_replica_is_killed(replicas, backend, ids):
    one, other = (Agent(replica, backend, ids) for replica in replicas)
    assert [await one.ask(long_run(4)), await other.ask(long_run(5))] == ["tool_call"] * 2
    await one.escalate(long_run(6))
    prefix = one.prefix
    assert DIGEST.encode() in prefix
    for steps, agent in ((7, other), (8, one), (9, other)):
        assert (await agent.ask(long_run(steps)), agent.prefix) == ("held", prefix)
    replicas[0].process.kill()
    await replicas[0].process.wait()
    assert (await other.ask(long_run(10)), other.prefix) == ("held", prefix)


async def test_the_first_writer_of_a_digest_wins(replicas, backend):
    go_on = asyncio.Event()
    slow, fast = (Agent(replica, backend) for replica in replicas)
    late = asyncio.create_task(slow.escalate(long_run(), Say("The late claim.", after=go_on)))
    await eventually(lambda: backend.asked("attempt"))
    await fast.escalate(long_run(), "The early claim.")
    prefix = fast.prefix
    go_on.set()
    await late
    assert (len(backend.asked("serve")), slow.prefix) == (2, prefix)
    assert b"The early claim." in prefix


async def test_the_loss_account_is_shared_and_gives_no_credit_without_redis(
    start, backend, redis, always_audits, monkeypatch
):
    monkeypatch.setattr("vouchgate.state.redis._PATIENCE_SECONDS", 60)
    agreeing(backend)
    one, other = [await start(tables={"state": {"url": redis.url}}, **QUICK) for _ in "ab"]
    await learn(one)
    assert (await other.chat()).reason == "verified"
    await idle(other)
    assert (await loss_of(one))["audited"] == 1
    await redis.kill()
    assert (await other.chat()).reason == "loss_budget"
    assert (await loss_of(other))["state"] == "closed"


async def test_the_kill_switch_is_shared(replicas):
    await replicas[0].kill_switch(True)
    assert (await replicas[1].chat()).reason == "kill_switch"
    await replicas[1].kill_switch(False)
    assert (await replicas[0].chat()).reason == "unverified"


@pytest.mark.parametrize("fault", ["dies", "hangs"])
async def test_requests_are_answered_without_redis_and_it_recovers(replicas, redis, backend, fault):
    one, other = (Agent(replica, backend) for replica in replicas)
    await one.escalate(long_run())
    if fault == "dies":
        await redis.kill()
    else:
        redis.process.send_signal(signal.SIGSTOP)
    await other.escalate(long_run(task="While it is away."))
    assert DIGEST.encode() in other.prefix
    assert await one.ask(long_run(task="Also while it is away.")) == "tool_call"
    if fault == "dies":
        await redis.start()
    else:
        redis.process.send_signal(signal.SIGCONT)

    async def shares_a_hold():
        await one.ask(long_run(task="Afterwards."), "Done.")
        return await other.ask(long_run(7, task="Afterwards.")) == "held"

    await until(shares_a_hold)


async def test_an_engaged_kill_switch_outlasts_a_redis_that_lost_it(replicas, redis):
    await replicas[0].kill_switch(True)
    await redis.kill()
    assert (await replicas[0].chat()).reason == "kill_switch"
    await redis.start()

    async def both_obey():
        return {(await replica.chat()).reason for replica in replicas} == {"kill_switch"}

    await until(both_obey)


async def test_a_kill_switch_that_redis_missed_says_so(replicas, redis):
    await redis.kill()
    reply = await replicas[0].kill_switch(True)
    assert (reply.status, reply.json["engaged"]) == (503, True)
    assert "only in the workers of this gateway" in reply.json["warning"]
    assert [(await each.chat()).reason for each in replicas] == ["kill_switch", "unverified"]
    await redis.start()

    async def is_taken():
        return (await replicas[1].kill_switch(True)).json == {"engaged": True}

    await until(is_taken)
    assert (await replicas[1].chat()).reason == "kill_switch"


@pytest.mark.parametrize("turns", range(1, 5))
async def test_a_call_to_a_redis_that_hangs_can_be_cut_off_at_any_moment(redis, monkeypatch, turns):
    monkeypatch.setattr("vouchgate.state.redis._PATIENCE_SECONDS", 60)
    store = RedisStore(redis.url)
    await store.get(["a"], 60)
    redis.process.send_signal(signal.SIGSTOP)
    call = asyncio.create_task(store.get(["a"], 60))
    for _ in range(turns):
        await asyncio.sleep(0)
    call.cancel()
    await asyncio.wait([call], timeout=30)
    assert call.cancelled()
    await store.close()


async def test_the_store_swaps_deletes_and_expires(redis):
    store = RedisStore(redis.url)
    assert await store.swap("a", None, b"\x00one", 60) == b"\x00one"
    assert await store.swap("a", None, b"two", 60) == b"\x00one"
    assert await store.swap("b", None, b"brief", 0.001) == b"brief"
    await asyncio.sleep(0.01)
    assert await store.get(["a", "b"], 60) == [b"\x00one", None]
    assert await store.swap("a", b"\x00one", None, 60) is None
    assert await store.get(["a"], 60) == [None]
    await store.close()


@pytest.mark.parametrize("rest", [":port", "/0?colour=red", "/0?socket_timeout=soon", ":1@["])
def test_a_url_that_cannot_work_stops_start_up(rest):
    with pytest.raises(SetupError, match="not a valid Redis URL"):
        RedisStore(f"redis://127.0.0.1{rest}")
