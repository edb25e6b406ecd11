"""Stop calling a server that keeps failing."""

import time
from collections.abc import Callable
from typing import NamedTuple

from vouchgate.config.settings import BREAKER_COOLDOWN_SECONDS, BREAKER_THRESHOLD


class Limits(NamedTuple):
    """One route's settings for the breakers of the servers that it calls."""

    threshold: float = BREAKER_THRESHOLD
    cooldown_seconds: float = BREAKER_COOLDOWN_SECONDS
    route: str = ""


class Ticket:
    """Permission to make one call."""


class Breaker:
    """`wider` counts the calls of several breakers. While it is open, so is each of them."""

    def __init__(
        self, wider: "Breaker | None" = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._wider = wider
        self._clock = clock
        self._failures = 0
        self._failed_at = 0.0
        self._trial: Ticket | None = None
        self._last_limits = Limits()

    @property
    def is_open_to_last_caller(self) -> bool:
        return any(one and one.is_open(self._last_limits) for one in (self, self._wider))

    def has_just_failed(self, limits: Limits) -> bool:
        return self._failures > 0 and self._clock() < self._failed_at + limits.cooldown_seconds

    def is_open(self, limits: Limits) -> bool:
        return self._failures >= limits.threshold and self.has_just_failed(limits)

    def admit(self, limits: Limits) -> Ticket | None:
        """None while it is open. After the cooldown, one call at a time passes as a trial."""
        self._last_limits = limits
        if self._wider and self._wider.is_open(limits):
            return None
        if self._failures < limits.threshold:
            return Ticket()
        if self._trial or self.has_just_failed(limits):
            return None
        self._trial = Ticket()
        return self._trial

    def record(self, ticket: Ticket, *, failed: bool) -> None:
        self._failures = self._failures + 1 if failed else 0
        self._failed_at = self._clock()
        self.release(ticket)
        if self._wider:
            self._wider.record(ticket, failed=failed)

    def release(self, ticket: Ticket) -> None:
        """Free the trial's place. A call that was cancelled proves nothing."""
        if ticket is self._trial:
            self._trial = None
