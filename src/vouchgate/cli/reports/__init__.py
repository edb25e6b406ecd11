"""`explain`, `stats` and `feedback`. They use the ledger's file, and need no gateway."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vouchgate.cli.serve import DataDir
from vouchgate.cli.terminal import printable
from vouchgate.errors import DataError

if TYPE_CHECKING:
    from vouchgate.observe.explain.explanation import Explanation

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
_ID = "From the x-vouchgate-id header, the log, or the reply's body."
_SINCE = "An age such as 24h, a date such as 2026-03-31, or today, yesterday, week or month."


def explain(
    decision_id: Annotated[str, typer.Argument(metavar="[ID]", help=_ID)] = "latest",
    as_json: AsJson = False,
    data_dir: DataDir = None,
) -> None:
    """Say why a request went where it did."""
    from vouchgate.cli.reports.text import explanation_text

    found = _explanation(decision_id, data_dir)
    typer.echo(_json(found) if as_json else explanation_text(found))


def stats(
    route: Annotated[str | None, typer.Option(metavar="ID", help="Only this route.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_SINCE)] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a line for each route.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Show the local share, the reasons, the latency and the net saving."""
    from vouchgate.cli.reports.text import stats_text
    from vouchgate.observe.ledger.reader import Filter, reading
    from vouchgate.observe.stats import export
    from vouchgate.observe.stats.blocks import sum_blocks
    from vouchgate.observe.stats.report import stats
    from vouchgate.observe.units import parse_since

    if as_json and as_csv:
        raise typer.BadParameter("choose one of --json and --csv.")
    path = ledger_in(data_dir)
    start = parse_since(since, time.time()) if since else None
    sum_blocks(path, start)
    with reading(path, Filter(route=printable(route) if route else None, since=start)) as reader:
        figures = stats(reader)
        if not path.exists():
            typer.echo(printable(_no_ledger(path)), err=True)
        elif route and not figures.requests:
            known = reader.narrowed(route=None, since=None).select("DISTINCT route", "ORDER BY 1")
            names = ", ".join(name for (name,) in known) or "none"
            typer.echo(printable(f"The routes in the ledger are: {names}."), err=True)
    if as_csv:
        typer.echo(export.as_csv(figures), nl=False)
    else:
        typer.echo(_json(figures) if as_json else stats_text(figures))


def feedback(
    decision_id: Annotated[str, typer.Argument(metavar="[ID]", help=_ID)] = "latest",
    good: Annotated[bool | None, typer.Option("--good/--bad", help="How the reply was.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Record whether a reply was good."""
    from vouchgate.observe.ledger.feedback import give_feedback

    if good is None:
        raise typer.BadParameter("give --good or --bad.")
    found = _explanation(decision_id, data_dir)
    give_feedback(ledger_in(data_dir), found.id, good=good)
    typer.echo(printable(f"Noted {found.id}, from {found.model}, as {'good' if good else 'bad'}."))


def _explanation(decision_id: str, data_dir: Path | None) -> "Explanation":
    from vouchgate.observe.explain.explanation import absence, explain
    from vouchgate.observe.ledger.reader import reading

    path = ledger_in(data_dir)
    with reading(path) as reader:
        found = explain(reader, printable(decision_id.strip()))
    if found is None:
        raise DataError(f"{path}: {absence(decision_id)}" if path.exists() else _no_ledger(path))
    return found


def ledger_in(data_dir: Path | None) -> Path:
    from vouchgate.database import default_data_dir
    from vouchgate.observe.ledger.schema import FILE_NAME

    folder = data_dir or default_data_dir()
    try:
        (folder / FILE_NAME).stat()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise DataError(f"Cannot look into the data folder {folder}: {error.strerror}.") from None
    return folder / FILE_NAME


def _no_ledger(path: Path) -> str:
    return f"There is no ledger at {path}. If the gateway has a --data-dir, give the same one."


def _json(report: object) -> str:
    """In ASCII, so that recorded text cannot steer a terminal."""
    import json

    import msgspec

    return json.dumps(msgspec.to_builtins(report), indent=2)
