"""Gather a route's hard evidence about a final answer."""

import asyncio
import logging
from collections.abc import Mapping

from msgspec import structs

from vouchgate.config import Config, GatedRoute
from vouchgate.config.tables import key_path
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.turns import Turn
from vouchgate.errors import SetupError
from vouchgate.gate.checker import Checker, has_checks
from vouchgate.gate.custom_checks import CustomCheck, run_all
from vouchgate.policy.attempt_code import is_code_with_checks
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.branch import Branch
from vouchgate.policy.evidence import Checked
from vouchgate.policy.table import Signals, objection
from vouchgate.policy.veto import last_check

log = logging.getLogger(__name__)

_UNBOUNDED_SECONDS = 30  # for users' checks, on a route with no deadline


class RouteChecks:
    """Raises `ConfigError` where a user's own check cannot be loaded."""

    def __init__(self, config: Config, name: str, route: GatedRoute) -> None:
        self._route = route
        self._where = key_path("routes", name)
        where = f"{config.file}: {self._where}.custom_checks"
        self._custom = [CustomCheck(one, config.file.parent, where) for one in route.custom_checks]
        self._checker: Checker | None = None
        self._probed = route.checker is None
        self._probing = asyncio.Lock()

    async def checker(self) -> Checker | None:
        """The first call tries the sandbox, and warns if it cannot start."""
        async with self._probing:
            if not self._probed and self._route.checker:
                try:
                    self._checker = await Checker.started(self._route.checker)
                except SetupError as error:
                    log.warning("%s.checker is off, so code escalates: %s", self._where, error)
                self._probed = True
        return self._checker

    async def could_check(self, task: str) -> bool:
        """Might some check pass code that is written for this task?"""
        if self._custom:
            return True
        return await self.checker() is not None and await self._has_checks(task)

    async def _has_checks(self, task: str) -> bool:
        return self._route.checker is not None and await has_checks(self._route.checker, task)

    async def branch_for(self, branch: Branch, turn: Turn, reply: Reply) -> Branch:
        """Code that its task has checks for is `coding`, whatever a small judge called it."""
        settings = self._route.checker
        if not settings or settings.command or turn.steps or branch is Branch.UNKNOWN:
            return branch
        is_code = await asyncio.to_thread(is_code_with_checks, turn.task, reply.text)
        return Branch.CODING if is_code else branch

    async def gather(
        self, signals: Signals, branch: Branch, turn: Turn, reply: Reply, deadline: float | None
    ) -> Signals:
        """Cheapest first, until one objects."""
        if self._route.veto_failed_checks:
            signals = structs.replace(signals, last_check=last_check(turn.steps, reply.calls))
        if self._custom and not objection(signals):
            latest = deadline or asyncio.get_running_loop().time() + _UNBOUNDED_SECONDS
            custom = await run_all(self._custom, turn.task, answer_text(reply), latest)
            signals = structs.replace(signals, custom_check=custom)
        # What a call would submit is not the text that the checker reads.
        if branch is Branch.CODING and not reply.calls and not objection(signals):
            checked = await self._run_code(turn.task, reply.text, deadline)
            signals = structs.replace(signals, checker=checked)
        return signals

    async def _run_code(self, task: str, attempt: str, deadline: float | None) -> Checked | None:
        try:
            async with asyncio.timeout_at(deadline):
                if checker := await self.checker():
                    return await checker.check(task, attempt)
                return Checked.BROKEN if await self._has_checks(task) else None
        except TimeoutError:
            return Checked.TIMED_OUT
        except SetupError as error:
            log.warning("%s.checker: %s", self._where, error)
            return Checked.BROKEN


def route_checks(config: Config) -> dict[str, RouteChecks]:
    """By each gated route's id."""
    return {
        route.id: RouteChecks(config, name, route) for name, route in config.gated_routes.items()
    }


async def try_checks(checks: Mapping[str, RouteChecks]) -> None:
    """Warn now, and not at the first request, of a sandbox that cannot start."""
    for one in checks.values():
        await one.checker()
