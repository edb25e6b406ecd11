"""Let time pass at a chosen moment, so that no test has to race a short limit.

A test sets a generous limit, waits for the state that it wants, and then skips past the limit.
Importing this module replaces `time.monotonic`, which asyncio's timers follow. Child processes,
uvloop and the kernel keep the real time.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

_real = time.monotonic
_skipped = 0.0


def _monotonic():
    return _real() + _skipped


time.monotonic = _monotonic

# The gateway soon gives up on these, and goes on without. No test is about that.
PATIENCES = (
    "vouchgate.backends.connection._CROSSING_SECONDS",
    "vouchgate.backends.discovery._PATIENCE_SECONDS",
    "vouchgate.backends.http._ERROR_BODY_SECONDS",
    "vouchgate.backends.streams._DRAIN_SECONDS",
    "vouchgate.database._CREATION_SECONDS",
    "vouchgate.gate.aftermath._COUNT_SECONDS",
    "vouchgate.observe.ledger.writer._PATIENCE_SECONDS",
    "vouchgate.state.sqlite._PATIENCE_SECONDS",
)


async def settle(turns=100):
    """Let the event loop deal with all that has been sent on loopback."""
    for _ in range(turns):
        await asyncio.sleep(0)


async def skip(seconds):
    """Every timer sees this, so a request under way must stay within its client's 300 s."""
    global _skipped
    await settle()
    _skipped += seconds
    await settle()


@dataclass
class _Moment:
    wait: Callable[[], Awaitable[None]]


def lapse(seconds):
    """For `Say(after=...)`: the reply takes so long."""
    return _Moment(lambda: skip(seconds))


def silence(seconds, once=lambda: True):
    """For `Say(after=...)`: so long passes, once the condition holds, and no reply ever comes."""

    async def wait():
        await settled(once).wait()
        await skip(seconds)
        await asyncio.Event().wait()

    return _Moment(wait)


def settled(condition):
    """For `Say(after=...)`: the condition holds, and the gateway has seen what came of it."""

    async def wait():
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        await settle()

    return _Moment(wait)
