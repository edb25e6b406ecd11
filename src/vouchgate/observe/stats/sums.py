"""The queries behind `stats`. Their results add up, so a ledger can be summed in parts.

Parts are stored. A change to a query therefore needs a migration that empties `blocks`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from vouchgate.observe.ledger.reader import Reader
from vouchgate.observe.ledger.rows import SAVED

SCORE_BINS = 20
QUARTER_HOUR = 900  # every zone's midnight falls on one

Values = tuple[Any, ...]
Part = dict[str, list[Values]]  # by query. Each row starts with its route


class RequestSum(NamedTuple):
    route: str
    mode: str
    tier: str | None
    reason: str | None
    outcome: str
    shadow_tier: str | None
    shadow_reason: str | None
    is_agent: bool
    is_unpriced: bool  # one of its calls is
    requests: int
    baseline: float | None
    priced: int
    saved_on_priced: float
    spent_on_priced: float
    baseline_on_priced: float
    projected_saving: float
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


class Tally(NamedTuple):
    """Of a key, or of a stretch of time."""

    requests: int
    local: int
    capable: int
    spent: float | None
    unpriced: int
    spent_on_priced: float
    saved_on_priced: float
    projected_saving: float | None


class Sums(NamedTuple):
    requests: list[RequestSum]
    calls: list[CallSum]
    times: list[TimeCount]  # in rising order
    scores: list[ScoreCount]
    keys: dict[str, Tally]
    quarters: list[Values]  # each is a start and a tally's values. Starts repeat


class _Query(NamedTuple):
    groups: tuple[str, ...]  # after the route
    amounts: str
    condition: str = ""
    join: str = ""


def _all_of(amount: str) -> str:
    """SQL's own sums pass over what is unknown."""
    return f"iif(count({amount}) = count(*), total({amount}), NULL)"


def _field(name: str) -> str:
    return f"json_extract(call.value, '$.{name}')"


_IS_AGENT = """(shadow_tier IS NOT NULL
    AND (has_steps OR shadow_reason IN ('tool_call', 'malformed_tool_call'))) IS TRUE"""
_PROJECTS = f"shadow_tier IS NOT NULL AND NOT ({_IS_AGENT})"
_COUNTS = ("estimated", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_TALLY = f"""count(*), count(nullif(tier = 'local', 0)), count(nullif(tier = 'capable', 0)),
    iif(max(unpriced), NULL, total(spent_usd)), count(*) - count({SAVED}),
    total(spent_usd), total({SAVED}), iif(max(unpriced AND {_PROJECTS}), NULL,
    total(iif({_PROJECTS}, baseline_usd - projected_usd, 0)))"""


def _by_time(seconds: int) -> _Query:
    return _Query((f"CAST(time / {seconds:d} AS INTEGER) * {seconds:d}",), _TALLY)


_DECISION = ("mode", "tier", "reason", "outcome", "shadow_tier", "shadow_reason")
_BIN = f"min(CAST(score * {SCORE_BINS} AS INTEGER), {SCORE_BINS - 1})"
_QUERIES = {
    "requests": _Query(
        (*_DECISION, _IS_AGENT, "unpriced > 0"),
        f"""count(*), {_all_of("baseline_usd")}, count({SAVED}), total({SAVED}),
        total(spent_usd), total(baseline_usd), total(baseline_usd - projected_usd),
        total(seconds), total(gate_seconds),
        count(nullif(feedback, 0)), count(nullif(feedback, 1))""",
    ),
    "calls": _Query(
        ("mode", "tier", _field("purpose"), _field("target")),
        f"""{_all_of(_field("cost_usd"))}, total({_field("seconds")}), count(*),
        {",".join(f"ifnull(sum({_field(name)}), 0)" for name in _COUNTS)}""",
        join=", json_each(calls) AS call",
    ),
    # Few requests take the same time, so a list of them is smaller than a count of each.
    "times": _Query(
        ("mode", "tier"), "group_concat(printf('%.3g', seconds))", "AND outcome = 'served'"
    ),
    "scores": _Query(
        ("mode", "branch", "iif(max_loss, NULL, threshold)", "ifnull(shadow_tier, tier)", _BIN),
        "count(*)",
        "AND score IS NOT NULL",
    ),
    "keys": _Query(("key_name",), _TALLY, "AND key_name IS NOT NULL"),
    "quarters": _by_time(QUARTER_HOUR),
}


def part_of(reader: Reader, condition: str = "") -> Part:
    return {name: list(_run(reader, query, condition)) for name, query in _QUERIES.items()}


def parts_by_caller(reader: Reader, condition: str) -> dict[str, Part]:
    parts: dict[str, Part] = defaultdict(lambda: defaultdict(list))
    for name, query in _QUERIES.items():
        for row in _run(reader, query, condition, "caller"):
            parts[row[0]][name].append(row[1:])
    return parts


def tallies(reader: Reader, seconds: int) -> list[Values]:
    """Like `Sums.quarters`, for shorter stretches."""
    return [row[1:] for row in _run(reader, _by_time(seconds), "")]


def _run(reader: Reader, query: _Query, condition: str, *first: str) -> Iterator[Values]:
    groups = (*first, "route", *query.groups)
    places = ",".join(str(place + 1) for place in range(len(groups)))
    ending = f"{condition} {query.condition} GROUP BY {places}"
    return reader.select(f"{','.join(groups)}, {query.amounts}", ending, query.join)


def joined(parts: Iterable[Part]) -> Part:
    rows = _rows_of(parts, None)
    return {name: _merged(rows, name) for name in _QUERIES}


def _rows_of(parts: Iterable[Part], route: str | None) -> Part:
    rows: Part = defaultdict(list)
    for part in parts:
        for name, found in part.items():
            rows[name] += found if route is None else (row for row in found if row[0] == route)
    return rows


def _merged(rows: Part, name: str) -> list[Values]:
    return sorted(added(rows[name], 1 + len(_QUERIES[name].groups)), key=repr)


def whole(parts: Iterable[Part], route: str | None = None) -> Sums:
    rows = _rows_of(parts, route)
    keys = sorted(added((row[1:] for row in rows["keys"]), 1))
    return Sums(
        requests=list(map(RequestSum._make, _merged(rows, "requests"))),
        calls=list(map(CallSum._make, _merged(rows, "calls"))),
        times=_time_counts(rows["times"]),
        scores=list(map(ScoreCount._make, _merged(rows, "scores"))),
        keys={name: Tally(*values) for name, *values in keys},
        quarters=[row[1:] for row in rows["quarters"]],
    )


def added(rows: Iterable[Values], width: int) -> list[Values]:
    """One row for all those whose first `width` values are the same."""
    groups: dict[Values, list[Values]] = defaultdict(list)
    for row in rows:
        groups[row[:width]].append(row[width:])
    return [(*key, *map(_sum, zip(*group, strict=True))) for key, group in groups.items()]


def _sum(amounts: Values) -> Any:
    if None in amounts:
        return None
    return ",".join(amounts) if isinstance(amounts[0], str) else sum(amounts)


def _time_counts(rows: Iterable[Values]) -> list[TimeCount]:
    counts: dict[Values, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row[:3]].update(row[3].split(","))
    found = (
        TimeCount(route, mode, tier, float(seconds), requests)
        for (route, mode, tier), each in counts.items()
        for seconds, requests in each.items()
    )
    return sorted(found, key=lambda one: one.seconds)


def total(amounts: Iterable[float | None]) -> float | None:
    known = list(amounts)
    return None if None in known else rounded(sum(filter(None, known), 0.0))


def rounded(amount: float) -> float:
    """So that a float's dust is never called a loss."""
    return round(amount, 9) + 0.0
