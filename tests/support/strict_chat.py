"""OpenAI Chat requests as a provider reads them, written apart from the gateway's own code.

Local servers add fields of their own, so only those of the other two formats are refused.
"""

import re

from tests.support.strict_shapes import (
    FRACTION,
    NAME,
    OBJECT_SCHEMA,
    OPEN,
    SHORT,
    Between,
    RebuffedError,
    Tagged,
    check_strict_schema,
    conform,
    parsed,
    rebuff_openai_sampling,
    require,
    texts_of,
    unique,
    without,
)

FORMAT = "openai_chat"
PATHS = ("/v1/chat/completions",)

FOREIGN_FIELDS = """cache_control system thinking stop_sequences output_config context_management
    mcp_servers input instructions max_output_tokens text include reasoning previous_response_id
    truncation client_metadata"""
FOREIGN_KEYS = "cache_control input_schema defer_loading is_error tool_use_id call_id namespace"

CALL_ID = re.compile(r".{1,40}", re.DOTALL)
TEXT = {"text": {"text!": str} | OPEN}
IMAGE = {"url!": re.compile(r"(https?://|data:image/).+", re.DOTALL)} | OPEN
MEDIA = {
    "image_url": {"image_url!": IMAGE} | OPEN,
    "video_url": OPEN,  # vLLM's
    "input_audio": {"input_audio!": dict} | OPEN,
    "file": {"file!": {"file_data": str, "file_id": str, "filename": str}} | OPEN,
}
CALL = Tagged(
    {
        "function": {"id!": CALL_ID, "function!": {"name!": NAME, "arguments!": str} | OPEN} | OPEN,
        "custom": {"id!": CALL_ID, "custom!": {"name!": NAME, "input!": str}},
    }
)
PLAIN = {"content!": (str, [Tagged(TEXT)])} | OPEN
SPOKEN = (str, [Tagged(TEXT | {"refusal": {"refusal!": str}})])
ROLES = {
    "system": PLAIN,
    "developer": PLAIN,
    "user": {"content!": (str, [Tagged(TEXT | MEDIA)])} | OPEN,
    "assistant": {"content": SPOKEN, "tool_calls": [CALL]} | OPEN,
    "tool": {"tool_call_id!": CALL_ID} | PLAIN,
}
FUNCTION = {"name!": NAME, "description": str, "parameters": dict, "strict": bool} | OPEN
TOOLS = {"function": {"function!": FUNCTION} | OPEN, "custom": {"custom!": {"name!": NAME} | OPEN}}
CHOICES = {
    "function": {"function!": {"name!": str}},
    "custom": {"custom!": {"name!": str}},
    "allowed_tools": {"allowed_tools!": {"mode!": {"auto", "required"}, "tools!": [dict]}},
}
SCHEMA = {"name!": NAME, "schema": dict, "description": str, "strict": bool}
OUTPUTS = {"text": {}, "json_object": {}, "json_schema": {"json_schema!": SCHEMA}}
REQUEST = OPEN | {
    "model!": str,
    "messages!": [Tagged(ROLES, tag="role")],
    "tools": [Tagged(TOOLS)],
    "tool_choice": ({"auto", "none", "required"}, Tagged(CHOICES)),
    "response_format": Tagged(OUTPUTS),
    "max_tokens": Between(1),
    "max_completion_tokens": Between(1),
    "temperature": Between(0, 2, (int, float)),
    "top_p": FRACTION,
    "top_logprobs": Between(0, 20),
    "stop": (str, [str]),
    "stream": bool,
    "prompt_cache_key": SHORT,
    "safety_identifier": SHORT,
}


def check(call, backend):
    """Raise RefusedError for what the provider would refuse."""
    body = without(call.body, backend.extra_fields)
    conform(body, REQUEST, nulls=True)
    require(body["messages"], "messages must not be empty", "messages")
    for name, needed in (
        ("stream_options", "stream"),
        ("top_logprobs", "logprobs"),
        ("tool_choice", "tools"),
        ("parallel_tool_calls", "tools"),
    ):
        require(body.get(name) is None or body.get(needed), f"{name} needs {needed}", name)
    stop = body.get("stop")
    require(not isinstance(stop, list) or len(stop) <= 4, "stop: at most 4 sequences", "stop")
    _check_foreign(body, backend.extra_fields)
    _check_tools(body)
    _check_order(body["messages"])
    _rebuff(body, backend)


def _check_foreign(body, allowed):
    for name in FOREIGN_FIELDS.split():
        require(name not in body, f"Unknown parameter: '{name}'.", name)
    holders = [*body["messages"], *(body.get("tools") or ()), *_definitions(body)]
    for message in body["messages"]:
        holders += message.get("tool_calls") or ()
        holders += message["content"] if isinstance(message.get("content"), list) else ()
    for name in set(FOREIGN_KEYS.split()) - allowed:
        require(all(name not in holder for holder in holders), f"Unknown parameter: '{name}'.")


def _check_tools(body):
    unique(tool_names(body), "tool names")
    for tool in _definitions(body):
        conform(tool.get("parameters") or None, (OBJECT_SCHEMA, None), "parameters", nulls=True)
        if tool.get("strict"):
            check_strict_schema(tool.get("parameters"), tool["name"])
    if (output := (body.get("response_format") or {}).get("json_schema", {})).get("strict"):
        check_strict_schema(output.get("schema"), "response_format")
    choice = body.get("tool_choice")
    if isinstance(choice, dict) and (name := choice[choice["type"]].get("name")):
        require(name in tool_names(body), f"tool_choice: {name!r} is not in tools", "tool_choice")


def _check_order(messages):
    awaited = []
    for message in messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in awaited, "a result without its call")
            awaited.remove(message["tool_call_id"])
            continue
        require(not awaited, f"calls without results: {awaited}")
        require(message.get("tool_calls") != [], "tool_calls must not be empty")
        awaited = [call["id"] for call in message.get("tool_calls") or ()]
        unique(awaited, "call ids")
        said = message.get("content") not in (None, []) or message.get("refusal")
        require(said or awaited, "a message needs content or tool_calls")
    require(not awaited, f"calls without results: {awaited}")


def _rebuff(body, backend):
    if backend.wants_max_completion_tokens and "max_tokens" in body:
        message = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
        raise RebuffedError(message, "max_tokens", "unsupported_parameter")
    if backend.refuses_sampling:
        rebuff_openai_sampling(body)
    roles = [message["role"] for message in body["messages"]]
    if backend.local_template and "developer" in roles:
        raise RebuffedError("Unexpected message role.")
    if backend.local_template and "system" in roles[1:]:
        raise RebuffedError("System message must be at the beginning.")


def _definitions(body):
    return [tool[tool["type"]] for tool in body.get("tools") or ()]


def texts(body):
    spoken = [message for message in body["messages"] if message["role"] != "tool"]
    return [
        text
        for message in spoken
        for text in texts_of(message.get("content")) + texts_of(message.get("refusal"))
    ]


def tool_names(body):
    return [tool["name"] for tool in _definitions(body)]


def calls(body):
    return [
        (call["id"], made["name"], parsed(made.get("arguments", made.get("input"))))
        for message in body["messages"]
        for call in message.get("tool_calls") or ()
        for made in [call[call["type"]]]
    ]


def results(body):
    return [
        (message["tool_call_id"], "\n".join(texts_of(message["content"])))
        for message in body["messages"]
        if message["role"] == "tool"
    ]
