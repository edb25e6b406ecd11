"""The figures of a replay."""

from collections.abc import Sequence

from msgspec import Struct

from vouchgate.policy.risk import RISKY
from vouchgate.tuning.evaluation.intervals import Estimate
from vouchgate.tuning.runs.mixing import Mixing, mixings
from vouchgate.tuning.runs.scoring import Scored
from vouchgate.tuning.runs.separation import Group, by_model, mean_auroc, separation


class Replay(Struct, frozen=True):
    runs: int
    risky_above: float
    risky: int
    overall: Group  # this and the rest are of the runs that have a `success`
    models: dict[str, Group]
    within_models: dict[str, Estimate]
    mixings: list[Mixing]


def summarise(runs: Sequence[Scored]) -> Replay:
    labelled = [run for run in runs if run.labels.success is not None]
    models = by_model(labelled)
    groups = {name: separation(some) for name, some in models.items()}
    return Replay(
        runs=len(runs),
        risky_above=RISKY,
        risky=sum(run.risk > RISKY for run in runs),
        overall=separation(labelled),
        models=groups,
        within_models=mean_auroc([*groups.values()]),
        mixings=[*mixings(models)],
    )
