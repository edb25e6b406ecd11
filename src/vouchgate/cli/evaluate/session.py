"""One run of `eval`, from the first question to the report."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, aclosing
from dataclasses import dataclass
from pathlib import Path

import msgspec
import typer
from msgspec import structs

from vouchgate.cli.evaluate import report
from vouchgate.cli.evaluate.progress import Progress, tell
from vouchgate.cli.logs import start_logging
from vouchgate.cli.terminal import printable
from vouchgate.config import GatedRoute
from vouchgate.config.check_settings import CheckerSettings
from vouchgate.errors import SetupError
from vouchgate.sandbox.checker import Checker
from vouchgate.server.listen import run
from vouchgate.tuning.evaluation import exports
from vouchgate.tuning.evaluation.asking import Asker
from vouchgate.tuning.evaluation.evaluated_route import EvaluatedRoute
from vouchgate.tuning.evaluation.plot import plot
from vouchgate.tuning.evaluation.questions import Question
from vouchgate.tuning.evaluation.results import Result, ResultsFile
from vouchgate.tuning.evaluation.runner import Runner, comparable, finished
from vouchgate.tuning.evaluation.summary import cost, summarise, threshold_curve
from vouchgate.tuning.spend import SpendCap, require_prices

_INTERRUPTED = 130


@dataclass(frozen=True)
class Options:
    out: Path
    csv: Path | None
    max_tokens: int
    max_spend: float | None
    concurrency: int
    as_json: bool


def run_eval(
    questions: Sequence[Question], source: AbstractContextManager[EvaluatedRoute], options: Options
) -> int:
    """Answer the questions, print the report, and return the exit status."""
    start_logging(level=logging.WARNING)
    try:
        with source as subject:
            questions = _without_private(questions, subject)
            asker = Asker(subject.config, subject.route, subject.name, options.max_tokens)
            results, problem = run(_answer_all(asker, questions, options))
    except KeyboardInterrupt:
        tell("Interrupted. Run the same command to resume.")
        return _INTERRUPTED
    rows = finished(questions, results)
    if rows:
        _report(rows, asker, options)
    if len(rows) < len(questions):
        tell(f"{problem}\n{len(rows)} of {len(questions)} are done. The next run does the rest.")
        return 1
    if options.csv:
        exports.write(options.csv, exports.table(rows, questions))
        tell(f"Table: {options.csv}")
    return 0


def _without_private(questions: Sequence[Question], subject: EvaluatedRoute) -> list[Question]:
    if not (usable := comparable(questions, subject)):
        raise SetupError("Every question must stay local, so the models cannot be compared.")
    if kept := len(questions) - len(usable):
        tell(f"Questions left out because they must stay local: {kept}.")
    return usable


async def _answer_all(
    asker: Asker, questions: Sequence[Question], options: Options
) -> tuple[ResultsFile, str | None]:
    async with aclosing(asker):
        if options.max_spend is not None:
            require_prices(asker.targets, asker.targets)
        checker = await _grading_checker(asker.route, questions)
        results = ResultsFile(options.out, asker.setup)
        earlier = [call for row in results.rows.values() for call in row.calls]
        cap = SpendCap(options.max_spend, cost(earlier, asker.targets) or 0)
        done = len(finished(questions, results))
        # More would find a model busy, and the gate would be blamed for it.
        places = [target.max_concurrent for target in asker.targets.values()]
        at_once = min(filter(None, [options.concurrency, *places]))
        methods = report.counted(Counter(question.method for question in questions))
        tell(f"Questions: {len(questions)}, {at_once} at a time, graded by {methods}.")
        if done:
            tell(f"Already in {results.path}: {done}.")
        if others := len(results.rows.keys() - {question.key for question in questions}):
            tell(f"Other questions in {results.path}, which this report leaves out: {others}.")
        for warning in asker.config.warnings:
            if ".mode is " not in warning:  # the gate runs here in any mode
                tell(f"warning: {warning}")
        if asker.omits_max_loss:
            tell(
                "The gate is measured at fixed thresholds, without `max_loss`: `stats` shows that."
            )
        await asker.gate.runtime.start_sources()
        with Progress(done, len(questions), cap) as progress:
            runner = Runner(asker, results, cap, checker, progress.advance)
            return results, await runner.run(questions, at_once)


def _report(rows: Sequence[Result], asker: Asker, options: Options) -> None:
    summary = summarise(rows, asker.targets)
    if options.as_json:
        typer.echo(json.dumps(msgspec.to_builtins(summary), indent=2))
    else:
        typer.echo(printable(f"\n{report.as_text(summary)}\n"))
    picture = options.out.with_suffix(".svg")
    exports.write(picture, plot(summary, threshold_curve(rows)).encode())
    tell(f"Results, for `vouchgate calibrate`: {options.out}\nPlot: {picture}")


async def _grading_checker(route: GatedRoute, questions: Sequence[Question]) -> Checker | None:
    if not any(question.method == "tests" for question in questions):
        return None
    settings = structs.replace(route.checker or CheckerSettings(), language="python", command=())
    try:
        return await Checker.started(settings)
    except SetupError as error:
        raise SetupError(f"Coding tasks are graded in the sandbox, but {error}") from None
