"""A scripted reply as Anthropic Messages sends it."""

import json

from tests.support.script import OUTPUT_TOKENS, fresh, named_event, pieces
from tests.support.strict_anthropic import prefix
from tests.support.strict_shapes import parsed

STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def whole(say, call, backend):
    content = []
    if say.reasoning or say.signed:
        signature = fresh("signature") if say.signed else ""
        content.append({"type": "thinking", "thinking": say.reasoning, "signature": signature})
        if say.signed:
            backend.signatures[signature] = (say.reasoning, prefix(call.body))
    content += [{"type": "text", "text": text} for text in (say.text, say.refusal) if text]
    for id, name, arguments in say.tool_calls(call.serial):
        # Only a stream can show cut arguments.
        given = value if isinstance(value := parsed(arguments), dict) else {}
        content.append({"type": "tool_use", "id": id, "name": name, "input": given})
    finish = "content_filter" if say.refusal and say.finish == "auto" else say.finish_reason
    return {
        "id": f"msg_{call.serial}",
        "type": "message",
        "role": "assistant",
        "model": call.body["model"],
        "content": content,
        "stop_reason": STOP_REASONS.get(finish, finish),
        "stop_sequence": None,
        "usage": {
            "input_tokens": say.input_tokens(call) - say.cached_tokens,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": say.cached_tokens,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def stream(say, call, backend):
    message = whole(say, call, backend)
    usage = message["usage"] | {"output_tokens": 1}
    opening = message | {"content": [], "stop_reason": None, "usage": usage}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    arguments = (text for _, _, text in say.tool_calls(call.serial))
    for index, block in enumerate(message["content"]):
        emptied, deltas = _split(block, arguments)
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | emptied},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events += [
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]
    return [named_event(event) for event in events]


def _split(block, arguments):
    """The fields that a block starts without, and the deltas that fill them."""
    kind = block["type"]
    if kind == "tool_use":
        text = next(arguments)
        parts = ["", *(pieces(text) if text != json.dumps({}) else ())]
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in parts]
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if signature := block.get("signature"):
        deltas.append({"type": "signature_delta", "signature": signature})
        return {kind: "", "signature": ""}, deltas
    return {kind: ""}, deltas


def error(status, details):
    inner = {"type": ERROR_TYPES.get(status, "api_error"), "message": details["message"]}
    return {"type": "error", "error": inner, "request_id": "req_scripted"}


def error_event(position):
    return named_event(error(529, {"message": "Overloaded"}))
