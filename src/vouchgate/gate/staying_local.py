"""A request that cannot escalate gets the local model's reply as it is, or an error."""

from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.gate.attempt import (
    Attempt,
    check_content,
    failure_reason,
    reserve_local,
    would_show_thinking,
)
from vouchgate.gate.journey import Failure, Journey
from vouchgate.gate.judging import check_form
from vouchgate.gate.recall import open_memory
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.reasons import Reason

_NO_ANSWER = "Its reply was blank, malformed or unfinished."


async def stay_local(journey: Journey, escalation: Reason) -> Reason:
    """Raises `RequestError` where the corner is to be refused, or no attempt can be made."""
    corner, trace = journey.corner, journey.trace
    assert corner
    if corner.refusal and not corner.serves:
        raise corner.refusal
    if escalation is not Reason.REQUESTED or corner.reason is not Reason.REQUESTED:
        trace.add("escalation", f"barred, in place of `{escalation}`")
    if not journey.plan.has_started:
        await _attempt(journey)
    if not (journey.failure or journey.relay or await _has_an_answer(journey)):
        journey.failure = Failure(Fault.MALFORMED, _NO_ANSWER)
    if failure := journey.failure:
        words = f"The local model failed, and the request cannot escalate: {corner.why}."
        journey.failure = Failure(failure.fault, f"{words} {failure.words}")
    journey.attempted_by = journey.attempted_by or journey.plan.model(journey.route.local_target)
    return corner.reason


async def _attempt(journey: Journey) -> None:
    """With no evidence. A local tier that the client chose has no deadline, and streams."""
    assert journey.corner
    if not journey.memory:
        await open_memory(journey, writes=False)
    if await check_content(journey):
        message = (
            f"The local model cannot take this request, nor can it escalate: {journey.corner.why}."
        )
        raise journey.corner.refusal or RequestError(message, code=Reason.UNSUPPORTED_CONTENT)
    attempt, is_chosen = Attempt(journey), journey.corner.reason is Reason.REQUESTED
    try:
        lease = await reserve_local(journey, attempt)
        if is_chosen:
            journey.plan.start_clock(None)
        if is_chosen and journey.trace.incoming.request.stream:
            journey.relay = relay = await lease.run(attempt.begin)
            if would_show_thinking(journey, lease.model, relay):
                journey.relay = None
                await relay.close()
        if not journey.relay:
            journey.attempt = await lease.run(attempt.make)
            journey.trace.attempt = journey.attempt.reply
        journey.attempted_by = lease.model
    except (BackendError, RequestError) as error:
        failure_reason(journey, error, attempt.cut)


async def _has_an_answer(journey: Journey) -> bool:
    """A refusal is one, and so is an answer that ignored `tool_choice`."""
    reply = journey.attempt and journey.attempt.reply
    if not reply or await check_form(journey) is Reason.MALFORMED_TOOL_CALL:
        return False
    return reply.refused or (reply.stop is not None and bool(answer_text(reply).strip()))
