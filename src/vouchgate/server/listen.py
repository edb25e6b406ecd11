"""Run the endpoints on a socket."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiohttp import web

from vouchgate.errors import SetupError
from vouchgate.gate.router import Router
from vouchgate.server.app import create_app

T = TypeVar("T")

_SHUTDOWN_SECONDS = 5
_BACKLOG = 1024


@asynccontextmanager
async def listening(router: Router, host: str, port: int) -> AsyncIterator[str]:
    """Serve until the block ends, and then close the router. Gives the server's URL."""
    runner = web.AppRunner(
        create_app(router),
        handler_cancellation=True,  # a client that leaves cancels its upstream calls
        access_log=None,
        shutdown_timeout=_SHUTDOWN_SECONDS,
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=_BACKLOG).start()
        except OSError as error:
            fix = "Choose another with --host or --port."
            raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}. {fix}") from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
        await router.close()


async def until_stopped() -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # Windows: Ctrl-C cancels the task instead
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    await stopped.wait()


def run(main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)
