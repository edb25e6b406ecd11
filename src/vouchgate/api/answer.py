"""What a call returns."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from vouchgate.backends.calls import total_cost
from vouchgate.observe.explain.findings import Findings
from vouchgate.observe.explain.timeline import timeline
from vouchgate.observe.ledger.rows import Row
from vouchgate.trace.decision import Decision
from vouchgate.trace.trace import Trace
from vouchgate.wire.chat.read_reply import first_text
from vouchgate.wire.documents import load_reply


@dataclass(frozen=True)
class Answer:
    """`body` is the whole Chat completion, with any tool calls and the usage.

    `cost` is in dollars, and None if a call has no price. `trace` lists the stages and calls, as
    `vouchgate explain --json` does. Both leave out calls that go on in the background.
    """

    text: str
    body: dict[str, Any]
    decision: Decision
    cost: float | None = None
    trace: list[dict[str, Any]] = field(default_factory=list, repr=False)


def answer_of(body: bytes, trace: Trace) -> Answer:
    caller = trace.incoming.caller
    metered = zip(caller.calls(), caller.meters, strict=True)
    calls = tuple(call for call, meter in metered if meter.has_ended or not trace.has_work_left)
    entries = trace.entries + (trace.shadow.entries if trace.shadow else [])
    row = Row("", 0, "", "", "", "", 0, calls=calls, trace=entries)  # all that a timeline reads
    return Answer(
        first_text(body),
        load_reply(body, dict[str, Any]),
        trace.decision,
        total_cost(calls),
        msgspec.to_builtins(timeline(row, Findings(rule=trace.findings.rule))),
    )
