"""What a tool call does, as far as its name and arguments tell."""

import re
from collections.abc import Iterator

import msgspec

from vouchgate.conversation.json_text import load
from vouchgate.conversation.json_values import has_too_many_values
from vouchgate.conversation.messages import Json, ToolCall

_COMMAND_KEYS = ("command", "cmd", "script", "action")
_NAME_WORD = re.compile(r"[A-Z]{2,5}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_HEREDOC = re.compile(r"(?<!<)<<-? ?['\"]?([A-Za-z_]\w*)")
_SEPARATOR = re.compile(r"&&|\|\|?|;")
_EDITING_TOOL = re.compile(
    r"(?<![a-z])(?<!todo_)(?:(?:multi|notebook)?edit|write(?!_stdin)|patch|replace|insert"
    r"|(?:create|delete|move|rename|remove)_?(?:file|dir))"
)
_EDITING_COMMAND = re.compile(
    r"(?:sudo )?(?:(?:mv|cp|rm|touch|tee|patch|apply_patch|truncate|ln) "
    r"|(?:sed|perl) (?:-\w+ ){0,3}(?:-\w{0,3}i|--in-place)"
    r"|git (?:apply|restore|revert|reset|stash|mv|rm|checkout)\b)"
)
_REDIRECT = re.compile(r"(?:^|[ 1])>>? ?(?!/dev/)[\"'~./A-Za-z_$]")
_WRITING_CODE = re.compile(
    r"\*\*\* (?:Add|Update|Delete) File: |\.write_(?:text|bytes)\(|writeFile"
    r"|\bopen\([^()\n]{1,200}, ?['\"][wa]"
)


def arguments_of(call: ToolCall) -> Json | None:
    """Parse the call's arguments. None if they are not a JSON object, or too big a one."""
    return _as_object(call.arguments)


def object_in(value: object) -> Json | None:
    """The JSON object that an argument holds as a string, as a request's body may."""
    return _as_object(value) if isinstance(value, str) and value.lstrip().startswith("{") else None


def _as_object(text: str) -> Json | None:
    if has_too_many_values(text):
        return None
    try:
        return load(text.encode(), Json)
    except (msgspec.DecodeError, RecursionError):
        return None


def canonical_arguments(call: ToolCall) -> Json | str:
    arguments = arguments_of(call)
    return call.arguments if arguments is None else arguments


def simple_commands(call: ToolCall) -> Iterator[str]:
    """Each command of the call's shell script, without the text of its here-documents."""
    lines = [line.strip() for line in script_of(call).splitlines()]
    closing, known = None, set(lines)
    for line in lines:
        if closing:
            closing = None if line == closing else closing
            continue
        yield from filter(None, map(str.strip, _SEPARATOR.split(line)))
        # Without a closing line, `<<` is more likely a shift.
        if (heredoc := _HEREDOC.search(line)) and heredoc[1] in known:
            closing = heredoc[1]


def changes_files(call: ToolCall) -> bool:
    if (arguments_of(call) or {}).get("command") == "view":
        return False  # an editor tool that only shows the file
    return bool(
        _EDITING_TOOL.search(call.name.lower())
        or _WRITING_CODE.search(script_of(call) or call.arguments)
        or any(
            _EDITING_COMMAND.match(command) or _REDIRECT.search(command)
            for command in simple_commands(call)
        )
    )


def script_of(call: ToolCall) -> str:
    """The shell script that the call runs, or nothing."""
    arguments = arguments_of(call) or {}
    script = next((arguments[key] for key in _COMMAND_KEYS if key in arguments), None)
    if isinstance(script, list) and all(isinstance(word, str) for word in script):
        return str(
            script[2] if len(script) == 3 and script[1] in ("-c", "-lc") else " ".join(script)
        )
    return script if isinstance(script, str) else ""


def name_words(name: str) -> list[str]:
    """The words of a tool's or an argument's name, in snake, camel or kebab case."""
    return [word.lower() for word in _NAME_WORD.findall(name)]


def leaves(value: object) -> Iterator[tuple[str, object]]:
    """Each string, number and flag in parsed arguments, with the name of its nearest field."""
    pending = [("", value)]
    while pending:
        key, item = pending.pop()
        if isinstance(item, dict):
            pending += reversed(item.items())
        elif isinstance(item, list):
            pending += ((key, member) for member in reversed(item))
        elif item is not None:
            yield key, item


def readable_arguments(call: ToolCall) -> str:
    """Show a call's arguments without JSON's escapes. File names go first, to survive clipping."""
    arguments = arguments_of(call)
    if arguments is None:
        return call.arguments
    shown = {
        key: value
        if isinstance(value, str)
        else msgspec.json.encode(value, order="sorted").decode()
        for key, value in arguments.items()
    }
    if shown.keys() in ({"command"}, {"cmd"}):
        return shown.popitem()[1]
    order = sorted(shown, key=lambda key: ("path" not in key.lower() and "file" not in key, key))
    return ", ".join(f"{key}={shown[key]}" for key in order)
