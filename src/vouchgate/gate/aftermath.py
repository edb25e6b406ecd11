"""All that a request leaves to do: a shadow decision, an audit, and telling the listeners."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from vouchgate.backends.calls import CANCELLED, OK
from vouchgate.errors import RequestError
from vouchgate.gate.accounting import count_reply
from vouchgate.gate.background import Background
from vouchgate.gate.journey import Journey
from vouchgate.gate.lessons import learn_from
from vouchgate.gate.stages import decide
from vouchgate.trace.trace import Trace

log = logging.getLogger(__name__)

MOST_SHADOWS = 4  # past this one is skipped, not queued: a queue would spoil its deadline
_COUNT_SECONDS = 0.25  # a reply waits to be counted, but not for a slow store


class Listeners(list[Callable[[Trace], None]]):
    def tell(self, trace: Trace) -> None:
        for listener in self:
            try:
                listener(trace)
            except Exception:  # bookkeeping never fails a request
                log.exception("%s could not be recorded", trace.incoming.id)


class Aftermath:
    def __init__(self) -> None:
        self.on_decided = Listeners()  # the serving model is known, or a shadow decision is
        self.on_replied = Listeners()  # the client's reply has ended
        self.on_finished = Listeners()  # and so has the request's last call
        self._shadows = Background()
        self._audits = Background()

    def start_shadow(self, journey: Journey, shadow: Callable[[], Journey]) -> None:
        """Work out in the background what active mode would do."""
        if len(self._shadows) >= MOST_SHADOWS:
            decision_id = journey.trace.incoming.id
            log.info("%s has no shadow decision: %d are under way", decision_id, MOST_SHADOWS)
            return
        journey.shadow = shadow()
        journey.shadow.deciding = self._shadows.start(self._decide_in_shadow(journey.shadow))

    async def follow(self, journey: Journey) -> None:
        """The reply has ended. This returns once it has been counted, and waits for no call."""
        trace = journey.trace
        trace.seconds, trace.calls = trace.now(), trace.incoming.caller.calls()
        serve = trace.relayed_call
        if serve and serve.outcome != CANCELLED and trace.outcome != "refused":
            # An error can be an event in the stream, and many clients leave at the last event.
            trace.outcome = "served" if serve.outcome == OK else "failed"
        if not (journey.shadow or journey.account):
            self.on_replied.tell(trace)
            self.on_finished.tell(trace)
            return
        trace.has_work_left = True
        self.on_replied.tell(trace)
        counted = asyncio.Event()
        task = self._audits.start(self._go_on(journey, counted))
        task.add_done_callback(lambda _: self._finish(trace, counted))
        with suppress(TimeoutError):
            async with asyncio.timeout(_COUNT_SECONDS):
                await counted.wait()

    async def finish_shadows(self, seconds: float) -> None:
        """For a short-lived program, which would otherwise never learn from them."""
        await self._shadows.finish(seconds)

    async def finish(self, seconds: float) -> None:
        """Cancel the shadow decisions, and wait so long for the audits."""
        await self._shadows.finish(0)
        if self._audits and seconds > 0:
            log.info("Waiting for open audits. One that is cut off counts as a loss.")
        await self._audits.finish(seconds)

    async def _decide_in_shadow(self, shadow: Journey) -> None:
        try:
            await decide(shadow)
        except RequestError:
            return  # the capable tier has the request, and tells the client what is wrong
        shadow.trace.model = shadow.first_choice().id
        if shadow.route.mode == "shadow":
            self.on_decided.tell(shadow.trace)

    async def _go_on(self, journey: Journey, counted: asyncio.Event) -> None:
        is_active, shadow = journey.route.mode == "active", journey.shadow
        if journey.account and is_active:
            await count_reply(journey)
        counted.set()
        if shadow and shadow.deciding:
            await asyncio.wait([shadow.deciding])
        if journey.account and shadow and not is_active:
            await count_reply(shadow)
        if journey.account:
            await learn_from(shadow or journey)

    def _finish(self, trace: Trace, counted: asyncio.Event) -> None:
        counted.set()
        trace.calls, trace.has_work_left = trace.incoming.caller.calls(), False
        self.on_finished.tell(trace)
