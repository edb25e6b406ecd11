"""Under `max_loss`: two stages that decide on the request alone, and spare the client a wait."""

from vouchgate.backends.http import Purpose
from vouchgate.conversation.text_calls import writes_calls_as_text
from vouchgate.errors import BackendError, RequestError
from vouchgate.gate import accounting, audit, weighing
from vouchgate.gate.attempt import Attempt, failure_reason, reserve_local, would_show_thinking
from vouchgate.gate.journey import Journey
from vouchgate.learning.odds import chance_of
from vouchgate.policy.branch import asks_for_code
from vouchgate.policy.reasons import Reason


async def skip_if_hard(journey: Journey) -> Reason | None:
    """A closed account attempts everything, as it needs its probes."""
    keeper, trace = journey.account, journey.trace
    if not (keeper and trace.turn) or trace.turn.has_steps or not keeper.is_serving:
        return None
    if not keeper.learner.is_hard(journey.marks):
        return None
    chance = chance_of(keeper.learner.waste.sum_at(journey.marks))
    explores = keeper.explores()
    words = f"an attempt is {chance:.0%} likely to be in vain"
    trace.add("predict", words + ", and is made as a trial" * explores)
    return None if explores else Reason.PREDICTED_HARD


async def stream_if_easy(journey: Journey) -> Reason | None:
    """The account is charged at the first token, so that a failure before it can escalate."""
    if not _is_trustworthy(journey):
        return None
    attempt = Attempt(journey)
    try:
        lease = await reserve_local(journey, attempt)
        journey.relay = relay = await lease.run(attempt.begin)
    except (BackendError, RequestError) as error:
        return failure_reason(journey, error)
    if relay.has_begun_well and not would_show_thinking(journey, lease.model, relay):
        weighing.settle_score(journey)
        if (outcome := await accounting.offer(journey)) and outcome.served:
            journey.attempted_by = lease.model
            return Reason.TRUSTED
    journey.trace.skip(Purpose.ATTEMPT, "it could not be streamed at once after all")
    journey.relay = journey.offer = journey.score = journey.trace.weighing = None
    await relay.close()
    journey.plan.release()
    return None


def _is_trustworthy(journey: Journey) -> bool:
    """No check can run on what has been sent already, so none may be due."""
    keeper, route, trace = journey.account, journey.route, journey.trace
    request = trace.incoming.request
    if not (route.stream_early and keeper and trace.turn and request.stream) or trace.is_shadow:
        return False
    if request.tools or request.output or trace.turn.has_steps or route.custom_checks:
        return False
    if writes_calls_as_text(request):
        return False
    if not keeper.learner.is_easy(journey.marks, keeper.subject.terms.max_loss):
        return False
    if not trace.turn.task or asks_for_code(trace.turn.task) or audit.obstacle(journey):
        return False
    outlook = keeper.preview(weighing.score(journey).standing)
    return bool(outlook and outlook.served) and not keeper.explores()
