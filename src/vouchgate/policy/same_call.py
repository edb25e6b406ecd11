"""Does a second sample make the same call? In doubt, it does not."""

import re
from collections import Counter
from collections.abc import Hashable

from vouchgate.conversation.calls import arguments_of, name_words
from vouchgate.conversation.commands import read_javascript
from vouchgate.conversation.messages import Json, ToolCall
from vouchgate.conversation.shell import split_script
from vouchgate.policy.actions import unwrapped
from vouchgate.policy.identifiers import is_prose

_ABOUT_THE_CALL = frozenset(("justification", "explanation", "thought", "reasoning", "rationale"))
# Beside a command only: elsewhere they may be what is stored.
_ABOUT_A_COMMAND = frozenset(
    "description timeout timeout_ms yield_time_ms max_output_tokens prefix_rule".split()  # noqa: SIM905
)
_SCRIPTS = frozenset(("command", "cmd"))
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
    return _fields(one, 0) == _fields(other, 0)


def _fields(fields: Json, depth: int) -> Hashable:
    ignored = _ABOUT_THE_CALL if depth == 0 else frozenset()
    if not _SCRIPTS.isdisjoint(fields):
        ignored |= _ABOUT_A_COMMAND
    elif depth == 0:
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
    if not is_prose(key):
        return text
    tokens = _tokens(text)
    if len(tokens) < _LONG_TEXT:
        return tuple(tokens) or text
    return ("prose", _facts(tokens))


def _tokens(text: str) -> list[str]:
    return [token.rstrip(".,:?") for token in _TOKEN.findall(text.lower())]


def _facts(tokens: list[str]) -> frozenset[str]:
    return frozenset(filter(_FACT.search, tokens))


def _script(script: str) -> Hashable:
    commands = split_script(script.strip().rstrip(";"))
    # Quoting decides what `$x` and `*` mean.
    quoting = re.sub(r"""[^'"\\]++""", "", script) if _EXPANDING.search(script) else ""
    return quoting, tuple((*c.words, c.fed, c.then.replace("\n", ";")) for c in commands)


def _code(code: str) -> Hashable:
    """JavaScript that calls tools, without its layout. Any other text stays as it is."""
    if code.lstrip().startswith("*** ") or not read_javascript(code)[0]:
        return code.strip()
    code = _JS_OPTION.sub("", code)
    strings = [text.split() for text in read_javascript(code)[1] if text not in _SCRIPTS]
    return _JS_NOISE.sub("", code), tuple(map(tuple, strings))
