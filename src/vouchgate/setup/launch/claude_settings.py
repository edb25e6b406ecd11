"""Read the user's own Claude Code settings, so that a run adds to them and displaces none."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from vouchgate.conversation.messages import Json
from vouchgate.errors import SetupError
from vouchgate.wire.mending import object_at

_OPTION = "--settings"
_MANAGED_FOLDERS = (
    Path("/etc/claude-code"),
    Path("/Library/Application Support/ClaudeCode"),
    Path("C:/Program Files/ClaudeCode"),
)
_RULE_FROM_FILE = re.compile(r"^(Read|Edit|Write)\(/(?!/)")
_UNREADABLE = (OSError, ValueError, msgspec.DecodeError, RecursionError)


@dataclass(frozen=True)
class OwnSettings:
    """The later field outranks the earlier, and so does the later item of a list."""

    files: list[Json]
    given: Json  # with `--settings`
    managed: list[Json]

    def get(self, name: str) -> object:
        found = [one[name] for one in (*self.files, self.given, *self.managed) if name in one]
        return found[-1] if found else None

    def variable(self, name: str, environ: Mapping[str, str]) -> str:
        layers = [environ, *(object_at(one, "env") for one in (*self.files, self.given))]
        return next((str(one[name]) for one in reversed(layers) if name in one), "")

    def is_managed(self, variable: str) -> bool:
        return any(variable in object_at(one, "env") for one in self.managed)


def own_settings(arguments: list[str], environ: Mapping[str, str]) -> tuple[OwnSettings, list[str]]:
    """Also the arguments without `--settings`, of which Claude Code reads only the last."""
    given: Json = {}
    others: list[str] = []
    words = iter(arguments)
    for word in words:
        name, has_value, value = word.partition("=")
        if name == _OPTION:
            given = _given(value if has_value else next(words, ""))
        else:
            others += [word, *words] if word == "--" else [word]
    here = Path.cwd()
    root = next((one for one in (here, *here.parents) if (one / ".git").exists()), here)
    home = Path(environ.get("HOME") or Path.home())
    files = [Path(environ.get("CLAUDE_CONFIG_DIR") or home / ".claude") / "settings.json"]
    files.append(here / ".claude/settings.json")
    files += [folder / ".claude/settings.local.json" for folder in (here, root)]
    managed = [
        file
        for folder in _MANAGED_FOLDERS
        if folder.is_absolute()
        for file in (folder / "managed-settings.json", *sorted(folder.glob("managed-*.d/*.json")))
    ]
    return OwnSettings([*map(_optional, files)], given, [*map(_optional, managed)]), others


def _read(file: Path) -> Json:
    return msgspec.json.decode(file.read_text("utf-8-sig"), type=Json)


def _optional(file: Path) -> Json:
    """Claude Code itself reports a file that it cannot read."""
    with suppress(*_UNREADABLE):
        return _read(file)
    return {}


def _given(value: str) -> Json:
    try:
        if value.lstrip().startswith("{"):
            return msgspec.json.decode(value, type=Json)
        settings = _read(Path(value))
    except _UNREADABLE:
        raise SetupError(f"{_OPTION} must be a JSON object, or a file that holds one.") from None
    # A rule's `/path` starts from its file's folder, and these rules move to another file.
    folder = Path(value).resolve().parent.as_posix().strip("/")
    for rules in object_at(settings, "permissions").values():
        if isinstance(rules, list):
            rules[:] = [
                _RULE_FROM_FILE.sub(lambda found: f"{found[1]}(//{folder}/", str(rule))
                for rule in rules
            ]
    return settings
