"""What a row of the ledger says of the gate's work, read back."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from vouchgate.backends.calls import CANCELLED, OK
from vouchgate.errors import Fault
from vouchgate.observe.ledger.rows import Row
from vouchgate.policy.reasons import Reason
from vouchgate.policy.table import Check, Rule, Signals, next_check
from vouchgate.trace.trace import Entry, Weighing


class Findings(Struct, frozen=True, kw_only=True):
    """A row's `evidence`, with the settings of that day."""

    signals: Signals = Signals()
    asked: tuple[Check, ...] = ()
    rule: Rule | None = None
    weighing: Weighing | None = None
    stuck_score: float | None = None
    handoff: str | None = None
    cloud_judge: bool = False
    deadline_seconds: float | None = None
    turn_budget_seconds: float | None = None

    @property
    def impossible(self) -> list[Check]:
        return [check for check in Check if check.needs_cloud_judge and not self.cloud_judge]


def findings_of(row: Row) -> Findings:
    return msgspec.convert(row.evidence or {}, Findings)


def entries_of(row: Row, found: Findings) -> list[Entry]:
    return list(_entries_of_version_1(row, found) if row.trace is None else row.trace)


def failure_of(row: Row, purpose: str) -> str | None:
    """How the last call with this purpose went wrong, if it did."""
    outcome = next((call.outcome for call in reversed(row.calls) if call.purpose == purpose), OK)
    if outcome in (OK, CANCELLED):
        return None if outcome == OK else "it ran past the deadline"
    return outcome_text(outcome)


def outcome_text(outcome: str) -> str:
    return str(Fault.__members__.get(outcome.upper(), outcome))


def _entries_of_version_1(row: Row, found: Findings) -> Iterator[Entry]:
    """Such a row has no trace, but its evidence tells what was found and what was skipped."""
    for name in found.signals.hard_evidence:
        yield Entry(name, getattr(found.signals, name))
    if found.stuck_score is not None or any(call.purpose == "trajectory" for call in row.calls):
        yield Entry("trajectory", found.stuck_score)
    for check in found.rule.checks if found.rule else ():
        if check in found.asked:
            yield Entry(check, getattr(found.signals, check))
        else:
            yield Entry(check, skipped=_why_unasked(check, row, found))
    if row.reason:
        yield Entry("decide", row.reason)
    if row.shadow_reason:
        yield Entry("shadow", row.shadow_reason)


def _why_unasked(check: Check, row: Row, found: Findings) -> str:
    assert found.rule
    if check in found.impossible:
        return "the route has no `cloud_judge_target`"
    if check is Check.READOUT and row.gate_reason not in (Reason.CHECKED, Reason.CHECK_FAILED):
        return "the judge's format has no scores, or the deadline had passed"
    if next_check(found.rule, found.signals, [Check.READOUT, *found.asked, *found.impossible]):
        return "the deadline had passed"
    return "the outcome was settled"
