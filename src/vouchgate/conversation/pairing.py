"""Put tool calls and their results in the order, and under the ids, that providers require."""

import hashlib
from collections.abc import Callable, Sequence

from msgspec import structs

from vouchgate.conversation.messages import Message, Part, Text, ToolCall, ToolResult

_NO_RESULT = (Text("[This call has no result.]"),)


def paired(messages: Sequence[Message]) -> list[Message]:
    """Each reply of the assistant as one message, followed at once by one with all its results."""
    ordered: list[Message | list[ToolResult]] = []
    awaited: dict[str, list[tuple[list[ToolResult], int]]] = {}
    for message in _replies_joined(messages):
        if message.role == "tool":
            for result in message.parts:
                if isinstance(result, ToolResult) and (places := awaited.get(result.call_id)):
                    results, position = places.pop(0)
                    results[position] = result
                elif isinstance(result, ToolResult):
                    heading = Text(f"[The result of the tool call {result.call_id}:]")
                    ordered.append(Message("user", (heading, *result.content)))
            continue
        ordered.append(message)
        if calls := [part for part in message.parts if isinstance(part, ToolCall)]:
            results = [ToolResult(call.id, _NO_RESULT) for call in calls]
            ordered.append(results)
            awaited.update((call.id, []) for call in calls)
            for position, call in enumerate(calls):
                awaited[call.id].append((results, position))
    return [Message("tool", tuple(each)) if isinstance(each, list) else each for each in ordered]


def _replies_joined(messages: Sequence[Message]) -> list[Message]:
    runs: list[list[Message]] = []
    for message in messages:
        if runs and message.role == runs[-1][0].role == "assistant":
            runs[-1].append(message)
        elif message.parts:
            runs.append([message])
    return [
        run[0] if len(run) == 1 else run[0].with_parts(p for each in run for p in each.parts)
        for run in runs
    ]


def substitute_id(call_id: str, occurrence: int) -> str:
    """Valid in every format, and the same in every request."""
    digest = hashlib.sha256(f"{occurrence} {call_id}".encode()).hexdigest()
    return f"call_{digest[:32]}"


def with_valid_ids(
    messages: tuple[Message, ...], is_valid: Callable[[str], object], *, unique: bool
) -> tuple[Message, ...]:
    """`messages` itself, if no id has to change."""
    ids = [part.id for each in messages for part in each.parts if isinstance(part, ToolCall)]
    if all(map(is_valid, ids)) and not (unique and len(set(ids)) < len(ids)):
        return messages
    occurrences: dict[str, int] = {}
    awaited: dict[str, list[str]] = {}

    def fitted(part: Part) -> Part:
        if isinstance(part, ToolCall):
            occurrence = occurrences[part.id] = occurrences.get(part.id, -1) + 1
            keeps = is_valid(part.id) and not (unique and occurrence)
            new = part.id if keeps else substitute_id(part.id, occurrence)
            awaited.setdefault(part.id, []).append(new)
            return structs.replace(part, id=new)
        if isinstance(part, ToolResult) and awaited.get(part.call_id):
            return structs.replace(part, call_id=awaited[part.call_id].pop(0))
        return part

    return tuple(
        message if parts == message.parts else message.with_parts(parts)
        for message in messages
        for parts in [tuple(map(fitted, message.parts))]
    )
