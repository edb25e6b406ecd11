"""The HTTP client must read a server's bytes as h11 does, however they are split."""

import asyncio
import random
import re
from contextlib import suppress
from typing import NamedTuple

import h11

from vouchgate.backends.connection import Connection

_OK = b"HTTP/1.1 200 OK\r\n"
SEEDS = [
    _OK + b"Content-Type: application/json\r\nContent-Length: 5\r\n\r\nhello",
    _OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\na;x=y\r\n0123456789\r\n0\r\nA: b\r\n\r\n",
    _OK + b"Content-Encoding: gzip\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}",
    b"HTTP/1.1 103 Hints\r\nLink: a\r\n\r\n" + _OK + b"Content-Length: 0\r\n\r\n",
    b"HTTP/1.1 429 Slow\r\nRetry-After: 7\r\nContent-Length: 2\r\n\r\n{}",
    b"HTTP/1.1 204 Nothing\r\n\r\n",
    b"HTTP/1.0 200 OK\r\n\r\nuntil the end",
]
_PIECES = [
    *(b"\r\n", b"\n", b"\r", b" ", b"\t", b":", b",", b";", b"0", b"1", b"f", b"-", b"\0", b"\xff"),
    *(b"Content-Length: 3\r\n", b"Transfer-Encoding: chunked\r\n", b"Connection: close\r\n"),
    *(b"Transfer-Encoding: identity\r\n", b"Connection: keep-alive\r\n", b"0\r\n\r\n", _OK),
]
_INDENTED_FIRST_HEADER = re.compile(rb"HTTP/[^\n]*\n[ \t]")
_USED_HEADERS = ("content-type", "content-encoding", "retry-after")


class Reading(NamedTuple):
    status: int
    headers: dict
    body: bytes
    is_whole: bool
    is_reusable: bool


class _Socket(asyncio.Transport):
    """Takes anything, and stays open."""

    def _nothing(self, *arguments):
        return 0

    writelines = abort = is_closing = get_write_buffer_size = _nothing
    pause_reading = resume_reading = _nothing


def ours(pieces):
    async def read():
        connection, is_whole = Connection(), False
        connection.connection_made(_Socket())
        calling = asyncio.create_task(connection.call("POST /", {"host": "model"}))
        await asyncio.sleep(0)
        for piece in pieces:
            if not connection._failure:  # a closed socket delivers no more
                connection.data_received(piece)
        body = await connection.next_chunk() if connection._chunks else b""
        is_reusable = connection.is_reusable
        connection.connection_lost(None)
        with suppress(OSError):
            await calling
            is_whole = not await connection.next_chunk()
        return Reading(connection.status, connection.headers, body, is_whole, is_reusable)

    return asyncio.run(read())


def h11s(data):
    """None if h11 refuses the bytes for another reason than that they end too soon."""
    if _INDENTED_FIRST_HEADER.search(data):
        return None  # it would, once it had found the end of that head
    peer = h11.Connection(h11.CLIENT)
    peer.send(h11.Request(method="POST", target="/", headers=[("host", "model")]))
    peer.send(h11.EndOfMessage())
    peer.receive_data(data)
    status, headers, body, has_ended = 0, {}, b"", not data
    try:
        while not isinstance(event := peer.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                has_ended = True
                peer.receive_data(b"")
            elif isinstance(event, h11.Response):
                status = event.status_code
                headers = {n.decode(): v.decode("latin-1").strip() for n, v in event.headers}
            elif isinstance(event, h11.Data):
                body += event.data
    except h11.RemoteProtocolError:
        return Reading(status, headers, body, False, False) if has_ended else None
    is_clean = not has_ended and not peer.trailing_data[0].strip(b"\r\n")
    # Unlike h11, the client lets an HTTP/1.0 server ask for keep-alive.
    stays = peer.their_state is h11.DONE or peer.their_http_version < b"1.1"
    return Reading(status, headers, body, True, is_clean and stays)


def http_reply(data):
    """Either may refuse what the other reads. Neither may read another reply than the other."""
    step = 1 + len(data) % 7
    whole, split = ours([data]), ours([data[n : n + step] for n in range(0, len(data), step)])
    assert whole.is_whole == split.is_whole
    assert whole == split or not whole.is_whole
    assert whole.is_whole or not whole.is_reusable
    if whole.is_whole and (theirs := h11s(data)):
        assert (whole.status, whole.body, True) == (theirs.status, theirs.body, theirs.is_whole)
        assert theirs.is_reusable or not whole.is_reusable
        for name in _USED_HEADERS:
            assert whole.headers.get(name, "").split() == theirs.headers.get(name, "").split()


def damaged(data, chance: random.Random):
    """With a few pieces of HTTP put in, or some bytes taken out."""
    for _ in range(chance.randint(1, 3)):
        line_starts = [n + 1 for n, byte in enumerate(data) if byte == 10]
        start = chance.choice(chance.choice([line_starts, None]) or range(len(data) + 1))
        end = start + chance.choice([0, 0, 0, 1, 2, len(data)])
        data = data[:start] + chance.choice([b"", chance.choice(_PIECES)]) + data[end:]
    return data
