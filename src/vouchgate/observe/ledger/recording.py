"""Turn a finished request's trace into a row of the ledger."""

import time
from contextlib import suppress
from typing import Any

from msgspec import structs

from vouchgate import prompts
from vouchgate.backends.calls import Call
from vouchgate.config import GatedRoute
from vouchgate.conversation.clipping import clip
from vouchgate.conversation.fingerprints import name_of
from vouchgate.conversation.turns import current_turn
from vouchgate.errors import RequestError
from vouchgate.observe.ledger.prompts import prompt_of
from vouchgate.observe.ledger.rows import BACKGROUND, Row
from vouchgate.observe.ledger.schema import run_name
from vouchgate.observe.ledger.writer import Ledger
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.reasons import Reason, Tier
from vouchgate.trace.trace import Entry, Trace
from vouchgate.turns.names import conversation_name
from vouchgate.wire.background import is_background
from vouchgate.wire.headers import RUN_HEADER

LONGEST_TEXT = 50_000


def record_early(ledger: Ledger, trace: Trace) -> None:
    """Write the row of a request whose audit or background attempt may take long."""
    if trace.has_work_left and isinstance(trace.route, GatedRoute) and trace.route.mode == "active":
        meters = trace.incoming.caller.meters
        ended = tuple(call for call, m in zip(trace.calls, meters, strict=True) if m.has_ended)
        entries = [*trace.entries, Entry(BACKGROUND, "under way", trace.seconds)]
        record(ledger, structs.replace(trace, calls=ended, entries=entries, shadow=None))
        trace.has_early_row = True


def record(ledger: Ledger, trace: Trace) -> None:
    row, route, prompt = _row(trace), trace.route, None
    if isinstance(route, GatedRoute):
        _add_findings(row, trace, route)
        prompt = None if trace.has_early_row else prompt_of(trace, row)
    if trace.config.ledger.record_text:
        _add_text(row, trace)
    ledger.add(row, prompt, amends=trace.has_early_row)


def _row(trace: Trace) -> Row:
    route, identity, gated = trace.route, trace.incoming.identity, trace
    if trace.shadow and not trace.turn:
        gated = trace.shadow
    row = Row(
        trace.incoming.id,
        time.time() - trace.now(),
        route.id,
        route.mode if isinstance(route, GatedRoute) else "passthrough",
        identity.caller,
        trace.outcome,
        trace.seconds,
        key_name=trace.key,
        reply_id=trace.reply_id,
        calls=trace.calls,
    )
    headers = trace.incoming.headers
    run = headers.get(RUN_HEADER)
    row.run = run_name(run) if run else next(iter(identity.ids), None)
    row.is_background = trace.reason is Reason.CLIENT_COMPACTION or is_background(
        headers, trace.incoming.envelope.fields, gated.turn.task if gated.turn else None
    )
    row.is_background |= any(entry.value == "/v1/embeddings" for entry in trace.entries[:1])
    row.is_local = trace.is_local_passthrough
    if trace.reason is not Reason.PASSTHROUGH or len(trace.entries) > 1:  # or `reason` says it all
        row.trace = trace.entries + trace.shadow.entries if trace.shadow else trace.entries
    if gated.turn and gated.prints:
        history = conversation_name(gated.turn, gated.prints)
        row.conversation = name_of(route.id, identity.caller, identity.ids, history)[:32]
        row.has_steps = gated.turn.has_steps
    elif identity.ids:  # the request itself is not read, which keeps passthrough cheap
        row.conversation = name_of(route.id, identity.caller, identity.ids)[:32]
    if trace.reason:
        row.tier, row.reason = trace.tier_for(trace.reason).value, trace.reason.value
        row.model, row.gate_seconds = trace.model, trace.decided_after
    _add_costs(row, trace.calls)
    targets = trace.config.targets
    row.labels = {
        c.target: found for c in trace.calls if (found := targets[c.target].labels)
    } or None
    return row


def _add_findings(row: Row, trace: Trace, route: GatedRoute) -> None:
    def model(target: str, purpose: str) -> str:
        """Where a fallback stood in, its work must not be taken for the target's."""
        call = trace.last_call(purpose)
        return trace.config.targets[call.target if call else target].id

    row.prompt_version = prompts.VERSION
    row.local_model = model(route.local_target, "attempt")
    row.capable_model = model(route.cloud_target, "serve")
    row.judge_model = model(route.judge, "readout")
    if row.tier == Tier.LOCAL and (trace.attempt or row.outcome == "served"):
        row.baseline_usd = None  # until it has been priced
    found, row.max_loss = trace.findings, route.max_loss
    if route.mode == "shadow" and found.is_shadow and found.reason:
        row.shadow_tier, row.shadow_reason = found.reason.tier.value, found.reason.value
        row.gate_seconds = found.decided_after
    if found.reason:
        row.branch = found.branch and found.branch.value
        row.score, row.threshold = found.signals.readout, found.threshold
        row.evidence = _evidence(found, route, trace.handoff or found.handoff)
    row.audit, row.agrees = found.audit, found.agrees


def _add_costs(row: Row, calls: tuple[Call, ...]) -> None:
    """The baseline starts as what the capable tier was paid to serve."""
    served: float | None = 0.0
    for call in calls:
        row.estimated |= call.estimated
        if call.cost_usd is None:
            row.unpriced += 1
        else:
            row.spent_usd += call.cost_usd
        if call.purpose == "serve" and served is not None:
            served = None if call.cost_usd is None else served + call.cost_usd
    row.baseline_usd = served


def _evidence(trace: Trace, route: GatedRoute, handoff: str | None) -> dict[str, Any]:
    """With the rule and the settings of the day: the config may have changed when it is read."""
    signals = {name: value for name, value in trace.evidence.items() if value is not None}
    evidence = {
        "stuck_score": signals.pop("trajectory", None),
        "signals": signals,
        "asked": trace.asked,
        "rule": trace.rule,
        "weighing": trace.weighing,
        "handoff": handoff,
        "task_typing": route.task_typing,
        "min_readout_mass": route.min_readout_mass,
        "cloud_judge": route.cloud_judge_target is not None,
        "deadline_seconds": route.deadline,
        "turn_budget_seconds": route.turn_budget,
    }
    return {name: value for name, value in evidence.items() if value is not None}


def _add_text(row: Row, trace: Trace) -> None:
    task, gated = None, trace.shadow or trace
    with suppress(RequestError):
        task = (gated.turn or current_turn(trace.incoming.request.messages)).task
    attempt = answer_text(gated.attempt) if gated.attempt else None
    answer = attempt if row.tier == Tier.LOCAL else None
    meter = None if row.tier == Tier.LOCAL else trace.incoming.caller.last_serve()
    if meter and (relayed := meter.kept_reply()):
        answer = answer_text(relayed)
    row.task, row.attempt, row.answer = (
        text and clip(text, LONGEST_TEXT) for text in (task, attempt, answer)
    )
