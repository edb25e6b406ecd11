"""`vouchgate calibrate`"""

from pathlib import Path
from typing import Annotated

import typer

_FILE = "Rows with score, local_correct and capable_correct: JSONL or CSV."
_MAX_HARM = "The share of all requests that may be served wrong where the capable model is right."
_CONFIG = "With --out: the config whose route made the scores."
_LEAST_SHARE = 1e-6


def _share(value: float) -> float:
    if not _LEAST_SHARE <= value <= 1 - _LEAST_SHARE:
        raise typer.BadParameter("it must be a share between 0 and 1: write 5% as 0.05.")
    return value


def calibrate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=_FILE)],
    max_harm: Annotated[float, typer.Option(callback=_share, help=_MAX_HARM)] = 0.05,
    confidence: Annotated[
        float, typer.Option(callback=_share, help="The chance that the bound holds.")
    ] = 0.9,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Fit each group of rows alone.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Fit each branch, and write a route's calibration file."),
    ] = None,
    config_file: Annotated[
        Path | None, typer.Option("--config", metavar="FILE", help=_CONFIG)
    ] = None,
    route: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --out: that route, of several.")
    ] = None,
) -> None:
    """Find the lowest threshold that keeps harm under a bound."""
    from vouchgate.cli.calibrate import report, route_file
    from vouchgate.tuning.fit import fit
    from vouchgate.tuning.rows import column_name
    from vouchgate.tuning.scores import read_groups

    calibration = None
    if out is None:
        if config_file or route:
            raise typer.BadParameter("--config and --route describe a route's file. Add --out.")
        groups = read_groups(file, by)
        fits = {name: fit(labels, max_harm, confidence) for name, labels in groups.items()}
    else:
        if by is not None and column_name(by) != "branch":
            raise typer.BadParameter("a route's file is fitted by branch. Drop --by, or --out.")
        calibration, fits = route_file.make(file, out, max_harm, confidence, config_file, route)
    if as_json:
        typer.echo(report.as_json(fits, max_harm, confidence, calibration))
        return
    typer.echo(report.as_text(fits, max_harm, confidence, together=out is not None))
    if out and calibration:
        typer.echo(report.next_steps(calibration, out))
