"""From the first question to the written file."""

import os
import shlex
from pathlib import Path

import typer

from vouchgate.cli.init.fit import Fit, fit
from vouchgate.cli.init.interview import Flags, choose, require_servers, runs_agents
from vouchgate.cli.init.servers import Server
from vouchgate.cli.init.template import ROUTE, render
from vouchgate.cli.serve import DEFAULT_CONFIG, DEFAULT_PORT
from vouchgate.cli.terminal import printable
from vouchgate.config import parse_config
from vouchgate.errors import SetupError


def write_config(
    path: Path,
    local_flags: Flags,
    capable_flags: Flags,
    window: int | None,
    deadline: int | None,
    *,
    agents: bool | None,
) -> None:
    _require_free(path)
    require_servers(local_flags, capable_flags)
    local, capable = choose(local_flags), choose(capable_flags)
    agents = runs_agents() if agents is None else agents
    fitted = fit(local, window, deadline)
    text, servers = render(local, capable, fitted, agents=agents), [local.server, capable.server]
    # The real keys may not be set yet.
    stand_ins = {server.key_env: "key" for server in servers if server.key_env}
    config = parse_config(text, f"{path} was not written", stand_ins)
    _create(path, text)
    for warning in config.warnings:
        typer.echo(f"Warning: {warning}")
    typer.echo(printable(_closing_words(path, fitted, servers, agents=agents)))


def _require_free(path: Path) -> None:
    if os.path.lexists(path):
        raise SetupError(f"{path} exists already. Move it, or name another file with --config.")
    if not os.access(path.parent, os.W_OK):
        raise SetupError(f"Cannot write {path}: its folder is missing or read-only.")


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None


def _closing_words(path: Path, fitted: Fit, servers: list[Server], *, agents: bool) -> str:
    option = "" if path == DEFAULT_CONFIG else f" --config {shlex.quote(str(path))}"
    unset = dict.fromkeys(server.key_env for server in servers if server.lacks_key)
    lines = [
        f"\nWrote {path}.",
        f"  context_window: {fitted.window.value or 'not set'}. {fitted.window.origin}",
        f"  deadline_seconds: {fitted.deadline.value}. {fitted.deadline.origin}",
        f'Clients use http://127.0.0.1:{DEFAULT_PORT}/v1 with the model "{ROUTE}".',
        f"`vouchgate doctor{option}` tests the setup.",
        "\nNext:",
        *(f"  export {variable}=..." for variable in unset),
        f"  vouchgate serve{option}",
    ]
    if agents:
        lines += ["or, in a project's folder, with claude, codex or opencode:"]
        lines += [f"  vouchgate run claude --config {shlex.quote(str(path.absolute()))}"]
    return "\n".join(lines)
