"""Success against cost, if a cheaper model's riskiest runs were done again by the best model."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from msgspec import Struct

from vouchgate.tuning.evaluation.intervals import Estimate, mean
from vouchgate.tuning.runs.scoring import Scored

_SHARES = (0, 0.1, 0.25, 0.5, 1)


class Point(Struct, frozen=True):
    escalated: float
    success: float
    cost: float | None  # of a run
    random_success: float
    gain: Estimate


class Mixing(Struct, frozen=True):
    """Random mixing has the same cost, or where costs are unknown the same share escalated."""

    local: str
    capable: str
    tasks: int
    points: list[Point]


class _Pair(Struct, frozen=True):
    """A local run, and the mean of the capable model's runs of its task."""

    local: Scored
    success: float
    cost: float


def mixings(models: Mapping[str, Sequence[Scored]]) -> Iterator[Mixing]:
    """Pair the model that succeeds most with each other that ran some of its tasks."""
    if len(models) < 2:
        return
    capable = max(models, key=lambda name: fmean(bool(run.labels.success) for run in models[name]))
    for local, runs in models.items():
        both = [run for run in (*runs, *models[capable]) if run.labels.task]
        priced = [run for run in both if run.labels.cost is not None]
        # A few runs without a cost, such as those that crashed, are left out.
        has_costs = {run.labels.model for run in priced if run.labels.cost} >= {capable}
        has_costs = has_costs and any(run.labels.model == local for run in priced)
        if local != capable and (pairs := _pairs(priced if has_costs else both, capable)):
            points = [_point(pairs, share, has_costs=has_costs) for share in _SHARES]
            yield Mixing(local, capable, len({pair.local.labels.task for pair in pairs}), points)


def _pairs(runs: Sequence[Scored], capable: str) -> list[_Pair]:
    redone: dict[str | None, list[Scored]] = {}
    for run in runs:
        if run.labels.model == capable:
            redone.setdefault(run.labels.task, []).append(run)
    return [
        _Pair(
            run,
            fmean(bool(other.labels.success) for other in others),
            fmean(other.labels.cost or 0 for other in others),
        )
        for run in runs
        if run.labels.model != capable and (others := redone.get(run.labels.task))
    ]


def _point(pairs: Sequence[_Pair], share: float, *, has_costs: bool) -> Point:
    """Runs of equal risk go together, so that the file's order decides nothing."""
    risks = sorted((pair.local.risk for pair in pairs), reverse=True)
    count = round(share * len(pairs))
    goes = [count > 0 and pair.local.risk >= risks[count - 1] for pair in pairs]
    mixed, cost = fmean(goes), None
    if has_costs:
        # An escalated run pays for both models, and a run that is mixed at random for one.
        cheap = fmean(pair.local.labels.cost or 0 for pair in pairs)
        added = fmean(pair.cost * gone for pair, gone in zip(pairs, goes, strict=True))
        gap = fmean(pair.cost for pair in pairs) - cheap
        mixed, cost = min(added / gap, 1) if gap > 0 else 1, cheap + added
    successes, gains = [], dict[str | None, list[float]]()
    for pair, gone in zip(pairs, goes, strict=True):
        alone = float(bool(pair.local.labels.success))
        successes.append(pair.success if gone else alone)
        gain = (gone - mixed) * (pair.success - alone)
        gains.setdefault(pair.local.labels.task, []).append(gain)
    # Runs of one task are not independent, so the interval is over tasks.
    gained = mean([sum(some) * len(gains) / len(pairs) for some in gains.values()])
    return Point(fmean(goes), fmean(successes), cost, fmean(successes) - gained.value, gained)
