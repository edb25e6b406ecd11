"""Call the capable model beside a slow attempt. The first to be ready serves."""

import asyncio

from vouchgate.gate.delivery import Delivery
from vouchgate.gate.handing_off import apply_rewrite, plan_handoff, takes_one_step
from vouchgate.gate.journey import Journey
from vouchgate.gate.stages import conclude, first_reason
from vouchgate.policy.reasons import Reason, Tier


async def decide_with_hedge(journey: Journey, delivery: Delivery, seconds: float) -> None:
    deciding = asyncio.create_task(first_reason(journey))
    try:
        await asyncio.wait([deciding], timeout=seconds)
        while not (deciding.done() or journey.plan.has_started):  # a slow store held it up
            await asyncio.wait([deciding], timeout=seconds)
        # A tool that the provider runs would act even in a call that loses.
        is_free = _is_open(journey, deciding) and not journey.corner
        may_hedge = is_free and not journey.trace.incoming.request.hosted_tools
        has_lost = may_hedge and await _hedge_wins(journey, delivery, deciding)
        reason = Reason.HEDGED if has_lost else await deciding
    finally:
        if deciding.cancel():
            await asyncio.wait([deciding])
    # The hedge was told that it takes the turn over.
    is_misled = journey.trace.rewrite and takes_one_step(journey, reason)
    if (is_misled or journey.trace.tier_for(reason) is Tier.LOCAL) and journey.memory:
        await delivery.call_off()
        apply_rewrite(journey, None)
    await conclude(journey, reason)


async def _hedge_wins(journey: Journey, delivery: Delivery, deciding: asyncio.Task[Reason]) -> bool:
    apply_rewrite(journey, await plan_handoff(journey, claim=""))
    journey.trace.add("hedge", "the capable model is called beside the attempt")
    calling = delivery.call_early()
    await asyncio.wait([deciding, calling], return_when=asyncio.FIRST_COMPLETED)
    if calling.done() and calling.exception():
        await delivery.call_off()  # by the time the attempt is rejected, a new call may succeed
        apply_rewrite(journey, None)
        return False
    return _is_open(journey, deciding)


def _is_open(journey: Journey, deciding: asyncio.Task[Reason]) -> bool:
    """Once the account is being charged for the attempt, that has won."""
    return not (journey.offer or deciding.done())
