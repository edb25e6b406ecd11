"""The forms in which models write a tool call as text. Each reader makes one pass."""

import json
import re
from collections.abc import Callable, Iterator
from enum import Enum, auto

from msgspec import Struct

from vouchgate.conversation.json_values import ALWAYS_FEW_BYTES
from vouchgate.conversation.messages import Json


class Form(Enum):
    FUNCTION = auto()  # <function=read><parameter=path>a</parameter></function>
    LABELLED = auto()  # TOOL_NAME: read, BEGIN_ARG: path, a, END_ARG
    OBJECT = auto()  # {"name": "read", "arguments": {"path": "a"}}
    ELEMENT = auto()  # <read><path>a</path></read>
    ACTION = auto()  # Action: read, Action Input: a
    FENCE = auto()  # a command in a code fence


class Written(Struct, frozen=True):
    """A call at `text[start:end]`. A fence's name is its language."""

    form: Form
    name: str
    arguments: Json | None
    start: int
    end: int
    lacks: str = ""  # the closing mark, where the text ends before it


_NAME = r"[A-Za-z_][\w.-]{0,63}+"
FUNCTION = re.compile(rf"<(function|invoke)(?:=| name=)[\"']?({_NAME})[\"']?>")
_PARAMETER = re.compile(rf"<(parameter)(?:=| name=)[\"']?({_NAME})[\"']?>")
LABELLED = re.compile(rf"TOOL_NAME: ?({_NAME})")
_ARGUMENT = re.compile(rf"BEGIN_ARG: ?({_NAME})")
_NAME_KEYS = ("name", "tool", "tool_name", "action", "function")
ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "action_input", "tool_input", "input")
OBJECT = re.compile(
    rf'\{{\s{{0,40}}"(?:{"|".join(_NAME_KEYS)})"\s?:\s?"([^"\n]{{1,64}})",\s{{0,40}}'
    rf'"({"|".join(ARGUMENT_KEYS)})"\s?:'
)
_NAME_LAST = re.compile(r'\{\s{0,40}"arguments"\s?:')  # the order that Hermes models learnt
_CHILD = re.compile(rf"<(({_NAME}))>")
# The third group is the first child, if the element begins with one.
ELEMENT = re.compile(rf"<({_NAME})( [^<>\n]{{1,300}})?>(?=\s{{0,40}}<({_NAME})>|)")
_ELEMENT_OR_QUOTE = re.compile(rf"{ELEMENT.pattern}|```|`[^`\n]{{1,200}}`")
_ATTRIBUTE = re.compile(r' (\w+)="([^"]*)"')
_MUSING = ("thinking", "think", "thought", "reasoning", "scratchpad")
_ACTION = re.compile(
    r"^Action(?: \d{1,3})?: {0,4}([\w.-][\w .-]{0,63}+)"
    r"(?:\s{1,9}Action Input:((?s:.*))|\[(.*)\] *$|\((.*)\) *$)",
    re.M,
)
_FENCE = re.compile(r"\n {0,8}```([\w-]{0,40}) {0,9}\r?(?=\n|\Z|<end_)")
_decode = json.JSONDecoder(strict=False).raw_decode


def functions(text: str) -> Iterator[Written]:
    end = 0
    while tag := FUNCTION.search(text, end):
        body, end, lacks = _until(f"</{tag[1]}>", text, tag.end())
        yield Written(Form.FUNCTION, tag[2], _children(_PARAMETER, body), tag.start(), end, lacks)


def labelled(text: str) -> Iterator[Written]:
    for fence in fences(text):
        body = text[fence.start : fence.end]
        if fence.name == "tool" and (name := LABELLED.search(body)):
            *closed, rest = body.split("END_ARG")
            pairs = [(key, piece) for piece in closed if (key := _ARGUMENT.search(piece))]
            values = {key[1]: piece[key.end() :].strip() for key, piece in pairs}
            arguments = None if _ARGUMENT.search(rest) else values
            yield Written(Form.LABELLED, name[1], arguments, fence.start, fence.end, fence.lacks)


def objects(text: str) -> Iterator[Written]:
    end, readable = 0, text[:ALWAYS_FEW_BYTES]  # more could hold too many values
    while head := OBJECT.search(text, end):
        try:
            value, end = _decode(readable, head.start())
            arguments = _as_arguments(value[head[2]])
        except (ValueError, RecursionError):
            arguments, end = None, len(text)
        yield Written(Form.OBJECT, head[1], arguments, head.start(), end)
    while head := _NAME_LAST.search(text, end):
        try:
            value, end = _decode(readable, head.start())
        except (ValueError, RecursionError):
            return
        if isinstance(name := value.get("name"), str):
            yield Written(Form.OBJECT, name, _as_arguments(value["arguments"]), head.start(), end)


def elements(
    text: str, is_tool: Callable[[str, bool], bool], *, in_quotes: bool = False
) -> Iterator[Written]:
    """`is_tool` is given an element's name, and whether it has children."""
    end = 0
    while tag := (ELEMENT if in_quotes else _ELEMENT_OR_QUOTE).search(text, end):
        name, end = tag[1], tag.end()
        if not in_quotes and (tag[0] == "```" or name in _MUSING):
            _, end, _ = _until(f"</{name}>" if name else "```", text, end)
        elif name and is_tool(name, bool(tag[3])):
            attributes = tag[2] or ""
            arguments: Json | None = dict(_ATTRIBUTE.findall(attributes))
            body = lacks = ""
            if not attributes.endswith("/"):
                body, end, lacks = _until(f"</{name}>", text, end)
            inner = _children(_CHILD, body) if tag[3] else _as_arguments(body.strip() or {})
            arguments = None if inner is None else (arguments or {}) | inner
            yield Written(Form.ELEMENT, name, arguments, tag.start(), end, lacks)


def actions(text: str) -> Iterator[Written]:
    # A model that is not stopped goes on to invent the observation, and then answers.
    if "Action" in text and "Final Answer:" not in text and (found := _ACTION.search(text)):
        given = (found[2] or found[3] or found[4] or "").partition("\nObservation")[0].strip()
        arguments: Json | None
        try:
            readable = given[:ALWAYS_FEW_BYTES]
            arguments = _as_arguments(_decode(readable)[0] if given.startswith("{") else given)
        except (ValueError, RecursionError):
            arguments = _as_arguments(given) if given.endswith("}") else None
        yield Written(Form.ACTION, found[1].strip(), arguments, found.start(), found.end())


def fences(text: str) -> Iterator[Written]:
    marks = _FENCE.finditer(f"\n{text}")
    for opening in marks:
        closing = next((mark for mark in marks if not mark[1]), None)
        body = text[opening.end() : closing.start() if closing else None].strip()
        end, lacks = (closing.end() - 1, "") if closing else (len(text), "```")
        yield Written(Form.FENCE, opening[1], {"input": body}, opening.start(), end, lacks)


def _until(closing: str, text: str, start: int) -> tuple[str, int, str]:
    """The text before `closing`, where that ends, and `closing` itself if it never comes."""
    end = text.find(closing, start)
    if end < 0:
        return text[start:], len(text), closing
    return text[start:end], end + len(closing), ""


def _children(opening: re.Pattern[str], body: str) -> Json | None:
    values, end = {}, 0
    while tag := opening.search(body, end):
        value, end, lacks = _until(f"</{tag[1]}>", body, tag.end())
        if lacks:
            return None
        values[tag[2]] = value.strip("\r\n")
    return values


def _as_arguments(value: object) -> Json:
    return value if isinstance(value, dict) else {"input": value}
