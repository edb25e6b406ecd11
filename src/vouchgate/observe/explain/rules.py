"""A rule in words, and what would have tipped it the other way."""

from collections.abc import Iterator

from vouchgate.evidence import SOURCES
from vouchgate.evidence.judges import score_text
from vouchgate.evidence.source import When
from vouchgate.observe.explain.findings import Findings, entries_of
from vouchgate.observe.ledger.rows import Row
from vouchgate.policy.branch import Branch
from vouchgate.policy.reasons import Reason
from vouchgate.policy.table import Check, Rule


def rule_text(rule: Rule, row: Row) -> str:
    if was_reviewed(row):
        return "Serve locally if the capable model's review says yes."
    if rule.ways:
        ways = (" and ".join(_condition(check, rule) for check in way) for way in rule.ways)
        text = f"Serve locally if {', or if '.join(ways)}."
        closed = " The threshold is calibrated, so every way around the readout is closed."
        return (
            text
            + closed * rule.calibrated
            + " The loss account must also afford it." * bool(row.max_loss)
        )
    if rule.calibrated:
        return "Always escalate: calibration found no safe threshold for this branch."
    if rule.otherwise is Reason.CODING:
        return "Serve code locally only if a check passes it."
    if rule.otherwise is Reason.TOOL_ERRORS:
        if row.branch == Branch.CHAT:
            return "Escalate a `chat` answer if any tool result of its turn failed."
        return "Escalate a run that ends on a failure, or a long one with no confirmed recovery."
    return "Always escalate the `unknown` branch."


def was_reviewed(row: Row) -> bool:
    """Was its last attempt?"""
    stages = [entry.stage for entry in row.trace or () if entry.stage in ("review", "advice")]
    return stages[-1:] == ["review"]


def _condition(check: Check, rule: Rule) -> str:
    if check is not Check.READOUT:
        return f"`{check}` is yes"
    return f"`{check}` is {rule.threshold} or more" if rule.threshold else "there is a score"


def ways_to_acceptance(row: Row, found: Findings, rule: Rule) -> Iterator[str]:
    """For an attempt that the verifiers did not support."""
    for way in rule.ways:
        missing = [check for check in way if not rule.passes(check, found.signals)]
        needs = " and ".join(_need(check, rule) for check in missing)
        lacks_judge = any(check in found.impossible for check in missing)
        judge = ", with a `cloud_judge_target` to ask," if lacks_judge else ""
        effect = "put it to the loss account" if row.max_loss else "served it"
        yield f"{needs.capitalize()}{judge} would have {effect}."
        if missing == [Check.READOUT] and (score := found.signals.readout) is not None:
            if rule.calibrated:
                yield "More labels or a higher `--max-harm` could lower the calibrated threshold."
            elif score >= 0.001:
                yield f"So would `{_threshold_key(row)}` at {score_text(score)} or less."


def ways_to_rejection(row: Row, found: Findings, rule: Rule) -> Iterator[str]:
    """For an attempt that they did support."""
    signals = found.signals
    won = next((way for way in rule.ways if all(rule.passes(c, signals) for c in way)), ())
    lost = [check for check in found.asked if not rule.passes(check, signals)]
    for check in won:
        closed = {check, *lost, *found.impossible}
        others = [
            " and ".join(f"`{other}`" for other in way)
            for way in rule.ways
            if closed.isdisjoint(way)
        ]
        effect = f"left it to {', or '.join(others)}" if others else "escalated it"
        if check is not Check.READOUT:
            yield f"Anything but a yes from `{check}` would have {effect}."
            continue
        yield f"A readout under {rule.threshold} would have {effect}."
        if not rule.calibrated and signals.readout is not None and signals.readout < 0.999:
            above = float(score_text(signals.readout)) + 0.001
            yield f"So would `{_threshold_key(row)}` at {above:.3g} or more."


def lifted_objections(row: Row, found: Findings) -> Iterator[str]:
    for entry in entries_of(row, found):
        source = SOURCES.get(entry.stage)
        if source and source.when is not When.RULE and source.supports(entry.value, None) is False:
            yield from source.remedies(entry.value)


def _need(check: Check, rule: Rule) -> str:
    if check is Check.READOUT:
        return f"a readout of {rule.threshold} or more" if rule.threshold else "any readout"
    return f"a yes from `{check}`"


def _threshold_key(row: Row) -> str:
    showed_no_work = row.branch == Branch.AGENTIC and not row.has_steps
    return f"thresholds.{Branch.DEFAULT if showed_no_work else row.branch}"
