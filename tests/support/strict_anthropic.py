"""Anthropic Messages requests as the provider reads them, apart from the gateway's own code."""

import re

from tests.support.strict_shapes import (
    FRACTION,
    NAME,
    OBJECT_SCHEMA,
    OPEN,
    Between,
    RebuffedError,
    Tagged,
    anything,
    conform,
    require,
    texts_of,
    unique,
    without,
)

FORMAT = "anthropic_messages"
COUNT_PATH = "/v1/messages/count_tokens"
PATHS = ("/v1/messages", COUNT_PATH)

RECORDED_SIGNATURE = re.compile(r"sig\d+")
CLIENT_TOOL = re.compile(r"custom|(bash|text_editor|computer|memory)_\d{8}")
CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")
VISIBLE = re.compile(r"\s*\S.*", re.DOTALL)
BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
CACHED = {"cache_control": (Tagged({"ephemeral": {"ttl": {"5m", "1h"}, "scope": str}}), None)}
LINKED = {"url": {"url!": re.compile(r"https?://.+")}, "file": {"file_id!": str}}
PICTURE = {"media_type!": {"image/jpeg", "image/png", "image/gif", "image/webp"}, "data!": BASE64}
PAPERS = LINKED | {
    "base64": {"media_type!": {"application/pdf"}, "data!": BASE64},
    "text": {"media_type!": {"text/plain"}, "data!": str},
    "content": {"content!": (str, list)},
}
TEXT = {"text": {"text!": VISIBLE, "citations": (list, None)} | CACHED}
MEDIA = {
    "image": {"source!": Tagged(LINKED | {"base64": PICTURE}), "transformations": object} | CACHED,
    "document": {"source!": Tagged(PAPERS)} | anything("citations context title") | CACHED,
    "search_result": {"content!": list, "source!": str, "title!": str, "citations": dict} | CACHED,
}
RESULT_BLOCK = Tagged(TEXT | MEDIA | {"tool_reference": {"tool_name!": str} | CACHED})
RESULT = {"tool_use_id!": CALL_ID, "content": (str, [RESULT_BLOCK]), "is_error": bool}
USE = {"id!": CALL_ID, "name!": NAME, "input!": dict}
HOSTED_BLOCKS = """server_tool_use web_search_tool_result web_fetch_tool_result advisor_tool_result
    code_execution_tool_result bash_code_execution_tool_result tool_search_tool_result
    text_editor_code_execution_tool_result mcp_tool_use mcp_tool_result mcp_tool_listing compaction
    fallback"""
USER_BLOCKS = {
    "tool_result": RESULT | anything("status toolset_name") | CACHED,
    "container_upload": {"file_id!": str} | CACHED,
}
ASSISTANT_BLOCKS = dict.fromkeys(HOSTED_BLOCKS.split(), OPEN) | {
    "thinking": {"thinking!": str, "signature!": str},
    "redacted_thinking": {"data!": str},
    "tool_use": USE | anything("caller toolset_name") | CACHED,
}
SYSTEM_BLOCKS = dict.fromkeys(("tool_addition", "tool_removal"), {"tool!": dict} | CACHED)
OUTPUT = {
    "effort": ({"low", "medium", "high", "xhigh", "max"}, None),
    "format": (Tagged({"json_schema": {"schema!": dict}}), None),
    "task_budget": object,
}
ROLES = {
    "user": {"content!": (str, [Tagged(TEXT | MEDIA | USER_BLOCKS)])},
    "assistant": {"content!": (str, [Tagged(TEXT | ASSISTANT_BLOCKS)])},
    "system": {
        "content": (str, [Tagged(TEXT | SYSTEM_BLOCKS)]),
        "output_config": OUTPUT,
        "clear_at": object,
    },
}
TOOL = (
    {"name!": NAME, "input_schema!": OBJECT_SCHEMA, "description": str, "strict": bool}
    | anything("type allowed_callers defer_loading eager_input_streaming input_examples")
    | CACHED
)
BUILT_IN_TOOL = {"type!": re.compile(r"[a-z0-9_]+_\d{8}|mcp_toolset|tool_search_tool_\w+")} | OPEN
SERIAL = {"disable_parallel_tool_use": bool}
SHOWN = anything("display block_binding")
THINKING = {
    "enabled": {"budget_tokens!": Between(1024)} | SHOWN,
    "adaptive": SHOWN,
    "between_tools": {},
    "disabled": {},
}
COUNT_REQUEST = {
    "model!": str,
    "messages!": [Tagged(ROLES, tag="role")],
    "system": (str, [Tagged(TEXT)]),
    "tools": [dict],
    "tool_choice": Tagged(
        {"auto": SERIAL, "any": SERIAL, "tool": {"name!": str} | SERIAL, "none": {}}
    ),
    "thinking": Tagged(THINKING),
    "output_config": OUTPUT,
    **CACHED,
    **anything("billing_policy compaction context_management mcp_servers resumption speed"),
}
REQUEST = COUNT_REQUEST | {
    "max_tokens!": Between(0),  # 0 only warms the cache
    "metadata": {"user_id": (str, None)},
    "service_tier": {"auto", "standard_only"},
    "stop_sequences": [VISIBLE],
    "stream": bool,
    "temperature": FRACTION,
    "top_p": FRACTION,
    "top_k": Between(0),
    **anything("container diagnostics fallback_credit_token fallbacks inference_geo"),
    **anything("safeguards server_timeout_minutes thread"),
}


def check(call, backend):
    """Raise RefusedError for what the provider would refuse."""
    require(call.headers.get("anthropic-version"), "anthropic-version: header is required")
    body = without(call.body, backend.extra_fields)
    conform(body, COUNT_REQUEST if call.endpoint == COUNT_PATH else REQUEST)
    require(body["messages"], "messages: at least one message is required")
    _check_tools(body)
    _check_content(body["messages"])
    _check_system_entries(body["messages"])
    _check_order(body)
    _check_markers(body)
    _check_thinking(body)
    _check_signatures(body, backend)
    _rebuff(body, backend)


def _check_tools(body):
    tools = body.get("tools", ())
    for index, tool in enumerate(tools):
        conform(tool, TOOL if _kind(tool) == "custom" else BUILT_IN_TOOL, f"tools.{index}")
        combined = {"oneOf", "allOf", "anyOf"} & set(tool.get("input_schema", ()))
        require(not combined, "input_schema does not support oneOf, allOf or anyOf at the top")
        deferred_marker = tool.get("defer_loading") and tool.get("cache_control")
        require(not deferred_marker, "a tool with defer_loading cannot have cache_control")
    names = [tool["name"] for tool in tools if "name" in tool]
    unique(names, "tool names")
    choice = body.get("tool_choice", {})
    require(tools or choice.get("type") != "any", "tool_choice needs tools")
    if "name" in choice:
        require(choice["name"] in names, f"tool_choice: {choice['name']!r} is not in tools")


def _check_content(messages):
    for index, message in enumerate(messages):
        prefill = message["role"] == "assistant" and index == len(messages) - 1
        blocks = _blocks(message.get("content"))
        if prefill:
            ending = blocks[-1].get("text", "") if blocks else ""
            require(ending == ending.rstrip(), "final assistant content has trailing whitespace")
        elif message["role"] != "system":
            filled = blocks and all(block.get("text", "x").strip() for block in blocks)
            require(filled, f"messages.{index}: all messages must have non-empty content")
        for block in blocks:
            silent = block.get("is_error") and not block.get("content")
            require(not silent, f"messages.{index}: content cannot be empty if `is_error` is true")


def _check_system_entries(messages):
    for message in messages:
        useful = message.get("content") or message.get("output_config")
        require(useful or message["role"] != "system", "a system entry needs content")
    placed = [entry for entry in messages if entry["role"] != "system" or entry.get("content")]
    roles = " ".join(role for role, _ in _turns(placed))
    message = (
        "role 'system' must follow a user message, and be last or precede an assistant message"
    )
    require(not re.search(r"(?<!user )system|system user", roles), message)


def _check_order(body):
    unique((id for id, _, _ in calls(body)), "`tool_use` ids")
    awaited = []
    for role, blocks in _turns(body["messages"]):
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        unique(answered, "`tool_result` ids")
        require(set(answered) <= set(awaited), f"a result without its call: {answered}")
        first = {block.get("tool_use_id") for block in blocks[: len(awaited)]}
        require(first == set(awaited), f"calls without results immediately after: {awaited}")
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if role == "assistant" and blocks:
            message = "The final block in an assistant message cannot be `thinking`."
            require(blocks[-1]["type"] != "thinking", message)
    require(not awaited, f"calls without results immediately after: {awaited}")


def _check_markers(body):
    holders = [*body.get("tools", ()), *_blocks(body.get("system"))]
    for block in _all_blocks(body):
        holders += [*_blocks(block.get("content") if block["type"] == "tool_result" else ""), block]
    markers = [
        holder["cache_control"] for holder in (*holders, body) if holder.get("cache_control")
    ]
    message = f"A maximum of 4 blocks with cache_control may be provided. Found {len(markers)}."
    require(len(markers) <= 4, message)
    lives = [marker.get("ttl", "5m") for marker in markers]
    require(lives == sorted(lives), "a ttl='1h' cache_control must not come after a ttl='5m' one")


def _check_thinking(body):
    thinking = body.get("thinking", {"type": "disabled"})
    if thinking["type"] == "disabled":
        return
    forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
    require(not forced, "Thinking may not be enabled when tool_choice forces tool use.")
    message = "`temperature` may only be set to 1 when thinking is enabled."
    require(body.get("temperature", 1) == 1, message)
    require(body.get("top_p", 1) >= 0.95, "`top_p` must be 0.95 or more when thinking is enabled.")
    require("top_k" not in body, "`top_k` must be unset when thinking is enabled.")
    if thinking["type"] != "enabled":
        return
    room = "max_tokens" not in body or body["max_tokens"] > thinking["budget_tokens"]
    require(room, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    # A tool loop is one assistant turn, so only its first message has to think.
    opening = None
    for role, blocks in _turns(body["messages"]):
        if role == "user" and blocks[0]["type"] != "tool_result":
            opening = None
        elif role == "assistant" and blocks:
            opening = opening or blocks[0]["type"]
    message = f"Expected `thinking` or `redacted_thinking`, but found `{opening}`."
    require(opening in (None, "thinking", "redacted_thinking"), message)


def _check_signatures(body, backend):
    for index, message in enumerate(body["messages"]):
        for position, block in enumerate(_blocks(message.get("content"))):
            if block["type"] not in ("thinking", "redacted_thinking"):
                continue
            signature = block.get("signature", block.get("data"))
            if RECORDED_SIGNATURE.fullmatch(signature):
                continue
            invalid = (
                f"messages.{index}.content.{position}: Invalid `signature` in `thinking` block"
            )
            require(signature in backend.signatures, invalid)
            thought, issued_under = backend.signatures[signature]
            require(block.get("thinking") == thought, f"{invalid}: it cannot be modified")
            if backend.binds_prefix and prefix(body, index) != issued_under:
                raise RebuffedError(f"{invalid}. The block is bound to a different conversation.")


def _rebuff(body, backend):
    for name in ("temperature", "top_p", "top_k"):
        if backend.refuses_sampling and name in body:
            raise RebuffedError(f"`{name}` is deprecated for this model.")
    if backend.refuses_prefill and body["messages"][-1]["role"] == "assistant":
        raise RebuffedError(
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message."
        )


def prefix(body, end=None):
    """What binds a thinking block in message `end`, free of markers and of the string shorthand."""
    return (
        _unmarked(body.get("system")),
        [without(tool, {"cache_control"}) for tool in body.get("tools", ())],
        [entry | {"content": _unmarked(entry.get("content"))} for entry in body["messages"][:end]],
    )


def _unmarked(content):
    blocks = [without(block, {"cache_control"}) for block in _blocks(content)]
    for block in blocks:
        if block["type"] == "tool_result":
            block["content"] = _unmarked(block.get("content"))
    return blocks


def _blocks(content):
    if content and isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def _all_blocks(body):
    return [block for message in body["messages"] for block in _blocks(message.get("content"))]


def _turns(messages):
    """(role, blocks), with neighbours of one role joined, as the provider joins them."""
    turns = []
    for message in messages:
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(_blocks(message.get("content")))
    return turns


def _kind(tool):
    return tool.get("type") or "custom"


def texts(body):
    return texts_of(body.get("system")) + texts_of(_all_blocks(body))


def tool_names(body):
    return [tool["name"] for tool in body.get("tools", ()) if CLIENT_TOOL.fullmatch(_kind(tool))]


def calls(body):
    uses = [block for block in _all_blocks(body) if block["type"] == "tool_use"]
    return [(use["id"], use["name"], use["input"]) for use in uses]


def results(body):
    return [
        (block["tool_use_id"], "\n".join(texts_of(block.get("content"))))
        for block in _all_blocks(body)
        if block["type"] == "tool_result"
    ]
