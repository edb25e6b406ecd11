"""`vouchgate eval`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from vouchgate.cli.serve import DEFAULT_CONFIG

_FILE = "Questions, with or without reference answers or tests: JSONL, JSON or CSV."
_RUNS = "Score recorded agent runs in place of questions, with no model or config."
_CONFIG = f"The config file, in place of {DEFAULT_CONFIG}."
_OUT = (
    "The results, which a later run resumes. With --runs: each run's risk."
    "  [default: FILE's name, as .results.jsonl; none with --runs]"
)
_CSV = "A new file for a spreadsheet, written once every question is answered and graded."
_GRADE = "How to compare an answer with its reference, in place of choosing for each."
_MAX_TOKENS = "The longest answer.  [default: 4096, or 256 with --embedded]"
_MAX_SPEND = "The most that the results file may cost, in US dollars, over all its runs."
_LOCAL = "With --embedded: the local model, named as for `demo`.  [default: 360M]"
_CAPABLE = "With --embedded: the capable model.  [default: 1.7B]"
_MOST_WARNINGS = 10


def dollars(value: float | None) -> float | None:
    if value is not None and not 0 <= value < float("inf"):
        raise typer.BadParameter("it must be a number of US dollars, 0 or more.")
    return value


def typed_config(context: typer.Context) -> bool:
    """Whether `--config` was typed. `VOUCHGATE_CONFIG` conflicts with no other option."""
    source = context.get_parameter_source("config_file")
    return source is not None and source.name == "COMMANDLINE"


def evaluate(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help=_FILE)] = None,
    runs: Annotated[Path | None, typer.Option(metavar="FILE", help=_RUNS)] = None,
    config_file: Annotated[
        Path | None,
        typer.Option("--config", metavar="FILE", envvar="VOUCHGATE_CONFIG", help=_CONFIG),
    ] = None,
    route: Annotated[
        str | None, typer.Option(metavar="NAME", help="The route, where there are several.")
    ] = None,
    embedded: Annotated[
        bool, typer.Option("--embedded", help="Use the embedded models, and no config.")
    ] = False,
    local: Annotated[str | None, typer.Option(metavar="MODEL", help=_LOCAL)] = None,
    capable: Annotated[str | None, typer.Option(metavar="MODEL", help=_CAPABLE)] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=_OUT)] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help=_CSV)] = None,
    grade: Annotated[
        Literal["number", "exact", "contains", "model"] | None, typer.Option(help=_GRADE)
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the first N questions.")
    ] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, metavar="N", help=_MAX_TOKENS)] = None,
    max_spend: Annotated[
        float | None, typer.Option(callback=dollars, metavar="USD", help=_MAX_SPEND)
    ] = None,
    concurrency: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="Questions to ask at once.")
    ] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Compare the gate with each model alone, on your own questions."""
    if runs:
        from vouchgate.cli.evaluate.runs import replay

        for_questions = (file, route, embedded, local, capable, csv, grade, limit, max_tokens)
        if any(for_questions) or max_spend is not None:
            raise typer.BadParameter("--runs asks no model. Give it only --out and --json.")
        replay(runs, out, as_json=as_json)
        return
    if file is None:
        raise typer.BadParameter("name a FILE of questions, or recorded runs with --runs.")

    from vouchgate.cli.evaluate.embedded_route import embedded_route
    from vouchgate.cli.evaluate.progress import tell
    from vouchgate.cli.evaluate.session import Options, run_eval
    from vouchgate.tuning.evaluation.evaluated_route import configured_route
    from vouchgate.tuning.evaluation.questions import read_questions
    from vouchgate.tuning.evaluation.results import results_path

    if embedded and (typed_config(context) or route):
        raise typer.BadParameter("--embedded uses no config. Drop it, or --config and --route.")
    if embedded and max_spend is not None:
        raise typer.BadParameter("the embedded models cost nothing. Drop --max-spend.")
    if not embedded and (local or capable):
        raise typer.BadParameter("--local and --capable name embedded models. Add --embedded.")
    results = results_path(file, out)
    if csv and (csv.exists() or csv.suffix.lower() != ".csv"):  # it may hold corrected grades
        raise typer.BadParameter("--csv needs the name of a new file that ends in .csv.")
    read = read_questions(file, grade, limit)
    if read.unread_columns:
        tell(f"{file}: these columns are not used: {', '.join(read.unread_columns)}.")
    for warning in read.warnings[:_MOST_WARNINGS]:
        tell(f"warning: {file}: {warning}")
    if (more := len(read.warnings) - _MOST_WARNINGS) > 0:
        tell(f"warning: {file}: and {more} more.")
    tokens = max_tokens or (256 if embedded else 4096)
    options = Options(results, csv, tokens, max_spend, concurrency, as_json)
    if embedded:
        source = embedded_route(local or "360M", capable or "1.7B", options)
    else:
        source = configured_route(config_file or DEFAULT_CONFIG, route)
    raise typer.Exit(run_eval(read.questions, source, options))
