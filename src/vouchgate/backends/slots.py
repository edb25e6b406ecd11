"""A bound on the calls that one model has at once, with a short queue."""

import asyncio

from vouchgate.errors import BackendError, Fault


class Slots:
    def __init__(self, target: str, count: int, queue_seconds: float | None) -> None:
        self._target = target
        self._queue_seconds = queue_seconds or 0
        self._free = asyncio.Semaphore(count)

    async def take(self) -> None:
        """Raises `BackendError` if none comes free in time."""
        try:
            async with asyncio.timeout(self._queue_seconds):
                await self._free.acquire()
        except TimeoutError:
            message = f"targets.{self._target} is at its `max_concurrent`. Try again."
            raise BackendError(Fault.BUSY, message, headers={"retry-after": "1"}) from None

    def release(self) -> None:
        self._free.release()
