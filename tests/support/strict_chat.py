"""OpenAI Chat as a provider speaks it, written apart from the gateway's own code."""

import json
import math

PATH = "/v1/chat/completions"


def check(body, headers):
    """Raise AssertionError for what the provider would refuse."""
    assert isinstance(body.get("model"), str), "model is required"
    assert body.get("messages"), "messages is required"
    assert body.get("stream") or "stream_options" not in body, "stream_options needs stream"
    assert body.get("logprobs") or "top_logprobs" not in body, "top_logprobs needs logprobs"
    for name in ("max_tokens", "max_completion_tokens"):
        assert body.get(name) is None or body[name] > 0, f"{name} must be positive"
    awaited = []
    for message in body["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] in awaited, "a result without its call"
            awaited.remove(message["tool_call_id"])
            continue
        assert not awaited, f"calls without results: {awaited}"
        assert message["role"] in ("system", "developer", "user", "assistant"), "unknown role"
        awaited = [call["id"] for call in message.get("tool_calls") or ()]
    assert not awaited, f"calls without results: {awaited}"


def whole(say, call):
    message = {"role": "assistant", "content": say.text or None}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    if say.refusal:
        message["refusal"] = say.refusal
    if say.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in say.tool_calls(call.serial)
        ]
    choice = {"index": 0, "message": message, "finish_reason": say.finish_reason}
    choice["logprobs"] = _logprobs(say, call)
    return _head(call, "chat.completion") | {"choices": [choice], "usage": _usage(say, call)}


def stream(say, call):
    deltas = [{"role": "assistant", "content": ""}]
    for key, text in (
        ("reasoning_content", say.reasoning),
        ("content", say.text),
        ("refusal", say.refusal),
    ):
        deltas += [{key: piece} for piece in pieces(text)]
    for index, (id, name, arguments) in enumerate(say.tool_calls(call.serial)):
        opening = {"id": id, "type": "function", "function": {"name": name, "arguments": ""}}
        fragments = [opening, *({"function": {"arguments": p}} for p in pieces(arguments))]
        deltas += [{"tool_calls": [{"index": index, **fragment}]} for fragment in fragments]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    if first_text := next((c for c in choices if c["delta"].get("content")), None):
        first_text["logprobs"] = _logprobs(say, call)
    choices.append({"index": 0, "delta": {}, "finish_reason": say.finish_reason})
    head = _head(call, "chat.completion.chunk")
    chunks = [head | {"choices": [choice]} for choice in choices]
    if call.body.get("stream_options", {}).get("include_usage"):
        chunks.append(head | {"choices": [], "usage": _usage(say, call)})
    return [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks] + [b"data: [DONE]\n\n"]


def pieces(text):
    return [text[start : start + 12] for start in range(0, len(text), 12)]


def _head(call, kind):
    model = call.body["model"]
    return {"id": f"chatcmpl-{call.serial}", "object": kind, "created": 1, "model": model}


def _logprobs(say, call):
    if say.top is None or not call.body.get("logprobs"):
        return None
    top = [
        {"token": token, "logprob": math.log(chance), "bytes": list(token.encode())}
        for token, chance in say.top.items()
        if chance > 0
    ]
    return {"content": [{**top[0], "top_logprobs": top}], "refusal": None}


def _usage(say, call):
    prompt = len(call.raw) // 4 if say.prompt_tokens is None else say.prompt_tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": 5,
        "total_tokens": prompt + 5,
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
    }
