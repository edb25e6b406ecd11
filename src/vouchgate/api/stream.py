"""An answer's text, piece by piece."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Self

from vouchgate.api.answer import Answer
from vouchgate.api.asking import OnText
from vouchgate.errors import VouchgateError


class Stream:
    """Read it once, with `for` or `async for`, which sends the request. Leaving cancels it."""

    def __init__(self, send: Callable[[OnText], Future[Answer]]) -> None:
        self._send = send
        self._call: Future[Answer] | None = None

    @property
    def answer(self) -> Answer:
        """The whole of it, once the stream has been read to its end."""
        if not self._call or not self._call.done() or self._call.cancelled():
            raise VouchgateError("The stream has no `answer` until it has been read to its end.")
        return self._call.result()

    def __iter__(self) -> Iterator[str]:
        pieces: SimpleQueue[str | None] = SimpleQueue()
        call = self._begin(pieces.put)
        try:
            yield from iter(pieces.get, None)
            _raise_failure(call)
        finally:
            call.cancel()

    async def __aiter__(self) -> AsyncIterator[str]:
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def put(piece: str | None) -> None:
            with suppress(RuntimeError):  # the reader's loop has closed
                loop.call_soon_threadsafe(pieces.put_nowait, piece)

        call = self._begin(put)
        try:
            while (piece := await pieces.get()) is not None:
                yield piece
            _raise_failure(call)
        finally:
            call.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._call:
            self._call.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()

    def _begin(self, put: Callable[[str | None], None]) -> Future[Answer]:
        """None marks the end."""
        if self._call:
            raise VouchgateError("A stream can be read only once.")
        self._call = self._send(put)
        self._call.add_done_callback(lambda _: put(None))
        return self._call


def _raise_failure(call: Future[Answer]) -> None:
    if not call.cancelled():
        call.result()
