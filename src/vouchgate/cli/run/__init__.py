"""`vouchgate run`"""

from typing import Annotated, Literal

import typer

from vouchgate.cli.serve import DEFAULT_CONFIG, DEFAULT_PORT, ConfigFile, DataDir

_ROUTE_HELP = "The route, in place of the one that suits the client."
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
    from vouchgate.cli.run.clients import CLIENTS
    from vouchgate.cli.run.steps import run_client
    from vouchgate.database import default_data_dir
    from vouchgate.server import listen

    data_dir = data_dir or default_data_dir()
    work = run_client(CLIENTS[client], arguments or [], config_file, route, port, data_dir)
    raise typer.Exit(listen.run(work))
