"""An attempt that calls tools: is the run stuck, and may its consequential calls be made?"""

from vouchgate.evidence.source import When
from vouchgate.gate.gathering import case_of, due, first_objection
from vouchgate.gate.journey import Journey
from vouchgate.offload import offload
from vouchgate.policy.actions import Effect, effect_of
from vouchgate.policy.reasons import Reason
from vouchgate.policy.tool_calls import is_final, is_looping


async def supervise_step(journey: Journey) -> Reason | None:
    """None for a final answer. A step needs no approval, so this alone fails open."""
    case, route = case_of(journey), journey.route
    is_step = not is_final(case.attempt, case.request, route.final_calls)
    if is_step and not case.memory.is_unstuck:
        if is_looping(case.turn.steps):
            return Reason.STUCK
        if objection := await first_objection(journey, case, due(journey, When.STEP)):
            return objection
    if route.guard_steps and case.attempt.calls:
        tools, patterns = (
            {t.name: t for t in case.request.tools},
            (route.guarded_tools, route.unguarded_tools),
        )
        for call in case.attempt.calls:
            effect = await offload(effect_of, call, tools.get(call.name), *patterns)
            if effect is Effect.CONSEQUENTIAL and call.name not in route.final_calls:
                case.consequential.append(call)
    guards = due(journey, When.ACTION) if case.consequential else []
    return await first_objection(journey, case, guards) or (Reason.TOOL_CALL if is_step else None)
