"""Replies as JSON events, and every way to spoil one of their fields."""

import json
from types import SimpleNamespace

from tests.support.backend import REPLIES
from tests.support.script import Call
from vouchgate.wire import sse

GONE = object()
JUNK = (GONE, None, "", "novel", "error", "abort", 7, -1.5, True, [], [7], {}, {"type": "novel"})
# What says nothing of the verdict, with all that is under it.
_INERT = {"id", "item_id", "object", "created", "created_at", "model", "usage", "bytes", "tools"}
_INERT |= {"sequence_number", "stop_sequence", "tool_choice", "parallel_tool_calls", "annotations"}
_INERT |= {"index", "output_index", "content_index", "system_fingerprint", "timings"}


def documents(format, say, stream, asked=None):
    """The reply's body, or each event of its stream."""
    call = asked or Call(0, "", {}, b"x" * 400, {"model": "m", "messages": [], "logprobs": True})
    backend = SimpleNamespace(signatures={}, encrypted={}, companions={})
    if not stream:
        return [REPLIES[format].whole(say, call, backend)]
    return events_in(b"".join(REPLIES[format].stream(say, call, backend)))


def events_in(stream):
    return [json.loads(frame.data) for frame in sse.frames(stream) if frame.data != b"[DONE]"]


def body_of(format, events, stream):
    if not stream:
        return json.dumps(events[0]).encode() if events else b""
    frames = b"".join(sse.frame(json.dumps(event).encode()) for event in events)
    return frames + b"data: [DONE]\n\n" * (format == "openai_chat")


def fields(value, path=()):
    """The path and value of each field and item, at any depth."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), inner
            yield from fields(inner, (*path, key))


def with_field(events, path, value):
    holder = changed = events.copy()
    for key in path[:-1]:
        holder[key] = holder = holder[key].copy()
    if value is GONE:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return changed


def is_inert(path):
    return not _INERT.isdisjoint(path)


def odd_values(events):
    """(path, value) for each change that leaves no whole reply of the model's own words."""
    for path, was in fields(events):
        if is_inert(path) or _is_echo(events[path[0]], path):
            continue
        name, present = path[-1], [junk for junk in JUNK if junk not in (GONE, None, "")]
        is_reason = name in ("finish_reason", "stop_reason")
        is_status = name == "status" and "output" in _holder(events, path)
        if (is_reason and was) or (is_status and len(events) == 1):
            values = [*JUNK, "content_filter", "refusal", "tool_calls", "tool_use", "in_progress"]
        elif is_reason:
            values = ["error", "abort", "content_filter"] if name == "finish_reason" else []
        elif name == "status":
            values = [*present, "incomplete", "failed", "cancelled", "in_progress"]
        elif name == "role":
            values = [*present, "user", "tool"]
        elif name == "type" and len(path) > 2:
            values = [*JUNK, "image", "reasoning_text", "refusal", "server_tool_use"]
            values = present if "role" in _holder(events, path) else values
        elif name in ("error", "incomplete_details"):
            values = [{"message": "It broke.", "reason": "max_output_tokens"}]
        elif name == "delta" and isinstance(was, str):  # if it is lost, its item has the text
            values = ["no", "novel"]
        elif name in ("content", "text") and isinstance(was, str) and was:
            values = [*JUNK, "no", [{"type": "novel", "text": was}]]
        elif name == "logprob":
            values = [GONE, None, "-1", True, False, 0.5, 7, [], {}]
            values += [0.0] * ("top_logprobs" in path and was < -1)  # the mass passes 1
        else:
            values = []
        yield from ((path, value) for value in values)


def _holder(events, path):
    for key in path[:-1]:
        events = events[key]
    return events


def _is_echo(event, path):
    """A Responses stream announces its text before the deltas, and repeats it after them."""
    kind = event.get("type", "")
    if not kind.startswith("response.") or kind.endswith(".delta"):
        return False
    return path[-1] == "text" or not kind.endswith(("item.done", "completed"))
