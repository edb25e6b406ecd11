"""A process whose only work is the gateway."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from socket import socket
from ssl import SSLContext

from vouchgate.config import Config
from vouchgate.errors import VouchgateError
from vouchgate.gate.gate import Gate
from vouchgate.observe.log import log_decision
from vouchgate.observe.metrics import shared_with_workers
from vouchgate.server.listen import run, serving, until_stopped
from vouchgate.server.reload import Reloader
from vouchgate.server.shared_config import SharedConfig
from vouchgate.server.tls import renew
from vouchgate.state.switch_copies import LastEngagement

log = logging.getLogger(__name__)

_OPEN_FILES = 65_536


def serve_until_stopped(
    config: Config,
    read_again: Callable[[], Config],
    bound: socket,
    data_dir: Path,
    workers: int,
    greeting: str,
    tls: SSLContext | None = None,
) -> None:
    shared = SharedConfig() if workers > 1 else None
    last_engagement = LastEngagement()

    async def serve(parent: int | None) -> None:
        if shared and shared.has_news:  # this worker replaces one that died after a reload
            with shared.newest() as newest:
                gate = Gate(newest, log_decision, data_dir, last_engagement)
            if tls:
                with suppress(VouchgateError):  # the first certificate is better than no worker
                    renew(tls, newest)
        else:
            gate = Gate(config, log_decision, data_dir, last_engagement)
        reloader = Reloader(gate, read_again, shared, tls)
        async with serving(gate, bound, reloader, tls):
            _reload_on_hangup(reloader)
            log.info("%s", greeting)
            following = asyncio.create_task(reloader.keep_following())
            await until_stopped(parent)
            following.cancel()

    if sys.platform != "win32":  # a SIGHUP waits, until there is something to reload
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    _allow_many_sockets()
    _keep_freed_memory()
    gc.freeze()
    if workers == 1:
        run(serve(None))
        return
    from vouchgate.server.workers import supervise

    with shared_with_workers():
        supervise(workers, bound, lambda parent: run(serve(parent)))


def _reload_on_hangup(reloader: Reloader) -> None:
    if sys.platform == "win32":
        return
    running: set[asyncio.Task[None]] = set()

    async def reload() -> None:
        with suppress(VouchgateError):  # the log has it
            await reloader.reload()

    def start() -> None:
        running.add(task := asyncio.create_task(reload()))
        task.add_done_callback(running.discard)

    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, start)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])


def _keep_freed_memory() -> None:
    """Once glibc has freed a block this big, it stops handing smaller ones back to the kernel.

    Otherwise every long request pays for fresh pages.
    """
    bytes(8 * 2**20)


def _allow_many_sockets() -> None:
    """The usual soft limit, 1,024, is under what `server.max_concurrent` needs."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limit), hard))
