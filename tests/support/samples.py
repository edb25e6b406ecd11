"""Requests that use most of each format, with what the recorded clients never send."""

CHAT, MESSAGES, RESPONSES = "openai_chat", "anthropic_messages", "openai_responses"
PATHS = {CHAT: "/v1/chat/completions", MESSAGES: "/v1/messages", RESPONSES: "/v1/responses"}
PNG, PDF = "iVBORw0KGgo=", "JVBERi0xLjQK"
PNG_URL, PDF_URL = f"data:image/png;base64,{PNG}", f"data:application/pdf;base64,{PDF}"
LINK = "https://example.com/cat.png"
SCHEMA = {
    "type": "object",
    "properties": {"command": {"type": "string"}},
    "required": ["command"],
    "additionalProperties": False,
}
MARKER = {"cache_control": {"type": "ephemeral"}}
GRAMMAR = {"syntax": "lark", "definition": "start: /.+/"}
_LS = '{"command": "ls"}'


def tool(format, name="bash", schema=SCHEMA):
    function = {"name": name, "description": "Run it.", "parameters": schema}
    return {
        CHAT: {"type": "function", "function": function},
        MESSAGES: {"name": name, "description": "Run it.", "input_schema": schema},
        RESPONSES: {"type": "function", **function},
    }[format]


def question(format, text="Hi", **fields):
    """The least request that a format allows."""
    history = {"input" if format == RESPONSES else "messages": [{"role": "user", "content": text}]}
    return {
        "model": "gw",
        **history,
        **({"max_tokens": 100} if format == MESSAGES else {}),
    } | fields


def step(format, id, output="fine", name="bash"):
    """One call and its result."""
    if format == CHAT:
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": _LS}}
        return [
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id, "content": output},
        ]
    if format == MESSAGES:
        use = {"type": "tool_use", "id": id, "name": name, "input": {"command": "ls"}}
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return [
        {"type": "function_call", "call_id": id, "name": name, "arguments": _LS},
        {"type": "function_call_output", "call_id": id, "output": output},
    ]


def history_of(body):
    return body["input" if "input" in body else "messages"]


def agent_run(format, *ids, output="fine", **fields):
    """A task, and one step for each id."""
    body = question(format, "Fix the bug.", **{"tools": [tool(format)]} | fields)
    history_of(body).extend(entry for id in ids for entry in step(format, id, output))
    return body


# Every other format can say these.
PORTABLE = {
    CHAT: {
        "model": "gw",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Look at these."},
                    {"type": "image_url", "image_url": {"url": PNG_URL, "detail": "low"}},
                    {"type": "image_url", "image_url": {"url": LINK}},
                    {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF_URL}},
                ],
            },
            *step(CHAT, "call_1"),
            {"role": "developer", "content": [{"type": "text", "text": "Mind the style."}]},
        ],
        "tools": [tool(CHAT)],
        "tool_choice": {"type": "function", "function": {"name": "bash"}},
        "parallel_tool_calls": False,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": SCHEMA, "strict": True},
        },
        "max_completion_tokens": 200,
        "temperature": 0.5,
    },
    MESSAGES: {
        "model": "gw",
        "system": [{"type": "text", "text": "Be brief."} | MARKER],
        "messages": [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "Look at these."},
                    {
                        "type": "image",
                        "source": {"type": "base64", "media_type": "image/png", "data": PNG},
                    },
                    {"type": "image", "source": {"type": "url", "url": LINK}},
                    {
                        "type": "document",
                        "title": "a.pdf",
                        "source": {"type": "base64", "media_type": "application/pdf", "data": PDF},
                    },
                ],
            },
            *step(MESSAGES, "call_1"),
            {"role": "system", "content": "Mind the style."},
        ],
        "tools": [tool(MESSAGES)],
        "tool_choice": {"type": "tool", "name": "bash", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "max_tokens": 200,
        "temperature": 0.5,
    },
    RESPONSES: {
        "model": "gw",
        "instructions": "Be brief.",
        "input": [
            {
                "role": "user",
                "content": [
                    {"type": "input_text", "text": "Look at these."},
                    {"type": "input_image", "image_url": PNG_URL, "detail": "low"},
                    {"type": "input_image", "image_url": LINK, "detail": "auto"},
                    {"type": "input_file", "filename": "a.pdf", "file_data": PDF_URL},
                ],
            },
            *step(RESPONSES, "call_1"),
            {"type": "message", "role": "developer", "content": "Mind the style."},
        ],
        "tools": [tool(RESPONSES)],
        "tool_choice": {"type": "function", "name": "bash"},
        "parallel_tool_calls": False,
        "text": {
            "format": {"type": "json_schema", "name": "answer", "schema": SCHEMA, "strict": True}
        },
        "max_output_tokens": 200,
        "temperature": 0.5,
    },
}

_PATCH = {"name": "patch", "input": "*** Begin"}
_FOUND = {"type": "search_result", "source": LINK, "title": "Cats", "content": []}
_NOTES = {"type": "text", "media_type": "text/plain", "data": "notes"}

# These have reasoning, and the kinds of tool that are a format's own.
PARTICULAR = {
    CHAT: question(
        CHAT,
        messages=[
            {"role": "user", "content": "Patch it.", "name": "ann"},
            {
                "role": "assistant",
                "reasoning_content": "Hm.",
                "tool_calls": [{"id": "call_1", "type": "custom", "custom": _PATCH}],
            },
            {"role": "tool", "tool_call_id": "call_1", "content": [{"type": "text", "text": "ok"}]},
            {"role": "assistant", "content": [{"type": "refusal", "refusal": "I will not."}]},
            {"role": "user", "content": "Please."},
        ],
        tools=[
            tool(CHAT),
            {
                "type": "custom",
                "custom": {"name": "patch", "format": {"type": "grammar", "grammar": GRAMMAR}},
            },
        ],
        web_search_options={},
        reasoning_effort="low",
        logprobs=True,
        top_logprobs=2,
        stream=True,
        stream_options={"include_usage": True},
    ),
    MESSAGES: question(
        MESSAGES,
        system="x-anthropic-billing-header: cc_version=2.1; cch=1a2b3;\nBe brief.",
        messages=[
            {"role": "user", "content": [{"type": "text", "text": "Search."} | MARKER]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm.", "signature": "sig1"},
                    {"type": "redacted_thinking", "data": "sig2"},
                    {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}},
                    {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": []},
                    {"type": "tool_use", "id": "call_1", "name": "bash", "input": {}},
                ],
            },
            {
                "role": "user",
                "content": [
                    {
                        "type": "tool_result",
                        "tool_use_id": "call_1",
                        "is_error": True,
                        "content": [_FOUND, {"type": "document", "source": _NOTES}],
                    },
                    {"type": "text", "text": "<system-reminder>\nCare.\n</system-reminder>"},
                ],
            },
        ],
        tools=[tool(MESSAGES), {"type": "web_search_20250305", "name": "web_search"}],
        thinking={"type": "enabled", "budget_tokens": 2000},
        context_management={"edits": [{"type": "clear_thinking_20251015"}]},
        max_tokens=4000,
        stream=True,
    ),
    RESPONSES: question(
        RESPONSES,
        input=[
            {"type": "additional_tools", "role": "developer", "tools": [tool(RESPONSES, "wait")]},
            {"role": "user", "content": "Patch it."},
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "enc1"},
            {"type": "web_search_call", "id": "ws_1", "status": "completed"},
            {"type": "custom_tool_call", "call_id": "call_1", **_PATCH},
            {"type": "custom_tool_call_output", "call_id": "call_1", "output": "ok"},
            step(RESPONSES, "call_2", name="spawn")[0] | {"namespace": "agents"},
            step(RESPONSES, "call_2", [{"type": "input_text", "text": "ok"}])[1],
        ],
        tools=[
            {"type": "custom", "name": "patch", "format": {"type": "grammar", **GRAMMAR}},
            {
                "type": "namespace",
                "name": "agents",
                "description": "Sub-agents.",
                "tools": [tool(RESPONSES, "spawn")],
            },
            {"type": "web_search"},
            {"type": "tool_search", "execution": "client", "parameters": SCHEMA},
        ],
        reasoning={"effort": "low"},
        include=["reasoning.encrypted_content"],
        store=False,
        stream=True,
    ),
}
