"""A request's place in its user turn: the hold, the budget and the handoff."""

from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.conversation.summaries import asks_for_summary
from vouchgate.gate.journey import Journey
from vouchgate.handoff.rewrite import Rewrite, plan, rewritten
from vouchgate.offload import is_big, offload
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.reasons import Reason
from vouchgate.state.initiators import find_turn
from vouchgate.state.memory import TurnMemory
from vouchgate.state.scope import Scope

_SET_NO_HOLD = (Reason.KILL_SWITCH, Reason.CLIENT_COMPACTION, Reason.HELD)
_SAY_NOTHING_OF_THE_TASK = (
    Reason.LOCAL_BUSY,
    Reason.LEARNING,
    Reason.HEDGED,
    Reason.PREDICTED_HARD,
)


async def open_memory(journey: Journey, *, writes: bool) -> TurnMemory:
    """Decode the request and find its turn. Raises `RequestError`."""
    trace, route = journey.trace, journey.route
    request, idle_seconds = await trace.incoming.decoded(), trace.config.state.idle_seconds
    scope = Scope(journey.store, idle_seconds, route.id, trace.incoming.identity)
    prints = Fingerprints(request)
    if is_big():  # done now, these are never done on the event loop
        await offload(prints.through, len(request.messages))
    turn = await find_turn(scope, request, prints, route.injected_prefixes, remember=writes)
    if is_big():
        await offload(lambda: turn.steps)
    trace.turn, trace.prints = turn, prints
    journey.memory = TurnMemory(scope, request, turn, prints, latch=route.latch_escalation)
    return journey.memory


async def recall_turn(journey: Journey) -> Reason | None:
    trace, budget, started = journey.trace, journey.route.turn_budget, journey.trace.now()
    memory, reason = await open_memory(journey, writes=True), None
    if trace.incoming.identity.asks_for_summary or asks_for_summary(memory.turn.messages):
        await memory.expect_summary()
        reason = Reason.CLIENT_COMPACTION
    else:
        await memory.enter()
        if memory.is_held:
            reason = Reason.HELD
        elif budget is not None and memory.seconds_spent >= budget:
            reason = Reason.LOCAL_TURN_BUDGET
    trace.add("recall", reason or ("continued" if memory.turn.first_step_end else "new"), started)
    return reason


async def hand_off(journey: Journey, reason: Reason) -> None:
    """Hold the turn for the capable tier, and apply its note or digest, planned once."""
    trace, memory, started = journey.trace, journey.memory, journey.trace.now()
    assert memory
    if reason not in _SET_NO_HOLD:
        was_judged = trace.branch or reason is Reason.INVALID_OUTPUT
        claim = answer_text(trace.attempt) if trace.attempt and was_judged else ""
        planned = trace.rewrite or await plan_handoff(journey, claim)  # a hedge has sent its own
        await memory.hold(planned, is_lasting=reason not in _SAY_NOTHING_OF_THE_TASK)
    if memory.turn.first_step_end and (rewrite := trace.rewrite or memory.rewrite):
        apply_rewrite(journey, rewrite)
        trace.add("handoff", trace.handoff, started)


async def plan_handoff(journey: Journey, claim: str) -> Rewrite | None:
    route, memory = journey.route, journey.memory
    assert memory
    if not route.agentic_handoff:
        return None
    return await offload(plan, memory.turn, memory.prints, claim, compact=route.compact_handoff)


def apply_rewrite(journey: Journey, rewrite: Rewrite | None) -> None:
    trace, memory = journey.trace, journey.memory
    assert memory
    facts = trace.incoming.request, memory.turn, memory.prints
    trace.rewrite, trace.rewritten = rewrite, rewritten(*facts, rewrite) if rewrite else None
