"""Write one reply to a client, and keep its stream alive while the gate works."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import quote

from aiohttp import web

from vouchgate.backends.calls import total_cost
from vouchgate.errors import BackendError, RequestError
from vouchgate.gate.resuming import wishes_of
from vouchgate.trace.trace import Trace
from vouchgate.wire import responses
from vouchgate.wire.format import ClientStream, Format

_STREAM_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


def error_response(
    wire: Format, error: RequestError | BackendError, headers: dict[str, str] | None = None
) -> web.Response:
    status = error.status if isinstance(error, RequestError) else error.client_status
    headers = error.headers | (headers or {})
    body = wire.encode_error(error)
    return web.Response(status=status, body=body, headers=headers, content_type="application/json")


def _client_stream(trace: Trace) -> ClientStream:
    incoming = trace.incoming
    stamp = incoming.stamp(incoming.envelope.model)
    if wishes := wishes_of(trace):
        return responses.client_stream(stamp, wishes)
    return incoming.wire.client_stream(stamp)


def _cost_header(trace: Trace) -> dict[str, str]:
    if (cost := total_cost(trace.incoming.caller.calls())) is None:
        return {}
    return {"x-vouchgate-cost": f"{cost:.10f}".rstrip("0").rstrip(".")}


class Responder:
    def __init__(self, http: web.Request, trace: Trace) -> None:
        self._http = http
        self._trace = trace
        self._incoming = incoming = trace.incoming
        self._stream: web.StreamResponse | None = None
        self._loop = asyncio.get_running_loop()
        self._written_at = self._loop.time()
        self._keeper: asyncio.Task[None] | None = None
        if incoming.envelope.stream:
            self._events = _client_stream(trace)
            seconds = trace.config.server.keepalive_seconds
            self._keeper = asyncio.create_task(self._keep_alive(seconds))

    @property
    def _headers(self) -> dict[str, str]:
        """A stream that had to be opened early lacks what was not yet known."""
        trace = self._trace
        headers = {"x-vouchgate-id": self._incoming.id}
        if trace.reason is None:
            return headers
        headers["x-vouchgate-tier"] = trace.tier_for(trace.reason).value
        headers["x-vouchgate-reason"] = trace.reason.value
        if trace.model is not None:
            headers["x-model-router-selected-model"] = quote(trace.model, safe="/:@+,=()[] ")
        if trace.branch:
            headers["x-vouchgate-branch"] = trace.branch.value
        if trace.signals.readout is not None:
            headers["x-vouchgate-score"] = str(trace.signals.readout)
        return headers

    async def send(self, body: bytes | AsyncIterator[bytes]) -> web.StreamResponse:
        if not isinstance(body, bytes):
            async for block in body:
                await self._write(self._events.relay(block))
        elif self._incoming.envelope.stream:
            await self._write(self._events.relay(body))
        else:
            headers = self._headers | _cost_header(self._trace)
            return web.Response(body=body, headers=headers, content_type="application/json")
        assert self._stream is not None
        return self._stream

    async def fail(self, error: RequestError | BackendError) -> web.StreamResponse:
        if self._stream is None:
            return error_response(self._incoming.wire, error, self._headers)
        await self._write(self._events.fail(error))
        return self._stream

    def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
        self._keeper = None  # a cancelled task keeps its frames, which lead back here

    async def _write(self, block: bytes) -> None:
        self._written_at = self._loop.time()
        if self._stream is None:
            self._stream = web.StreamResponse(headers=self._headers | _STREAM_HEADERS)
            await self._stream.prepare(self._http)
        await self._stream.write(block)

    async def _keep_alive(self, seconds: float) -> None:
        with suppress(ConnectionError):
            while True:
                await asyncio.sleep(self._written_at + seconds - self._loop.time())
                if self._loop.time() >= self._written_at + seconds:
                    await self._write(self._events.keep_alive())
