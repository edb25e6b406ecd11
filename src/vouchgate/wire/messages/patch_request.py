"""Edits to a Messages request for a Messages backend. All else keeps the client's bytes."""

import re
from collections.abc import Sequence

from vouchgate.conversation.edits import is_unsigned, without_parts
from vouchgate.conversation.messages import (
    Json,
    Message,
    Part,
    Reasoning,
    ToolCall,
    ToolResult,
    parts_in,
)
from vouchgate.conversation.pairing import with_valid_ids
from vouchgate.conversation.request import Request
from vouchgate.wire.documents import Fields, optional, required
from vouchgate.wire.messages.cache_markers import mark_beside_clients
from vouchgate.wire.messages.read_request import Thinking, is_hosted
from vouchgate.wire.messages.write_request import (
    block_of,
    ends_prefix,
    role_of,
    without_thinking_edits,
)

HISTORY = "messages"
INVALID_ID = re.compile(rb'"tool_use_id": ?"(?![A-Za-z0-9_-]+")')
is_valid_id = re.compile(r"[A-Za-z0-9_-]+").fullmatch


def patch_request(request: Request, fields: Fields, before: Request) -> Fields:
    if request.system != before.system:
        fields["system"] = [_block(part) for part in request.system]
    if request.max_tokens != before.max_tokens:
        fields["max_tokens"] = request.max_tokens
    if request.hosted_tools != before.hosted_tools:
        tools = required(fields, "tools", list[Json])
        fields["tools"] = [tool for tool in tools if not is_hosted(tool.get("type"))]
        if not fields["tools"]:
            del fields["tools"]
            fields.pop("tool_choice", None)
    request = without_parts(request, is_unsigned)
    messages = with_valid_ids(request.messages, is_valid_id, unique=True)
    if messages is not before.messages:
        fields[HISTORY], stable = _messages(messages)
        if stable:
            mark_beside_clients(stable, fields)
    thinking = optional(fields, "thinking", Thinking)
    if thinking and thinking.type == "enabled":
        limit = request.max_tokens or 0
        if _lacks_thinking(messages) or limit <= thinking.budget_tokens < (before.max_tokens or 0):
            del fields["thinking"]
            return without_thinking_edits(fields)
    return fields


def _messages(messages: Sequence[Message]) -> tuple[list[Json], Json | None]:
    """The messages, and the block that ends the stable prefix."""
    runs: list[list[Message]] = []
    for message in messages:
        last = runs[-1][-1] if runs else None
        if not message.parts and not _is_intact(message):
            continue
        if len(runs) > 1 and _is_moved_system(runs[-1][-1]) and role_of(message) == "user":
            runs[-2].append(message)  # a system entry may precede the assistant only
        elif (
            last and role_of(last) == role_of(message) and not all(map(_is_intact, (last, message)))
        ):
            runs[-1].append(message)
        else:
            runs.append([message])
    written, stable = [], None
    for run in runs:
        if len(run) == 1 and _is_intact(run[0]):
            written.append(run[0].source or {})
            continue
        content = []
        for part in parts_in(run):
            content.append(_block(part))
            stable = content[-1] if ends_prefix(part) else stable
        extras = {key: value for each in run for key, value in (each.source or {}).items()}
        others = {key: extras[key] for key in sorted(extras.keys() - {"role", "content"})}
        written.append({"role": role_of(run[0]), "content": content} | others)
    return written, stable


def _is_moved_system(message: Message) -> bool:
    return message.role == "system" and message.edited


def _is_intact(message: Message) -> bool:
    return message.source is not None and not message.edited


def _block(part: Part) -> Json:
    if part.source is None:
        return block_of(part)
    if isinstance(part, ToolCall):
        return part.source | {"id": part.id}
    if isinstance(part, ToolResult):
        return part.source | {"tool_use_id": part.call_id}
    return part.source


def _lacks_thinking(messages: Sequence[Message]) -> bool:
    """Is a tool loop under way that has no thinking block? The local model's steps have none."""
    in_loop = False
    for message in reversed(messages):
        if message.role == "assistant":
            if not any(isinstance(part, ToolCall) for part in message.parts):
                break
            if any(isinstance(part, Reasoning) for part in message.parts):
                return False
            in_loop = True
    return in_loop
