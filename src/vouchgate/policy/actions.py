"""Sorts a tool call into a read, an edit that can be undone, or a consequential action."""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase

from vouchgate.conversation.calls import arguments_of, changes_files, name_words, script_of
from vouchgate.conversation.commands import programs_in, quoted_words, read_javascript
from vouchgate.conversation.messages import Json, ToolCall
from vouchgate.conversation.request import Tool
from vouchgate.conversation.shell import Command
from vouchgate.policy.risky_commands import is_risky, without_global_options, writes_sql
from vouchgate.policy.tool_names import Effect, named_effect, verb_effect

__all__ = ["Effect", "commands_of", "effect_of", "unwrapped"]

_OPENING = 200
_SQL_KEYS = ("sql", "query", "statement", "statements", "queries")
_VERB_KEYS = ("action", "operation", "op", "method", "http_method")
_METHODS = dict.fromkeys(("get", "head", "options"), Effect.READ) | dict.fromkeys(
    ("post", "put", "patch", "delete"), Effect.CONSEQUENTIAL
)
_SHELL_TOOLS = frozenset(("exec_command", "shell", "shell_command", "write_stdin", "bash"))
_SEARCHES = frozenset(("search", "grep", "find", "explain", "validate"))


def effect_of(
    call: ToolCall,
    tool: Tool | None = None,
    guarded: Sequence[str] = (),
    unguarded: Sequence[str] = (),
) -> Effect:
    """What the call would do.

    `guarded` and `unguarded` are glob patterns, matched in any case against the tool's name and
    each command. A call that matches both is guarded. An unguarded command covers only itself,
    and an unguarded name the whole call. What they exempt counts as an edit.
    """
    if (inner := unwrapped(call)) is not call and not _matches(call.name, guarded):
        patterns = ("*",) if _matches(call.name, unguarded) else unguarded
        return effect_of(inner, None, guarded, patterns)
    arguments = arguments_of(call)
    commands, inner_tools = _contents(call, arguments)
    if guarded and (
        any(_matches(name, guarded) for name in (call.name, *inner_tools))
        or any(_command_matches(command, guarded) for command in commands)
    ):
        return Effect.CONSEQUENTIAL
    own = _own_effect(call, arguments or {}, tool)
    acts = [_command_matches(command, unguarded) for command in commands if is_risky(command)]
    acts += [
        _matches(name, unguarded)
        for name in inner_tools
        if named_effect(name) is Effect.CONSEQUENTIAL
    ]
    if own is Effect.CONSEQUENTIAL or acts:
        exempt = _matches(call.name, unguarded) or (own is not Effect.CONSEQUENTIAL and all(acts))
        return Effect.EDIT if exempt else Effect.CONSEQUENTIAL
    if own is not None and (not commands or "action" in (arguments or ())):
        return own
    return Effect.EDIT if changes_files(call) else Effect.READ


def unwrapped(call: ToolCall) -> ToolCall:
    """The call that this one passes on, as Cline and Roo Code do for every MCP tool."""
    outer = arguments_of(call) if call.name == "use_mcp_tool" else None
    if not outer or not isinstance(name := outer.get("tool_name"), str) or name == call.name:
        return call
    given = outer.get("arguments") or {}
    return ToolCall(call.id, name, given if isinstance(given, str) else json.dumps(given))


def commands_of(call: ToolCall) -> list[Command]:
    return _contents(call, arguments_of(call))[0]


def _contents(call: ToolCall, arguments: Json | None) -> tuple[list[Command], list[str]]:
    """The commands that a call runs, and the tools that its JavaScript calls."""
    if arguments is None:
        code: object = call.arguments
    else:
        code = arguments.get("input") or arguments.get("code")
    if isinstance(code, str) and "tools." in code and not code.lstrip().startswith("*** "):
        tools, strings = read_javascript(code)
        # Any string may reach the shell, by way of a variable.
        scripts = strings if _SHELL_TOOLS.intersection(tools) else []
        scripts = [script for script in scripts if not script.lstrip().startswith("*** ")]
    else:
        tools, scripts = [], [script_of(call)]
        if arguments is None and call.name.lower() in _SHELL_TOOLS:
            scripts = [call.arguments]
        elif arguments:
            scripts = _other_scripts(arguments) or scripts
    return [command for script in scripts if script for command in programs_in(script)], tools


def _other_scripts(arguments: Json) -> list[str]:
    """Scripts that are typed into a running shell, listed, or nested in an `action`."""
    action = arguments.get("action")
    holder = action if isinstance(action, dict) else arguments
    if isinstance(words := holder.get("command"), list):
        return [quoted_words(list(map(str, words)))]
    if "command" in holder:
        return []
    given = holder.get("commands") or holder.get("chars") or holder.get("keystrokes")
    if holder.get("language") in ("bash", "sh", "shell"):
        given = holder.get("code")
    return [item for item in (given if isinstance(given, list) else [given]) if type(item) is str]


def _own_effect(call: ToolCall, arguments: Json, tool: Tool | None) -> Effect | None:
    namespace = (tool.address.namespace or "") if tool and tool.address else ""
    named = named_effect(call.name, namespace, tool.description[:_OPENING] if tool else "")
    for key in _SQL_KEYS:
        if (sql := arguments.get(key)) and _SEARCHES.isdisjoint(name_words(call.name)):
            statements = sql if isinstance(sql, list) else [sql]
            if any(isinstance(text, str) and writes_sql(text) for text in statements):
                return Effect.CONSEQUENTIAL
    for key in _VERB_KEYS:
        if isinstance(verb := arguments.get(key), str) and len(verb) < 60:
            if key.endswith("method") and verb.lower() in _METHODS:
                return _METHODS[verb.lower()]
            if (chosen := _chosen_effect(verb, call.name, named)) is not None:
                return chosen
    return named


def _chosen_effect(verb: str, name: str, named: Effect | None) -> Effect | None:
    """The effect of a tool that takes its verb as an argument."""
    if " " in verb:
        return None  # a command
    words = name_words(name)
    chosen = verb_effect(name_words(verb), words)
    if chosen is Effect.CONSEQUENTIAL and (named is Effect.EDIT or "calculate" in words):
        return named if verb.lower() in ("add", "create", "update") else chosen
    if named is Effect.CONSEQUENTIAL and "manage" not in words:
        return named
    return None if words[:1] in (["calculator"], ["math"]) else chosen


def _matches(text: str, patterns: Sequence[str]) -> bool:
    return any(
        text.lower() == pattern or fnmatchcase(text.lower(), pattern)
        for pattern in map(str.lower, patterns)
    )


def _command_matches(command: Command, patterns: Sequence[str]) -> bool:
    program, *words = command.words
    # Programs are known by their bare names, so `./deploy.sh *` is read as `deploy.sh *`.
    bare = [
        first.rpartition("/")[2] + space + rest if first.startswith(("./", "/")) else pattern
        for pattern in patterns
        for first, space, rest in [pattern.partition(" ")]
    ]
    return any(
        _matches(" ".join((program, *rest)), bare)
        for rest in (words, without_global_options(words))
    )
