"""`vouchgate serve`"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from vouchgate.config import Config

DEFAULT_CONFIG = Path("vouchgate.toml")
DEFAULT_PORT = 4000

ConfigFile = Annotated[
    Path,
    typer.Option("--config", metavar="FILE", envvar="VOUCHGATE_CONFIG", help="The config file."),
]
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
    workers: Annotated[int, typer.Option(min=1, max=256, help="How many processes serve.")] = 1,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option("--allow-unauthenticated", help="Listen beyond loopback without API keys."),
    ] = False,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM certificate.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")
    ] = None,
) -> None:
    """Run the gateway."""
    from vouchgate.cli.logs import log, start_logging
    from vouchgate.config import load_config
    from vouchgate.database import default_data_dir
    from vouchgate.errors import SetupError
    from vouchgate.gate.runtime import Runtime
    from vouchgate.server.listen import bind, is_loopback, run, url_of
    from vouchgate.server.process import serve_until_stopped
    from vouchgate.server.tls import tls_context
    from vouchgate.state import require_driver

    def read() -> "Config":
        return _with_files(load_config(config_file), tls_cert=tls_cert, tls_key=tls_key)

    tls = tls_context(config := read())
    require_driver(config.state)  # before any worker starts
    start_logging(as_json=log_format == "json")
    for warning in config.notices:
        log.warning("%s: %s", config_file, warning)
    if dry_run:
        run(Runtime.of(config).start_sources())
        typer.echo(f"{config_file} is valid. Routes: {_route_names(config)}")
        return
    with bind(host, port) as bound:
        risk = f"Anyone who can reach {host} can spend your API keys and read the ledger."
        is_exposed = not is_loopback(bound)

        def guarded(config: "Config") -> "Config":
            if is_exposed and not config.caller_keys:
                if not allow_unauthenticated:
                    fix = "Set `server.api_keys_env`, or pass --allow-unauthenticated."
                    raise SetupError(f"{risk} {fix}")
                log.warning("%s", risk)
            return config

        serve_until_stopped(
            guarded(config),
            lambda: guarded(read()),
            bound,
            data_dir or default_data_dir(),
            workers,
            f"Listening on {url_of(bound, tls)}/v1 with the routes: {_route_names(config)}",
            tls,
        )


def _with_files(config: "Config", **flags: Path | None) -> "Config":
    """A flag's file is found from the working folder, and a key's from the config's."""
    from msgspec import structs

    given = {key: str(path.expanduser().absolute()) for key, path in flags.items() if path}
    return replace(config, server=structs.replace(config.server, **given))


def _route_names(config: "Config") -> str:
    return ", ".join(route.id for route in config.routes.values())
