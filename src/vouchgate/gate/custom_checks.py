"""Users' own checks. They are the operator's code, and run in the gateway's process."""

import asyncio
import importlib
import inspect
import logging
import runpy
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path

from vouchgate.errors import ConfigError
from vouchgate.policy.evidence import Checked

log = logging.getLogger(__name__)

_MOST_THREADS = 32


class CustomCheck:
    """`name` is FILE.py:FUNCTION, from `folder`, or MODULE:FUNCTION. Raises `ConfigError`."""

    def __init__(self, name: str, folder: Path, where: str) -> None:
        self._name = name
        self._places = asyncio.Semaphore(_MOST_THREADS)
        try:
            self._function = _load(name, folder)
        except ConfigError as error:
            raise ConfigError(f'{where}: "{name}" {error}') from None

    async def run(self, task: str, attempt: str, deadline: float | None) -> Checked | None:
        """None: it abstains."""
        try:
            async with asyncio.timeout_at(deadline):
                return await self._in_thread(task, attempt)
        except TimeoutError:
            log.warning("The check %s ran late.", self._name)
            return Checked.TIMED_OUT

    async def _in_thread(self, task: str, attempt: str) -> Checked | None:
        """Nothing can stop a thread. In a pool, one that hangs would block the gateway's exit."""
        await self._places.acquire()
        result: Future[Checked | None] = Future()
        result.set_running_or_notify_cancel()
        ended = asyncio.wrap_future(result)
        ended.add_done_callback(lambda _: self._places.release())
        threading.Thread(
            target=lambda: result.set_result(self._call(task, attempt)), daemon=True
        ).start()
        return await asyncio.shield(ended)

    def _call(self, task: str, attempt: str) -> Checked | None:
        try:
            verdict = self._function(task, attempt)
        except BaseException as error:  # noqa: BLE001
            # Only the type: the message may quote the conversation.
            log.warning("The check %s raised %s.", self._name, type(error).__name__)
            return Checked.BROKEN
        if isinstance(verdict, bool):
            return Checked.PASSED if verdict else Checked.FAILED
        if verdict is None:
            return None
        kind = type(verdict).__name__
        log.warning("The check %s returned a %s, not True, False or None.", self._name, kind)
        return Checked.BROKEN


async def run_all(
    checks: Sequence[CustomCheck], task: str, attempt: str, deadline: float | None
) -> Checked | None:
    """The first objection, else a pass if any passes."""
    outcome = None
    for check in checks:
        outcome = await check.run(task, attempt, deadline) or outcome
        if outcome not in (None, Checked.PASSED):
            break
    return outcome


def _load(name: str, folder: Path) -> Callable[[str, str], object]:
    home, _, attribute = name.rpartition(":")
    try:
        if home.endswith(".py"):
            names = runpy.run_path(str(folder / Path(home).expanduser()))
        else:
            names = vars(importlib.import_module(home))
    except (Exception, SystemExit) as error:  # noqa: BLE001
        fix = "Name a .py file beside the config, or an installed module, that runs without error."
        raise ConfigError(f"cannot be loaded: {type(error).__name__}: {error}. {fix}") from None
    if attribute not in names:
        raise ConfigError(f"is not there: {home} defines no `{attribute}`. Correct the name.")
    function: Callable[[str, str], object] = names[attribute]
    if inspect.iscoroutinefunction(function) or not _takes_two(function):
        raise ConfigError(f"must be a plain function: `def {attribute}(task, attempt)`.")
    return function


def _takes_two(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind("", "")
    except (TypeError, ValueError):
        return False
    return True
