"""How a server's last calls went, for its operator. Routing goes by the breakers instead."""

import time
from collections.abc import Callable

from vouchgate.errors import Fault

_NEWS_SECONDS = 300


class Health:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last: dict[str, tuple[float, Fault | None]] = {}  # by purpose

    @property
    def was_called(self) -> bool:
        return bool(self._last)

    def note(self, purpose: str, fault: Fault | None) -> None:
        self._last[purpose] = self._clock(), fault

    def failures(self) -> dict[str, str]:
        """A rare purpose's failure would stand for ever, so later calls make it old news."""
        newest = max((when for when, _ in self._last.values()), default=0)
        since = min(newest, self._clock() - _NEWS_SECONDS)
        return {
            str(purpose): str(fault)
            for purpose, (when, fault) in self._last.items()
            if fault and when >= since
        }
