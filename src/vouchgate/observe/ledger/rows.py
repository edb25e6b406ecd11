"""A row of the ledger, and how it is stored."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from vouchgate.backends.calls import Call
from vouchgate.observe.ledger.schema import FILE_NAME as FILE_NAME
from vouchgate.observe.ledger.schema import MIGRATIONS as MIGRATIONS
from vouchgate.observe.ledger.schema import SAVED as SAVED
from vouchgate.trace.trace import Entry

BACKGROUND = "background"  # the last stage of a row that is still to be amended


class Row(Struct, gc=False):
    """One request. In shadow mode the gate's findings are those of the background decision."""

    id: str
    time: float  # of its arrival, in Unix seconds
    route: str
    mode: str  # the route's, or "passthrough"
    caller: str  # a hash of the credential that was presented
    outcome: str
    seconds: float
    tier: str | None = None  # None: the request ended before the decision
    reason: str | None = None
    model: str | None = None
    gate_seconds: float | None = None
    spent_usd: float = 0.0  # on the calls that have a price
    unpriced: int = 0  # calls that have none
    estimated: bool = False
    baseline_usd: float | None = None  # had the capable model served everything
    projected_usd: float | None = None  # in shadow mode: `spent_usd`, had the route been active
    conversation: str | None = None
    has_steps: bool | None = None  # None: the gate did not read the request
    shadow_tier: str | None = None
    shadow_reason: str | None = None
    branch: str | None = None
    score: float | None = None
    threshold: float | None = None
    prompt_version: str | None = None
    local_model: str | None = None
    capable_model: str | None = None
    judge_model: str | None = None
    max_loss: float | None = None
    audit: str | None = None  # good, bad or lost
    agrees: bool | None = None  # an escalated attempt with the capable answer, compared in code
    feedback: bool | None = None  # whether its user found the reply good
    key_name: str | None = None
    reply_id: str | None = None  # in the body that the client got, if a provider wrote it
    run: str | None = None  # a hash of the run's id, or else of the client's session's
    is_background: bool | None = None  # the client's own request, such as for a title
    is_local: bool | None = None  # a passthrough to a local model
    task: str | None = None  # these three only with `record_text`
    attempt: str | None = None
    answer: str | None = None  # what the client was sent
    calls: tuple[Call, ...] = ()  # from here on, stored as JSON
    labels: dict[str, Any] | None = None  # by target
    evidence: dict[str, Any] | None = None
    trace: list[Entry] | None = None  # None in a row of version 1, or of a plain passthrough

    @property
    def gate_reason(self) -> str | None:
        """The reason that the findings are behind."""
        return self.shadow_reason or self.reason

    @property
    def saved_usd(self) -> float | None:
        """Net, and None where a price is unknown. `SAVED` is the same in SQL."""
        if self.mode in ("passthrough", "off"):
            return 0.0
        if self.unpriced or self.baseline_usd is None:
            return None
        return self.baseline_usd - self.spent_usd


COLUMNS = Row.__struct_fields__
_PLAIN = COLUMNS.index("calls")
_encode = msgspec.json.Encoder().encode


def to_values(row: Row) -> tuple[object, ...]:
    return (
        *structs.astuple(row)[:_PLAIN],
        _encode(row.calls).decode(),
        row.labels and _encode(row.labels).decode(),
        row.evidence and _encode(row.evidence).decode(),
        None if row.trace is None else _encode(row.trace).decode(),
    )


def from_values(values: Sequence[Any]) -> Row:
    documents = [msgspec.json.decode(text) if text else None for text in values[_PLAIN:]]
    fields = dict(zip(COLUMNS, [*values[:_PLAIN], *documents], strict=True))
    return msgspec.convert(fields, Row, strict=False)  # SQLite's booleans are numbers
