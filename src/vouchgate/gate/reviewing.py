"""Under `review_final`: the capable model's review, and its advice to the local one."""

from vouchgate.evidence.review import Review, advice_for_stuck_run
from vouchgate.evidence.risk import Risk
from vouchgate.evidence.source import Case
from vouchgate.gate.gathering import case_of, gather
from vouchgate.gate.journey import Journey
from vouchgate.handoff.advice import write_advice
from vouchgate.offload import offload
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.reasons import Reason
from vouchgate.policy.risk import has_plain_fault
from vouchgate.policy.work import has_changed_something


async def is_due_for_review(journey: Journey, case: Case) -> bool:
    route = journey.route
    if not route.review_final:
        return False
    facts = case.request, case.turn, case.attempt
    if not await offload(has_changed_something, *facts, route.guarded_tools):
        return False
    if route.review_final is True:
        return True
    risk = await gather(journey, case, journey.sources[Risk.name])
    return not Risk.supports(risk, None) or await offload(has_plain_fault, *facts)


async def review(journey: Journey, case: Case) -> Reason:
    journey.plan.start_clock(journey.route.deadline)  # a slow attempt must not waste a paid call
    has_passed = await gather(journey, case, journey.sources[Review.name])
    journey.critique = case.critique
    return Reason.REVIEWED if has_passed is True else Reason.UNVERIFIED


async def advise(journey: Journey, reason: Reason) -> bool:
    """Give the local model advice in place of this escalation, if it is still owed any."""
    route, memory, trace = journey.route, journey.memory, journey.trace
    if not (route.review_final and route.max_revisions and memory and trace.attempt):
        return False
    if route.turn_budget is not None and memory.seconds_spent >= route.turn_budget:
        return False
    was_stuck, critique = reason is Reason.STUCK, journey.critique
    given = sum(one.was_stuck is was_stuck for one in memory.advice)
    if was_stuck and not given:
        journey.plan.release()
        journey.plan.start_clock(route.deadline)
        critique = await advice_for_stuck_run(case_of(journey), route.capable)
    if critique is None or given >= route.max_revisions:
        return False
    claim = "" if was_stuck else answer_text(trace.attempt)
    await memory.advise(write_advice(critique, claim), was_stuck=was_stuck)
    if sum(one.was_stuck is was_stuck for one in memory.advice) <= given:
        return False  # it was not kept, and so could be given without end
    trace.add("advice", f"the local model tries again, in place of `{reason}`")
    journey.forget_attempt()
    return True
