"""Why one request went where it did, and what would have changed that."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from msgspec import Struct, structs

from vouchgate.backends.calls import OK
from vouchgate.conversation.clipping import clip
from vouchgate.observe.explain import rules
from vouchgate.observe.explain.findings import Findings, failure_of, findings_of
from vouchgate.observe.explain.handoff_cost import HandoffCost, handoff_cost, handoff_words
from vouchgate.observe.explain.reasons import wording_of
from vouchgate.observe.explain.timeline import Moment, Piece, pieces, timeline
from vouchgate.observe.ledger.reader import Reader
from vouchgate.observe.ledger.rows import Row
from vouchgate.observe.loss import WHAT_A_LOSS_IS
from vouchgate.observe.units import moment
from vouchgate.policy.branch import Branch
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.policy.tool_calls import STUCK_SCORE, STUCK_VOTES
from vouchgate.wire.reply_ids import decision_named

LATEST = "latest"
_PREVIEW_CHARACTERS = 160
_LONGEST_HOLD = 2000  # requests
_SET_NO_HOLD = (
    Reason.HELD,
    Reason.CLIENT_COMPACTION,
    Reason.KILL_SWITCH,
    Reason.SHADOW,
    Reason.REQUESTED,
    None,
)
_ENDINGS = {
    "cancelled": "The client left, or the gateway stopped, before the reply was complete.",
    "failed": "The reply ended in an error.",
    "refused": "The gateway refused it: it was invalid, too costly, or had to stay local.",
}
_AUDITS = {
    "good": "The capable model's audit passed it.",
    "bad": "The capable model's audit faulted it, which is a loss.",
    "lost": "Its audit gave no verdict, which counts as a loss.",
}
_HANDOFFS = {
    "note": "The capable model's request carries the handoff note.",
    "digest": "The capable model's request carries a digest in place of the steps.",
}


class Summary(Struct, kw_only=True):
    """In shadow mode the branch, the score and the threshold are the background decision's."""

    id: str
    time: datetime
    route: str
    mode: str
    outcome: str
    tier: str | None
    reason: str | None
    shadow_tier: str | None
    shadow_reason: str | None
    model: str | None
    branch: str | None
    score: float | None
    threshold: float | None
    seconds: float
    spent_usd: float | None
    saved_usd: float | None  # an estimate
    task: str | None


class Explanation(Summary, kw_only=True):
    version: int = 1
    headline: str
    why: list[str]
    rule: str | None
    calibrated: bool
    evidence: list[Piece]
    learned_score: float | None
    contributions: dict[str, float]  # to its log-odds, against a usual answer's
    would_change: list[str]
    held_since: str | None  # the id of the escalation
    handoff: str | None
    handoff_cost: HandoffCost | None
    max_loss: float | None
    audit: str | None
    feedback: bool | None
    gate_seconds: float | None
    baseline_usd: float | None
    calls: list[dict[str, Any]]
    trace: list[Moment]
    labels: dict[str, Any] | None
    prompt_version: str | None
    attempt: str | None
    answer: str | None


def summaries_of(rows: list[Row]) -> list[Summary]:
    summaries = [Summary(**_basics(row)) for row in rows]
    for summary in summaries:
        summary.task = summary.task and summary.task[:_PREVIEW_CHARACTERS]
    return summaries


def explain(reader: Reader, decision_id: str) -> Explanation | None:
    row = _find(reader, decision_id.strip())
    if row is None:
        return None
    found = findings_of(row)
    escalation = _escalation_before(reader, row) if row.gate_reason == Reason.HELD else None
    why = list(_why(row, found))
    if escalation:
        why.insert(1, f"Its latest escalation was {escalation.id}, for `{escalation.gate_reason}`.")
    return Explanation(
        **_basics(row),
        headline=_headline(row),
        why=why,
        rule=rules.rule_text(found.rule, row) if found.rule else None,
        calibrated=bool(found.rule and found.rule.calibrated),
        evidence=list(pieces(row, found)),
        learned_score=found.weighing.score if found.weighing else None,
        contributions=found.weighing.contributions if found.weighing else {},
        would_change=list(dict.fromkeys(_changes(row, found))),
        held_since=escalation.id if escalation else None,
        handoff=found.handoff,
        handoff_cost=handoff_cost(row),
        max_loss=row.max_loss,
        audit=row.audit,
        feedback=row.feedback,
        gate_seconds=row.gate_seconds,
        baseline_usd=row.baseline_usd,
        calls=[structs.asdict(call) for call in row.calls],
        trace=timeline(row, found),
        labels=row.labels,
        prompt_version=row.prompt_version,
        attempt=row.attempt,
        answer=row.answer,
    )


def absence(decision_id: str) -> str:
    """The same words whether it does not exist or is another caller's."""
    if decision_id == LATEST:
        return "The ledger has no decision yet."
    return (
        f"The ledger has no decision {clip(decision_id, 60)!r}. A request is recorded when its last"
        " call has ended, by the replica that served it, and is kept for `ledger.retention_days`."
    )


def _find(reader: Reader, id: str) -> Row | None:
    """By `latest`, a decision's id, or that of a reply. Only a provider's has a case."""
    if id.lower() == LATEST:
        found = reader.users_latest("id")
        return reader.narrowed(id=found[0]).latest() if found else None
    return reader.narrowed(id=decision_named(id)).latest() or reader.narrowed(reply_id=id).latest()


def _basics(row: Row) -> dict[str, Any]:
    fields = {name: getattr(row, name) for name in Summary.__struct_fields__}
    return fields | {"time": moment(row.time), "spent_usd": None if row.unpriced else row.spent_usd}


def _escalation_before(reader: Reader, row: Row) -> Row | None:
    earlier = reader.narrowed(conversation=row.conversation, before=row.time)
    for one in islice(earlier.rows(newest_first=True), _LONGEST_HOLD):
        if (one.shadow_tier or one.tier) == Tier.CAPABLE and one.gate_reason not in _SET_NO_HOLD:
            return one
    return None


def _headline(row: Row) -> str:
    if row.reason is None:
        return "The request ended before there was a decision."
    verb = "Served by" if row.outcome == "served" else "Sent to"
    headline = f"{verb} the {row.tier} model, {row.model}: `{row.reason}`."
    if row.shadow_reason:
        action = "served it locally" if row.shadow_tier == Tier.LOCAL else "escalated it"
        headline += f" Active mode would have {action}: `{row.shadow_reason}`."
    return headline


def _why(row: Row, found: Findings) -> Iterator[str]:
    if row.gate_reason:
        yield wording_of(row.gate_reason).meaning
    if detail := _detail(row, found):
        yield detail
    if row.branch == Branch.AGENTIC and not row.has_steps:
        yield "The turn shows no tool work, so it needs the `default` branch's evidence."
    if found.handoff in _HANDOFFS and not row.shadow_reason:
        yield _HANDOFFS[found.handoff]
    if row.shadow_reason and row.has_steps:
        yield "The steps before it were the capable model's, so an active run would differ."
    yield from (
        f"It was confined: {one.value}." for one in row.trace or () if one.stage == "confine"
    )
    yield from handoff_words(row)
    yield from _account(row)
    yield from _fallbacks(row, found)
    if row.outcome in _ENDINGS:
        is_relayed = row.outcome == "failed" and row.tier == Tier.CAPABLE
        cause = failure_of(row, "serve") if is_relayed else None
        yield f"The capable model's call failed: {cause}." if cause else _ENDINGS[row.outcome]


def _account(row: Row) -> Iterator[str]:
    said = [entry.value for entry in row.trace or () if entry.stage == "account"]
    yield from (f"The loss account: {words}." for words in said)
    if row.audit:
        yield _AUDITS.get(row.audit, row.audit)
    if row.agrees is not None:
        yield f"The attempt {'agreed with' if row.agrees else 'differed from'} the capable answer."
    if said:
        yield WHAT_A_LOSS_IS


def _fallbacks(row: Row, found: Findings) -> Iterator[str]:
    for stage, work in (("attempt", "made the attempt"), ("serve", "served it")):
        tries = [moment for moment in timeline(row, found) if moment.stage == stage]
        if len(tries) > 1 and tries[-1].result == OK:
            first, last = tries[0], tries[-1]
            if first.skipped:
                yield f"`targets.{last.target}` {work}, after passing over {first.skipped}."
            elif first.target != last.target:
                failure = f"`targets.{first.target}` failed: {first.result}"
                yield f"The fallback `targets.{last.target}` {work}, because {failure}."


def _detail(row: Row, found: Findings) -> str | None:
    failure = failure_of(row, "attempt")
    match row.gate_reason:
        case Reason.SHADOW:
            return "There is no shadow decision: too many were under way, or it did not finish."
        case Reason.LOCAL_UNAVAILABLE if failure:
            return f"The cause: {failure}."
        case Reason.LOCAL_TIMED_OUT if found.deadline_seconds:
            return f"The deadline was {found.deadline_seconds:g} s."
        case Reason.LOCAL_TURN_BUDGET if found.turn_budget_seconds:
            return f"The budget was {found.turn_budget_seconds:g} s."
        case Reason.CONTEXT_OVERFLOW:
            return _overflow(row, failure)
        case Reason.STUCK if found.stuck_score is None:
            return "Its last three steps were the same call with the same result."
        case Reason.STUCK:
            return f"The judge said so {STUCK_VOTES} times in a row."
        case Reason.UNVERIFIED if rules.was_reviewed(row):
            return "The capable model's review faulted the work, or gave no verdict."
        case Reason.UNVERIFIED if found.rule is None:
            return "It was a refusal or a loop, had no known stop reason, or ignored `tool_choice`."
        case Reason.UNVERIFIED if row.branch == Branch.UNKNOWN:
            if failure := failure_of(row, "typing"):
                return f"The task could not be labelled: {failure}."
            return "The task or the attempt had no text, or the labeller's prompt was cut."
    return None


def _overflow(row: Row, failure: str | None) -> str:
    if failure:
        return "The local server said so."
    if any(call.purpose == "attempt" for call in row.calls):
        return "The local server cut the prompt silently, or cut the reply short."
    return "That was clear from its size, so no attempt was made."


def _changes(row: Row, found: Findings) -> Iterator[str]:
    rule = found.rule
    match row.gate_reason:
        case Reason.VERIFIED | Reason.CHECKED if row.max_loss:
            yield "A score under the account's cut-off, or more bad audits, would escalate it."
        case Reason.VERIFIED if rule:
            yield from rules.ways_to_rejection(row, found, rule)
        case Reason.UNVERIFIED if rule and rule.ways:
            is_scored = row.max_loss and not rules.was_reviewed(row)
            objections = () if is_scored else [*rules.lifted_objections(row, found)]
            yield from objections or rules.ways_to_acceptance(row, found, rule)
        case Reason.UNVERIFIED if rule and rule.calibrated:
            yield "More labels or a higher `--max-harm` could give this branch a threshold."
        case Reason.UNVERIFIED:
            yield "A complete answer to a task that the judge could label would have been judged."
        case Reason.CHECK_FAILED:
            yield from rules.lifted_objections(row, found)
        case Reason.STUCK if found.stuck_score is None:
            yield "A different call, or a different result, in any of those steps."
        case Reason.STUCK:
            yield f"A score under {STUCK_SCORE}, or `trajectory_judge = false`, serves the step."
        case Reason.TOOL_ERRORS if row.branch == Branch.CHAT:
            yield "With no failed tool result in the turn, the verifiers would have decided."
        case Reason.TOOL_ERRORS:
            yield (
                "After a clean last step the verifiers would have decided. A run of over 100"
                " results also needs `confirmed_recovery_min_clean_tail`, and that many clean ones."
            )
        case str(reason):
            yield from wording_of(reason).changes
