"""`vouchgate serve`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from vouchgate.config import Config

DEFAULT_CONFIG = Path("vouchgate.toml")
DEFAULT_PORT = 4000

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The config file.")]
DataDir = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        envvar="VOUCHGATE_DATA_DIR",
        help="The gateway's data folder, in place of your user's.",
    ),
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 for any.")]


def serve(
    config_file: ConfigFile = DEFAULT_CONFIG,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    data_dir: DataDir = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the file and exit. Calls no backend.")
    ] = False,
    log_format: Annotated[Literal["text", "json"], typer.Option(help="How to log.")] = "text",
) -> None:
    """Run the gateway."""
    from vouchgate.cli.logs import log, start_logging
    from vouchgate.config import load_config
    from vouchgate.database import default_data_dir
    from vouchgate.gate.checks import route_checks, try_checks
    from vouchgate.server.listen import run

    config = load_config(config_file)
    start_logging(as_json=log_format == "json")
    for warning in config.warnings:
        log.warning("%s: %s", config_file, warning)
    if dry_run:
        run(try_checks(route_checks(config)))
        typer.echo(f"{config_file} is valid. Routes: {_route_names(config)}")
        return
    if host not in ("127.0.0.1", "localhost", "::1"):
        log.warning("Anyone who can reach %s can spend your API keys: there is no login.", host)
    run(_serve(config, host, port, data_dir or default_data_dir()))


async def _serve(config: "Config", host: str, port: int, data_dir: Path) -> None:
    from vouchgate.cli.logs import log, log_decision
    from vouchgate.gate.checks import try_checks
    from vouchgate.gate.router import Router
    from vouchgate.server.listen import listening, until_stopped

    router = Router(config, log_decision, data_dir)
    await try_checks(router.checks)
    async with listening(router, host, port) as url:
        log.info("Listening on %s/v1 with the routes: %s", url, _route_names(config))
        await until_stopped()


def _route_names(config: "Config") -> str:
    return ", ".join(route.id for route in config.routes.values())
