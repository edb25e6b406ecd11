"""The HTTP client, against servers that write their own bytes, on both event loops."""

import asyncio
import base64
import gzip
import socket
import ssl
import struct
import sys
from contextlib import AsyncExitStack, closing, suppress
from functools import wraps

import pytest
import trustme

from tests.support.clock import lapse, settle, skip
from vouchgate.backends.calls import Meter
from vouchgate.backends.connection_pool import ConnectionPool
from vouchgate.backends.http import Endpoint, Purpose
from vouchgate.backends.streams import whole_frames
from vouchgate.config import Client
from vouchgate.errors import BackendError, Fault
from vouchgate.server.listen import run
from vouchgate.wire import CHAT

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
HANG_UP, STALL = "hang up", "stall"
AUTHORITY = trustme.CA()


class Rig(AsyncExitStack):
    async def listen(self, handle, tls=None):
        async def connected(reader, writer):
            self.callback(writer.transport.abort)
            with suppress(OSError, EOFError), closing(writer):
                await handle(reader, writer)

        server = await asyncio.start_server(connected, "127.0.0.1", 0, ssl=tls)
        self.callback(server.close)
        return server.sockets[0].getsockname()[1]

    async def server(self, *script, tls=None):
        """It answers every request with `script`: bytes to write, and seconds to wait."""
        self.heads, self.connections, self.hung_up = [], 0, asyncio.Event()

        async def handle(reader, writer):
            self.connections += 1
            try:
                while True:
                    self.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
                    await reader.readexactly(2)
                    for step in script:
                        if step in (HANG_UP, STALL):
                            return step == STALL and await reader.read()
                        if isinstance(step, bytes):
                            writer.write(step)
                            await writer.drain()
                        else:
                            await (step() if callable(step) else asyncio.sleep(step))
            finally:
                self.hung_up.set()

        return await self.listen(handle, tls)

    async def proxy(self, port, answer=OK + b"\r\n", tls=None):
        """It opens each tunnel to `port`, whatever name it is asked for."""
        self.tunnels = []

        async def pipe(reader, writer):
            with suppress(OSError), closing(writer):
                while data := await reader.read(2**16):
                    writer.write(data)

        async def handle(reader, writer):
            self.tunnels.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(answer)
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            self.callback(far_writer.transport.abort)
            await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

        return await self.listen(handle, tls)

    def endpoint(self, place, most_bytes=2**26, **settings):
        url = f"http://127.0.0.1:{place}/v1" if isinstance(place, int) else place
        client = Client(format="openai_chat", base_url=url, **{"max_retries": 0} | settings)
        self.push_async_callback((pool := ConnectionPool()).aclose)
        return Endpoint("far", client, "a-secret-key", pool, most_bytes)


@pytest.fixture(params=[asyncio.run, run][: 1 if sys.platform == "win32" else 2])
def loop(request):
    return request.param


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def rig():
    return Rig()


def on_both_loops(test):
    @wraps(test)
    def wrapper(**arguments):
        async def main():
            async with arguments["rig"], asyncio.timeout(120):
                await test(**arguments)

        arguments["loop"](main())

    return wrapper


def tls_for(name, authority=AUTHORITY):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


async def opened(endpoint, passed={}, relayed=False):  # noqa: B006
    meter = Meter("serve", "far", "big", None, CHAT, b"{}", 0)
    return await endpoint.post(b"{}", Purpose.SERVE, passed, lambda: meter, relayed=relayed)


async def call(endpoint, **options):
    with closing(await opened(endpoint, **options)) as response:
        return await response.read()


async def failure(endpoint, **options):
    with pytest.raises(BackendError) as raised:
        await call(endpoint, **options)
    return raised.value


def setting(event):
    async def step():
        event.set()

    return step


def packed(body):
    return OK + b"Content-Encoding: GZIP\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def byte_by_byte(data):
    return [step for n in range(len(data)) for step in (data[n : n + 1], 0.001)]


WHOLE = {
    "a length": ([HELLO], 1),
    "chunks": ([CHUNKED + b"2\r\nhe\r\n", 0.01, b"3;x=y\r\nllo\r\n0\r\nA: b\r\n\r\n"], 1),
    "a byte at a time": (byte_by_byte(CHUNKED + b"5\r\nhello\r\n0\r\n\r\n"), 1),
    "an interim reply": ([b"HTTP/1.1 103 Hints\r\nServer: llama.cpp\r\n\r\n", 0.01, HELLO], 1),
    "an odd header": ([OK + b"X-Name: \xff\xfe\r\nContent-Length: 5\r\n\r\nhello"], 1),
    "gzip": ([packed(gzip.compress(b"hello"))], 1),
    "gzip in pieces": (byte_by_byte(packed(gzip.compress(b"hello"))), 1),
    "gzip in two members": ([packed(gzip.compress(b"he") + gzip.compress(b"llo"))], 1),
    "bare line feeds": ([b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello"], 1),
    "a padded chunk size": ([CHUNKED + b"5  \r\nhello\r\n0\r\n\r\n"], 1),
    "a folded header": ([OK + b"A: b\r\n c\x01\r\nContent-Length: 5\r\n\r\nhello"], 1),
    "no length": ([b"HTTP/1.0 200 OK\r\n\r\nhel", 0.01, b"lo", HANG_UP], 2),
    "connection: close": ([OK + b"Connection: close\r\nContent-Length: 5\r\n\r\nhello"], 2),
    "llama.cpp": ([OK + b"Server: llama.cpp\r\nContent-Length: 5\r\n\r\nhello"], 2),
    "a second reply": ([HELLO + OK + b"Content-Length: 6\r\n\r\nforged"], 2),
    "half a second reply": ([HELLO + b"HTT"], 2),
    "more than its length": ([HELLO + b" and more"], 2),
}


@pytest.mark.parametrize(("script", "connections"), WHOLE.values(), ids=WHOLE)
@on_both_loops
@pytest.mark.slow
async def test_a_body_arrives_whole_and_only_a_clean_connection_is_reused(
    loop, rig, script, connections
):
    endpoint = rig.endpoint(await rig.server(*script))
    assert [await call(endpoint), await call(endpoint)] == [b"hello", b"hello"]
    assert rig.connections == connections


BROKEN = {
    "no reply": ([HANG_UP], Fault.DROPPED, "closed the connection"),
    "half a head": ([OK + b"Content-", HANG_UP], Fault.DROPPED, "closed the connection"),
    "no HTTP": ([b"SSH-2.0-OpenSSH\r\n"], Fault.DROPPED, "not valid HTTP"),
    "two lengths": ([OK + b"Content-Length: 1\r\n" + HELLO[len(OK) :]], Fault.DROPPED, "HTTP"),
    "an upgrade": (
        [b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n"],
        Fault.DROPPED,
        "not valid HTTP",
    ),
    "endless headers": ([OK + b"A: " + b"b" * 2**20], Fault.DROPPED, "too long"),
    "endless trailers": ([CHUNKED + b"0\r\n" + b"A: b\r\n" * 2**17], Fault.CUT_OFF, "mid-reply"),
    "a short body": ([HELLO[:-1], HANG_UP], Fault.CUT_OFF, "mid-reply"),
    "no last chunk": ([CHUNKED + b"5\r\nhello\r\n", HANG_UP], Fault.CUT_OFF, "mid-reply"),
    "a bad chunk": ([CHUNKED + b"5\r\nhello\r\nzz\r\n"], Fault.CUT_OFF, "mid-reply"),
    "bad gzip": ([packed(b"hello")], Fault.MALFORMED, "gzip"),
    "another coding": ([packed(b"hello").replace(b"GZIP", b"br")], Fault.MALFORMED, "gzip"),
    "a gzip bomb": ([packed(gzip.compress(bytes(2**22)))], Fault.TOO_LARGE, "max_reply_bytes"),
    "a redirect": (
        [b"HTTP/1.1 307 Go\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n"],
        Fault.MALFORMED,
        "redirects",
    ),
}


@pytest.mark.parametrize(("script", "fault", "words"), BROKEN.values(), ids=BROKEN)
@on_both_loops
async def test_a_broken_reply_is_an_error_that_names_its_cause(loop, rig, script, fault, words):
    error = await failure(rig.endpoint(await rig.server(*script), 2**20, max_retries=2))
    assert (error.fault, words in str(error), len(rig.heads)) == (fault, True, 1)


@on_both_loops
async def test_a_long_gzip_body_arrives_whole(loop, rig):
    body = b"".join(b"%d," % n for n in range(200_000))
    assert await call(rig.endpoint(await rig.server(packed(gzip.compress(body, 1))))) == body


@pytest.mark.parametrize("later", [HANG_UP, b"HTTP/1.1 408 Late\r\nContent-Length: 0\r\n\r\n"])
@on_both_loops
async def test_a_connection_that_was_dropped_while_idle_is_not_used(loop, rig, later):
    idle = asyncio.Event()
    endpoint = rig.endpoint(await rig.server(HELLO, idle.wait, later))
    assert await call(endpoint) == b"hello"
    idle.set()
    await rig.hung_up.wait()
    await settle()
    assert (await call(endpoint), rig.connections) == (b"hello", 2)


async def tries(endpoint, body=b"{}"):
    """Each try's outcome, and whether it is charged."""
    meters = []

    def new_meter():
        meters.append(Meter("serve", "far", "big", None, CHAT, b"word " * 9, 0))
        return meters[-1]

    with suppress(BackendError):
        response = await endpoint.post(body, Purpose.SERVE, {}, new_meter)
        with closing(response):
            await response.read()
    return [(meter.outcome, meter.read(0).input_tokens > 0) for meter in meters]


async def hang_up(writer):
    writer.close()


async def reset(writer):
    linger = struct.pack("ii", 1, 0)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.transport.abort()


async def say_goodbye(writer):
    writer.write(b"HTTP/1.1 408 Late\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")


async def begin_a_reply(writer):
    writer.write(OK)


async def work_and_reset(writer):
    await skip(90)
    await reset(writer)


async def with_six_idle(rig, end, *, recovers=True, **settings):
    """An endpoint whose server will `end` each of them when it is next used."""
    all_open = asyncio.Barrier(6)

    async def handle(reader, writer):
        await reader.readuntil(b"{}")
        if not is_warm:
            await all_open.wait()
        if recovers or not is_warm:
            writer.write(HELLO)
            await reader.readuntil(b"{}")
        await end(writer)

    is_warm, endpoint = False, rig.endpoint(await rig.listen(handle), **settings)
    await asyncio.gather(*(call(endpoint) for _ in range(6)))
    is_warm = True
    return endpoint


UNREAD, DROPPED, ANSWERED = ("connection", False), ("dropped", True), ("ok", True)


@pytest.mark.parametrize(
    ("end", "first"), [(hang_up, DROPPED), (reset, UNREAD), (say_goodbye, UNREAD)]
)
@on_both_loops
async def test_stale_connections_cost_one_try_and_no_retry(loop, rig, end, first):
    assert await tries(await with_six_idle(rig, end)) == [first, ANSWERED]


@on_both_loops
async def test_a_probe_gets_past_stale_connections(loop, rig):
    endpoint = await with_six_idle(rig, reset)
    assert await endpoint.probe(endpoint.url("/count"), 60, b"{}") == b"hello"


@on_both_loops
async def test_a_call_that_a_new_connection_drops_too_is_not_sent_again(loop, rig):
    endpoint = await with_six_idle(rig, hang_up, recovers=False, max_retries=2)
    assert await tries(endpoint) == [DROPPED, DROPPED]


@pytest.mark.parametrize("end", [begin_a_reply, work_and_reset])
async def test_a_server_that_had_begun_work_is_not_taken_for_stale(rig, end):
    async with rig:
        assert await tries(await with_six_idle(rig, end, max_retries=2)) == [DROPPED]


@pytest.mark.parametrize(("read", "expected"), [(1, UNREAD), (2**24, DROPPED)])
@on_both_loops
async def test_only_a_request_that_was_all_sent_is_charged(loop, rig, read, expected):
    async def handle(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(read)
        await reset(writer)

    assert await tries(rig.endpoint(await rig.listen(handle)), bytes(2**24)) == [expected]


BUSY = b"HTTP/1.1 429 Slow\r\nRetry-After: 30\r\n"
UNREADABLE = {
    "cut": [BUSY + b"Content-Length: 99\r\n\r\nBad key a-secret", HANG_UP],
    "stalled": [BUSY + b"Content-Length: 99\r\n\r\n", STALL],
    "a bad chunk": [BUSY + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n"],
    "bad gzip": [packed(b"hello").replace(OK, BUSY)],
    "too large": [BUSY + b"Content-Length: 999\r\n\r\n" + bytes(999)],
}


@pytest.mark.parametrize("script", UNREADABLE.values(), ids=UNREADABLE)
@on_both_loops
async def test_an_error_with_an_unreadable_body_keeps_its_head(loop, rig, script, monkeypatch):
    monkeypatch.setattr("vouchgate.backends.http._ERROR_BODY_SECONDS", 0.01)
    error = await failure(rig.endpoint(await rig.server(*script), 100, max_retries=2))
    assert (error.fault, error.status, len(rig.heads)) == (Fault.RATE_LIMITED, 429, 1)
    assert (error.headers, "secret" in str(error)) == ({"retry-after": "30"}, False)


@on_both_loops
async def test_an_idle_connection_is_closed(loop, rig, monkeypatch):
    monkeypatch.setattr("vouchgate.backends.connection_pool._IDLE_SECONDS", 0.01)
    await call(rig.endpoint(await rig.server(HELLO)))
    assert await rig.hung_up.wait()


@pytest.mark.parametrize("script", [[], [CHUNKED + b"1\r\na\r\n"]], ids=["head", "body"])
@on_both_loops
async def test_a_cancelled_call_hangs_up(loop, rig, script):
    stalled = asyncio.Event()
    port = await rig.server(*script, setting(stalled), STALL)
    calling = asyncio.create_task(call(rig.endpoint(port)))
    await stalled.wait()
    await settle()
    calling.cancel()
    assert await rig.hung_up.wait()


@pytest.mark.parametrize("relayed", [False, True])
@pytest.mark.parametrize("script", [[], [CHUNKED + b"1\r\na\r\n"]], ids=["head", "body"])
@on_both_loops
async def test_silence_times_out(loop, rig, script, relayed, monkeypatch):
    take = ConnectionPool.take  # the short limit is for the reply, and not for connecting
    monkeypatch.setattr(ConnectionPool, "take", lambda pool, address, _: take(pool, address, 60))
    endpoint = rig.endpoint(await rig.server(*script, STALL), timeout_ms=20)
    assert (await failure(endpoint, relayed=relayed)).fault is Fault.TIMEOUT


async def test_only_a_relayed_stream_may_outlast_the_timeout(rig):
    """On asyncio's loop alone: uvloop's clock cannot be skipped."""
    trickle = [CHUNKED, *[b"1\r\na\r\n", lapse(5).wait] * 20, b"0\r\n\r\n"]
    async with rig:
        endpoint = rig.endpoint(await rig.server(*trickle), timeout_ms=60_000)
        relayed, whole = await call(endpoint, relayed=True), await failure(endpoint)
    assert (whole.fault, relayed) == (Fault.TIMEOUT, b"a" * 20)


@on_both_loops
async def test_a_slow_reader_holds_the_server_back_and_is_not_timed_out(loop, rig):
    size, sent = 2**25, asyncio.Event()
    port = await rig.server(OK + b"Content-Length: %d\r\n\r\n" % size, bytes(size), setting(sent))
    with closing(await opened(rig.endpoint(port, timeout_ms=30_000), relayed=True)) as response:
        await settle(2000)
        await skip(40)
        assert not sent.is_set()
        assert len(await response.read()) == size


@on_both_loops
async def test_the_request_line_is_quoted_and_no_header_can_add_another(loop, rig):
    port = await rig.server(HELLO)
    endpoint = rig.endpoint(f"http://localhost:{port}/mod\xe8le/v1?api-version=1#top")
    await call(endpoint)
    start = "POST /mod%C3%A8le/v1/chat/completions?api-version=1 HTTP/1.1\r\n"
    assert rig.heads[0].startswith(f"{start}host: localhost:{port}\r\n")
    for value in ("a\r\nb: c", "a\nb", "a\rb"):
        with pytest.raises(ValueError, match="line break"):
            await call(endpoint, passed={"traceparent": value})
    assert len(rig.heads) == 1


@on_both_loops
async def test_https_works_and_is_reused(loop, rig):
    port = await rig.server(HELLO, tls=tls_for("localhost"))
    endpoint = rig.endpoint(f"https://localhost:{port}/v1")
    assert (await call(endpoint), await call(endpoint), rig.connections) == (b"hello", b"hello", 1)


@pytest.mark.parametrize("tunnel", [False, True])
@pytest.mark.parametrize("wrong", ["name", "authority"])
@on_both_loops
async def test_a_wrong_certificate_gets_no_request(loop, rig, wrong, tunnel, monkeypatch):
    name = "model.test" if tunnel else "localhost"
    tls = tls_for("other.test") if wrong == "name" else tls_for(name, trustme.CA())
    port = await rig.server(HELLO, tls=tls)
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{await rig.proxy(port)}")
    error = await failure(rig.endpoint(f"https://{name}:{port}/v1"))
    assert (error.fault, "certificate" in str(error), rig.heads) == (Fault.CONNECTION, True, [])


@pytest.mark.parametrize(
    ("variable", "name", "words"),
    [
        ("SSL_CERT_FILE", "missing", "cannot be read (No such file"),
        ("SSL_CERT_FILE", "empty", "is not a file of PEM certificates"),
        ("SSL_CERT_FILE", "", "cannot be read"),
        ("SSL_CERT_DIR", "missing", "cannot be read"),
        ("SSL_CERT_DIR", "ca.pem", "cannot be read"),
        ("SSL_CERT_DIR", "", "holds no certificate under the name"),
    ],
)
async def test_unusable_authorities_are_named(rig, monkeypatch, tmp_path, variable, name, words):
    (tmp_path / "empty").touch()
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv(variable, str(tmp_path / name))
    async with rig:
        port = await rig.server(HELLO, tls=tls_for("localhost"))
        endpoint = rig.endpoint(f"https://localhost:{port}/v1")
        assert f"{variable} names {tmp_path / name}, which {words}" in str(await failure(endpoint))
        AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert await call(endpoint) == b"hello"


LOGIN = f"proxy-authorization: Basic {base64.b64encode(b'me:p@ss').decode()}\r\n"


@pytest.mark.parametrize("scheme", ["http://", "https://", ""])
@on_both_loops
async def test_https_goes_through_a_tunnel_that_sees_no_key(loop, rig, scheme, monkeypatch):
    port = await rig.server(HELLO, tls=tls_for("model.test"))
    proxy = await rig.proxy(port, tls=tls_for("localhost") if scheme == "https://" else None)
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}me:p%40ss@localhost:{proxy}")
    endpoint = rig.endpoint("https://model.test/v1")
    assert [await call(endpoint), await call(endpoint)] == [b"hello", b"hello"]
    assert rig.tunnels == [
        f"CONNECT model.test:443 HTTP/1.1\r\nhost: model.test:443\r\n{LOGIN}\r\n"
    ]
    assert rig.heads[0].startswith("POST /v1/chat/completions HTTP/1.1\r\nhost: model.test\r\n")
    assert LOGIN not in rig.heads[0]


@on_both_loops
async def test_http_is_relayed_by_its_proxy(loop, rig, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://me:p%40ss@127.0.0.1:{await rig.server(HELLO)}")
    assert await call(rig.endpoint("http://model.test:81/v1")) == b"hello"
    line = "POST http://model.test:81/v1/chat/completions HTTP/1.1\r\n"
    assert rig.heads[0].startswith(f"{line}host: model.test:81\r\n{LOGIN}")


@pytest.mark.parametrize(
    "proxy", [None, "socks5://me:p%40ss@127.0.0.1:1", "http://me:p%40ss@[:x", "http://a..b"]
)
@on_both_loops
async def test_a_proxy_that_will_not_do_is_named_without_its_password(
    loop, rig, proxy, monkeypatch
):
    refusal = b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"
    port = await rig.proxy(await rig.server(), refusal)
    monkeypatch.setenv("HTTPS_PROXY", proxy or f"http://me:p%40ss@127.0.0.1:{port}")
    error = await failure(rig.endpoint("https://model.test/v1"))
    cause = "HTTPS_PROXY is no http or https URL" if proxy else "the proxy answered HTTP 407"
    assert str(error) == f"Cannot reach llm_clients.far at model.test: {cause}."


@pytest.mark.parametrize("tunnel", [False, True])
@on_both_loops
async def test_a_slow_reader_gets_all_of_an_https_reply_whose_server_has_left(
    loop, rig, tunnel, monkeypatch
):
    name, size = "model.test" if tunnel else "localhost", 400_000
    reply = OK + b"Content-Length: %d\r\n\r\n" % size + bytes(size)
    port = await rig.server(reply, HANG_UP, tls=tls_for(name))
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{await rig.proxy(port)}")
    with closing(await opened(rig.endpoint(f"https://{name}:{port}/v1"))) as response:
        await settle(2000)
        assert len(await response.read()) == size


@on_both_loops
async def test_a_call_that_is_cancelled_in_its_handshake_hangs_up_quietly(loop, rig, caplog):
    port = await rig.server()  # it speaks no TLS, and waits for a request
    calling = asyncio.create_task(call(rig.endpoint(f"https://localhost:{port}/v1")))
    while not rig.connections:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await settle()
    calling.cancel()
    await rig.hung_up.wait()
    assert not caplog.records


@on_both_loops
async def test_a_connection_is_reused_after_a_call_without_a_body(loop, rig):
    async def answer(reader, writer):
        peers.append(writer)
        while await reader.readuntil(b"\r\n\r\n"):
            writer.write(HELLO)

    peers, endpoint = [], rig.endpoint(await rig.listen(answer))
    assert [await endpoint.probe(endpoint.url("/models"), 60) for _ in "ab"] == [b"hello"] * 2
    assert len(peers) == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
@on_both_loops
async def test_streams_that_rest_arrive_whole_in_batches(loop, rig, scheme, monkeypatch):
    monkeypatch.setattr("vouchgate.backends.pace._SECONDS_PER_STREAM", 0.1)
    monkeypatch.setattr("vouchgate.backends.pace._LONGEST_REST_SECONDS", 0.1)
    # Time is counted in turns of the loop: ten between frames, and a thousand for a rest.
    sleep = asyncio.sleep
    monkeypatch.setattr("vouchgate.backends.streams.monotonic", lambda: 0)
    monkeypatch.setattr(asyncio, "sleep", lambda s: settle(round(s * 10_000)) if s else sleep(0))
    frames = [b'data: {"n": %d}\n\n' % n for n in range(50)] + [b"data: [DONE]\n\n"]
    script = [step for f in frames for step in (b"%x\r\n%s\r\n" % (len(f), f), 0.001)]
    tls = tls_for("localhost") if scheme == "https" else None
    both_asked = asyncio.Barrier(2)  # or one may end while a thread looks up the other's host
    port = await rig.server(both_asked.wait, CHUNKED, *script, b"0\r\n\r\n", tls=tls)
    endpoint = rig.endpoint(f"{scheme}://localhost:{port}/v1")

    async def blocks():
        with closing(await opened(endpoint, relayed=True)) as response:
            return [block async for block in whole_frames(response, CHAT)]

    for _ in range(2):
        streams = await asyncio.gather(blocks(), blocks())
        assert list(map(b"".join, streams)) == [b"".join(frames)] * 2
        assert min(map(len, streams)) < len(frames) / 2
    assert rig.connections == 2
