"""The gateway as operators run it: signals, restarts, workers and a cap on memory."""

import asyncio
import resource
import zlib

import psutil
import pytest

from tests.support.agent import COMPACTED, Agent, long_run
from tests.support.gateway import config_text, eventually
from tests.support.metrics import scrape
from tests.support.process import logged, serving
from tests.support.script import HANG, Say
from vouchgate.observe.ledger.reader import reading
from vouchgate.observe.ledger.rows import FILE_NAME

pytestmark = pytest.mark.operations

ALONE = {"connection": "close"}  # each request may then reach any worker
CHAT_PATH = "/v1/chat/completions"


@pytest.fixture
def serve(backend, tmp_path):
    def serve(*arguments, **options):
        config = tmp_path / "gate.toml"
        config.write_text(config_text(backend.url, **options))
        return serving("serve", "--config", config, "--data-dir", tmp_path, *arguments)

    return serve


def outcomes(data_dir):
    with reading(data_dir / FILE_NAME) as ledger:
        return [row.outcome for row in ledger.rows()]


@pytest.mark.parametrize("workers", [1, 2])
async def test_sigterm_finishes_open_streams_and_flushes_the_ledger(
    serve, backend, tmp_path, workers
):
    go_on = asyncio.Event()
    backend.on(serve=Say("capable answer", after=go_on))
    async with serve("--workers", workers) as gateway:
        streams = asyncio.gather(*(gateway.chat(f"Why {n}?", stream=True) for n in range(4)))
        await eventually(lambda: len(backend.asked("serve")) == 4)
        gateway.process.terminate()
        await logged(gateway, "open requests")
        go_on.set()
        assert [result.text for result in await streams] == ["capable answer"] * 4
        assert await gateway.process.wait() == 0
    assert outcomes(tmp_path) == ["served"] * 4


async def test_any_worker_explains_a_decision_at_once(serve):
    async def ask_and_explain(number):
        result = await gateway.chat(f"Why {number}?", ALONE)
        return (await gateway.send("GET", f"/v1/decisions/{result.id}", headers=ALONE)).status

    async with serve("--workers", 2) as gateway:
        await logged(gateway, "Listening")
        assert await asyncio.gather(*map(ask_and_explain, range(40))) == [200] * 40
        stats = (await gateway.send("GET", "/v1/stats")).json
    assert (stats["requests"], stats["dropped_rows"]) == (40, 0)


async def test_the_drain_has_an_end(serve, backend, tmp_path):
    backend.on(serve=HANG)
    async with serve(tables={"server": {"drain_seconds": 0.1}}) as gateway:
        stalled = asyncio.gather(gateway.chat(model="direct"), return_exceptions=True)
        await eventually(lambda: backend.calls)
        gateway.process.terminate()
        assert await gateway.process.wait() == 0
        await stalled
    assert outcomes(tmp_path) == ["cancelled"]


async def test_the_kill_switch_survives_a_restart(serve):
    async with serve() as gateway:
        await gateway.kill_switch(True)
    async with serve() as gateway:
        assert (await gateway.chat()).reason == "kill_switch"


async def test_workers_share_turns_the_kill_switch_and_their_counts(serve, backend):
    async with serve("--workers", 2, **COMPACTED) as gateway:
        await logged(gateway, "Listening")
        first, second = psutil.Process(gateway.process.pid).children()
        agent = Agent(gateway, backend, ALONE)

        second.suspend()
        await agent.escalate(long_run())
        prefix = agent.prefix
        second.resume()
        first.suspend()
        assert (await agent.ask(long_run(7)), agent.prefix) == ("held", prefix)
        await gateway.kill_switch(True, ALONE)
        assert (await scrape(gateway, ALONE)).total("requests_total") == 2

        second.kill()
        first.resume()
        assert (await gateway.chat(headers=ALONE)).reason == "kill_switch"
        await logged(gateway, "Listening")
        first.suspend()
        assert (await scrape(gateway, ALONE)).total("requests_total") == 3
        first.resume()

        gateway.process.kill()
        async with asyncio.timeout(60):
            await gateway.process.communicate()  # the pipe closes when its last worker has gone


def zeros_packed(mebibytes):
    packer = zlib.compressobj(wbits=31)
    block = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    again = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return block + again * (mebibytes - 1)


async def test_input_past_the_limits_is_refused_under_a_cap_on_memory(serve, backend):
    bomb, packed = zeros_packed(1024), {"content-encoding": "gzip"}
    backend.on(serve=[Say(body=bomb, headers=packed), "capable answer"])
    async with serve() as gateway:
        process = psutil.Process(gateway.process.pid)
        cap = process.memory_info().data + 400 * 2**20
        process.rlimit(resource.RLIMIT_DATA, (cap, cap))

        refused = await gateway.send("POST", CHAT_PATH, data=bomb, headers=packed)
        assert (refused.status, b"max_body_bytes" in refused.raw) == (413, True)
        deep = b'{"model":"gw","messages":' + b"[" * 500_000
        assert b"levels deep" in (await gateway.send("POST", CHAT_PATH, data=deep)).raw
        tiny = b'{"model":"gw","messages":[%s{}]}' % (b"{}," * 10_000_000)
        assert b"JSON values" in (await gateway.send("POST", CHAT_PATH, data=tiny)).raw
        assert b"max_reply_bytes" in (await gateway.chat(model="direct")).raw
        assert (await gateway.chat()).text == "capable answer"
