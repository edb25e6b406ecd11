"""Edits to a Responses request for a Responses backend. All else keeps the client's bytes."""

import re
from collections.abc import Iterator, Sequence

from vouchgate.conversation.edits import is_unsigned, without_parts
from vouchgate.conversation.messages import (
    Json,
    Message,
    Opaque,
    Text,
    ToolCall,
    ToolResult,
    text_of,
)
from vouchgate.conversation.pairing import with_valid_ids
from vouchgate.conversation.request import Request
from vouchgate.wire.documents import Fields, optional, shaped
from vouchgate.wire.responses.read_tools import Definition
from vouchgate.wire.responses.write_request import limit_of

HISTORY = "input"
INVALID_ID = re.compile(rb'"call_id": ?"(?:"|[^"]{65})')
is_valid_id = re.compile(r".{1,64}", re.DOTALL).fullmatch


def patch_request(request: Request, fields: Fields, before: Request) -> Fields:
    if request.system != before.system:
        fields["instructions"] = text_of(request.system)
    if request.max_tokens != before.max_tokens:
        fields["max_output_tokens"] = limit_of(request)
    if optional(fields, "store", bool) is False:
        request = without_parts(request, is_unsigned)
    messages = with_valid_ids(request.messages, is_valid_id, unique=True)
    loses_hosted = request.hosted_tools != before.hosted_tools
    if messages is not before.messages or loses_hosted:
        fields[HISTORY] = list(_items(messages))
    if loses_hosted:
        fields[HISTORY] = [
            item | {"tools": _client_run(item["tools"])}
            if item.get("type") == "additional_tools"
            else item
            for item in fields[HISTORY]
        ]
        if tools := optional(fields, "tools", list[Json]):
            fields["tools"] = _client_run(tools)
    return fields


def _client_run(tools: list[Json]) -> list[Json]:
    return [tool for tool in tools if not shaped(tool, Definition, "tools").is_hosted]


def _items(messages: Sequence[Message]) -> Iterator[Json]:
    lost_reasoning = False
    for message in messages:
        if message.edited and not message.parts:
            lost_reasoning = True
            continue
        lost_reasoning &= message.role == "assistant"
        item = _item(message)
        # By an item's id, OpenAI looks for the reasoning that came with it.
        if lost_reasoning and not any(isinstance(part, Opaque) for part in message.parts):
            item = {key: value for key, value in item.items() if key != "id"}
        yield item


def _item(message: Message) -> Json:
    source = message.source or {}
    if source and not message.edited:
        return source
    first = message.parts[0]
    if isinstance(first, ToolCall | ToolResult):
        return source | {"call_id": first.id if isinstance(first, ToolCall) else first.call_id}
    if isinstance(first, Opaque):
        return first.source or source
    content = [
        part.source or {"type": "input_text", "text": part.text if isinstance(part, Text) else ""}
        for part in message.parts
    ]
    item = {"type": "message", "role": message.role, "content": content}
    return item | {key: source[key] for key in sorted(source.keys() - item.keys() - {"id"})}
