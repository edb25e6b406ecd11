"""The `vouchgate` command. Each command imports what it needs when it runs, so help is quick."""

import gc
import sys
from typing import Annotated

import typer

from vouchgate.cli import calibrate, demo, doctor, evaluate, init, live, reports, run, serve
from vouchgate.cli.terminal import printable
from vouchgate.errors import VouchgateError

# Imports and agents' histories make thousands of objects, and leave few cycles to collect.
_OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(
    help="Serve a local model's answer only when evidence supports it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(init.init)
app.command()(doctor.doctor)
app.command()(serve.serve)
app.command()(run.run)
app.command()(live.status)
app.command()(live.watch)
app.command("eval")(evaluate.evaluate)
app.command()(reports.explain)
app.command()(reports.stats)
app.command()(reports.feedback)
app.command()(calibrate.calibrate)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"vouchgate {version('vouchgate')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        app(prog_name="vouchgate")
    except VouchgateError as error:
        print(f"vouchgate: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
