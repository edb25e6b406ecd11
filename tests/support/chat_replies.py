"""A scripted reply as OpenAI Chat sends it."""

import json

from tests.support.script import OUTPUT_TOKENS, pieces


def whole(say, call, backend):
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


def stream(say, call, backend):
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
    if (call.body.get("stream_options") or {}).get("include_usage"):
        chunks.append(head | {"choices": [], "usage": _usage(say, call)})
    return [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks] + [b"data: [DONE]\n\n"]


def error(status, details):
    return {"error": details}


def error_event(position):
    details = {"message": "Overloaded", "type": "server_error", "param": None, "code": None}
    return f"data: {json.dumps(error(500, details))}\n\n".encode()


def _head(call, kind):
    model = call.body["model"]
    return {"id": f"chatcmpl-{call.serial}", "object": kind, "created": 1, "model": model}


def _logprobs(say, call):
    if (say.top is None and not say.tokens) or not call.body.get("logprobs"):
        return None
    return {"content": say.logprobs, "refusal": None}


def _usage(say, call):
    prompt = say.input_tokens(call)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": prompt + OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
    }
