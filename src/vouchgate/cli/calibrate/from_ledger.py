"""`--from-ledger`: from shadow traffic to labels, once their cost has been shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import typer

from vouchgate.backends.pool import Pools
from vouchgate.cli.evaluate.progress import Progress, tell
from vouchgate.config import Config, GatedRoute, Target
from vouchgate.config.calibration import Provenance
from vouchgate.config.pricing import price_of, priced_target
from vouchgate.errors import SetupError
from vouchgate.observe.ledger.rows import FILE_NAME
from vouchgate.server.listen import run
from vouchgate.tuning.fit import Label
from vouchgate.tuning.fit_options import FitOptions
from vouchgate.tuning.isolation import isolated
from vouchgate.tuning.shadow.grades import GRADES_FILE, Grades, kept_grades
from vouchgate.tuning.shadow.grading import Grading, likely_cost_of, most_cost_of
from vouchgate.tuning.shadow.labels import Labelling
from vouchgate.tuning.shadow.sample import ShadowTurn
from vouchgate.tuning.shadow.traffic import read_turns, require_grader
from vouchgate.tuning.spend import SpendCap

_INTERRUPTED = 130


@dataclass(frozen=True)
class GradingOptions:
    data_dir: Path
    limit: int
    max_spend: float | None
    agreed: bool
    concurrency: int


def ledger_labels(
    fit_options: FitOptions, options: GradingOptions
) -> tuple[dict[str, list[Label]], Provenance]:
    fit_options.protect(options.data_dir / FILE_NAME, options.data_dir / GRADES_FILE)
    config, route = fit_options.find_route()
    require_grader(config, route.cloud_target, options.max_spend)
    running = Provenance.of(route, config.targets)
    turns: dict[str, list[ShadowTurn]] = {}
    sampled = read_turns(options.data_dir, config, route, options.limit, tell)
    for turn in sorted(sampled, key=lambda turn: turn.branch):
        turns.setdefault(
            turn.branch.value if fit_options.by or fit_options.out else "all", []
        ).append(turn)
    confidence = fit_options.confidence_for_each(len(turns))
    with kept_grades(options.data_dir, config.ledger.retention_days) as grades:
        known = grades.known()
        groups = {
            name: Labelling(some, known, fit_options.max_harm, confidence)
            for name, some in turns.items()
        }
        if waiting := _waiting(list(groups.values())):
            _show_cost(waiting, priced_target(config, route.cloud_target), options)
            try:
                run(_grade(config, route, list(groups.values()), grades, options))
            except KeyboardInterrupt:
                tell("Interrupted. The grades so far are kept: run the same command to resume.")
                raise typer.Exit(_INTERRUPTED) from None
    if unclear := sum(v is None for group in groups.values() for v in group.verdicts.values()):
        tell(f"Grades with no clear verdict, which count as disagreements: {unclear}.")
    return {name: group.labels() for name, group in groups.items()}, running


def _waiting(groups: Sequence[Labelling]) -> list[ShadowTurn]:
    return [turn for group in groups for turn in group.waiting()]


def _show_cost(waiting: Sequence[ShadowTurn], target: Target, options: GradingOptions) -> None:
    cost = "The cost is unknown, as the target has no `price`."
    if target.price:
        likely = sum(likely_cost_of(turn, target.price) for turn in waiting)
        most = sum(most_cost_of(turn, target.price) for turn in waiting)
        cost = f"Estimated cost for all: ${likely:.4f}. At the very most: ${most:.4f}."
    models = ", ".join(sorted({turn.model for turn in waiting}))
    tell(f"Up to {len(waiting)} to grade, which sends their text to {models}. {cost}")
    if options.max_spend is not None:
        tell(f"This run will spend no more than ${options.max_spend:g}.")
    elif not options.agreed and not _agrees():
        raise SetupError("Nothing was graded. To go ahead, give --max-spend USD or --yes.")


def _agrees() -> bool:
    try:
        return typer.confirm("Go ahead?", err=True)
    except typer.Abort:  # no input
        tell("")
        return False


async def _grade(
    config: Config,
    route: GatedRoute,
    groups: Sequence[Labelling],
    grades: Grades,
    options: GradingOptions,
) -> None:
    cap, pools = SpendCap(options.max_spend), Pools(isolated(config))
    price = price_of(config, route.cloud_target)
    try:
        with Progress(0, len(_waiting(groups)), cap, logs_steps=False) as progress:
            grading = Grading(pools, route.cloud_target, grades, cap, progress.step)
            await grading.run(groups, options.concurrency)
    finally:
        await pools.close()
    tell(f"Graded {grading.done}" + (f", for ${cap.spent:.4f}." if price else "."))
    if missing := len(_waiting(groups)):
        tell(
            f"{grading.stopped}\nAttempts left ungraded: {missing}. They count as disagreements, "
            "so the bound holds, but a threshold may be higher than it need be."
        )
