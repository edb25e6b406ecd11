"""Run the endpoints on a socket, and stop without cutting a reply."""

import asyncio
import ipaddress
import logging
import signal
import socket
import ssl
import sys
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, TypeVar

from aiohttp import web

from vouchgate.errors import SetupError
from vouchgate.gate.gate import Gate
from vouchgate.server.app import create_app
from vouchgate.server.load import Load
from vouchgate.server.reload import Reloader

log = logging.getLogger(__name__)
T = TypeVar("T")

HEADERS_SECONDS = 620  # also ends an idle connection, so it outlasts a proxy's ten minutes
UNREAD_SECONDS = 300
_LAST_WRITE_SECONDS = 1
_BACKLOG = 2048


def bind(host: str, port: int) -> socket.socket:
    try:
        # Of a name's addresses, IPv4 sorts first.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return socket.create_server(address, family=family, backlog=_BACKLOG)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        fix = "Choose another with --host or --port."
        raise SetupError(f"Cannot listen on {host}:{port}: {cause}. {fix}") from None


def is_loopback(bound: socket.socket) -> bool:
    return ipaddress.ip_address(bound.getsockname()[0]).is_loopback


def url_of(bound: socket.socket, tls: ssl.SSLContext | None = None) -> str:
    host, port, *_ = bound.getsockname()
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def listening(gate: Gate, host: str, port: int) -> AbstractAsyncContextManager[str]:
    return serving(gate, bind(host, port), Reloader(gate, None))


@asynccontextmanager
async def serving(
    gate: Gate, bound: socket.socket, reloader: Reloader, tls: ssl.SSLContext | None = None
) -> AsyncIterator[str]:
    """Serve until the block ends, then drain, and close the gate. Gives the server's URL."""
    load = Load()
    if sys.platform == "linux":
        # Each connection inherits this. The kernel then drops a client that takes no more bytes.
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(UNREAD_SECONDS * 1000))
    runner = web.AppRunner(
        create_app(gate, load, reloader),
        handler_cancellation=True,  # a client that leaves cancels its upstream calls
        access_log=None,
        keepalive_timeout=HEADERS_SECONDS,
        shutdown_timeout=_LAST_WRITE_SECONDS,
    )
    await runner.setup()
    try:
        await gate.start()
        site = web.SockSite(runner, bound, ssl_context=tls, backlog=_BACKLOG)
        await site.start()
        yield url_of(bound, tls)
        await site.stop()
        if load.under_way:
            log.info("Finishing %d open requests. A second Ctrl-C cuts them off.", load.under_way)
        seconds = gate.runtime.config.server.drain_seconds
        until = time.monotonic() + seconds
        try:
            await load.drain(seconds)
        finally:  # after a second Ctrl-C, too
            if load.under_way:
                log.warning("Cutting off %d open requests.", load.under_way)
            await load.cut_off(_LAST_WRITE_SECONDS)
        await gate.aftermath.finish(until - time.monotonic())
    finally:
        await runner.cleanup()
        await gate.close()


async def until_stopped(parent: int | None = None) -> None:
    """Wait for a signal, or for the file `parent` to close. A second Ctrl-C cancels the caller."""
    loop, task, stopped = asyncio.get_running_loop(), asyncio.current_task(), asyncio.Event()
    assert task

    def interrupt() -> None:
        stopped.set()
        loop.add_signal_handler(signal.SIGINT, task.cancel)

    with suppress(NotImplementedError):  # Windows: Ctrl-C cancels the task instead
        loop.add_signal_handler(signal.SIGINT, interrupt)
        loop.add_signal_handler(signal.SIGTERM, stopped.set)
    if parent is not None:
        loop.add_reader(parent, stopped.set)
    await stopped.wait()
    if parent is not None:
        loop.remove_reader(parent)


def run(main: Coroutine[Any, Any, T]) -> T:
    try:
        if sys.platform == "win32":
            return asyncio.run(main)
        import uvloop

        return uvloop.run(main)
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
