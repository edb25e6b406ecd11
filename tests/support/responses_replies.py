"""A scripted reply as OpenAI Responses sends it."""

from tests.support import chat_replies
from tests.support.script import OUTPUT_TOKENS, fresh, named_event, pieces
from tests.support.strict_responses import offered
from tests.support.strict_shapes import parsed, without

INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
CALL_FIELDS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}

error = chat_replies.error


def whole(say, call, backend):
    output = [_message(say, call)] if say.text or say.refusal else []
    output += [_call(call, *made) for made in say.tool_calls(call.serial)]
    reason = INCOMPLETE.get(say.finish_reason)
    if reason and output:
        output[-1]["status"] = "incomplete"
    if say.reasoning or say.signed:
        reasoning = _reasoning(say, backend)
        backend.companions |= {item["id"]: reasoning["id"] for item in output}
        output.insert(0, reasoning)
    prompt = say.input_tokens(call)
    return {
        "id": f"resp_{call.serial}",
        "object": "response",
        "created_at": 1,
        "model": call.body["model"],
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        **({"store": True} if call.body.get("store") else {}),
        "output": output,
        "parallel_tool_calls": call.body.get("parallel_tool_calls") is not False,
        "tool_choice": call.body.get("tool_choice") or "auto",
        "tools": call.body.get("tools") or [],
        "usage": {
            "input_tokens": prompt,
            "input_tokens_details": {"cached_tokens": say.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": prompt + OUTPUT_TOKENS,
        },
    }


def _reasoning(say, backend):
    summary = [{"type": "summary_text", "text": say.reasoning}] if say.reasoning else []
    item = {"type": "reasoning", "id": fresh("rs"), "summary": summary}
    if say.signed:
        item["encrypted_content"] = fresh("encrypted")
        backend.encrypted[item["encrypted_content"]] = item["id"]
    return item


def _message(say, call):
    parts = []
    if say.text:
        asked = "message.output_text.logprobs" in (call.body.get("include") or ())
        logprobs = say.logprobs if asked else []
        if not call.body.get("top_logprobs"):
            logprobs = [token | {"top_logprobs": []} for token in logprobs]
        parts.append(
            {"type": "output_text", "text": say.text, "annotations": [], "logprobs": logprobs}
        )
    if say.refusal:
        parts.append({"type": "refusal", "refusal": say.refusal})
    head = {"type": "message", "id": fresh("msg"), "status": "completed"}
    return head | {"role": "assistant", "content": parts}


def _call(call, id, name, arguments):
    matches = [(namespace, tool) for namespace, tool in offered(call.body) if tool["name"] == name]
    namespace, tool = matches[0] if matches else (None, {"type": "function"})
    item = {"call_id": id, "name": name, "status": "completed"}
    if namespace:
        item["namespace"] = namespace
    if tool["type"] == "function":
        return {"type": "function_call", "id": fresh("fc"), "arguments": arguments} | item
    # One script serves every format, and in the others a custom tool takes {"input": text}.
    given = parsed(arguments)
    text = given["input"] if isinstance(given, dict) and set(given) == {"input"} else arguments
    return {"type": "custom_tool_call", "id": fresh("ctc"), "input": text} | item


def stream(say, call, backend):
    response = whole(say, call, backend)
    opening = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    events = [(kind, {"response": response | opening}) for kind in ("created", "in_progress")]
    for index, item in enumerate(response["output"]):
        split = {"reasoning": _split_reasoning, "message": _split_message}
        empty, inner = split.get(item["type"], _split_call)(item)
        place = {"output_index": index}
        events += [
            ("output_item.added", place | {"item": empty}),
            *((kind, place | {"item_id": item["id"]} | fields) for kind, fields in inner),
            ("output_item.done", place | {"item": item}),
        ]
    events.append((response["status"], {"response": response}))
    return [
        named_event({"type": f"response.{kind}", "sequence_number": number} | fields)
        for number, (kind, fields) in enumerate(events)
    ]


def _split_reasoning(item):
    events = []
    for index, part in enumerate(item["summary"]):
        at = {"summary_index": index}
        events += [
            ("reasoning_summary_part.added", at | {"part": part | {"text": ""}}),
            *(("reasoning_summary_text.delta", at | {"delta": p}) for p in pieces(part["text"])),
            ("reasoning_summary_text.done", at | {"text": part["text"]}),
            ("reasoning_summary_part.done", at | {"part": part}),
        ]
    return without(item, {"encrypted_content"}) | {"summary": []}, events


def _split_message(item):
    events = []
    for index, part in enumerate(item["content"]):
        kind, at = part["type"], {"content_index": index}
        key = "text" if kind == "output_text" else "refusal"
        scored = {"logprobs": part["logprobs"]} if "logprobs" in part else {}
        unscored = {name: [] for name in scored}
        first, *rest = pieces(part[key])
        events += [
            ("content_part.added", at | {"part": part | {key: ""} | unscored}),
            (f"{kind}.delta", at | {"delta": first} | scored),
            *((f"{kind}.delta", at | {"delta": piece} | unscored) for piece in rest),
            (f"{kind}.done", at | {key: part[key]} | scored),
            ("content_part.done", at | {"part": part}),
        ]
    return item | {"content": [], "status": "in_progress"}, events


def _split_call(item):
    key, kind = CALL_FIELDS[item["type"]]
    events = [(f"{kind}.delta", {"delta": piece}) for piece in pieces(item[key])]
    return item | {key: "", "status": "in_progress"}, [*events, (f"{kind}.done", {key: item[key]})]


def error_event(position):
    details = {"code": "server_error", "message": "Overloaded", "param": None}
    return named_event({"type": "error", "sequence_number": position} | details)
