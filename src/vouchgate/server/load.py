"""How much the gateway takes on: requests at once, and the size of each."""

import asyncio
from contextlib import suppress
from typing import Self

from aiohttp import web

from vouchgate.errors import RequestError
from vouchgate.offload import request_bytes

BODY_SECONDS = 60


class Load:
    """Counts the requests under way, each in a block `with load.one_more(most)`."""

    def __init__(self) -> None:
        self.under_way = 0
        self.is_draining = False
        self._drained = asyncio.Event()

    def one_more(self, most: int) -> Self:
        if self.is_draining:
            raise RequestError("The gateway is shutting down. Try again.", status=503)
        if self.under_way >= most:
            message = f"The gateway is at `server.max_concurrent` ({most}). Try again."
            raise RequestError(message, status=503)
        return self

    def __enter__(self) -> None:
        self.under_way += 1

    def __exit__(self, *exception: object) -> None:
        self.under_way -= 1
        if self.is_draining and not self.under_way:
            self._drained.set()

    async def drain(self, seconds: float) -> None:
        """Take no more requests, and wait that long for those under way."""
        self.is_draining = True
        if self.under_way:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drained.wait(), seconds)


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
