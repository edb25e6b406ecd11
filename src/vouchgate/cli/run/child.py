"""The client as a child process that has the terminal."""

import asyncio
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping

from vouchgate.cli.run.clients import Agent, Launch
from vouchgate.errors import SetupError

_SIGNALLED = 128  # plus the signal's number, as shells report it


def find_program(agent: Agent) -> str:
    if program := shutil.which(agent.command):
        return program
    raise SetupError(
        f"There is no `{agent.command}` on your PATH. "
        f"Install {agent.title} with `npm install --global {agent.package}`."
    )


async def exit_status(program: str, launch: Launch) -> int:
    environ = {**os.environ, **launch.variables, **_past_any_proxy(os.environ)}
    return await asyncio.to_thread(_wait, _start(program, launch.arguments, environ))


def _start(program: str, arguments: list[str], environ: dict[str, str]) -> subprocess.Popen[bytes]:
    # The terminal sends Ctrl-C to both. What it means is up to the client, so the gateway stays.
    # A handler, because the child would inherit SIG_IGN.
    signal.signal(signal.SIGINT, lambda *_: None)
    try:
        child = subprocess.Popen([program, *arguments], env=environ)
    except OSError as error:
        raise SetupError(f"Cannot run {program}: {error.strerror}.") from None
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    return child


def _wait(child: subprocess.Popen[bytes]) -> int:
    status = child.wait()
    return status if status >= 0 else _SIGNALLED - status


def _past_any_proxy(environ: Mapping[str, str]) -> dict[str, str]:
    """A proxy cannot reach this machine's loopback, and should not see the conversation."""
    hosts = environ.get("no_proxy") or environ.get("NO_PROXY")
    if hosts == "*" or not any(name.lower().endswith("_proxy") for name in environ):
        return {}
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{hosts},127.0.0.1" if hosts else "127.0.0.1")
