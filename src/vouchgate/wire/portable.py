"""Reduce a request to what every format has: plain functions, and results right after calls."""

import hashlib
import re

from msgspec import structs

from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import (
    Json,
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
)
from vouchgate.conversation.pairing import paired, with_valid_ids
from vouchgate.conversation.request import Request, Tool, ToolChoice
from vouchgate.errors import RequestError
from vouchgate.wire.attachments import as_text
from vouchgate.wire.documents import cannot_translate, dump, salvage
from vouchgate.wire.openai import is_closed

FREEFORM_KEY = "input"
is_portable_id = re.compile(r"[A-Za-z0-9_-]{1,40}").fullmatch
_is_portable_name = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch
_NOT_AT_TOP = ("anyOf", "oneOf", "allOf", "enum", "not")  # in a tool's schema, say both vendors
_FREEFORM_SCHEMA = {
    "type": "object",
    "properties": {FREEFORM_KEY: {"type": "string", "description": "The tool's input, as text."}},
    "required": [FREEFORM_KEY],
}


def portable(request: Request, format: str) -> Request:
    if request.untranslatable:
        raise cannot_translate(f"`{request.untranslatable[0]}`", format)
    freeform = _freeform_names(request)
    plain: list[Message] = []
    for message in request.messages:
        plain += (message,) if _is_plain(message, freeform) else _messages(message, freeform)
    messages = tuple(paired(plain))
    choice = request.tool_choice
    tools = {
        tool.name: _function(tool)
        for tool in request.tools
        if choice.allowed is None or tool.name in choice.allowed
    }
    name = portable_name(choice.name) if choice.name else None
    return structs.replace(
        request,
        messages=with_valid_ids(messages, is_portable_id, unique=True),
        tools=tuple(tools.values()),
        tool_choice=ToolChoice(choice.mode, name, None, choice.parallel) if tools else ToolChoice(),
        cache_key=request.cache_key and portable_name(request.cache_key),
    )


def _freeform_names(request: Request) -> set[str]:
    """A tool that is no longer offered, as in a request for a summary, is known by its calls."""
    offered = {tool.name for tool in request.tools}
    return {tool.name for tool in request.tools if tool.freeform} | {
        part.name
        for message in request.messages
        for part in message.parts
        if type(part) is ToolCall
        and part.name not in offered
        and part.arguments.lstrip()[:1] not in ("", "{")
    }


def portable_name(name: str) -> str:
    if _is_portable_name(name):
        return name
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return f"{plain[:51]}_{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _function(tool: Tool) -> Tool:
    schema = _FREEFORM_SCHEMA if tool.freeform else tool.schema or {}
    if schema.get("type") != "object" or "properties" not in schema:
        schema = {"properties": {}, **schema, "type": "object"}
    description = tool.description
    if rules := {key: schema[key] for key in _NOT_AT_TOP if key in schema}:
        description += f"\n\nThe input must also match this schema: {dump(rules).decode()}"
        schema = {key: value for key, value in schema.items() if key not in rules}
        schema["properties"] = _properties_in([*rules.values(), [schema]])
    return Tool(
        portable_name(tool.name), description, schema, strict=tool.strict and is_closed(schema)
    )


def _properties_in(lists: list[object]) -> Json:
    schemas = [each for given in lists for each in salvage(given, list[Json]) or ()]
    found = [salvage(schema.get("properties"), Json) or {} for schema in schemas]
    return {name: schema for properties in found for name, schema in properties.items()}


def _is_plain(message: Message, freeform: set[str]) -> bool:
    """Most of a history needs no change, and it is much quicker to see that than to copy it."""
    for part in message.parts:
        if type(part) is ToolResult:
            fits = not part.is_error and len(part.content) == 1 and type(part.content[0]) is Text
        elif type(part) is ToolCall:
            is_trim = part.arguments.startswith("{") and part.arguments.endswith("}")
            fits = is_trim and part.name not in freeform and bool(_is_portable_name(part.name))
            fits = fits and message.role == "assistant"
        else:
            fits = type(part) is Text and part.text != ""
        if not fits:
            return False
    return bool(message.parts)


def _messages(message: Message, freeform: set[str]) -> list[Message]:
    parts = tuple(kept for part in message.parts if (kept := _part(part, freeform)))
    if message.role == "user" and not parts:  # even a blank message ends the assistant's turn
        return [Message("user", (Text(""),))]
    if message.role not in ("assistant", "tool") and ToolCall in map(type, parts):
        raise RequestError(
            f"A `{message.role}` message holds a tool call. Only the assistant's may."
        )
    media = tuple(part for part in parts if isinstance(part, Media))
    if message.role == "user" or not media:
        return [Message(message.role, parts)]
    # Only the user may show an attachment in every format.
    rest = tuple(part for part in parts if not isinstance(part, Media))
    return [Message(message.role, rest), Message("user", media)]


def _part(part: Part, freeform: set[str]) -> Part | None:
    match part:
        case Text():
            return part if part.text else None
        case ToolCall():
            arguments = part.arguments.strip() or "{}"
            if part.name in freeform:
                arguments = dump({FREEFORM_KEY: part.arguments}).decode()
            return ToolCall(part.id, portable_name(part.name), arguments)
        case ToolResult():
            return _result(part)
        case Media():
            return as_text(part) or part
        case Refusal():
            return Text(part.text) if part.text else None
        case Reasoning() | Opaque():
            return None


def _result(result: ToolResult) -> ToolResult:
    content = [part if isinstance(part, Text) else as_text(part) or part for part in result.content]
    # Only Anthropic has the flag, so elsewhere the text must tell of the failure.
    if result.is_error and not failed(ToolResult(result.call_id, result.content)):
        content.insert(0, Text("Error:"))
    return ToolResult(result.call_id, tuple(content), result.is_error)
