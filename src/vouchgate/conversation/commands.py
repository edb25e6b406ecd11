"""The programs that a call runs, seen through launchers, nested shells and scripts."""

import re
from collections.abc import Iterator

from vouchgate.conversation.shell import Command, split_script

TOO_DEEP = "<nested too deeply>"
_MAX_DEPTH = 5
_MAX_LAUNCHERS = 12
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "ksh", "fish", "su", "pwsh", "powershell", "cmd"))
_SCRIPT_FLAG = re.compile(r"-[a-z]{0,3}c|-[Cc]ommand|/[cC]")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")
# What runs the rest of its words, with those of its options that take a value.
_LAUNCHERS = {
    name: frozenset(options.split())
    for names, options in {
        "{ ! if then else elif do while until time nohup exec builtin command setsid": "",
        "npx bunx uvx xvfb-run stdbuf busybox": "",
        "sudo doas": "-u -g -h -p -C --user",
        "env": "-u -C",
        "nice ionice watch": "-n -c",
        "timeout": "-s -k",
        "xargs parallel": "-I -n -P -L -d -a -s -E -j",
    }.items()
    for name in names.split()
}
_RUNNERS = frozenset(("uv", "poetry", "pdm", "pipenv", "hatch", "bundle", "pnpm", "npm"))
_CONTAINERS = frozenset(("docker", "podman", "kubectl", "docker-compose"))
_REMOTE_OPTIONS = frozenset(
    ("-p", "-i", "-o", "-l", "-F", "-J", "-u", "-e", "-w", "--user", "--env")
)
_JS_STRING = (
    r""""(?>(?:[^"\\]|\\.)*)"?|'(?>(?:[^'\\]|\\.)*)'?|`(?>(?:[^`\\]|\\.)*)`?"""  # may be unclosed
)
_JS_TOKEN = re.compile(rf"(?P<string>{_JS_STRING})|//[^\n]*+|\btools\.(?P<tool>\w++)", re.DOTALL)
_JS_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def programs_in(script: str, depth: int = 0) -> Iterator[Command]:
    """Each command that the script runs, with the bare name of its program as the first word."""
    if depth > _MAX_DEPTH:
        yield Command([TOO_DEEP])
        return
    piped = ""
    for command in split_script(script):
        if command.expands and ("$(" in command.fed or "`" in command.fed):
            yield from programs_in(': "' + command.fed.replace('"', "'") + '"', depth + 1)
        words = _unwrapped(command.words)
        fed = command.fed or piped
        if "<<<" in words[:-1]:
            fed = words[words.index("<<<") + 1]
        if words:
            yield Command(words, fed, then=command.then)
            for inner in _inner_scripts(words, fed):
                yield from programs_in(inner, depth + 1)
        piped = _printed(words, command.fed) if command.then == "|" else ""


def read_javascript(code: str) -> tuple[list[str], list[str]]:
    """The names of the `tools.x` that a script uses, and its string literals."""
    tools, strings = [], []
    for token in _JS_TOKEN.finditer(code):
        if token["tool"]:
            tools.append(token["tool"])
        elif text := token["string"]:
            strings.append(_JS_ESCAPE.sub(_unescaped, text[1:-1]))
    return tools, strings


def _unescaped(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])


def _printed(words: list[str], fed: str) -> str:
    if words[:1] in (["echo"], ["printf"]):
        return " ".join(_after_options(words[1:], frozenset()))
    return fed if words[:1] == ["cat"] else ""


def _unwrapped(words: list[str]) -> list[str]:
    for _ in range(_MAX_LAUNCHERS):
        start = next((i for i, word in enumerate(words) if not _ASSIGNMENT.match(word)), None)
        if start is None:
            return []
        program, rest = words[start].rpartition("/")[2].removesuffix(".exe"), words[start + 1 :]
        if program in _LAUNCHERS and rest[:1] != ["-v"]:
            words = _after_options(rest, _LAUNCHERS[program])[program == "timeout" :]
        elif program in _RUNNERS and rest[:1] == ["exec" if "npm" in program else "run"]:
            words = _after_options(rest[1:], frozenset(("--with", "--extra", "--project")))
        elif (program, *rest[:1]) == ("bundle", "exec") or (
            program.startswith("python") and rest[:1] == ["-m"]
        ):
            words = rest[1:]
        else:
            return [program, *rest]
    return [TOO_DEEP]


def _after_options(words: list[str], valued: frozenset[str]) -> list[str]:
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in valued else 1
    return words[at:]


def _inner_scripts(words: list[str], fed: str) -> list[str]:
    program = words[0]
    if program in _SHELLS:
        flag = next((i for i, word in enumerate(words) if _SCRIPT_FLAG.fullmatch(word)), None)
        return [fed if flag is None else " ".join(words[flag + 1 :])]
    if program == "eval":
        return [" ".join(words[1:])]
    if program == "ssh":
        return [" ".join(_after_options(words[1:], _REMOTE_OPTIONS)[1:]) or fed]
    if program in _CONTAINERS and "exec" in words:
        if "--" in words:
            return [quoted_words(words[words.index("--") + 1 :])]
        return [quoted_words(_after_options(words[words.index("exec") + 1 :], _REMOTE_OPTIONS)[1:])]
    return []


def quoted_words(words: list[str]) -> str:
    """The script that runs exactly these words."""
    return " ".join("'" + word.replace("'", "'\\''") + "'" for word in words)
