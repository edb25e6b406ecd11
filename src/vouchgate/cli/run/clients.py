"""How each client is pointed at a gateway: by arguments and variables, never through its files."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from vouchgate.cli.run.choice import Choice
from vouchgate.wire.documents import without_none

_PROVIDER = "vouchgate"
_KEY_VARIABLE = "VOUCHGATE_CLIENT_KEY"
_CLAUDE_FAMILIES = ("fable", "opus", "sonnet", "haiku")
# With one of these on, Claude Code ignores ANTHROPIC_BASE_URL.
_CLAUDE_CLOUDS = (
    "ANTHROPIC_AWS",
    "ANTHROPIC_GOOGLE_CLOUD",
    "BEDROCK",
    "FOUNDRY",
    "MANTLE",
    "VERTEX",
)
_OPENCODE_OUTPUT_TOKENS = 32_000  # its own default, which a `limit` has to repeat


@dataclass(frozen=True)
class Link:
    """Without a `key`, the client presents its own credential."""

    url: str
    key: str | None
    choice: Choice


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    variables: dict[str, str]


@dataclass(frozen=True)
class Agent:
    command: str
    title: str
    package: str
    usual_model: str | None  # stands for whichever of its vendor's models it is set to
    launch: Callable[[Link, list[str], Mapping[str, str]], Launch]


def _claude(link: Link, arguments: list[str], environ: Mapping[str, str]) -> Launch:
    choice, route = link.choice, link.choice.route
    shown = {"ANTHROPIC_BASE_URL": link.url}
    shown |= {f"CLAUDE_CODE_USE_{cloud}": "" for cloud in _CLAUDE_CLOUDS}
    if not choice.keeps_model:
        shown["ANTHROPIC_MODEL"] = route.id
        if route.context_window:
            shown["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(route.context_window)
    for family in _CLAUDE_FAMILIES:
        if not choice.serves(f"claude-{family}-5"):
            shown[f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL"] = route.id
    secret = {}
    if link.key:
        # A token, because Claude Code asks before it uses a new API key, and saves the answer.
        shown["ANTHROPIC_API_KEY"], secret["ANTHROPIC_AUTH_TOKEN"] = "", link.key
    # The `env` of the user's settings files outranks the environment, and this outranks both.
    return Launch(["--settings", json.dumps({"env": shown}), *arguments], shown | secret)


def _codex(link: Link, arguments: list[str], environ: Mapping[str, str]) -> Launch:
    provider: dict[str, object] = {
        "name": _PROVIDER,
        "base_url": f"{link.url}/v1",
        "wire_api": "responses",
    }
    if link.key:
        provider["env_key"] = _KEY_VARIABLE
    elif environ.get("OPENAI_API_KEY"):
        provider["env_key"] = "OPENAI_API_KEY"
    else:
        provider["requires_openai_auth"] = True
    settings = {f"model_providers.{_PROVIDER}.{name}": value for name, value in provider.items()}
    settings["model_provider"] = _PROVIDER
    if not link.choice.keeps_model:
        route = link.choice.route
        settings |= without_none({"model": route.id, "model_context_window": route.context_window})
    options = [
        word
        for name, value in settings.items()
        for word in ("-c", f"{name}={json.dumps(value, ensure_ascii=False)}")
    ]
    return Launch([*options, *arguments], {_KEY_VARIABLE: link.key} if link.key else {})


def _opencode(link: Link, arguments: list[str], environ: Mapping[str, str]) -> Launch:
    route = link.choice.route
    model: dict[str, object] = {"name": route.id}
    if window := route.context_window:
        model["limit"] = {"context": window, "output": min(_OPENCODE_OUTPUT_TOKENS, window // 4)}
    if route.vision:
        model["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    options = {"baseURL": f"{link.url}/v1", "apiKey": link.key and f"{{env:{_KEY_VARIABLE}}}"}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": without_none(options),
        "models": {route.id: model},
    }
    name = f"{_PROVIDER}/{route.id}"
    config = {"provider": {_PROVIDER: provider}, "model": name, "small_model": name}
    variables = {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    return Launch(arguments, variables | ({_KEY_VARIABLE: link.key} if link.key else {}))


CLIENTS = {
    agent.command: agent
    for agent in (
        Agent("claude", "Claude Code", "@anthropic-ai/claude-code", "claude-opus-5", _claude),
        Agent("codex", "Codex", "@openai/codex", "gpt-6", _codex),
        Agent("opencode", "OpenCode", "opencode-ai", None, _opencode),
    )
}
