"""Stop calling a local server that keeps failing."""

import time
from collections.abc import Callable


class Ticket:
    """Leave to make one attempt."""


class Breaker:
    def __init__(
        self, threshold: int, cooldown_seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._threshold = threshold
        self._cooldown = cooldown_seconds
        self._clock = clock
        self._failures = 0
        self._failed_at = 0.0
        self._trial: Ticket | None = None

    def admit(self) -> Ticket | None:
        if self._failures < self._threshold:
            return Ticket()
        if self._trial or self._clock() < self._failed_at + self._cooldown:
            return None
        self._trial = Ticket()
        return self._trial

    def record(self, ticket: Ticket, *, failed: bool) -> None:
        self._failures = self._failures + 1 if failed else 0
        self._failed_at = self._clock()
        self.release(ticket)

    def release(self, ticket: Ticket) -> None:
        """Free the trial's place. An attempt that was cancelled proves nothing."""
        if ticket is self._trial:
            self._trial = None
