"""`status` and `watch`: what the gateway is doing now."""

import json
import os
import select
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from vouchgate.cli.reports import ledger_in
from vouchgate.cli.serve import DataDir
from vouchgate.cli.terminal import printable
from vouchgate.errors import VouchgateError

if TYPE_CHECKING:
    from vouchgate.observe.ledger.rows import Row
    from vouchgate.observe.run_status import RunStatus

_RUN = "A run's or a session's id, in place of the latest."
_PORT = "Ask the gateway on this port about that run, and read no ledger."
_STDIN_SECONDS = 0.05
_STDIN_BYTES = 65_536
_TASK_CHARACTERS = 60


def status(
    run: Annotated[
        str | None, typer.Option(metavar="ID", envvar="VOUCHGATE_RUN", help=_RUN)
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help=_PORT)] = None,
    data_dir: DataDir = None,
) -> None:
    """Say in one line who answered last and why, and what this run has cost and saved."""
    from vouchgate.observe.ledger.reader import reading
    from vouchgate.observe.run_status import run_status

    run = run or _session_on_stdin()
    try:
        if port:
            from vouchgate.observe.remote_status import remote_status

            if not run:
                raise typer.BadParameter("--port needs --run.")
            key = os.environ.get("VOUCHGATE_CLIENT_KEY") or os.environ.get("VOUCHGATE_KEY")
            line = _status_line(remote_status(port, run, key))
        else:
            with reading(ledger_in(data_dir)) as reader:
                line = _status_line(run_status(reader, run))
    except VouchgateError as error:
        line = f"vouchgate: {error}"  # a status line shows nothing of a command that fails
    _print_line(line)


def watch(
    route: Annotated[str | None, typer.Option(metavar="ID", help="Only this route.")] = None,
    last: Annotated[
        int, typer.Option(min=0, max=10**9, help="Begin with so many earlier ones.")
    ] = 10,
    data_dir: DataDir = None,
) -> None:
    """Print a line for each request as it ends, until Ctrl-C."""
    with suppress(KeyboardInterrupt):
        from vouchgate.observe.ledger.following import follow
        from vouchgate.observe.ledger.reader import Filter

        path = ledger_in(data_dir)
        if not path.exists():
            typer.echo(printable(f"Waiting for a ledger at {path}."), err=True)
        for row in follow(path, Filter(route=printable(route) if route else None), last):
            _print_line(_row_line(row))


def _session_on_stdin() -> str | None:
    """Claude Code writes JSON to its status line's command. Any other input is not waited for."""
    with suppress(OSError, ValueError, AttributeError, RecursionError):
        if not sys.stdin.isatty() and select.select([sys.stdin], [], [], _STDIN_SECONDS)[0]:
            session = json.loads(os.read(sys.stdin.fileno(), _STDIN_BYTES)).get("session_id")
            return session if isinstance(session, str) else None
    return None


def _status_line(found: "RunStatus") -> str:
    from vouchgate.observe.units import dollars

    if not (latest := found.latest):
        return "vouchgate: no request yet"
    money = f"{dollars(found.spent_usd)} spent, {dollars(found.saved_usd)} saved"
    if found.unpriced:
        money = f"{money}, " if found.spent_usd or found.saved_usd else ""
        money += f"{found.unpriced:,} unpriced"
    who = _who(latest.outcome, latest.tier, latest.model, latest.reason)
    return f"{who} | {'this run' if found.is_run else 'last 24 h'}: {money}"


def _row_line(row: "Row") -> str:
    from vouchgate.observe.units import dollars, duration

    tier = "local" if row.is_local else row.tier
    words = [time.strftime("%H:%M:%S", time.localtime(row.time)), row.id, row.route]
    words += [_who(row.outcome, tier, row.model, row.reason), duration(row.seconds)]
    words.append("unpriced" if row.unpriced else dollars(row.spent_usd))
    if row.shadow_reason:
        words.append(f"[would be {row.shadow_tier}: {row.shadow_reason}]")
    if row.is_background:
        words.append("[background]")
    if row.task:
        words.append(f'"{row.task[:_TASK_CHARACTERS]}"')
    return " ".join(words)


def _who(outcome: str, tier: str | None, model: str | None, reason: str | None) -> str:
    if tier is None:
        return f"{outcome} before a decision"
    who = f"{tier} {model} ({reason})"
    return who if outcome == "served" else f"{outcome}: {who}"


def _print_line(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    line = printable(" ".join(text.split())).encode(encoding, "backslashreplace").decode(encoding)
    try:
        typer.echo(line)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        raise typer.Exit from None
