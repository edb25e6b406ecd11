"""A row's trace as people read it: every stage and call in order, and the evidence alone."""

import math
from collections.abc import Iterator

from msgspec import Struct

from vouchgate.backends.calls import OK, Call
from vouchgate.evidence import SOURCES
from vouchgate.evidence.source import Cost, Source, When
from vouchgate.observe.explain.findings import Findings, entries_of, failure_of, outcome_text
from vouchgate.observe.ledger.rows import Row
from vouchgate.trace.trace import Entry


class Moment(Struct, kw_only=True, omit_defaults=True):
    """One entry of `trace`. Only a call has a `target`, and only what did not run is `skipped`."""

    stage: str
    result: str | None
    start_seconds: float | None  # after the request arrived; None in a row of version 1
    seconds: float
    cost_usd: float | None
    skipped: str | None = None
    supports: bool | None = None
    target: str | None = None
    model: str | None = None
    server: str | None = None


class Piece(Struct, frozen=True):
    name: str
    question: str
    result: str
    supports: bool | None  # serving the attempt; None is no evidence
    contribution: float | None = None  # to the learned score's log-odds


def timeline(row: Row, found: Findings) -> list[Moment]:
    """What a call found is shown as the result of that call, not as an entry of its own."""
    calls = [_of_call(call) for call in row.calls]
    entries, others = entries_of(row, found), []
    skipped = {entry.stage for entry in entries if entry.skipped}
    for entry in entries:
        moment = _of_entry(entry, found)
        if entry.skipped:
            others.append(moment)
        elif call := _call_behind(entry, calls):
            if call.result == OK:
                call.result, call.supports = moment.result, moment.supports
        elif entry.value is not None or entry.stage not in skipped:
            others.append(moment)
    return sorted(calls + others, key=_place)


def pieces(row: Row, found: Findings) -> Iterator[Piece]:
    """In the order of the rule, after the checks."""
    entries = entries_of(row, found)
    asked = {entry.stage: entry for entry in entries if not entry.skipped}
    skipped = {entry.stage: entry.skipped for entry in entries if entry.skipped}
    listed = [name for name in skipped if name in SOURCES and SOURCES[name].when is When.LISTED]
    names = [name for name in asked if name in SOURCES and SOURCES[name].when is not When.RULE]
    names += [name for name in listed if name not in asked]
    added = found.weighing.contributions if found.weighing else {}
    for name in [*names, *(found.rule.checks if found.rule else ())]:
        source, value = SOURCES[name], asked[name].value if name in asked else None
        if value is not None:
            result = source.describe(value, found.rule)
        elif name in skipped and not any(call.purpose == name for call in row.calls):
            result = f"not asked: {skipped[name]}"
        elif name in asked and source.cost >= Cost.JUDGE:
            cause = failure_of(row, name) or "the reply had no usable score or verdict"
            result = f"no evidence: {cause}"
        else:
            continue  # a check with nothing to check, or a request that ended first
        supports = source.supports(value, found.rule)
        yield Piece(source.name, source.question, result, supports, added.get(name))


def _call_behind(entry: Entry, calls: list[Moment]) -> Moment | None:
    """A stage may run twice, as after a revision, and each time its last call counts."""
    own = [call for call in calls if call.stage == entry.stage]
    ended = math.inf if entry.started is None else entry.started + entry.seconds
    return next(reversed([call for call in own if (call.start_seconds or 0) <= ended] or own), None)


def _of_call(call: Call) -> Moment:
    return Moment(
        stage=call.purpose,
        result=outcome_text(call.outcome),
        start_seconds=call.started,
        seconds=call.seconds,
        cost_usd=call.cost_usd,
        target=call.target,
        model=call.model,
        server=call.server,
    )


def _of_entry(entry: Entry, found: Findings) -> Moment:
    source, result, supports = SOURCES.get(entry.stage), None, None
    if source and entry.value is not None:
        result = source.describe(entry.value, found.rule)
        supports = source.supports(entry.value, found.rule)
    elif entry.value is not None:
        result = entry.value if isinstance(entry.value, str) else Source.describe(entry.value, None)
    elif not entry.skipped:
        result = "no evidence"
    return Moment(
        stage=entry.stage,
        result=result,
        start_seconds=entry.started,
        seconds=entry.seconds,
        cost_usd=0,
        skipped=entry.skipped,
        supports=supports,
    )


def _place(moment: Moment) -> float:
    if moment.start_seconds is None:
        return math.inf if moment.stage == "serve" else 0
    return moment.start_seconds
