"""Does a second sample make the same call? In doubt, it does not."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import pairwise

from vouchgate.conversation.calls import arguments_of, name_words, object_in
from vouchgate.conversation.commands import read_javascript
from vouchgate.conversation.messages import Json, ToolCall
from vouchgate.conversation.shell import Command, split_script
from vouchgate.policy.actions import unwrapped
from vouchgate.policy.identifiers import is_prose

_ABOUT_THE_CALL = frozenset(
    "justification explanation thought reasoning rationale task_progress security_risk".split()  # noqa: SIM905
)
# Beside a command only: elsewhere they may be what is stored.
_ABOUT_A_COMMAND = frozenset(
    "description summary goal timeout timeout_ms yield_time_ms max_output_tokens"  # noqa: SIM905
    " prefix_rule".split()
)
_SCRIPTS = frozenset(("command", "cmd"))
_PROGRAMS = frozenset(("code", "script", "input", "commands"))
_UPDATING = frozenset(("update", "patch", "set", "edit", "modify"))
_TITLES = ("title", "subject")
_REMOVING = frozenset(("delete", "remove", "cancel", "archive", "close"))
_ORDERED = frozenset(
    "args argv arguments command commands cmd params parameters steps values row rows order"  # noqa: SIM905
    " sequence path route stops waypoints coordinates location range flights legs segments edits"
    " operations statements queries keys".split()
)
_UNORDERED = frozenset(
    "ids items to cc bcc recipients participants attendees emails users members labels tags"  # noqa: SIM905
    " assignees reviewers guests invitees files paths".split()
)
_PEOPLE = frozenset(
    ("to", "cc", "bcc", "recipients", "participants", "attendees", "labels", "tags")
)
_TOKEN = re.compile(r"[\w@#$€£+/-][\w@#$€£%+/:.,=?&-]*+")
_FACT = re.compile(
    r"[\d@_]|://|\w\.\w\w|^(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|today|tomorrow|yesterday"
    r"|january|february|march|april|june|july|august|(?:septem|octo|novem|decem)ber|[ap]m"
    r"|two|three|four|five|six|seven|eight|nine|ten|twenty|fifty|hundred|thousand|million)$"
)
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|cannot|unable)\b|n['\u2019]t\b")
_CODE_OR_SETTINGS = re.compile(r"[{}]| = |\A[\w.-]++[:=].*+\n[\w.-]++[:=]")
_EMAIL = re.compile(r"[\w.+-]++@[\w.-]++")
_MESSAGE_OPTIONS = frozenset(("-m", "-am", "--message", "--title", "--body", "--notes"))
_JS_OPTION = re.compile(
    rf"""["']?\b(?:{"|".join(sorted(_ABOUT_THE_CALL | _ABOUT_A_COMMAND))})["']?: ?"""
    r'(?:\d++|"[^"\n]{0,300}+")(?= ?[,}])'
)
_JS_NOISE = re.compile(r"""[\s"'`,;]++""")
_EXPANDING = re.compile(r"[$*?~`{]")
_FILE_FIELD = re.compile(r"(?i)path|file")
_LONG_TEXT = 6  # words
_MAX_DEPTH = 40


def same_call(first: ToolCall, second: ToolCall) -> bool:
    if first.name != second.name:
        return False
    if first.arguments.strip() == second.arguments.strip():
        return True
    one, other = arguments_of(first), arguments_of(second)
    if one is None or other is None:
        return one is other and _code(first.arguments) == _code(second.arguments)
    if (inner := unwrapped(first)) is not first:
        is_same_server = one.get("server_name") == other.get("server_name")
        return is_same_server and same_call(inner, unwrapped(second))
    verbs = name_words(first.name)
    # An update that gives a field, even as null, overwrites it.
    if _UPDATING.intersection(verbs) and (one.keys() ^ other.keys()) - _ABOUT_THE_CALL:
        return False
    # What is removed may be picked by its title.
    if _REMOVING.intersection(verbs) and any(one.get(k) != other.get(k) for k in _TITLES):
        return False
    return _fields(one, 0) == _fields(other, 0)


def _fields(fields: Json, depth: int) -> Hashable:
    ignored = _ABOUT_THE_CALL if depth == 0 else frozenset()
    if not _SCRIPTS.isdisjoint(fields):
        ignored |= _ABOUT_A_COMMAND
    elif depth == 0 and not _PROGRAMS.isdisjoint(fields):
        ignored |= {"timeout", "timeout_ms"}
    kept = {key: value for key, value in fields.items() if value is not None and key not in ignored}
    if depth == 0 and isinstance(kept.get("description"), str):
        kept["description"] = _facts(_tokens(kept["description"]))
        if not kept["description"]:
            del kept["description"]
    if isinstance(kept.get("content"), str) and any(map(_FILE_FIELD.search, kept)):
        kept["content"] = (kept["content"],)  # a file's every character counts
    # Lists of one length may be paired by position, so they may be reordered only together.
    tables: dict[int, list[str]] = {}
    for key in sorted(kept):
        if isinstance(kept[key], list) and key not in _PEOPLE:
            tables.setdefault(len(kept[key]), []).append(key)
    forms: list[Hashable] = []
    for keys in tables.values():
        rows = list(
            zip(*([_form(k, v, depth + 1) for v in kept.pop(k)] for k in keys), strict=True)
        )
        forms.append((tuple(keys), _bag(rows) if all(map(_is_set, keys)) else tuple(rows)))
    return frozenset([*forms, *((key, _form(key, kept[key], depth + 1)) for key in kept)])


def _is_set(key: str) -> bool:
    words = name_words(key)
    return not _UNORDERED.isdisjoint(words[-1:]) and _ORDERED.isdisjoint(words[:-1])


def _bag(items: list[tuple[Hashable, ...]] | list[Hashable]) -> Hashable:
    return frozenset(Counter(items).items())


def _form(key: str, value: object, depth: int) -> Hashable:
    if depth > _MAX_DEPTH:
        return object()  # equal to nothing
    if isinstance(value, dict):
        return _fields(value, depth)
    if is_prose(key) and (inner := object_in(value)):
        return _fields(inner, depth)
    if isinstance(value, list):
        items = [_form(key, item, depth + 1) for item in value]
        return ("list", _bag(items) if key in _PEOPLE else tuple(items))
    if isinstance(value, str):
        return _text(key, value)
    return ("flag", value) if isinstance(value, bool) else value


def _text(key: str, text: str) -> Hashable:
    if key in _SCRIPTS:
        return _script(text)
    if key == "input":
        return _code(text)
    if _EMAIL.fullmatch(text) and key in _PEOPLE:
        return text.lower()
    if not is_prose(key) or _CODE_OR_SETTINGS.search(text):
        return text
    tokens = _tokens(text)
    if len(tokens) < _LONG_TEXT:
        return tuple(tokens) or text
    return ("prose", _facts(tokens), bool(_NEGATION.search(text)))


def _tokens(text: str) -> list[str]:
    return [token.rstrip(".,:?") for token in _TOKEN.findall(text.lower())]


def _facts(tokens: list[str]) -> frozenset[str]:
    # "From 3 to 4" is not "from 4 to 3".
    starts = (f"from {b}" for a, b in pairwise(tokens) if a == "from" and _FACT.search(b))
    return frozenset((*filter(_FACT.search, tokens), *starts))


def _script(script: str) -> Hashable:
    commands = split_script(script.strip().rstrip(";").removesuffix(" 2>&1"))
    # Quoting decides what `$x` and `*` mean.
    quoting = re.sub(r"""[^'"\\]++""", "", script) if _EXPANDING.search(script) else ""
    return quoting, tuple(
        (*_words(command, after), command.then.replace("\n", ";"))
        for command, after in pairwise([*commands, Command([])])
    )


def _words(command: Command, after: Command) -> Iterator[Hashable]:
    """The words and the here-document. The message of a commit or a pull request is prose."""
    messages = _messages(command)
    for at, word in enumerate(command.words):
        yield _text("message", word) if at in messages and "$" not in word else word
    # As in `-m "$(cat <<'EOF' ...)"`.
    is_message = command.words == ["cat"] and not command.expands
    is_message = is_message and any(after.words[at] == "$()" for at in _messages(after))
    yield _text("message", command.fed) if is_message else command.fed


def _messages(command: Command) -> set[int]:
    words = command.words
    if words[:2] not in (["git", "commit"], ["git", "tag"]) and words[:1] != ["gh"]:
        return set()
    # To `gh`, `-m` is a milestone, or a way to merge.
    options = _MESSAGE_OPTIONS - {"-m"} if words[0] == "gh" else _MESSAGE_OPTIONS
    return {at for at, word in enumerate(words[:-1], 1) if word in options}


def _code(code: str) -> Hashable:
    """JavaScript that calls tools, without its layout. Any other text stays as it is."""
    if code.lstrip().startswith("*** ") or not read_javascript(code)[0]:
        return code.strip()
    code = _JS_OPTION.sub("", code)
    strings = [text.split() for text in read_javascript(code)[1] if text not in _SCRIPTS]
    return _JS_NOISE.sub("", code), tuple(map(tuple, strings))
