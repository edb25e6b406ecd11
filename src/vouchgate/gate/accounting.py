"""A route with `max_loss`: the account's two stages, and counting the capable tier's answers."""

import asyncio

from vouchgate.backends.calls import OK
from vouchgate.conversation.reply import Reply
from vouchgate.gate import audit, weighing
from vouchgate.gate.journey import Journey
from vouchgate.learning import account as moves
from vouchgate.learning.account import Outcome, Refusal, Result
from vouchgate.learning.keeper import Keeper
from vouchgate.observe.loss import STORE_AWAY, learning_text
from vouchgate.offload import offload
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.policy.tool_calls import can_step, is_final

# The operator chose the tier, or the reply is a summary for the client itself.
_NOT_ANSWERS = (Reason.KILL_SWITCH, Reason.CLIENT_COMPACTION)
_REFUSALS = {
    Refusal.CLOSED: "closed, because recent audits were bad or lost",
    Refusal.SPENT: "bad audits have used up the budget for now",
    Refusal.AWAITING_AUDITS: "open audits hold the rest of the budget",
}


async def skip_while_learning(journey: Journey) -> Reason | None:
    """No answer could be served yet, so the client need not wait for one. A tool step could be."""
    keeper, trace = journey.account, journey.trace
    if not keeper or trace.is_shadow or can_step(trace.incoming.request):
        return None
    if not await keeper.is_learning():
        return None
    trace.add("account", learning_text(keeper.book) if keeper.book else STORE_AWAY)
    return Reason.LEARNING if keeper.book else Reason.LOSS_BUDGET


async def charge_account(journey: Journey) -> Reason:
    """Serve an approved answer if the route's account, where it has one, can afford it."""
    keeper, trace, approval = journey.account, journey.trace, journey.approval
    assert approval
    if not keeper or approval is Reason.REVIEWED:  # which has had its audit
        return approval
    score, started = weighing.settle_score(journey), trace.now()
    journey.plan.release()
    if trace.is_shadow and journey.route.mode == "active":  # the client has been answered
        await keeper.change(lambda account: moves.note_score(account, score.standing))
        return Reason.LEARNING
    if obstacle := audit.obstacle(journey):
        trace.add("account", f"no audit could be made: {obstacle}", started)
        return Reason.LEARNING if await keeper.is_learning() else Reason.LOSS_BUDGET
    outcome = await offer(journey)
    if outcome and outcome.served:
        return approval
    is_learning = outcome and outcome.refusal is Refusal.LEARNING
    return Reason.LEARNING if is_learning else Reason.LOSS_BUDGET


async def offer(journey: Journey) -> Outcome | None:
    """Put the settled score to the account. None if the store is away."""
    keeper, score, started = journey.account, journey.score, journey.trace.now()
    assert keeper and score
    # A client that leaves now must not leave an audit open that nobody will make.
    journey.offer = asyncio.create_task(keeper.offer(score.standing))
    outcome = await asyncio.shield(journey.offer)
    journey.trace.add("account", _words(keeper, outcome, score.chance), started)
    return outcome


async def count_reply(journey: Journey) -> None:
    """Count a final answer of the capable tier. `journey` is the one whose decision counts."""
    keeper, reason = journey.account, journey.trace.reason
    assert keeper
    if meter := journey.trace.incoming.caller.last_serve():
        audit.note_access(journey, meter.outcome)
    if reason is Reason.REVIEWED:
        journey.trace.audit = Result.GOOD
        await keeper.change(moves.count_reviewed)
    if not reason or reason in _NOT_ANSWERS or reason.tier is Tier.LOCAL:
        return
    if await capable_answer(journey):
        await keeper.change(moves.count_answer)


def _words(keeper: Keeper, outcome: Outcome | None, score: float) -> str:
    if not (outcome and keeper.book):
        return STORE_AWAY
    if outcome.refusal is Refusal.LEARNING:
        return learning_text(keeper.book)
    if outcome.refusal in _REFUSALS:
        return _REFUSALS[outcome.refusal]
    place = "is" if outcome.served else "is not"
    words = (
        f"the learned score {score:.3f} {place} among the best {outcome.share:.0%} of recent ones"
    )
    return words + ", and an audit is due" * bool(outcome.audit)


async def capable_answer(journey: Journey) -> Reply | None:
    """What the capable tier gave the client, if that was a whole reply and no tool step."""
    incoming = journey.trace.incoming
    if not (meter := incoming.caller.last_serve()) or meter.outcome != OK:
        return None
    reply = await offload(meter.kept_reply)
    return reply if reply and is_final(reply, incoming.request, journey.route.final_calls) else None
