"""Edits to a Chat request that goes to a Chat backend. All else keeps the client's bytes."""

import re

from vouchgate.conversation.messages import Json, Message, Text, ToolCall, ToolResult
from vouchgate.conversation.pairing import with_valid_ids
from vouchgate.conversation.request import Request
from vouchgate.wire.documents import Fields, optional

HISTORY = "messages"
INVALID_ID = re.compile(rb'"tool_call_id": ?"(?:"|[^"]{41})')
is_valid_id = re.compile(r".{1,40}", re.DOTALL).fullmatch


def patch_request(request: Request, fields: Fields, before: Request) -> Fields:
    messages = with_valid_ids(request.messages, is_valid_id, unique=False)
    if request.system:
        # Many chat templates take one system message only.
        has_one = bool(messages) and messages[0].role == "system"
        first = messages[0] if has_one else Message("system", ())
        messages = (first.with_parts([*request.system, *first.parts]), *messages[has_one:])
    if messages is not before.messages:
        fields[HISTORY] = [_message(message) for message in messages]
    if request.max_tokens != before.max_tokens:
        names = fields.keys() & {"max_tokens", "max_completion_tokens"} or {"max_tokens"}
        fields |= dict.fromkeys(names, request.max_tokens)
    if request.stream != before.stream:
        fields["stream"] = request.stream
    if request.stream and request.stream_usage != (before.stream and before.stream_usage):
        options = optional(fields, "stream_options", Json) or {}
        fields["stream_options"] = {**options, "include_usage": request.stream_usage}
    if not request.hosted_tools:
        fields.pop("web_search_options", None)
    return fields


def _message(message: Message) -> Json:
    source = message.source or {}
    if source and not message.edited:
        return source
    if message.role == "tool" or message.role == "assistant":
        return source | _ids(message, source)
    content: str | list[Json] = message.text
    if not all(isinstance(part, Text) and len(part.source or ()) <= 2 for part in message.parts):
        content = [
            part.source or {"type": "text", "text": part.text if isinstance(part, Text) else ""}
            for part in message.parts
        ]
    extras = sorted(source.keys() - {"role", "content", "cache_control"})
    return {"role": message.role, "content": content} | {key: source[key] for key in extras}


def _ids(message: Message, source: Json) -> Json:
    """The id fields of a call or a result, which are all that is ever edited in one."""
    if "tool_call_id" in source and isinstance(result := message.parts[0], ToolResult):
        return {"tool_call_id": result.call_id}
    ids = [part.id for part in message.parts if isinstance(part, ToolCall)]
    calls = [
        call | {"id": id} for call, id in zip(source.get("tool_calls") or (), ids, strict=False)
    ]
    return {"tool_calls": calls} if calls else {}
