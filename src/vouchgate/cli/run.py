"""`vouchgate run`"""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from vouchgate.cli.serve import DEFAULT_CONFIG, DEFAULT_PORT, ConfigFile, DataDir
from vouchgate.cli.terminal import printable
from vouchgate.errors import SetupError

_ROUTE_HELP = "Confine the client to this route, whichever model it names."
_PORT_HELP = "Where to look for a running gateway; 0 for nowhere."


def run(
    client: Annotated[Literal["claude", "codex", "opencode"], typer.Argument(help="The agent.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS]", help="Its own arguments.")
    ] = None,
    config_file: ConfigFile = DEFAULT_CONFIG,
    route: Annotated[str | None, typer.Option(metavar="ID", help=_ROUTE_HELP)] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help=_PORT_HELP)] = DEFAULT_PORT,
    data_dir: DataDir = None,
) -> None:
    """Run Claude Code, Codex or OpenCode through the gateway."""
    from vouchgate.database import default_data_dir
    from vouchgate.server import listen
    from vouchgate.setup.launch.clients import CLIENTS
    from vouchgate.setup.launch.run_client import GatewayOptions, Output, run_client

    options = GatewayOptions(
        config_file=config_file,
        config_is_optional=config_file == DEFAULT_CONFIG,
        port=port,
        data_dir=data_dir or default_data_dir(),
    )
    output = Output(say=_say, log_to=_log_to)
    work = run_client(CLIENTS[client], arguments or [], route, options, output)
    raise typer.Exit(listen.run(work))


def _say(text: str) -> None:
    """Print to standard error, because standard output is the client's."""
    typer.echo(f"vouchgate: {printable(text)}", err=True)


def _log_to(file: Path) -> None:
    from vouchgate.cli.logs import start_logging

    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        start_logging(file=file)
    except OSError as error:
        raise SetupError(f"Cannot write {file}: {error.strerror}. Try --data-dir.") from None
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk must not print over the client's screen
