"""From the config file to the client's exit status."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

import typer

from vouchgate.cli.run.child import exit_status, find_program
from vouchgate.cli.run.choice import choose, who_pays
from vouchgate.cli.run.clients import Agent, Link
from vouchgate.cli.run.gateways import OwnGateway, RunningGateway, own_gateway, running_gateway
from vouchgate.cli.run.tally import tally
from vouchgate.cli.terminal import printable
from vouchgate.config import load_config
from vouchgate.errors import SetupError

_PLACEHOLDER_KEY = "vouchgate-needs-no-key"


async def run_client(
    agent: Agent, arguments: list[str], path: Path, route: str | None, port: int, data_dir: Path
) -> int:
    program = find_program(agent)
    running = await running_gateway(port) if port else None
    config = load_config(path)
    choice = choose(config, route, agent.usual_model)
    if running and running.routes != [route.id for route in config.routes.values()]:
        raise SetupError(
            f"The gateway at {running.url} has other routes than {path}. "
            "Name its file with --config, or start another gateway with --port 0."
        )
    async with AsyncExitStack() as stack:
        gateway: OwnGateway | RunningGateway
        gateway = running or await stack.enter_async_context(own_gateway(config, data_dir))
        _say(who_pays(choice, agent.title))
        _say(f'{agent.title} uses the route "{choice.route.id}" of {gateway.whereabouts}.')
        for warning in config.warnings:
            _say(f"{path}: {warning}")
        link = Link(gateway.url, None if choice.server.forward_auth else _PLACEHOLDER_KEY, choice)
        status = await exit_status(program, agent.launch(link, arguments, os.environ))
        _say(tally(await gateway.reasons()))
    return status


def _say(text: str) -> None:
    """Standard output is the client's."""
    typer.echo(f"vouchgate: {printable(text)}", err=True)
