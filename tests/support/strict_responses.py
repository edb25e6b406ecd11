"""OpenAI Responses requests as the provider reads them, apart from the gateway's own code."""

import re

from tests.support.strict_shapes import (
    FRACTION,
    NAME,
    OBJECT_SCHEMA,
    OPEN,
    SHORT,
    Between,
    Tagged,
    anything,
    check_strict_schema,
    conform,
    parsed,
    rebuff_openai_sampling,
    require,
    texts_of,
    unique,
    without,
)

FORMAT = "openai_responses"
PATHS = ("/v1/responses",)

RECORDED_CONTENT = re.compile(r"enc\d+")
CALL_ID = re.compile(r".{1,64}", re.DOTALL)
CALLS = ("function_call", "custom_tool_call")
RESULTS = ("function_call_output", "custom_tool_call_output")


def _item(prefix):
    return {
        "id": re.compile(rf"(?={prefix})[a-zA-Z0-9_-]{{1,64}}"),
        "status": {"in_progress", "completed", "incomplete"},
    }


DEFINED = {"name!": NAME, "description": str} | anything("async allowed_callers defer_loading")
GRAMMAR = {"syntax!": {"lark", "regex"}, "definition!": str}
CLIENT_TOOLS = {
    "function": DEFINED | {"parameters": dict, "strict": bool, "output_schema": dict},
    "custom": DEFINED | {"format": Tagged({"text": {}, "grammar": GRAMMAR})},
}
BUILT_IN_TOOLS = """file_search computer computer_use_preview web_search web_search_2025_08_26 mcp
    web_search_preview web_search_preview_2025_03_11 code_interpreter image_generation local_shell
    shell tool_search apply_patch clock programmatic_tool_calling video_read"""
BUILT_IN = dict.fromkeys(BUILT_IN_TOOLS.split(), OPEN)
NAMESPACE = {"name!": NAME, "description!": str, "tools!": [Tagged(CLIENT_TOOLS)]}
TOOLS = [Tagged(BUILT_IN | CLIENT_TOOLS | {"namespace": NAMESPACE})]
CHOICES = BUILT_IN | {
    "function": {"name!": str},
    "custom": {"name!": str},
    "allowed_tools": {"mode!": {"auto", "required"}, "tools!": [dict]},
}
SOURCED = anything("detail file_id prompt_cache_breakpoint")
GIVEN_PARTS = {
    "input_text": {"text!": str, "prompt_cache_breakpoint": object},
    "input_image": SOURCED | {"image_url": re.compile(r"(https?://|data:image/).+", re.DOTALL)},
    "input_file": SOURCED | {"file_data": str, "file_url": str, "filename": str},
}
SAID_PARTS = {
    "output_text": {"text!": str, "annotations": list, "logprobs": list},
    "refusal": {"refusal!": str},
}
GIVEN = (str, [Tagged(GIVEN_PARTS)])
SAID = (str, [Tagged(SAID_PARTS)])
MADE = {"call_id!": CALL_ID, "name!": NAME, "namespace": NAME} | anything("async caller")
RESULT = {"call_id!": CALL_ID, "output!": GIVEN, "caller": object} | _item("")
OTHER_ITEMS = """file_search_call computer_call computer_call_output web_search_call compaction
    tool_search_call configuration_update reasoning_deadline current_time_reminder clock_call
    clock_call_output image_generation_call code_interpreter_call local_shell_call shell_call
    local_shell_call_output shell_call_output apply_patch_call apply_patch_call_output mcp_call
    mcp_list_tools mcp_approval_request mcp_approval_response compaction_trigger item_reference
    program program_output"""
ROLES = {"user", "assistant", "system", "developer"}
ITEMS = dict.fromkeys(OTHER_ITEMS.split(), OPEN) | {
    "message": {"role!": ROLES, "content!": (str, list), "phase": str} | _item("msg"),
    "function_call": MADE | {"arguments!": str} | _item("fc"),
    "custom_tool_call": MADE | {"input!": str} | _item("ctc"),
    "function_call_output": RESULT | anything("name namespace"),
    "custom_tool_call_output": RESULT,
    "additional_tools": {"role!": ROLES, "tools!": TOOLS, "id": str},
    "tool_search_output": {"tools!": TOOLS} | anything("id call_id execution status"),
    "reasoning": {
        "summary!": [Tagged({"summary_text": {"text!": str}})],
        "content": [Tagged({"reasoning_text": {"text!": str}})],
        "encrypted_content": str,
        **_item("rs"),
    },
}
INCLUDES = """file_search_call.results web_search_call.results web_search_call.action.sources
    message.input_image.image_url computer_call_output.output.image_url reasoning.encrypted_content
    code_interpreter_call.outputs message.output_text.logprobs"""
SCHEMA = {"name!": NAME, "schema!": OBJECT_SCHEMA, "description": str, "strict": bool}
REQUEST = {
    "model!": str,
    "input": (str, [Tagged(ITEMS, default="message")]),
    "instructions": str,
    "tools": TOOLS,
    "tool_choice": ({"auto", "none", "required"}, Tagged(CHOICES)),
    "parallel_tool_calls": bool,
    "include": [set(INCLUDES.split())],
    "max_output_tokens": Between(16),
    "temperature": Between(0, 2, (int, float)),
    "top_p": FRACTION,
    "top_logprobs": Between(0, 20),
    "text": {
        "format": Tagged({"text": {}, "json_object": {}, "json_schema": SCHEMA}),
        "verbosity": {"low", "medium", "high"},
    },
    "reasoning": {
        "effort": {"none", "minimal", "low", "medium", "high", "xhigh", "max"},
        "summary": {"auto", "concise", "detailed"},
        **anything("context experimental generate_summary mode"),
    },
    "store": bool,
    "stream": bool,
    "stream_options": {"include_obfuscation": bool},
    "prompt_cache_key": SHORT,
    "safety_identifier": SHORT,
    "user": str,
    **anything("access_programs background background_options client_metadata context_management"),
    **anything("conversation image max_tool_calls metadata moderation previous_response_id prompt"),
    **anything("prompt_cache_options prompt_cache_retention service_tier storage_routing"),
    "truncation": {"auto", "disabled"},
}


def check(call, backend):
    """Raise RefusedError for what the provider would refuse."""
    body = without(call.body, backend.extra_fields)
    conform(body, REQUEST, nulls=True)
    continued = body.get("previous_response_id") or body.get("conversation")
    require(body.get("input") or continued or body.get("prompt"), "input is required", "input")
    items = _items(body)
    for index, item in enumerate(items):
        if item["type"] == "message":
            shape = SAID if item["role"] == "assistant" else GIVEN
            conform(item["content"], shape, f"input.{index}.content", nulls=True)
    unique((item["id"] for item in items if item.get("id")), "item ids")
    named = [item.get("id") for item in items if item["type"] == "item_reference"]
    for id in (body.get("previous_response_id"), *named):
        require("_vouchgate_" not in str(id), f"No response or item has the id '{id}'.")
    _check_tools(body)
    _check_order(items, continued)
    _check_reasoning(items, backend, stored=body.get("store") is not False)
    if backend.refuses_sampling:
        rebuff_openai_sampling(body)


def _check_tools(body):
    tools = offered(body)
    unique(((namespace, tool["name"]) for namespace, tool in tools), "tool names")
    for _, tool in tools:
        conform(tool.get("parameters") or None, (OBJECT_SCHEMA, None), "parameters", nulls=True)
        if tool.get("strict"):
            check_strict_schema(tool.get("parameters"), tool["name"])
    if (output := (body.get("text") or {}).get("format") or {}).get("strict"):
        check_strict_schema(output["schema"], "text.format")
    choice = body.get("tool_choice")
    require(choice != "required" or tools or body.get("tools"), "tool_choice needs tools")
    if isinstance(choice, dict) and choice["type"] in CLIENT_TOOLS:
        known = (choice["type"], choice["name"]) in [(t["type"], t["name"]) for _, t in tools]
        require(known, f"tool_choice: {choice['name']!r} is not in tools", "tool_choice")


def _check_order(items, continued):
    unique((item["call_id"] for item in items if item["type"] in CALLS), "call ids")
    awaited = {}
    for item in items:
        if item["type"] in CALLS:
            awaited[item["call_id"]] = f"{item['type']}_output"
        elif item["type"] in RESULTS:
            matched = awaited.pop(item["call_id"], None) == item["type"]
            require(matched or continued, f"a result without its call: {item['call_id']}", "input")
        elif item["type"] == "message" and item["role"] != "assistant":
            require(not awaited, f"calls without results: {list(awaited)}", "input")
    require(not awaited, f"calls without results: {list(awaited)}", "input")


def _check_reasoning(items, backend, stored):
    seen = set()
    for index, item in enumerate(items):
        id = item.get("id")
        if needed := backend.companions.get(id):
            message = f"Item '{id}' was provided without its required 'reasoning' item: '{needed}'."
            require(needed in seen, message, "input")
        if item["type"] != "reasoning":
            continue
        seen.add(id)
        if content := item.get("encrypted_content"):
            owner = backend.encrypted.get(content)
            genuine = RECORDED_CONTENT.fullmatch(content) or (owner and id in (owner, None))
            require(genuine, f"The encrypted content for item {id} could not be verified.")
        else:
            why = "" if stored else " Items are not persisted when `store` is set to false."
            known = stored and id in backend.companions.values()
            require(known, f"Item with id '{id}' not found.{why}", "input")
        following = items[index + 1] if index + 1 < len(items) else {"role": "user"}
        message = (
            f"Item '{id}' of type 'reasoning' was provided without its required following item."
        )
        require(following.get("role", "assistant") == "assistant", message, "input")


def _items(body):
    given = body.get("input") or []
    given = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [item | {"type": item.get("type") or "message"} for item in given]


def offered(body):
    """(namespace or None, tool) for each function and custom tool, wherever it is declared."""
    declaring = [i for i in _items(body) if i["type"] in ("additional_tools", "tool_search_output")]
    found = []
    for tool in (tool for holder in (body, *declaring) for tool in holder.get("tools") or ()):
        if tool["type"] == "namespace":
            found += [(tool["name"], member) for member in tool["tools"]]
        elif tool["type"] in CLIENT_TOOLS:
            found.append((None, tool))
    return found


def texts(body):
    contents = [item["content"] for item in _items(body) if item["type"] == "message"]
    return [text for content in (body.get("instructions"), *contents) for text in texts_of(content)]


def tool_names(body):
    return [tool["name"] for _, tool in offered(body)]


def calls(body):
    return [
        (item["call_id"], item["name"], parsed(item.get("arguments", item.get("input"))))
        for item in _items(body)
        if item["type"] in CALLS
    ]


def results(body):
    return [
        (item["call_id"], "\n".join(texts_of(item["output"])))
        for item in _items(body)
        if item["type"] in RESULTS
    ]
