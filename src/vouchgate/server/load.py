"""How much the gateway takes on: requests at once, and the size of each."""

import asyncio
from contextlib import suppress
from typing import Any, Self

from aiohttp import web

from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.offload import request_bytes

BODY_SECONDS = 60


class Load:
    """Counts the requests under way, each in a block `with load.one_more(most)`."""

    def __init__(self) -> None:
        self._handlers: set[asyncio.Task[Any]] = set()
        self.is_draining = self._is_cutting_off = False
        self._drained = asyncio.Event()

    @property
    def under_way(self) -> int:
        return len(self._handlers)

    def one_more(self, most: int) -> Self:
        if self.is_draining:
            raise RequestError("The gateway is shutting down. Try again.", status=503)
        if self.under_way >= most:
            message = f"The gateway is at `server.max_concurrent` ({most}). Try again."
            raise RequestError(message, status=503)
        return self

    def __enter__(self) -> None:
        self._handlers.add(_handler())

    def __exit__(self, *exception: object) -> None:
        self._handlers.discard(_handler())
        if self.is_draining and not self.under_way:
            self._drained.set()

    async def drain(self, seconds: float) -> None:
        """Take no more requests, and wait that long for those under way."""
        self.is_draining = True
        if self.under_way:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), seconds)

    async def cut_off(self, seconds: float) -> None:
        """Cancel the requests under way, and give them so long to tell their clients."""
        self._is_cutting_off = True
        for handler in self._handlers:
            handler.cancel()
        await self.drain(seconds)

    def shutdown_error(self) -> BackendError | None:
        """What to tell a cancelled handler's client. None if more than `cut_off` cancelled it."""
        if not self._is_cutting_off or _handler().uncancel():
            return None
        message = "The gateway shut down before this reply was complete. Try again."
        wait = {"retry-after": "1"}
        return BackendError(
            Fault.UNAVAILABLE, message, status=503, code="shutting_down", headers=wait
        )


def _handler() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    assert task
    return task


async def read_body(http: web.Request, most: int) -> bytes:
    """Raises `RequestError`. The limit holds after decompression, and no more than that is kept."""
    size = 0
    chunks: list[bytes] = []
    try:
        # A body that has all arrived needs no timer.
        async with asyncio.timeout(None if http.content.is_eof() else BODY_SECONDS):
            while max(size, http.content_length or 0) <= most:
                if not (chunk := await http.content.readany()):
                    request_bytes.set(size)
                    return b"".join(chunks)
                chunks.append(chunk)
                size += len(chunk)
    except web.RequestPayloadError:
        raise RequestError("The request body does not match its Content-Encoding.") from None
    except TimeoutError:
        message = f"The request body did not arrive within {BODY_SECONDS} seconds."
        raise RequestError(message, status=408) from None
    raise RequestError(f"The request is larger than `server.max_body_bytes` ({most}).", status=413)
