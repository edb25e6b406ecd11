"""How well each rule tells failed runs from good ones."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from msgspec import Struct

from vouchgate.policy.risk import RISKY
from vouchgate.tuning.evaluation.intervals import Estimate, auroc, share
from vouchgate.tuning.runs.scoring import Scored

# Each rule's score, and the score above which it picks a run.
RULES: dict[str, tuple[Callable[[Scored], float], float]] = {
    "risk": (lambda run: run.risk, RISKY),
    "ruled_out": (lambda run: run.ruled_out, 0),
    "vetoed": (lambda run: run.vetoed, 0),
}


class Separation(Struct, frozen=True):
    auroc: Estimate
    failed_picked: Estimate
    good_picked: Estimate


class Group(Struct, frozen=True):
    runs: int
    failed: int
    rules: dict[str, Separation]  # empty without both failed and good runs


def separation(runs: Sequence[Scored]) -> Group:
    """Of runs that all have a `success`."""
    rules = {}
    for name, (value_of, threshold) in RULES.items():
        failed = [value_of(run) for run in runs if not run.labels.success]
        good = [value_of(run) for run in runs if run.labels.success]
        if area := auroc(failed, good):
            picked = (share([value > threshold for value in some]) for some in (failed, good))
            rules[name] = Separation(area, *picked)
    return Group(len(runs), sum(not run.labels.success for run in runs), rules)


def by_model(runs: Sequence[Scored]) -> dict[str, list[Scored]]:
    models: dict[str, list[Scored]] = {}
    for run in runs:
        if run.labels.model:
            models.setdefault(run.labels.model, []).append(run)
    return dict(sorted(models.items()))


def mean_auroc(groups: Sequence[Group]) -> dict[str, Estimate]:
    """The mean within groups, which gives no credit for telling one model from another."""
    mixed = [group for group in groups if group.rules]
    if len(mixed) < 2:
        return {}
    return {name: _mean([group.rules[name].auroc for group in mixed]) for name in RULES}


def _mean(areas: Sequence[Estimate]) -> Estimate:
    """The margins add in quadrature, as those of independent samples do."""
    middle = fmean(area.value for area in areas)
    below = math.hypot(*(area.value - (area.low or 0) for area in areas)) / len(areas)
    above = math.hypot(*((area.high or 1) - area.value for area in areas)) / len(areas)
    return Estimate(middle, middle - below, middle + above)
