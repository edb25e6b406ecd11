"""A process whose only work is the gateway."""

import gc
import logging
import sys
from contextlib import suppress
from pathlib import Path
from socket import socket

from vouchgate.config import Config
from vouchgate.gate.checks import try_checks
from vouchgate.gate.decision import Observer
from vouchgate.gate.router import Router
from vouchgate.server.listen import run, serving, until_stopped
from vouchgate.server.metrics import shared_with_workers

log = logging.getLogger(__name__)

_OPEN_FILES = 65_536
_OBJECTS_PER_COLLECTION = 100_000  # an agent's history is thousands, and holds no cycles


def serve_until_stopped(
    config: Config, bound: socket, data_dir: Path, observer: Observer, workers: int, greeting: str
) -> None:
    async def serve(parent: int | None) -> None:
        router = Router(config, observer, data_dir)
        await try_checks(router.checks)
        async with serving(router, bound):
            log.info("%s", greeting)
            await until_stopped(parent)

    _allow_many_sockets()
    _keep_freed_memory()
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    if workers == 1:
        run(serve(None))
        return
    from vouchgate.server.workers import supervise

    with shared_with_workers():
        supervise(workers, bound, lambda parent: run(serve(parent)))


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
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
