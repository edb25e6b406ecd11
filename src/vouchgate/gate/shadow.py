"""Work that runs after the client has been answered."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from vouchgate.gate.finished import Finished

log = logging.getLogger(__name__)

MOST_AT_ONCE = 4


class ShadowWork:
    """Past the cap a request is skipped, not queued: a queue would spoil its deadline."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def start(self, finished: Finished, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if len(self._running) >= MOST_AT_ONCE:
            decision_id = finished.incoming.id
            log.info("%s has no shadow decision: %d are under way", decision_id, MOST_AT_ONCE)
            return
        task = asyncio.create_task(work())
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        finished.begin_part()
        task.add_done_callback(lambda _: finished.end_part())

    async def close(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
