"""A request's journey, stage by stage. The first stage to give a reason has decided."""

from collections.abc import Awaitable, Callable, Sequence

from vouchgate.gate.accounting import charge_account, skip_while_learning
from vouchgate.gate.admission import admit
from vouchgate.gate.attempt import check_content, make_attempt
from vouchgate.gate.confinement import confine
from vouchgate.gate.handing_off import hand_off
from vouchgate.gate.journey import Journey
from vouchgate.gate.judging import check_form, judge_answer
from vouchgate.gate.recall import recall_turn
from vouchgate.gate.regenerating import escalate_if_regenerated
from vouchgate.gate.reviewing import advise
from vouchgate.gate.shortcuts import skip_if_hard, stream_if_easy
from vouchgate.gate.staying_local import stay_local
from vouchgate.gate.steps import supervise_step
from vouchgate.policy.reasons import Reason, Tier

Stage = Callable[[Journey], Awaitable[Reason | None]]
STAGES: Sequence[Stage] = (
    confine,  # the targets that it may call: by its tier, its secrets and its caps
    admit,  # passthrough, the tier asked for, the route's mode, the kill switch
    recall_turn,  # a client's compaction, the hold, the budget
    escalate_if_regenerated,  # the same request, just after a local answer
    check_content,  # media, and what else no local model is given
    skip_while_learning,  # under `max_loss`, until the account can serve
    skip_if_hard,  # under `max_loss`, where an attempt is nearly always in vain
    stream_if_easy,  # under `stream_early`, where it is nearly always good
    make_attempt,  # the local model's reply, buffered, while the judge labels the task
    check_form,  # a malformed call, a refusal
    supervise_step,  # a tool step is served, unless the run is stuck or its action unconfirmed
    judge_answer,  # the branch, its rule, the evidence or a review
    charge_account,  # under `max_loss`, can the route afford to serve it?
)


async def decide(journey: Journey) -> None:
    """Set the trace's reason. `delivery.py` then replays the attempt, or calls the capable tier."""
    await conclude(journey, await first_reason(journey))


async def first_reason(journey: Journey) -> Reason:
    """After a review's advice, the stages run again from the attempt."""
    try:
        reason = await _through(STAGES, journey)
        while journey.attempt and await advise(journey, reason):
            reason = await _through(STAGES[STAGES.index(make_attempt) :], journey)
        if journey.corner and reason.tier is Tier.CAPABLE:
            reason = await stay_local(journey, reason)
    finally:
        journey.end_local_work()
    return reason


async def _through(stages: Sequence[Stage], journey: Journey) -> Reason:
    for stage in stages:
        if reason := await stage(journey):
            break
    assert reason
    return reason


async def conclude(journey: Journey, reason: Reason) -> None:
    trace = journey.trace
    trace.add("shadow" if trace.is_shadow else "decide", reason)
    if trace.tier_for(reason) is Tier.CAPABLE and journey.memory:
        await hand_off(journey, reason)  # the hold, the note, the digest
    trace.reason, trace.decided_after = reason, trace.now()
