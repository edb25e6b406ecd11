"""A gate on an event loop of its own, which outlasts any loop of the program's."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from vouchgate.errors import VouchgateError
from vouchgate.gate.gate import Gate

T = TypeVar("T")

_running: set["GateThread"] = set()


class GateThread:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._pid = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._starting: asyncio.Task[None] | None = None
        self._calls: set[asyncio.Task[Any]] = set()
        self._stop, self._hurry = asyncio.Event(), asyncio.Event()
        self._is_stopping = False
        self._closed: Future[None] = Future()
        self._closed.set_running_or_notify_cancel()  # so that no waiter can cancel it
        _running.add(self)
        threading.Thread(target=self._run, name="vouchgate", daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not (self._is_stopping or self._is_inherited)

    def submit(self, work: Callable[[Gate], Awaitable[T]]) -> Future[T]:
        """The work sees the caller's context variables. Cancelling the future cancels it."""
        return asyncio.run_coroutine_threadsafe(self._call(work), self._loop)

    def stop(self) -> Future[None]:
        """Cancel the calls under way, and close the gate once its background work has ended."""
        self._is_stopping = True
        if self._is_inherited:
            self._closed = Future()
            self._closed.set_result(None)
        self._signal(self._stop)
        return self._closed

    def cut_off(self) -> None:
        self._signal(self._hurry)

    @property
    def _is_inherited(self) -> bool:
        """A forked process has this object, but not its thread."""
        return self._pid != os.getpid()

    def _signal(self, event: asyncio.Event) -> None:
        if not self._is_inherited:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(event.set)

    async def _call(self, work: Callable[[Gate], Awaitable[T]]) -> T:
        task = asyncio.current_task()
        assert task
        self._calls.add(task)
        task.add_done_callback(self._forget)
        try:
            self._starting = self._starting or asyncio.create_task(self._gate.start())
            await asyncio.shield(self._starting)
            return await work(self._gate)
        except asyncio.CancelledError:
            if self._is_stopping:
                raise VouchgateError("The gateway was closed during this call.") from None
            raise

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._calls.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio logs a failure whose caller has just left

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._live())
        except BaseException as error:  # noqa: BLE001  # `close` raises it
            self._closed.set_exception(error)
        else:
            self._closed.set_result(None)
        _running.discard(self)

    async def _live(self) -> None:
        async def hurry() -> None:
            await self._hurry.wait()
            await self._gate.aftermath.finish(0)

        await self._stop.wait()
        tasks = [task for task in (*self._calls, self._starting) if task]
        for task in tasks:
            if not task.cancelling():  # a second time would cut its bookkeeping short
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        hurrying = asyncio.create_task(hurry())
        until = self._loop.time() + self._gate.runtime.config.server.drain_seconds
        await self._gate.aftermath.finish_shadows(until - self._loop.time())
        await self._gate.close(until - self._loop.time())
        hurrying.cancel()


def _close_all() -> None:
    with suppress(KeyboardInterrupt):
        for closed in [thread.stop() for thread in _running.copy()]:
            closed.exception()


# `atexit` is too late: by then the thread pools, which write the state, take no more work.
threading._register_atexit(_close_all)  # type: ignore[attr-defined]
