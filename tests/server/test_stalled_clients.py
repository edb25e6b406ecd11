"""A client that stalls is dropped. One that is only slow, or is kept waiting, is not."""

import asyncio
import json
import socket
import sys
from contextlib import contextmanager

import pytest

from tests.support.clock import lapse, skip
from tests.support.gateway import eventually
from tests.support.script import Say
from vouchgate.observe.ledger.reader import reading
from vouchgate.observe.ledger.rows import FILE_NAME
from vouchgate.server import listen

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs TCP_USER_TIMEOUT")


def long_stream(kibibytes):
    chunk = {"choices": [{"index": 0, "delta": {"content": "x" * 1024}}]}
    end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    frames = [json.dumps(chunk)] * kibibytes + [json.dumps(end), "[DONE]"]
    return "".join(f"data: {frame}\n\n" for frame in frames).encode()


def port_of(gateway):
    return int(gateway.url.rpartition(":")[2])


@contextmanager
def asking_for_a_stream(gateway, buffer_bytes=4096):
    """A socket with a small buffer, which nothing reads unless the test does."""
    messages = [{"role": "user", "content": "Hi"}]
    body = json.dumps({"model": "direct", "messages": messages, "stream": True})
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_bytes)
        client.connect(("127.0.0.1", port_of(gateway)))
        client.sendall(f"{head}\r\n\r\n{body}".encode())
        client.setblocking(False)
        yield client


@pytest.mark.parametrize("before", [b"", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"])
async def test_headers_that_never_end_lose_their_connection(start, before):
    reader, writer = await asyncio.open_connection("127.0.0.1", port_of(await start()))
    writer.write(before + b"POST /v1/messages HTTP/1.1\r\nHost: loc")
    await skip(listen.HEADERS_SECONDS + 1)
    async with asyncio.timeout(60):
        assert (await reader.read()).count(b"HTTP/1.1") == bool(before)
    writer.close()


@pytest.mark.slow
async def test_a_client_that_waits_for_a_slow_model_is_kept(start, backend, monkeypatch):
    monkeypatch.setattr(listen, "HEADERS_SECONDS", 30)
    monkeypatch.setattr(listen, "UNREAD_SECONDS", 0.3)  # on the kernel's clock
    backend.on(serve=Say("capable answer", delay=0.6, after=lapse(60)))
    assert (await (await start()).chat(model="direct")).text == "capable answer"


@on_linux
async def test_a_client_that_stops_reading_frees_all_that_it_held(
    start, backend, monkeypatch, tmp_path
):
    monkeypatch.setattr(listen, "UNREAD_SECONDS", 0.2)
    backend.on(serve=[Say(body=long_stream(8192), then="hang"), "capable answer"])
    one = {"max_concurrent": 1}
    gateway = await start(tmp_path, cloud=one, tables={"server": one})
    with asking_for_a_stream(gateway):
        await eventually(lambda: gateway.finished and backend.calls[0].cancelled)
        assert (await gateway.chat(model="direct")).text == "capable answer"
    await gateway.gate.ledger.flush()
    with reading(tmp_path / FILE_NAME) as ledger:
        assert sorted(row.outcome for row in ledger.rows()) == ["cancelled", "served"]


@on_linux
@pytest.mark.operations
async def test_a_client_that_reads_slowly_gets_its_whole_reply(start, backend, monkeypatch):
    """It takes three times the limit, with pauses that are long enough to start the clock."""
    monkeypatch.setattr(listen, "UNREAD_SECONDS", 4.5)
    backend.on(serve=Say(body=long_stream(8192)))
    loop, reply, pauses = asyncio.get_running_loop(), bytearray(), 0
    # On some kernels, the clock never restarts for a buffer that is smaller than one segment.
    with asking_for_a_stream(await start(), 2**16) as client:
        while not reply.endswith(b"\r\n0\r\n\r\n"):
            block = await loop.sock_recv(client, 2**16)
            assert block
            reply += block
            if pauses < min(30, len(reply) // 2**17):
                pauses += 1
                await asyncio.sleep(0.45)
    assert (reply.count(b"x" * 1024), b"[DONE]" in reply) == (8192, True)
