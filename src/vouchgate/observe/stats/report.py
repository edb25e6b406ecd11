"""The local share, the reasons, the latency, and the net saving against always-capable."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from vouchgate.observe.calendar import Zone
from vouchgate.observe.caps import WARN_AT, CapFigures
from vouchgate.observe.explain.reasons import wording_of
from vouchgate.observe.ledger.known_prices import KnownPrices
from vouchgate.observe.ledger.reader import Reader
from vouchgate.observe.loss import LossFigures, loss_figures
from vouchgate.observe.stats import series
from vouchgate.observe.stats.blocks import sums_of
from vouchgate.observe.stats.figures import (
    Calls,
    KeyFigures,
    Latency,
    Note,
    RouteFigures,
    Scores,
    Shadow,
    Stats,
)
from vouchgate.observe.stats.notes import notes_on
from vouchgate.observe.stats.sums import (
    SCORE_BINS,
    CallSum,
    RequestSum,
    ScoreCount,
    TimeCount,
    rounded,
    total,
)
from vouchgate.observe.units import moment
from vouchgate.policy.reasons import OUTSIDE_THE_ACCOUNT, Tier

_AUDITING = ("audit", "grade")


def stats(
    reader: Reader,
    unstored_drops: int = 0,
    losses: Mapping[str, LossFigures] | None = None,
    caps: Sequence[CapFigures] = (),
    prices: KnownPrices | None = None,
    zone: Zone = None,
) -> Stats:
    """`losses` and `prices` are a running gateway's. Without them, the ledger's copies are read."""
    if losses is None:
        losses = {route: loss_figures(book) for route, book in reader.accounts().items()}
    losses = {route: loss for route, loss in losses.items() if reader.only.route in (None, route)}
    accounts = {(route, loss.mode): loss for route, loss in losses.items()}
    requests, calls, times, scores, keys, quarters = sums_of(reader)
    period_seconds, periods = series.periods(reader, quarters, zone)
    routes = []
    for key in sorted({one[:2] for one in requests} | accounts.keys()):
        tables: Any = (
            [one for one in table if one[:2] == key] for table in (requests, calls, times)
        )
        figures = _figures(*tables)
        loses = None if figures["saved_usd"] is None else figures["saved_usd"] < 0
        routes.append(RouteFigures(**figures, route=key[0], mode=key[1], loses_money=loses))
        routes[-1].loss = accounts.get(key)
    only, dropped = reader.only, reader.dropped() + unstored_drops
    reasons = {reason for one in requests for reason in (one.reason, one.shadow_reason) if reason}
    result = Stats(
        **_figures(requests, calls, times),
        callers="all" if only.caller is None else "own",
        since=None if only.since is None else moment(only.since),
        dropped_rows=dropped if only.caller is None else None,
        notes=[],
        routes=routes,
        loss=losses,
        keys={name: KeyFigures(**series.figures_of(tally)) for name, tally in keys.items()},
        caps=list(caps),
        days=series.days(quarters, zone),
        period_seconds=period_seconds,
        periods=periods,
        scores=_scores(scores),
        meanings={reason: wording_of(reason).meaning for reason in sorted(reasons)},
    )
    # One route's capable model says nothing of the speed of another's.
    result.saved_seconds = total(route.saved_seconds for route in routes)
    unpriced, prices = (
        {one.target for one in calls if one.cost is None},
        prices or reader.known_prices(),
    )
    result.notes = list(notes_on(result, unpriced, prices, has_drops=dropped > 0))
    near = (cap for cap in caps if cap.is_reached or (cap.spent_usd or 0) >= WARN_AT * cap.usd)
    result.notes += [Note(cap.words, warning=True) for cap in near]
    return result


def _figures(
    requests: Sequence[RequestSum], calls: Sequence[CallSum], times: Sequence[TimeCount]
) -> dict[str, Any]:
    tiers, count = _count(requests, "tier"), sum(one.requests for one in requests)
    local, capable = tiers.get(Tier.LOCAL, 0), tiers.get(Tier.CAPABLE, 0)
    unpriced = count - sum(one.priced for one in requests)
    saved = total(one.saved_on_priced for one in requests)
    active = [one for one in requests if one.mode == "active"]
    waited = sum(one.gate_seconds for one in active if one.tier == Tier.CAPABLE)
    # A hedge that lost is as much a waste as a rejected attempt.
    wasted = (o for o in calls if o.purpose == ("serve" if o.tier == Tier.LOCAL else "attempt"))
    verifiers = (one for one in calls if one.purpose not in ("attempt", "serve", *_AUDITING))
    return {
        "requests": count,
        "local": local,
        "capable": capable,
        "local_share": local / (local + capable) if tiers else None,
        "reasons": (reasons := _count(requests, "reason")),
        "outside_account": {name: reasons.get(name, 0) for name in OUTSIDE_THE_ACCOUNT},
        "outcomes": _count(requests, "outcome"),
        "spent_usd": total(None if one.is_unpriced else one.spent_on_priced for one in requests),
        "baseline_usd": total(one.baseline for one in requests),
        "saved_usd": None if unpriced else saved,
        "unpriced_requests": unpriced,
        "saved_on_priced_usd": saved,
        "spent_on_priced_usd": total(one.spent_on_priced for one in requests),
        "baseline_on_priced_usd": total(one.baseline_on_priced for one in requests),
        "wasted_attempts_usd": total(one.cost for one in wasted),
        "verifiers_usd": total(one.cost for one in verifiers),
        "audits_usd": total(one.cost for one in calls if one.purpose in _AUDITING),
        "feedback": {
            "good": sum(one.good_feedback for one in requests),
            "bad": sum(one.bad_feedback for one in requests),
        },
        "waited_seconds": waited,
        "saved_seconds": _saved_seconds(active, waited),
        "latency": {"all": _latency(times)}
        | {tier.value: _latency([one for one in times if one.tier == tier]) for tier in Tier},
        "calls": _calls(calls),
        "shadow": _shadow(requests),
    }


def _count(requests: Iterable[RequestSum], field: str) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for one in requests:
        if value := getattr(one, field):
            counts[value] += one.requests
    return dict(counts.most_common())


def _saved_seconds(active: Sequence[RequestSum], waited: float) -> float | None:
    """As if each local reply would have taken the capable model its mean time on this route."""
    local, capable = (
        [one for one in active if one.tier == tier and one.outcome == "served"] for tier in Tier
    )
    if local and not capable:
        return None
    samples = sum(one.requests for one in capable)
    mean = sum(one.seconds - one.gate_seconds for one in capable) / max(samples, 1)
    return sum(mean * one.requests - one.seconds for one in local) - waited


def _latency(times: Sequence[TimeCount]) -> Latency:
    """`times` are in rising order."""
    count = sum(one.requests for one in times)

    def percentile(percent: int) -> float | None:
        below = 0
        for one in times:
            below += one.requests
            if below * 100 >= count * percent:
                return one.seconds
        return None

    return Latency(percentile(50), percentile(95))


def _calls(calls: Iterable[CallSum]) -> dict[str, Calls]:
    purposes: dict[str, Calls] = {}
    for one in calls:
        so_far = purposes.setdefault(one.purpose, Calls())
        so_far.cost_usd = total([so_far.cost_usd, one.cost])
        for name in set(Calls.__struct_fields__) - {"cost_usd"}:
            setattr(so_far, name, getattr(so_far, name) + getattr(one, name))
    return dict(sorted(purposes.items()))


def _shadow(requests: Sequence[RequestSum]) -> Shadow | None:
    if not any(one.mode == "shadow" for one in requests):
        return None
    plain = [one for one in requests if one.shadow_tier and not one.is_agent]
    tiers = _count(plain, "shadow_tier")
    unpriced = sum(one.requests for one in plain if one.is_unpriced)
    saved = rounded(sum(one.projected_saving for one in plain if not one.is_unpriced))
    return Shadow(
        decided=sum(tiers.values()),
        agent_requests=sum(one.requests for one in requests if one.is_agent),
        local_share=tiers.get(Tier.LOCAL, 0) / sum(tiers.values()) if tiers else None,
        reasons=_count(plain, "shadow_reason"),
        projected_saved_usd=saved if plain and not unpriced else None,
        unpriced_requests=unpriced,
        projected_saved_on_priced_usd=saved,
    )


def _scores(counts: Iterable[ScoreCount]) -> list[Scores]:
    charts: dict[object, Scores] = {}
    for one in counts:
        chart = charts.setdefault(one[:4], Scores(*one[:4], [0] * SCORE_BINS, [0] * SCORE_BINS))
        (chart.accepted if one.tier == Tier.LOCAL else chart.rejected)[one.bin] += one.requests
    return list(charts.values())
