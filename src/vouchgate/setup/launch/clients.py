"""How each client is pointed at a gateway, without editing its files."""

import json
import re
import shlex
import sys
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

import msgspec

from vouchgate.conversation.messages import Json
from vouchgate.errors import SetupError
from vouchgate.gate.routes import ROUTE_HEADER
from vouchgate.policy.reasons import Tier
from vouchgate.setup.launch.claude_settings import own_settings
from vouchgate.setup.launch.client_route import Habits, RouteChoice, forwards
from vouchgate.wire.documents import without_none
from vouchgate.wire.headers import GATEWAY_KEY, RUN_HEADER
from vouchgate.wire.mending import object_at

_PROVIDER = "vouchgate"
_KEY_VARIABLE = "VOUCHGATE_CLIENT_KEY"
_PLACEHOLDER_KEY = "vouchgate-needs-no-key"
_CLAUDE_MODELS = {family: f"claude-{family}-5" for family in ("opus", "fable", "sonnet", "haiku")}
# With one of these on, Claude Code ignores ANTHROPIC_BASE_URL.
_CLAUDE_CLOUDS = (
    "ANTHROPIC_AWS",
    "ANTHROPIC_GOOGLE_CLOUD",
    "BEDROCK",
    "FOUNDRY",
    "MANTLE",
    "VERTEX",
)
_CLAUDE_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_CODEX_SETTING = re.compile(r"(?:-c[= ]?|--config[= ])[^\s=]+ *=")
_OPENCODE_SETTINGS = "OPENCODE_CONFIG_CONTENT"
_OPENCODE_OUTPUT_TOKENS = 32_000  # its own default, which a `limit` has to repeat


@dataclass(frozen=True)
class Link:
    url: str
    gateway_key: str | None = None

    @property
    def token(self) -> str:
        """The key to send. It also names the caller, whose login may be renewed during a turn."""
        return self.gateway_key or _PLACEHOLDER_KEY


@dataclass(frozen=True, kw_only=True)
class Run:
    """All that a client's launch is made from."""

    id: str
    link: Link
    choice: RouteChoice
    arguments: list[str]  # the user's
    environ: Mapping[str, str]
    status_options: list[str]  # where `vouchgate status` finds the figures
    folder: Path  # private, and removed afterwards

    @property
    def headers(self) -> dict[str, str]:
        route = {ROUTE_HEADER: quote(self.choice.route.id)} if self.choice.is_confined else {}
        return {RUN_HEADER: self.id} | route


@dataclass(frozen=True)
class Launch:
    """How to start a client. No key goes in `arguments`, since other users can read them."""

    arguments: list[str]
    variables: dict[str, str]


@dataclass(frozen=True)
class Agent:
    command: str
    package: str
    habits: Habits
    launch: Callable[[Run], Launch]


def _claude(run: Run) -> Launch:
    link, choice = run.link, run.choice
    own, arguments = own_settings(run.arguments, run.environ)
    if choice.is_confined and any(map(own.is_managed, ("ANTHROPIC_BASE_URL", _CLAUDE_HEADERS))):
        raise SetupError(
            "--route cannot confine Claude Code: its managed settings choose its server or headers."
        )
    variables = {"ANTHROPIC_BASE_URL": link.url, "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"}
    variables |= {f"CLAUDE_CODE_USE_{cloud}": "" for cloud in _CLAUDE_CLOUDS}
    picked = own.variable("ANTHROPIC_MODEL", run.environ) or str(own.get("model") or "")
    variables |= _claude_models(choice, picked)
    ours = run.headers | {GATEWAY_KEY: link.token}
    headers = own.variable(_CLAUDE_HEADERS, run.environ).splitlines()
    headers = [line for line in headers if line.partition(":")[0].strip().lower() not in ours]
    variables[_CLAUDE_HEADERS] = "\n".join([*headers, *(f"{n}: {v}" for n, v in ours.items())])
    if not forwards(choice.route):
        # A token, because Claude Code asks before it uses a new API key, and saves the answer.
        variables["ANTHROPIC_API_KEY"], variables["ANTHROPIC_AUTH_TOKEN"] = "", link.token
    # The `env` of the user's settings files outranks the environment, and this outranks both.
    settings = own.given | {"env": object_at(own.given, "env") | variables}
    if not own.get("statusLine"):
        # With -P, no file of the user's project is imported in place of ours.
        status = [sys.executable, "-P", "-m", "vouchgate", "status", "--run", run.id]
        command = shlex.join([*status, *run.status_options])
        # It also runs after each reply, which can be before that reply is in the ledger.
        settings["statusLine"] = {"type": "command", "command": command, "refreshInterval": 5}
    file = run.folder / "settings.json"
    file.write_text(json.dumps(settings))
    return Launch(["--settings", str(file), *arguments], variables | {_KEY_VARIABLE: link.token})


def _claude_models(choice: RouteChoice, picked: str) -> dict[str, str]:
    route, variables = choice.route, {}
    picked = picked.removesuffix("[1m]")
    picked = _CLAUDE_MODELS.get("sonnet" if picked == "opusplan" else picked, picked)
    if not choice.keeps_model:
        if not _keeps(choice, picked, _CLAUDE):
            variables["ANTHROPIC_MODEL"] = route.id
        if route.context_window:
            variables["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(route.context_window)
    for family, model in _CLAUDE_MODELS.items():
        if model not in choice.aliased and not choice.keeps(model):
            variables[f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL"] = route.id
    return variables


def _keeps(choice: RouteChoice, picked: str, client: Habits) -> bool:
    """A name of neither the route nor the vendor was meant for some other server."""
    is_meant = picked.startswith((choice.route.id, client.vendor or ""))
    return choice.compares_with(picked) or (is_meant and choice.keeps(picked))


def _codex(run: Run) -> Launch:
    link, choice, environ, route = run.link, run.choice, run.environ, run.choice.route
    provider: Json = {"name": _PROVIDER, "base_url": f"{link.url}/v1", "wire_api": "responses"}
    if not forwards(route):
        provider["env_key"] = _KEY_VARIABLE
    elif environ.get("OPENAI_API_KEY"):
        provider["env_key"] = "OPENAI_API_KEY"
    else:
        provider["requires_openai_auth"] = True
    provider[f"env_http_headers.{GATEWAY_KEY}"] = _KEY_VARIABLE
    provider |= {f"http_headers.{name}": value for name, value in run.headers.items()}
    settings = {f"model_providers.{_PROVIDER}.{name}": value for name, value in provider.items()}
    settings["model_provider"] = _PROVIDER
    if not choice.keeps_model:
        model = None if _keeps(choice, _codex_model(environ), _CODEX) else route.id
        settings |= without_none({"model": model, "model_context_window": route.context_window})
    options = [
        word
        for name, value in settings.items()
        for word in ("-c", f"{name}={json.dumps(value, ensure_ascii=False)}")
    ]
    return Launch([*options, *_settings_first(run.arguments)], {_KEY_VARIABLE: link.token})


def _codex_model(environ: Mapping[str, str]) -> str:
    home = environ.get("CODEX_HOME") or Path(environ.get("HOME") or Path.home(), ".codex")
    with suppress(OSError, ValueError):
        return str(tomllib.loads(Path(home, "config.toml").read_text("utf-8")).get("model", ""))
    return ""


def _settings_first(arguments: list[str]) -> list[str]:
    """Move `-c` settings first: one after a subcommand makes Codex forget the gateway's."""
    settings: list[str] = []
    others: list[str] = []
    rest = arguments
    while rest and rest[0] != "--":
        size = 2 if rest[0] in ("-c", "--config") else 1
        words, rest = rest[:size], rest[size:]
        (settings if _CODEX_SETTING.match(" ".join(words)) else others).extend(words)
    return [*settings, *others, *rest]


def _opencode(run: Run) -> Launch:
    link, route = run.link, run.choice.route
    names = [route.id, *(f"{route.id}:{tier}" for tier in Tier if route.type == "vgr")]
    model: Json = {}
    if window := route.context_window:
        model["limit"] = {"context": window, "output": min(_OPENCODE_OUTPUT_TOKENS, window // 4)}
    if route.vision:
        model["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    options = {"baseURL": f"{link.url}/v1", "apiKey": f"{{env:{_KEY_VARIABLE}}}"}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": options | {"headers": run.headers},
        "models": {name: model | {"name": name} for name in names},
    }
    name = f"{_PROVIDER}/{route.id}"
    settings = _users_opencode_settings(run.environ)
    settings["model"] = settings["small_model"] = name
    settings["provider"] = settings.get("provider", {}) | {_PROVIDER: provider}
    if run.choice.is_confined:  # or an agent with a model of its own would pass the gateway by
        settings["enabled_providers"] = [_PROVIDER]
    variables = {_OPENCODE_SETTINGS: json.dumps(settings), _KEY_VARIABLE: link.token}
    return Launch(_with_provider(run.arguments, names), variables)


def _with_provider(arguments: list[str], names: list[str]) -> list[str]:
    """Let `--model ROUTE:capable` be written as for the other clients."""
    words = list(arguments)
    for place, (before, word) in enumerate(pairwise(["", *arguments])):
        if before in ("-m", "--model") and word in names:
            words[place] = f"{_PROVIDER}/{word}"
        elif word.startswith("--model=") and word.partition("=")[2] in names:
            words[place] = word.replace("=", f"={_PROVIDER}/", 1)
    return words


def _users_opencode_settings(environ: Mapping[str, str]) -> Json:
    """Read the user's OpenCode settings, which may hold permissions and so must be kept."""
    try:
        settings = msgspec.json.decode(environ.get(_OPENCODE_SETTINGS) or "{}", type=Json)
        msgspec.convert(settings.get("provider", {}), Json)
    except (msgspec.DecodeError, UnicodeError):
        problem = f"{_OPENCODE_SETTINGS} must be a JSON object of settings, with no comments."
        raise SetupError(f"{problem} Correct it, or move them to OpenCode's own file.") from None
    return settings


_CLAUDE = Habits("Claude Code", tuple(_CLAUDE_MODELS.values()), ("anthropic_messages",), "claude-")
_CODEX = Habits("Codex", ("gpt-6",), ("openai_responses", "openai_chat"), "gpt-")
CLIENTS = {
    agent.command: agent
    for agent in (
        Agent("claude", "@anthropic-ai/claude-code", _CLAUDE, _claude),
        Agent("codex", "@openai/codex", _CODEX, _codex),
        Agent("opencode", "opencode-ai", Habits("OpenCode"), _opencode),
    )
}
