"""After the reply, under `max_loss`: the audit, and all that the request teaches the learner."""

from msgspec import structs

from vouchgate.backends.http import Purpose
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.gate import audit
from vouchgate.gate.accounting import capable_answer
from vouchgate.gate.journey import Journey
from vouchgate.gate.weighing import STARTING_WEIGHTS
from vouchgate.learning import account as moves
from vouchgate.learning.account import Account, Audit, Outcome, Result
from vouchgate.offload import offload
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.comparison import agree, agree_without_bias
from vouchgate.policy.reasons import Reason

# An outage, a hold or the account's state says nothing of the request.
_IN_VAIN = (
    Reason.LOCAL_TIMED_OUT,
    Reason.HEDGED,
    Reason.MALFORMED_TOOL_CALL,
    Reason.INVALID_OUTPUT,
    Reason.CHECK_FAILED,
    Reason.CODING,
    Reason.UNVERIFIED,
)


async def learn_from(journey: Journey) -> None:
    keeper, score = journey.account, journey.score
    assert keeper
    outcome = await journey.offer if journey.offer else None
    if outcome and outcome.served and _gave_nothing(journey):
        await keeper.withdraw(outcome)
        return
    agreed, weight = None, 1.0
    if outcome and outcome.audit:
        good, weight = await _audited(journey, outcome.audit), outcome.audit.weight
    else:
        agreed, good = await _compared(journey)
    in_vain = _was_in_vain(journey, outcome)

    def taught(account: Account) -> Account:
        marks, features = journey.marks, score.features if score else {}
        learner = account.learner.after_attempt(marks, features, STARTING_WEIGHTS, in_vain=in_vain)
        if score and good is not None:
            learner = learner.after_label(marks, features, good=good, weight=weight)
        if score and agreed is not None:
            account = moves.note_label(account, score.standing, bad=not agreed)
        return structs.replace(account, learner=learner)

    if score or in_vain is not None:
        await keeper.change(taught)


def _gave_nothing(journey: Journey) -> bool:
    """A trusted stream's client left before the answer began."""
    trace = journey.trace
    has_answer = trace.attempt and answer_text(trace.attempt).strip()
    return trace.outcome == "cancelled" and not has_answer


async def _audited(journey: Journey, due: Audit) -> bool | None:
    keeper, trace = journey.account, journey.trace
    assert keeper
    trace.audit = Result.LOST
    try:
        if trace.attempt and trace.attempt.stop is not Stop.UNKNOWN:  # or its stream broke
            trace.audit = await audit.audit(journey, await _reference(journey))
    finally:
        trace.add("audited", trace.audit)
        await keeper.settle(due, Result(trace.audit))
    return None if trace.audit == Result.LOST else trace.audit == Result.GOOD


async def _compared(journey: Journey) -> tuple[bool | None, bool | None]:
    """Whether an escalated attempt surely matched the capable answer, and its label to learn."""
    trace = journey.trace
    turn, attempt = trace.turn, trace.attempt
    if not (turn and attempt and trace.branch) or turn.has_steps:
        return None, None
    if not (reference := await _reference(journey)):
        return None, None
    trace.agrees = await offload(agree, attempt, reference)
    return trace.agrees, await offload(agree_without_bias, turn.task, attempt, reference)


def _was_in_vain(journey: Journey, outcome: Outcome | None) -> bool | None:
    """Of a turn's first attempt. None where the request had no part in the outcome."""
    keeper, trace = journey.account, journey.trace
    assert keeper
    if not (trace.turn and trace.reason) or trace.turn.has_steps or trace.reason is Reason.TRUSTED:
        return None
    if journey.score:
        return keeper.learner.was_in_vain(journey.score, outcome.rank if outcome else 0)
    if trace.reason is Reason.UNVERIFIED and trace.asked:
        return None  # there was no score, so the judge had failed
    return True if trace.reason in _IN_VAIN else False if trace.reason is Reason.TOOL_CALL else None


async def _reference(journey: Journey) -> Reply | None:
    """The capable tier's answer, if it can stand as the right one."""
    meter, reply = journey.trace.incoming.caller.last_serve(), await capable_answer(journey)
    if not (meter and reply and audit.is_usable(reply)):
        return None
    is_weak = meter.target in journey.plan.barred.get(Purpose.AUDIT, ())
    return None if is_weak and meter.target != journey.route.cloud_target else reply
