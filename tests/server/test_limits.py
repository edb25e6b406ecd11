import asyncio
import gzip
import json
import sys
import threading

import pytest
from aiohttp.compression_utils import ZSTDDecompressor

from tests.support.agent import COMPACTED, DIGEST, Agent, long_run
from tests.support.gateway import eventually
from tests.support.script import Say, error
from vouchgate import offload
from vouchgate.handoff import rewrite
from vouchgate.server import load
from vouchgate.wire import CHAT
from vouchgate.wire.documents import MOST_NESTING

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHAT_PATH = "/v1/chat/completions"
PACKERS = {"identity": bytes, "gzip": gzip.compress, "zstd": zstd.compress}


def limited(**keys):
    return {"tables": {"server": keys}}


def nested(levels):
    """A request whose `tools` are that deep."""
    lists = levels - 5
    tool = '{"type":"function","function":{"name":"f","parameters":{"type":"object","default":%s}}}'
    tool %= "[" * lists + "0" + "]" * lists
    return '{"model":"gw","messages":[{"role":"user","content":"Hi"}],"tools":[%s]}' % tool  # noqa: UP031


async def test_nesting_has_a_limit(gateway):
    assert (await gateway.send("POST", CHAT_PATH, data=nested(MOST_NESTING))).status == 200
    for levels in (MOST_NESTING + 1, 100_000):
        result = await gateway.send("POST", CHAT_PATH, data=nested(levels))
        assert (result.status, b"more than 128 levels" in result.raw) == (400, True)


@pytest.mark.parametrize("encoding", ["identity", "gzip", "zstd"])
async def test_the_body_limit_is_exact_and_counts_after_decompression(start, encoding):
    gateway = await start(**limited(max_body_bytes=1000))
    body = json.dumps({"model": "gw", "messages": [{"role": "user", "content": "Hi"}]}).encode()
    for size, status in ((1000, 200), (1001, 413)):
        data, headers = PACKERS[encoding](body.ljust(size)), {"content-encoding": encoding}
        assert (await gateway.send("POST", CHAT_PATH, data=data, headers=headers)).status == status


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("POST", CHAT_PATH, 413), ("POST", "/nowhere", 404), ("GET", "/health", 200)],
)
async def test_the_unread_rest_of_a_body_is_not_unpacked(start, monkeypatch, method, path, status):
    sizes, unpack = [], ZSTDDecompressor.decompress_sync

    def counted(*arguments, **options):
        sizes.append(len(block := unpack(*arguments, **options)))
        return block

    monkeypatch.setattr(ZSTDDecompressor, "decompress_sync", counted)
    gateway = await start(**limited(max_body_bytes=1000))
    data, headers = zstd.compress(bytes(2**22)) * 64, {"content-encoding": "zstd"}
    assert (await gateway.send(method, path, data=data, headers=headers)).status == status
    assert (await gateway.chat()).status == 200
    assert 0 < sum(sizes) < 2**22


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
async def test_a_body_that_is_not_packed_as_it_says_is_refused(gateway, encoding):
    headers = {"content-encoding": encoding}
    result = await gateway.send("POST", "/v1/messages", data=b'{"model":"gw"}', headers=headers)
    assert (result.status, result.json["type"]) == (400, "error")
    assert "Content-Encoding" in result.json["error"]["message"]


@pytest.mark.parametrize(("length", "status"), [(10**12, b"413"), (10, b"408")])
async def test_a_body_that_never_comes_is_not_waited_for(gateway, monkeypatch, length, status):
    monkeypatch.setattr(load, "BODY_SECONDS", 0.05)
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.url.rpartition(":")[2])
    head = f"POST {CHAT_PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    writer.write(head.encode())
    assert status in await reader.readline()
    assert b"Connection: close" in await reader.readuntil(b"\r\n\r\n")
    writer.close()


async def test_requests_past_the_limit_are_refused_at_once(start, backend):
    done = asyncio.Event()
    backend.on(serve=Say("capable answer", after=done))
    gateway = await start(**limited(max_concurrent=2))
    under_way = asyncio.gather(*(gateway.chat(model="direct") for _ in range(2)))
    await eventually(lambda: len(backend.calls) == 2)
    refused = await gateway.chat(model="direct")
    assert (refused.status, refused.headers["retry-after"]) == (503, "1")
    assert b"server.max_concurrent" in refused.raw
    for path in ("/health", "/metrics"):
        assert (await gateway.send("GET", path)).status == 200
    assert (await gateway.kill_switch(True)).json == {"engaged": True}
    done.set()
    await under_way
    assert (await gateway.chat(model="direct")).status == 200


async def test_an_attempt_that_is_too_large_escalates(start, backend, stream):
    backend.on(attempt="x" * 6000)
    result = await (await start(**limited(max_reply_bytes=5000))).chat(stream=stream)
    assert (result.reason, result.text) == ("local_unavailable", "capable answer")


@pytest.mark.parametrize("reply", [Say("x" * 6000), error(400, "x" * 6000)], ids=["ok", "error"])
async def test_a_served_reply_that_is_too_large_is_an_error(start, backend, stream, reply):
    backend.on(serve=reply)
    gateway = await start(**limited(max_reply_bytes=5000))
    result = await gateway.chat(model="direct", stream=stream)
    assert b"server.max_reply_bytes" in result.raw
    assert b"[DONE]" not in result.raw


async def test_a_big_request_is_worked_on_away_from_the_event_loop(start, backend, monkeypatch):
    threads = {}

    def watch(owner, name):
        work = getattr(owner, name)

        def watched(*arguments):
            threads[name] = threading.current_thread()
            return work(*arguments)

        monkeypatch.setattr(owner, name, watched)

    watch(CHAT, "decode_request")
    watch(CHAT, "patch_request")
    watch(rewrite, "write_digest")
    monkeypatch.setattr(offload, "BIG_BYTES", 10_000)
    agent = Agent(await start(**COMPACTED), backend)
    await agent.escalate(long_run())
    assert DIGEST.encode() in agent.prefix
    assert len(threads) == 3
    assert threading.main_thread() not in threads.values()
    await agent.gateway.chat()
    assert threads["decode_request"] is threading.main_thread()
