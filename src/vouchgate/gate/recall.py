"""A request's place in its user turn: the hold and the budget."""

from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.conversation.summaries import asks_for_summary
from vouchgate.gate.journey import Journey
from vouchgate.offload import is_big, offload
from vouchgate.policy.reasons import Reason
from vouchgate.state.initiators import find_turn
from vouchgate.state.memory import TurnMemory
from vouchgate.state.scope import Scope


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
