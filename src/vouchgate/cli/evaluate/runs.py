"""`eval --runs`: score recorded runs, write a row for each, and print the report."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import typer

from vouchgate.cli.evaluate.progress import tell
from vouchgate.cli.evaluate.report import markdown_table, shown
from vouchgate.cli.terminal import printable
from vouchgate.errors import DataError
from vouchgate.tuning.evaluation import exports
from vouchgate.tuning.overwriting import refuse_overwriting
from vouchgate.tuning.runs.recorded import read_runs
from vouchgate.tuning.runs.scoring import score
from vouchgate.tuning.runs.summary import Replay, summarise

_RULES = {"risk": "Risk", "ruled_out": "Tool errors", "vetoed": "Veto"}


def replay(file: Path, out: Path | None, *, as_json: bool) -> None:
    if out:
        refuse_overwriting(out, [file], "risks.jsonl")
        if out.exists() and file.exists() and out.samefile(file):  # a hard link
            raise DataError(f"{out}: is the file of runs. Name another for --out.")
    runs = [*map(score, read_runs(file))]
    if out:
        exports.write(out, msgspec.json.Encoder().encode_lines([run.as_row() for run in runs]))
    summary = summarise(runs)
    if as_json:
        typer.echo(msgspec.json.format(msgspec.json.encode(summary)).decode())
    else:
        typer.echo(printable("\n\n".join(map("\n".join, _sections(summary)))))
    tell(f"Results: {out}" if out else "Add --out FILE for each run's risk.")


def _sections(summary: Replay) -> Iterator[list[str]]:
    overall = summary.overall
    yield [
        f"Runs: {summary.runs}, of which {summary.risky} have a risk above {summary.risky_above}.",
        f"Failed: {overall.failed} of the {overall.runs} that have a `success`.",
    ]
    if not overall.rules:
        yield ["To compare the rules, give some runs a `success` of true, and some of false."]
        return
    yield [
        "AUROC is the chance that a failed run scores worse than a good one: 0.5 is a coin.",
        "Brackets are 95% intervals.",
    ]
    rows = [
        (
            _RULES[name],
            shown(rule.auroc, 1, ".2f"),
            *(shown(picked, 100, ".0f") for picked in (rule.failed_picked, rule.good_picked)),
        )
        for name, rule in overall.rules.items()
    ]
    yield markdown_table([("", "AUROC", "Failed runs picked, %", "Good runs picked, %"), *rows])
    if len(summary.models) > 1:
        yield markdown_table([*_within_models(summary)])
    yield from _mixing(summary)
    yield ["A replay cannot show what a guard or a review does to a live run's success."]


def _within_models(summary: Replay) -> Iterator[tuple[str, ...]]:
    yield ("AUROC within", "Runs", "Failed", *_RULES.values())
    for model, group in summary.models.items():
        areas = [shown(rule.auroc, 1, ".2f") for rule in group.rules.values()]
        yield (model, str(group.runs), str(group.failed), *(areas or ["-"] * len(_RULES)))
    if means := summary.within_models.values():
        yield ("Mean", "", "", *(shown(area, 1, ".2f") for area in means))


def _mixing(summary: Replay) -> Iterator[list[str]]:
    if not summary.mixings:
        yield ["Success against cost needs runs of two `model`s that have the same `task`."]
        return
    yield [
        f"If {summary.mixings[0].capable} did each model's riskiest runs again from the start.",
        "Random mixing has the same cost or, without a `cost`, escalates as many.",
    ]
    heading = ("", "Tasks", "Escalated", "Cost a run", "Success", "Random mixing", "Gain, points")
    rows = [
        (
            *(("", "") if index else (mixing.local, str(mixing.tasks))),
            f"{point.escalated:.0%}",
            "-" if point.cost is None else f"{point.cost:.4f}",
            f"{point.success:.1%}",
            f"{point.random_success:.1%}",
            shown(point.gain, 100, "+.1f"),
        )
        for mixing in summary.mixings
        for index, point in enumerate(mixing.points)
    ]
    yield markdown_table([heading, *rows])
