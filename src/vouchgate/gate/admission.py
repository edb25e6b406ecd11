"""Is the local model to be tried at all?"""

from contextlib import suppress

from vouchgate.backends.http import Purpose
from vouchgate.config import PassthroughRoute
from vouchgate.errors import RequestError
from vouchgate.gate.journey import Journey
from vouchgate.gate.recall import open_memory
from vouchgate.policy.reasons import Reason, Tier


async def admit(journey: Journey) -> Reason | None:
    route = journey.trace.route
    if isinstance(route, PassthroughRoute):
        return Reason.PASSTHROUGH
    if journey.trace.asked_tier is Tier.LOCAL:
        return Reason.REQUESTED
    if route.mode == "off":
        return Reason.REQUESTED if journey.trace.asked_tier else Reason.MODE_OFF
    if journey.trace.is_shadow:
        return None
    reason = Reason.REQUESTED if journey.trace.asked_tier else None
    if await journey.kill_switch.is_engaged():
        journey.plan.barred = {Purpose.SERVE: [route.local_target]}
        reason = reason or Reason.KILL_SWITCH
    if reason and route.mode == "active":  # a stored rewrite still applies
        with suppress(RequestError):  # the capable tier may yet understand the request
            await (await open_memory(journey, writes=False)).read()
    return reason or (Reason.SHADOW if route.mode == "shadow" else None)
