"""The queries behind `stats`. SQLite does the adding, and lets other threads run meanwhile."""

from typing import NamedTuple

from vouchgate.observe.ledger.reader import Reader
from vouchgate.observe.ledger.rows import SAVED
from vouchgate.observe.stats.figures import KeyFigures

SCORE_BINS = 20

_IS_AGENT = "has_steps OR shadow_reason IN ('tool_call', 'malformed_tool_call')"
_CALL_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


class RequestSum(NamedTuple):
    route: str
    mode: str
    period: int
    tier: str | None
    reason: str | None
    outcome: str
    shadow_tier: str | None
    shadow_reason: str | None
    is_agent: bool
    requests: int
    spent: float | None
    baseline: float | None
    priced: int
    saved_on_priced: float
    spent_on_priced: float
    baseline_on_priced: float
    projected_saving: float | None
    seconds: float
    gate_seconds: float
    good_feedback: int
    bad_feedback: int


class CallSum(NamedTuple):
    route: str
    mode: str
    tier: str | None
    purpose: str
    target: str
    cost: float | None
    seconds: float
    calls: int
    estimated_calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int


class TimeCount(NamedTuple):
    route: str
    mode: str
    tier: str
    seconds: float  # to three digits
    requests: int


class ScoreCount(NamedTuple):
    route: str
    mode: str
    branch: str
    threshold: float | None
    tier: str
    bin: int
    requests: int


def span(reader: Reader) -> float:
    first, last = (
        next(reader.select("time", f"ORDER BY time {order} LIMIT 1"), (0,))[0]
        for order in ("ASC", "DESC")
    )
    return float(last - first)


def requests(reader: Reader, period_seconds: int) -> list[RequestSum]:
    columns = f"""route, mode, CAST(time / {period_seconds:d} AS INTEGER), tier, reason, outcome,
        shadow_tier, shadow_reason, shadow_tier IS NOT NULL AND ({_IS_AGENT}), count(*),
        iif(max(unpriced), NULL, total(spent_usd)), {_all_of("baseline_usd")},
        count({SAVED}), total({SAVED}), total(spent_usd), total(baseline_usd),
        iif(max(unpriced), NULL, total(baseline_usd - projected_usd)),
        total(seconds), total(gate_seconds),
        count(nullif(feedback, 0)), count(nullif(feedback, 1))"""
    return [RequestSum(*values) for values in reader.select(columns, _by_first(9))]


def keys(reader: Reader) -> dict[str, KeyFigures]:
    columns = f"""key_name, count(*),
        count(nullif(tier = 'local', 0)), count(nullif(tier = 'capable', 0)),
        iif(max(unpriced), NULL, total(spent_usd)), {_all_of(f"({SAVED})")},
        count(*) - count({SAVED}), total(spent_usd), total({SAVED})"""
    found = reader.select(columns, f"AND key_name IS NOT NULL {_by_first(1)}")
    return {name: KeyFigures(*figures) for name, *figures in found}


def calls(reader: Reader) -> list[CallSum]:
    counts = (f"ifnull(sum({_field(name)}), 0)" for name in ("estimated", *_CALL_FIELDS))
    columns = f"""route, mode, tier, {_field("purpose")}, {_field("target")},
        {_all_of(_field("cost_usd"))}, total({_field("seconds")}), count(*), {",".join(counts)}"""
    found = reader.select(columns, _by_first(5), ", json_each(calls) AS call")
    return [CallSum(*values) for values in found]


def times(reader: Reader) -> list[TimeCount]:
    columns = "route, mode, tier, CAST(printf('%.2e', seconds) AS REAL), count(*)"
    found = reader.select(columns, f"AND outcome = 'served' {_by_first(4)} ORDER BY 4")
    return [TimeCount(*values) for values in found]


def scores(reader: Reader) -> list[ScoreCount]:
    columns = f"""route, mode, branch, iif(max_loss, NULL, threshold), ifnull(shadow_tier, tier),
        min(CAST(score * {SCORE_BINS} AS INTEGER), {SCORE_BINS - 1}), count(*)"""
    found = reader.select(columns, f"AND score IS NOT NULL {_by_first(6)}")
    return [ScoreCount(*values) for values in found]


def _by_first(count: int) -> str:
    return f"GROUP BY {','.join(map(str, range(1, count + 1)))}"


def _all_of(amount: str) -> str:
    """SQL's own sums pass over what is unknown."""
    return f"iif(count({amount}) = count(*), total({amount}), NULL)"


def _field(name: str) -> str:
    return f"json_extract(call.value, '$.{name}')"
