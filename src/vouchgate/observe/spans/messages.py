"""A request's conversation and its answer, in the shape of the GenAI conventions."""

import json
from collections.abc import Iterable, Iterator

from vouchgate.conversation.clipping import clip
from vouchgate.conversation.messages import Json, Part, Refusal, Text, ToolCall, ToolResult
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.errors import RequestError
from vouchgate.policy.reasons import Tier
from vouchgate.trace.trace import Trace

# An agent resends its whole history, and collectors refuse big batches.
_MOST_MESSAGES = 20
_LONGEST_PART = 4000
_FINISHES = {
    Stop.END: "stop",
    Stop.TOOL_CALLS: "tool_call",
    Stop.LENGTH: "length",
    Stop.REFUSAL: "content_filter",
}


def messages_of(trace: Trace) -> dict[str, str]:
    """Nothing for a request that was confined, or that ended before that could be known."""
    entries = trace.entries + (trace.shadow.entries if trace.shadow else [])
    if trace.reason is None or any(entry.stage == "confine" for entry in entries):
        return {}
    try:
        newest = trace.incoming.request.messages[-_MOST_MESSAGES:]
    except RequestError:  # it was passed on unread
        return {}
    found = {"gen_ai.input.messages": [_message(one.role, one.parts) for one in newest]}
    if reply := _served(trace):
        finish = {"finish_reason": _FINISHES.get(reply.stop or Stop.UNKNOWN, "error")}
        found["gen_ai.output.messages"] = [_message("assistant", reply.parts) | finish]
    return {name: json.dumps(messages, ensure_ascii=False) for name, messages in found.items()}


def _served(trace: Trace) -> Reply | None:
    if trace.tier is Tier.LOCAL:
        return trace.attempt
    meter = trace.incoming.caller.last_serve()
    return meter.kept_reply() if meter else None


def _message(role: str, parts: Iterable[Part]) -> Json:
    return {"role": role, "parts": list(_parts(parts))}


def _parts(parts: Iterable[Part]) -> Iterator[Json]:
    for part in parts:
        if isinstance(part, Text | Refusal):
            yield {"type": "text", "content": clip(part.text, _LONGEST_PART)}
        elif isinstance(part, ToolCall):
            arguments = clip(part.arguments, _LONGEST_PART)
            yield {"type": "tool_call", "id": part.id, "name": part.name, "arguments": arguments}
        elif isinstance(part, ToolResult):
            response = clip(part.text, _LONGEST_PART)
            yield {"type": "tool_call_response", "id": part.call_id, "response": response}
