"""Settle a tier's server and model: from flags, and by asking for what they leave out."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

import typer

from vouchgate.backends.catalog import list_models
from vouchgate.backends.discovery import is_listed
from vouchgate.errors import BackendError, SetupError
from vouchgate.setup.init import answers
from vouchgate.setup.init.presets import PRESET_NAMES
from vouchgate.setup.init.servers import Choice, Server
from vouchgate.setup.init.template import USUAL_MAX_LOSS, slow_start

T = TypeVar("T")

_USUAL_SERVER = {"local": "ollama", "capable": "openai"}
_MOST_SHOWN = 20


@dataclass(frozen=True)
class Flags:
    tier: Literal["local", "capable"]
    preset: str | None
    url: str | None
    model: str | None
    key_env: str | None


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def require_servers(*tiers: Flags) -> None:
    """Fail before any server is contacted, if no one is there to name one."""
    missing = [f"--{flags.tier}" for flags in tiers if flags.preset is None]
    if missing and not can_ask():
        raise SetupError(
            f"There is no terminal to ask questions in. Give {' and '.join(missing)} "
            f"(one of: {PRESET_NAMES}), and name the models with --local-model and --capable-model."
        )


def choose(flags: Flags) -> Choice:
    server = _server(flags)
    return Choice(server, _model(flags, server))


def runs_agents() -> bool:
    return can_ask() and typer.confirm("Will coding agents, or other tool loops, use it?")


def choose_max_loss(given: float | None) -> float | None:
    """None if the user declines."""
    max_loss = given or USUAL_MAX_LOSS
    typer.echo("\n".join(slow_start(max_loss)))
    if given or not can_ask():
        return max_loss
    try:
        return max_loss if typer.confirm(f"Set max_loss = {max_loss}?", default=True) else None
    except typer.Abort as stop:
        if not isinstance(stop.__context__, EOFError):
            raise
        return max_loss  # a script that answers only the earlier questions


def _server(flags: Flags) -> Server:
    """Settle a tier's server. One that a flag names gets its usual address and variable."""
    tier, asking = flags.tier, flags.preset is None
    if flags.preset is None:
        question = f"Which server has the {tier} model? ({PRESET_NAMES})"
        preset = _ask(question, _USUAL_SERVER[tier], answers.preset)
    else:
        preset = _flag(tier, flags.preset, answers.preset)
    if tier == "capable" and preset.capable_format:
        preset = replace(preset, format=preset.capable_format)
    read_url = partial(answers.base_url, usual=preset.base_url)
    if flags.url is not None:
        url = _flag(f"{tier}-url", flags.url, read_url)
    elif preset.needs_url:
        if not can_ask():
            raise SetupError(f"Give --{tier}-url, such as {preset.base_url}.")
        url = _ask(f"Its address, such as {preset.base_url}", None, read_url)
    elif asking and not preset.hosted:
        url = _ask("Its address", preset.base_url, read_url)
    else:
        url = preset.base_url
    if flags.key_env is not None:
        key_env = _flag(f"{tier}-key-env", flags.key_env, answers.key_variable)
    elif asking:
        question = "The name of the environment variable with its key, if it needs one"
        key_env = _ask(question, preset.key_env or "", answers.key_variable)
    else:
        key_env = preset.key_env
    return Server(preset, url, key_env)


def _model(flags: Flags, server: Server) -> str:
    names = _listed(server)
    if flags.model is not None:
        if is_listed(flags.model, names):
            return flags.model
        model = _flag(f"{flags.tier}-model", flags.model, answers.model_name)
        if names:
            typer.echo(f'Warning: {server.base_url} does not list "{model}". It has:')
            _show(names)
        return model
    if can_ask():
        return _pick(flags.tier, names)
    _show(names)
    if len(names) != 1:
        raise SetupError(f"There is no terminal to ask questions in. Give --{flags.tier}-model.")
    return names[0]


def _listed(server: Server) -> list[str]:
    try:
        names = server.call(list_models)
    except BackendError as error:
        cause = f"{server.key_env} is not set" if server.lacks_key and error.status else error.cause
        typer.echo(f"Cannot list the models at {server.base_url}: {cause}.")
        return []
    if not names:
        typer.echo(f"{server.base_url} has no models yet.")
    return sorted({name for name in names if name.strip() and name.isprintable()})


def _pick(tier: str, names: list[str]) -> str:
    shown = names
    while True:
        _show(shown)
        question = f"The {tier} model" + (" (its number or name)" if shown else "")
        answer = _ask(question, shown[0] if len(shown) == 1 else None, answers.model_name)
        numbered = {str(number): name for number, name in enumerate(shown[:_MOST_SHOWN], start=1)}
        if answer in numbered or not names or is_listed(answer, names):
            return numbered.get(answer, answer)
        matching = [name for name in names if answer.lower() in name.lower()]
        if matching and matching != shown and not answer.isdigit():
            shown = matching
        elif typer.confirm("The server does not list that name. Use it anyway?"):
            return answer


def _show(names: list[str]) -> None:
    for number, name in enumerate(names[:_MOST_SHOWN], start=1):
        typer.echo(f"{number:4}. {name}")
    if len(names) > _MOST_SHOWN:
        hint = " Type part of a name to search." if can_ask() else ""
        typer.echo(f"      and {len(names) - _MOST_SHOWN} more.{hint}")


def _ask(question: str, default: str | None, read: Callable[[str], T]) -> T:
    while True:
        try:
            return read(typer.prompt(question, default, show_default=bool(default)).strip())
        except SetupError as error:
            typer.echo(error)


def _flag(name: str, value: str, read: Callable[[str], T]) -> T:
    try:
        return read(value.strip())
    except SetupError as error:
        raise SetupError(f"--{name}: {error}") from None
