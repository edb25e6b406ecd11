"""One request's account, from its arrival until its last call has ended."""

import logging
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Literal

from msgspec import Struct

from vouchgate.backends.calls import CANCELLED, OK, Call, total_cost
from vouchgate.config import GatedRoute, PassthroughRoute
from vouchgate.errors import RequestError
from vouchgate.gate.decision import Decision, Finding
from vouchgate.gate.incoming import Incoming
from vouchgate.gate.turn import TurnGate

log = logging.getLogger(__name__)

Outcome = Literal["served", "failed", "refused", "cancelled"]


class Finished(Struct):
    """What listeners are told, once. In shadow mode that waits for the background work too."""

    incoming: Incoming
    route: PassthroughRoute | GatedRoute
    listeners: Sequence[Callable[["Finished"], None]]
    outcome: Outcome = "cancelled"
    seconds: float = 0  # until the client's reply ended
    calls: tuple[Call, ...] = ()
    decision: Decision | None = None  # None: the request ended before there was one
    shadow: Decision | None = None  # what active mode would have done
    finding: Finding | None = None  # behind `shadow` if there is one, else behind `decision`
    gate: TurnGate | None = None
    _open_parts: int = 1

    @property
    def cost_usd(self) -> float | None:
        return total_cost(self.calls)

    @property
    def serve_call(self) -> Call | None:
        """The last try at the capable tier."""
        for call in reversed(self.calls):
            if call.purpose == "serve":
                return call
        return None

    def note(self, decision: Decision, finding: Finding) -> None:
        if decision.hypothetical:
            self.shadow, self.finding = decision, finding
        else:
            self.decision, self.finding = decision, self.finding or finding

    def end_reply(self, error: type[BaseException] | None) -> None:
        self.seconds = monotonic() - self.incoming.arrived
        self.outcome = _outcome_of(error)
        self.end_part()

    def begin_part(self) -> None:
        self._open_parts += 1

    def end_part(self) -> None:
        self._open_parts -= 1
        if self._open_parts:
            return
        self.calls = self.incoming.caller.calls()
        if (serve := self.serve_call) and serve.outcome != CANCELLED and self.outcome != "refused":
            # An error can be an event in the stream, and many clients leave at the last event.
            self.outcome = "served" if serve.outcome == OK else "failed"
        for listener in self.listeners:
            try:
                listener(self)
            except Exception:  # bookkeeping never fails a request
                log.exception("%s could not be recorded", self.incoming.id)


def _outcome_of(error: type[BaseException] | None) -> Outcome:
    if error is None:
        return "served"
    if issubclass(error, RequestError):
        return "refused"
    left = issubclass(error, ConnectionError) or not issubclass(error, Exception)
    return "cancelled" if left else "failed"
