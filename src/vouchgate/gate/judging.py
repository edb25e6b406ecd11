"""Gather the evidence about an attempt, cheapest first, until the outcome is settled."""

import logging

from msgspec import structs

from vouchgate.conversation.text_calls import with_text_calls
from vouchgate.evidence.judges import unseen_sources
from vouchgate.evidence.source import Case, Cost, When
from vouchgate.gate import weighing
from vouchgate.gate.gathering import LATE, SETTLED, case_of, due, first_objection, gather
from vouchgate.gate.journey import Journey
from vouchgate.gate.labelling import label_task
from vouchgate.gate.reviewing import is_due_for_review, review
from vouchgate.offload import offload
from vouchgate.policy.attempts import answer_text, is_unusable
from vouchgate.policy.branch import Branch, choose_branch
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.policy.run import Run
from vouchgate.policy.table import Check, Rule, Signals, next_check, outcome, rule_for
from vouchgate.policy.tool_calls import is_malformed

log = logging.getLogger(__name__)


async def check_form(journey: Journey) -> Reason | None:
    assert journey.attempt
    request = journey.trace.incoming.request
    reply = with_text_calls(journey.attempt.reply, request)
    if not reply.refused and (journey.attempt.garbled or is_malformed(reply, request)):
        return Reason.MALFORMED_TOOL_CALL
    if not is_unusable(reply, request):
        return None
    if reply.is_odd:
        log.warning("%s: the attempt cannot be judged: %s", journey.trace.incoming.id, reply.flaw)
    if not answer_text(reply).strip():
        journey.trace.branch = Branch.UNKNOWN
    return Reason.UNVERIFIED


async def judge_answer(journey: Journey) -> Reason | None:
    """None if the evidence approves."""
    trace, case = journey.trace, case_of(journey)
    if journey.route.max_loss and not journey.account:
        return Reason.LOSS_BUDGET  # no audit of it could be made
    if objection := await first_objection(journey, case, due(journey, When.FORM)):
        return objection  # not even the label could matter
    trace.branch = case.branch = await _branch(journey, case)
    run = await offload(Run.of, case.turn)
    trace.rule = rule = await offload(rule_for, case.branch, run, journey.route.policy)
    objection = await first_objection(
        journey, case, due(journey, When.CHECK) if rule.is_open else []
    )
    if not objection and rule.ways and await is_due_for_review(journey, case):
        await _ask_verifiers(journey, case, rule, is_settled=True)
        reason = await review(journey, case)
    elif objection or not next_check(rule, trace.signals, ()):
        await _ask_verifiers(journey, case, rule, is_settled=True)
        reason = objection or outcome(rule, trace.signals)
    elif journey.account and not await _is_beyond_audit(journey, case):
        reason = await _by_learned_score(journey, case, rule)
    else:
        reason = await _by_thresholds(journey, case, rule)
    if reason.tier is Tier.CAPABLE:
        return reason
    journey.approval = reason
    return None


async def _is_beyond_audit(journey: Journey, case: Case) -> bool:
    """An audit that cannot ask again reviews a clipped record, as the judge does."""
    is_reviewed = case.turn.has_steps or case.request.hosted_tools
    return is_reviewed and bool(await unseen_sources(case, journey.route.judge))


async def _by_thresholds(journey: Journey, case: Case, rule: Rule) -> Reason:
    """The verifiers approve, and any other listed source can only object."""
    listed = [one for one in due(journey, When.LISTED) if one.name in journey.route.listed_evidence]
    objection = await first_objection(
        journey, case, [one for one in listed if one.cost is Cost.FREE]
    )
    await _ask_verifiers(journey, case, rule, is_settled=objection is not None)
    reason = objection or outcome(rule, journey.trace.signals)
    paid = [one for one in listed if one.cost is not Cost.FREE]
    if reason.tier is Tier.LOCAL:
        return await first_objection(journey, case, paid) or reason
    for source in paid:
        journey.trace.skip(source.name, SETTLED)
    return reason


async def _by_learned_score(journey: Journey, case: Case, rule: Rule) -> Reason:
    """The score takes the readout's place in the rule, and the account has its cut-off."""
    trace = journey.trace
    unasked = await weighing.gather_listed(journey, case)
    if Check.READOUT not in trace.evidence:
        unasked.setdefault(Check.READOUT, "the route's `evidence` does not list it")
    for name, why in unasked.items():
        trace.skip(name, why)
    await _ask_verifiers(journey, case, rule, is_settled=False, is_scored=True)
    return outcome(rule, _signals(journey, is_scored=True))


def _signals(journey: Journey, *, is_scored: bool) -> Signals:
    """As the rule reads them. Any learned score meets its threshold."""
    trace = journey.trace
    has_score = is_scored and weighing.is_vouched_for(trace.evidence)
    return structs.replace(trace.signals, readout=1.0) if has_score else trace.signals


async def _branch(journey: Journey, case: Case) -> Branch:
    answer = answer_text(case.attempt)
    label = await (journey.labelling or label_task(journey)) if answer.strip() else None
    branch = choose_branch(case.turn.task, answer, label, has_steps=case.turn.has_steps)
    for source in journey.sources.values() if branch is not Branch.UNKNOWN else ():
        if await source.recognises_code(case):
            return Branch.CODING
    return branch


async def _ask_verifiers(
    journey: Journey, case: Case, rule: Rule, *, is_settled: bool, is_scored: bool = False
) -> None:
    trace, sources = journey.trace, journey.sources
    spent: tuple[Check, ...] = (Check.READOUT,) if is_scored else ()
    obstacles = {one: await sources[one].obstacle(case) for one in rule.checks if one not in spent}
    spent += tuple(check for check in obstacles if obstacles[check])
    unasked_because = SETTLED
    while not is_settled and (
        check := next_check(rule, _signals(journey, is_scored=is_scored), spent)
    ):
        if journey.plan.is_late():
            unasked_because = LATE
            break
        await gather(journey, case, sources[check])
        spent += (check,)
    for check, obstacle in obstacles.items():
        if check not in trace.evidence:
            trace.skip(check, obstacle or unasked_because)
