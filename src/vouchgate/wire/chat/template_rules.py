"""Fit a Chat history to what a model's chat template can render."""

from collections.abc import Iterator
from itertools import chain

import msgspec

from vouchgate.conversation.messages import Json
from vouchgate.wire.chat.raw_messages import calls_of, each_message, joined, messages_of
from vouchgate.wire.documents import AnyObject, Fields


def single_calls(fields: Fields) -> Fields:
    """Parallel calls become one message each, with its result after it."""
    given = messages_of(fields)
    steps: list[list[Json]] = []  # each message, with the results that follow it
    for message in given:
        if steps and message.get("role") == "tool":
            steps[-1].append(message)
        else:
            steps.append([message])
    ordered = [message for first, *results in steps for message in _in_turn(first, results)]
    return fields if ordered == given else fields | {"messages": ordered}


def _in_turn(message: Json, results: list[Json]) -> Iterator[Json]:
    if len(calls := calls_of(message)) < 2:
        yield from (message, *results)
        return
    by_call: dict[str, list[Json]] = {}
    for result in results:
        by_call.setdefault(str(result.get("tool_call_id")), []).append(result)
    for call in calls:
        yield message | {"tool_calls": [call]}
        message = {"role": "assistant", "content": ""}  # the narration stays with the first
        if waiting := by_call.get(str(call.get("id"))):
            yield waiting.pop(0)
    yield from chain.from_iterable(by_call.values())


def object_arguments(fields: Fields) -> Fields:
    """Servers parse an earlier call's arguments for the template, even those of a broken call."""

    def mended(call: Json) -> Json:
        function = call.get("function")
        if not isinstance(function, dict) or not isinstance(text := function.get("arguments"), str):
            return call
        try:
            msgspec.json.decode(text, type=AnyObject)
        except (msgspec.DecodeError, RecursionError):
            wrapped = msgspec.json.encode({"invalid_arguments": text} if text.strip() else {})
            return call | {"function": function | {"arguments": wrapped.decode()}}
        return call

    return each_message(
        fields, lambda m: m | {"tool_calls": list(map(mended, calls_of(m)))} if calls_of(m) else m
    )


def no_system_role(fields: Fields) -> Fields:
    """The system message opens the first user message."""
    match messages_of(fields):
        case [{"role": "system"} as system, {"role": "user"} as user, *rest]:
            content = joined(system.get("content"), user.get("content"))
            return fields | {"messages": [user | {"content": content}, *rest]}
    return fields
