"""Find or start a gateway, and run a client through it until the client exits."""

import os
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vouchgate.config import Config, load_config
from vouchgate.config.keys import read_key
from vouchgate.config.tables import BadKeyError
from vouchgate.errors import SetupError
from vouchgate.server.route_summaries import route_summaries
from vouchgate.setup.launch.client_process import exit_status, find_program
from vouchgate.setup.launch.client_route import choose, who_pays
from vouchgate.setup.launch.clients import Agent, Run
from vouchgate.setup.launch.private_gateway import PrivateGateway, private_gateway
from vouchgate.setup.launch.running_gateway import KEY_VARIABLE, RunningGateway, running_gateway


@dataclass(frozen=True, kw_only=True)
class GatewayOptions:
    config_file: Path
    config_is_optional: bool  # if the file is missing, any running gateway will do
    port: int  # where to look for a running gateway, or 0 for nowhere
    data_dir: Path


@dataclass(frozen=True, kw_only=True)
class Output:
    """Where a run's messages and a private gateway's log go."""

    say: Callable[[str], None]
    log_to: Callable[[Path], None]  # sends the log to this file, before the client starts


async def run_client(
    agent: Agent, arguments: list[str], route: str | None, options: GatewayOptions, output: Output
) -> int:
    """Run the client, and return its exit status."""
    program = find_program(agent)
    async with _gateway(options, route, output) as gateway:
        choice = choose(gateway.routes, route, agent.habits)
        with TemporaryDirectory(prefix="vouchgate-") as folder:
            run = Run(
                id=secrets.token_hex(8),
                link=gateway.link,
                choice=choice,
                arguments=arguments,
                environ=os.environ,
                status_options=gateway.status_options,
                folder=Path(folder),
            )
            launch = agent.launch(run)
            for line in who_pays(choice, agent.habits):
                output.say(line)
            output.say(f"{agent.habits.title} uses {gateway.whereabouts}.")
            variables = launch.variables | {"VOUCHGATE_RUN": run.id}
            status = await exit_status([program, *launch.arguments], variables)
        output.say(await gateway.closing_words(run.id))
    return status


@asynccontextmanager
async def _gateway(
    options: GatewayOptions, route: str | None, output: Output
) -> AsyncIterator[PrivateGateway | RunningGateway]:
    """Use the running gateway if it has the config's routes, and else start a private one."""
    path, port = options.config_file, options.port
    outline = _outline(options)
    running = await running_gateway(port, next(_keys(outline, route), None)) if port else None
    if running and (outline is None or _has_routes_of(running, outline)):
        if route and not await running.can_confine():
            raise SetupError(
                f"--route: {running.whereabouts} cannot confine a client. "
                "Upgrade it, or start another gateway with --port 0."
            )
        yield running
        return
    config = load_config(path)
    keys = (*_keys(config, route), *config.caller_keys)
    key = next((key for key in keys if key in config.caller_keys), None)
    async with private_gateway(config, key, options.data_dir, output.log_to) as gateway:
        if running:
            gateway.whereabouts += f". The one at {running.link.url} has other routes than {path}"
        for warning in config.warnings:
            output.say(f"{path}: {warning}")
        yield gateway


def _has_routes_of(running: RunningGateway, config: Config) -> bool:
    """A gateway shows a named key only its own routes."""
    return any(route_summaries(config, key) == running.routes for key in (None, *config.keys))


class _AnyKeys(dict[str, str]):
    def get(self, name: str, default: Any = None) -> str:
        return f"unread-{name}"  # named keys must differ


def _outline(options: GatewayOptions) -> Config | None:
    """The config without its keys, which only a running gateway's own shell may have."""
    if options.config_is_optional and not os.path.lexists(options.config_file):
        return None
    return load_config(options.config_file, calibrate=False, environ=_AnyKeys())


def _keys(config: Config | None, route: str | None) -> Iterator[str]:
    """The keys in this shell that may use `route`: the user's choice, then the least limited."""
    variables: list[str | None] = [KEY_VARIABLE]
    if config:
        named = sorted(config.keys.values(), key=lambda key: key.routes is not None)
        variables.append(config.server.api_keys_env)
        variables += [k.key_env for k in named if not route or not k.routes or route in k.routes]
    for variable in variables:
        if variable and os.environ.get(variable, "").strip():
            try:
                keys = read_key(variable, "The gateway's key", os.environ)
            except BadKeyError as error:
                raise SetupError(str(error)) from None
            yield from keys.replace(",", " ").split()
