"""Give a turn to the capable tier: the hold, the note, and the digest where it saves money."""

from msgspec import structs

from vouchgate.config import cost_of
from vouchgate.config.pricing import price_of
from vouchgate.conversation.reply import Usage
from vouchgate.conversation.size import PromptSize
from vouchgate.gate.journey import Journey
from vouchgate.handoff.costs import Rates, forecast
from vouchgate.handoff.digest import first_task
from vouchgate.handoff.rewrite import Rewrite, after_last_result, plan, rewritten
from vouchgate.observe.units import dollars
from vouchgate.offload import offload
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.reasons import Reason

_SET_NO_HOLD = (Reason.KILL_SWITCH, Reason.CLIENT_COMPACTION, Reason.HELD, Reason.REQUESTED)
_SAY_NOTHING_OF_THE_TASK = (
    Reason.LOCAL_BUSY,
    Reason.LEARNING,
    Reason.HEDGED,
    Reason.PREDICTED_HARD,
    Reason.REGENERATED,
)


async def hand_off(journey: Journey, reason: Reason) -> None:
    """Hold the turn for the capable tier, and apply its note or digest, planned once."""
    trace, memory, started = journey.trace, journey.memory, journey.trace.now()
    assert memory
    if takes_one_step(journey, reason):
        await memory.note_taken_step()
        trace.add("handoff", "this step alone", started)
    elif reason not in _SET_NO_HOLD:
        was_judged = trace.branch or reason is Reason.INVALID_OUTPUT
        claim = answer_text(trace.attempt) if trace.attempt and was_judged else ""
        planned = trace.rewrite or await plan_handoff(journey, claim)  # a hedge has sent its own
        await memory.hold(planned, is_lasting=reason not in _SAY_NOTHING_OF_THE_TASK)
    if memory.turn.first_step_end and (rewrite := trace.rewrite or memory.rewrite):
        apply_rewrite(journey, rewrite)
        trace.add("handoff", trace.handoff, started)
    if _rates(journey) and reason is not Reason.KILL_SWITCH:
        await memory.prompt_cache().note(_sent_unchanged(journey))


def takes_one_step(journey: Journey, reason: Reason) -> bool:
    memory = journey.memory
    return reason is Reason.UNVERIFIED_ACTION and bool(memory and not memory.follows_a_taken_step)


async def plan_handoff(journey: Journey, claim: str) -> Rewrite | None:
    route, memory = journey.route, journey.memory
    assert memory
    if not route.agentic_handoff:
        return None
    planned = await offload(plan, memory.turn, memory.prints, claim, compact=route.compact_handoff)
    if planned and planned.digest and not await _digest_pays(journey, planned):
        return structs.replace(planned, digest=None)
    return planned


def apply_rewrite(journey: Journey, rewrite: Rewrite | None) -> None:
    trace, memory = journey.trace, journey.memory
    assert memory
    facts = trace.incoming.request, memory.turn, memory.prints
    trace.rewrite, trace.rewritten = rewrite, rewritten(*facts, rewrite) if rewrite else None


async def _digest_pays(journey: Journey, planned: Rewrite) -> bool:
    """Without cache prices, a shorter prompt is a cheaper one."""
    trace, memory = journey.trace, journey.memory
    assert memory
    request, window = (
        trace.incoming.request,
        trace.config.targets[trace.route.capable].context_window,
    )
    if not (rates := _rates(journey)) or (window and PromptSize(request).high >= window):
        return True
    digested, cached = (
        rewritten(request, memory.turn, memory.prints, planned),
        await memory.prompt_cache().messages(),
    )
    costs = await offload(forecast, request, digested, memory.turn, cached, rates)
    pays = costs.digested < costs.whole
    words = f"{dollars(costs.digested)} with a digest, and {dollars(costs.whole)} without"
    trace.add("forecast", f"the rest of the turn's history would cost about {words}")
    return pays


def _rates(journey: Journey) -> Rates | None:
    """None unless they could speak against a digest."""
    config, route = journey.trace.config, journey.route
    # A list price alone changes nothing that is sent: the file has to ask for the comparison.
    compares = route.digest_if_cheaper or config.targets[route.capable].price
    if not (route.compact_handoff and compares):
        return None
    price = price_of(config, route.capable, journey.trace.incoming.caller.model)
    write, read = cost_of(Usage(1, 0, cache_write=1), price), cost_of(Usage(1, 0, 1), price)
    return Rates(write, read) if write and read is not None and read < write else None


def _sent_unchanged(journey: Journey) -> int:
    """How many of the client's messages reach the capable model as they are, and will again."""
    rewrite, turn = journey.trace.rewrite, journey.trace.turn
    assert turn
    if rewrite:
        return max(first_task(turn).start, 0) if rewrite.digest else rewrite.results.count
    return after_last_result(turn) or turn.start + 1
