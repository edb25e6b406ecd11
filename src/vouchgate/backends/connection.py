"""One HTTP/1.1 connection to a model server, with one call at a time. llhttp does the parsing.

A library's client does more work for each call and for every chunk of a stream: docs/figures.md has
the comparison. Here a chunk is one `list.append`.
"""

import asyncio
import ssl
from collections.abc import Mapping
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

_MOST_UNREAD_BYTES = 2**18
_MOST_BYTES_WITHOUT_BODY = 2**17  # on end: headers or trailers
_LATE = "timed out"
_CROSSING_SECONDS = 2  # longer than a server's goodbye takes to cross a request on its way


class Connection(asyncio.Protocol):
    """Its waits raise `OSError`, of which `TimeoutError` is one."""

    _transport: asyncio.Transport
    _socket: asyncio.Transport  # under any TLS

    def __init__(self) -> None:
        self.status = 0  # until the reply's head has arrived
        self.headers: dict[str, str] = {}
        self._loop = asyncio.get_running_loop()
        self._chunks: list[bytes] = []
        self.on_body = self._chunks.append
        self._parser = self._new_parser()
        self._is_under_way = self._keeps_alive = self._is_paused = False
        self._unread_bytes = self._bytes_without_body = 0
        self._failure: str | None = None  # why it is closed
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._silence_seconds: float | None = None
        self._waiting_since = self._called_at = 0.0
        self._was_idle = self._is_unsent = self._has_heard = self._was_reset = False

    @property
    def is_reusable(self) -> bool:
        if self._failure or self._is_under_way or self._chunks or not self._keeps_alive:
            return False
        # A server may answer before it has read all of the request.
        return not self._transport.is_closing() and not self._transport.get_write_buffer_size()

    @property
    def was_stale(self) -> bool:
        """Of a failed call: does it look as if the server had given up this idle connection?"""
        is_prompt = self._loop.time() - self._called_at < _CROSSING_SECONDS
        is_goodbye = self.status == 408 and self.headers.get("connection", "").lower() == "close"
        return self._was_idle and is_prompt and (is_goodbye or not self._has_heard)

    @property
    def may_have_delivered(self) -> bool:
        """Of a call that got no reply: can the server have read all of its request?"""
        return not self._is_unsent and not (self._was_reset and self.was_stale)

    async def secure(self, tls: ssl.SSLContext, name: str) -> None:
        """Go on inside TLS, with the server itself or through the tunnel that a call has opened."""
        self._parser, self._is_under_way, self.status = self._new_parser(), False, 0
        if self._failure or self._chunks:
            raise ConnectionError(self._failure or "the proxy sent more than its answer")
        transport = await self._loop.start_tls(self._transport, self, tls, server_hostname=name)
        self._transport = transport or self._transport

    async def call(self, line: str, headers: Mapping[str, str], body: bytes = b"") -> None:
        """Send a request, and wait for the head of its reply."""
        head = "\r\n".join([f"{line} HTTP/1.1", *map(": ".join, headers.items()), "\r\n"])
        if not head.count("\r") == head.count("\n") == len(headers) + 2:
            raise ValueError("A header holds a line break.")
        self._was_idle, self._called_at, self._has_heard = self.status > 0, self._loop.time(), False
        self.status, self._is_under_way, self._bytes_without_body = 0, True, 0
        self._is_unsent = self._transport.is_closing()
        if not self._is_unsent:
            self._transport.writelines(filter(None, (head.encode(), body)))
        while not self.status:
            await self._news()

    async def next_chunk(self) -> bytes:
        """All of the body that has arrived since the last time. Empty at its end."""
        self._resume()
        while not self._chunks and self._is_under_way:
            await self._news()
        chunk = b"".join(self._chunks)
        self._chunks.clear()
        self._unread_bytes = 0
        self._resume()
        return chunk

    async def rest(self, seconds: float) -> None:
        """Let what arrives meanwhile gather in the kernel, where it wakes nothing."""
        if not self._chunks and self._pause():
            await asyncio.sleep(seconds)

    def expire(self, seconds: float, *, of_silence: bool = False) -> None:
        """Fail after so long, or once a single wait has lasted so long."""
        if self._timer:
            self._timer.cancel()
        self._silence_seconds = seconds if of_silence else None
        self._timer = self._loop.call_later(seconds, self._on_timer)

    def close(self, failure: str = "the connection was closed") -> None:
        """At once, which is how a server learns to stop."""
        if not self._failure:
            self._failure = failure
            self._transport.abort()
        if self._timer:
            self._timer.cancel()
        self._wake()

    def _new_parser(self) -> HttpResponseParser:
        parser = HttpResponseParser(self)
        # Small servers are sloppy in these ways, and none of them moves the end of a reply.
        parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        return parser

    def _pause(self) -> bool:
        """Until the next `next_chunk`. False if no more is to come."""
        if self._failure or not self._is_under_way:
            return False
        # A TLS layer that is paused drops what it holds when the server hangs up.
        self._socket.pause_reading()
        self._is_paused = True
        return True

    def _resume(self) -> None:
        if self._is_paused and not self._failure:
            self._is_paused = False
            self._socket.resume_reading()

    def _news(self) -> asyncio.Future[None]:
        if self._failure:
            raise TimeoutError if self._failure == _LATE else ConnectionError(self._failure)
        self._waiting_since, self._waiter = self._loop.time(), self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
        self._waiter = None

    def _on_timer(self) -> None:
        """Looking now and then costs less than setting a timer for every chunk."""
        waited = self._loop.time() - self._waiting_since if self._waiter else 0
        if self._silence_seconds and waited < self._silence_seconds:
            self._timer = self._loop.call_later(self._silence_seconds - waited, self._on_timer)
        else:
            self.close(_LATE)

    # Called by the event loop.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = self._socket = cast(asyncio.Transport, transport)

    def pause_writing(self) -> None:
        """A TLS layer takes all at once, so there a request counts as sent."""
        self._is_unsent = True

    def resume_writing(self) -> None:
        self._is_unsent = self._transport.is_closing()

    def data_received(self, data: bytes) -> None:
        chunks_before, self._has_heard = len(self._chunks), True
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self.close("the reply is not valid HTTP")
        if len(self._chunks) > chunks_before:
            self._unread_bytes, self._bytes_without_body = self._unread_bytes + len(data), 0
            if self._unread_bytes > _MOST_UNREAD_BYTES:
                self._pause()
        else:
            self._bytes_without_body += len(data)
            if self._bytes_without_body > _MOST_BYTES_WITHOUT_BODY:
                self.close("the reply's headers are too long")
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        self._was_reset = isinstance(error, ConnectionError)
        has_length = "content-length" in self.headers or "transfer-encoding" in self.headers
        if self.status and not (has_length or error or self._failure):
            self._is_under_way = False  # such a body ends with its connection
        self.close("the server closed the connection")
        self._parser = HttpResponseParser(None)  # the old one would keep this object in memory

    # Called by the parser.

    def on_message_begin(self) -> None:
        if not self._is_under_way:
            raise ConnectionError("a reply to no request")
        self.headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # or it is a trailer
            self.headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # after a 1xx, another head follows
            self.status = status

    def on_message_complete(self) -> None:
        if self.status:
            self._is_under_way, self._keeps_alive = False, self._parser.should_keep_alive()
