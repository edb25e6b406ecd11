"""Read and change a Chat request's messages as plain JSON, so that unknown keys survive."""

from collections.abc import Callable
from typing import Any

from msgspec import Raw

from vouchgate.conversation.messages import Json
from vouchgate.wire.documents import Fields, dump, optional


def joined(first: Any, second: Any) -> Any:
    if not (first and second):
        return first or second
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [*as_parts(first), *as_parts(second)]


def as_parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def messages_of(fields: Fields) -> list[Json]:
    """Some of them may still be the client's undecoded bytes."""
    return optional({"messages": Raw(dump(fields.get("messages")))}, "messages", list[Json]) or []


def calls_of(message: Json) -> list[Json]:
    calls = message.get("tool_calls")
    return calls if isinstance(calls, list) and all(isinstance(c, dict) for c in calls) else []


def each_message(fields: Fields, change: Callable[[Json], Json]) -> Fields:
    given = messages_of(fields)
    changed = list(map(change, given))
    return fields if changed == given else fields | {"messages": changed}
