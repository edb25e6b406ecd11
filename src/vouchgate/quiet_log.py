"""A fault that lasts would otherwise fill the log, with a line for each request."""

from logging import Logger
from time import monotonic

_QUIET_SECONDS = 60


class QuietLog:
    """Warns at most once a minute."""

    def __init__(self, log: Logger) -> None:
        self._log = log
        self._quiet_until = 0.0

    def warning(self, message: str, *values: object) -> None:
        if monotonic() >= self._quiet_until:
            self._quiet_until = monotonic() + _QUIET_SECONDS
            self._log.warning(message, *values)
