"""One valid request in each format, and the changes to it that `test_strictness` tries."""

CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"


def user(content):
    return {"role": "user", "content": content}


def said(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


def marked(words, **marker):
    return text(words) | {"cache_control": {"type": "ephemeral", **marker}}


def namespace(*tools):
    return {"type": "namespace", "name": "files", "description": "Files.", "tools": list(tools)}


def messages(*entries, **fields):
    return {"messages": [user("Go."), *entries], **fields}


def items(*entries):
    return {"input": [user("Go."), *entries]}


def chat_call(*ids):
    function = {"name": "bash", "arguments": '{"command": "ls"}'}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "content": "Looking.", "tool_calls": calls}


def chat_tool(**changes):
    return {"type": "function", "function": {"name": "bash", "parameters": SCHEMA} | changes}


SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
SYSTEM = {"role": "system", "content": "Be brief."}
TASK, THANKS = user("List files."), user("Thanks.")

ANSWER = {"role": "tool", "tool_call_id": "c1", "content": "a.py"}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}

TOOL = {"name": "bash", "input_schema": SCHEMA}
USE = {"type": "tool_use", "id": "c1", "name": "bash", "input": {"command": "ls"}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "a.py"}
STEP = (said(USE), user([RESULT]))
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "sig1"}
MANUAL = {"type": "enabled", "budget_tokens": 1024}
ADAPTIVE = {"type": "adaptive"}

FUNCTION = {"type": "function", "name": "bash", "parameters": SCHEMA}
MADE = {"type": "function_call", "call_id": "c1", "name": "bash", "arguments": '{"command": "ls"}'}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "a.py"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "enc1"}

VALID = {
    CHAT: {
        "model": "m",
        "tools": [chat_tool()],
        "messages": [SYSTEM, TASK, chat_call("c1"), ANSWER, THANKS],
    },
    MESSAGES: {
        "model": "m",
        "max_tokens": 2000,
        "system": "Be brief.",
        "tools": [TOOL],
        "messages": [TASK, said(text("Looking."), USE), user([RESULT, text("Thanks.")])],
    },
    RESPONSES: {
        "model": "m",
        "store": False,
        "instructions": "Be brief.",
        "tools": [FUNCTION],
        "input": [TASK, said({"type": "output_text", "text": "Looking."}), MADE, OUTPUT, THANKS],
    },
}

_CHAT = [
    ("'system'", {"system": "Be brief."}),
    ("'thinking'", {"thinking": ADAPTIVE}),
    ("'input'", {"input": "Hi"}),
    ("'cache_control'", messages(user([marked("Hi")]))),
    ("'tool_use' is not", messages(said(USE))),
    ("'image_url' is not", messages(chat_call("c1"), ANSWER | {"content": [IMAGE]})),
    ("id: .* pattern", messages(chat_call("c" * 41))),
    ("call ids must be unique", messages(chat_call("c1", "c1"), ANSWER, ANSWER)),
    ("without results", messages(chat_call("c1"), THANKS, ANSWER)),
    ("without its call", messages(ANSWER)),
    ("tool_calls must not be empty", messages(chat_call())),
    ("needs content", messages({"role": "assistant", "content": None})),
    ("name: .* pattern", {"tools": [chat_tool(name="a.b")]}),
    ("names must be unique", {"tools": [chat_tool()] * 2}),
    ("additionalProperties", {"tools": [chat_tool(strict=True)]}),
    ("function: Field required", {"tools": [FUNCTION]}),
    ("not in tools", {"tool_choice": {"type": "function", "function": {"name": "other"}}}),
    ("tool_choice needs tools", {"tools": ..., "tool_choice": "auto"}),
    ("parallel_tool_calls needs tools", {"tools": ..., "parallel_tool_calls": False}),
    ("needs stream", {"stream_options": {"include_usage": True}}),
    ("at most 4", {"stop": list("abcde")}),
    ("prompt_cache_key", {"prompt_cache_key": "k" * 65}),
]
_MESSAGES = [
    ("logprobs: Extra", {"logprobs": True}),
    ("max_tokens: Field required", {"max_tokens": ...}),
    ("temperature: 1.5 is outside", {"temperature": 1.5}),
    ("system: invalid type", {"system": None}),
    ("stop_sequences.0", {"stop_sequences": ["\n"]}),
    ("'tool' is not", messages(ANSWER)),
    ("'image_url' is not", messages(user([IMAGE]))),
    ("annotations: Extra", messages(user([text("Hi") | {"annotations": []}]))),
    ("text: '' should match", messages(said(text(""), USE), user([RESULT]))),
    ("non-empty content", messages(said(), THANKS)),
    ("non-empty content", messages(user(" "))),
    ("trailing whitespace", messages(said(text("It is ")))),
    ("id: .* pattern", messages(said(USE | {"id": "functions.Bash:0"}))),
    ("input: invalid type", messages(said(USE | {"input": "ls"}), user([RESULT]))),
    ("`tool_use` ids must be unique", messages(*STEP, *STEP)),
    ("`tool_result` ids must be unique", messages(*STEP, user([RESULT]))),
    ("without results", messages(said(USE))),
    ("without results", messages(said(USE), user([text("Here."), RESULT]))),
    ("without its call", messages(user([RESULT]))),
    ("`is_error`", messages(said(USE), user([RESULT | {"content": "", "is_error": True}]))),
    ("role 'system' must", messages(SYSTEM, THANKS)),
    ("role 'system' must", messages(said(text("Hi")), SYSTEM)),
    ("role 'system' must", {"messages": [SYSTEM]}),
    ("entry needs content", messages(SYSTEM | {"content": []})),
    ("Found 5", messages(user([marked("a")] * 3), system=[marked("b")] * 2)),
    ("ttl='1h'", messages(user([marked("a", ttl="1h")]), system=[marked("b")])),
    ("name: .* pattern", {"tools": [TOOL | {"name": "n" * 65}]}),
    ("names must be unique", {"tools": [TOOL] * 2}),
    ("input_schema.type", {"tools": [TOOL | {"input_schema": {}}]}),
    ("anyOf", {"tools": [TOOL | {"input_schema": SCHEMA | {"anyOf": []}}]}),
    ("tools.0.type", {"tools": [FUNCTION]}),
    ("not in tools", {"tool_choice": {"type": "tool", "name": "other"}}),
    ("needs tools", {"tools": ..., "tool_choice": {"type": "any"}}),
    ("Invalid `signature`", messages(said(THOUGHT | {"signature": ""}, USE), user([RESULT]))),
    ("Invalid `signature`", messages(said({"type": "redacted_thinking", "data": "x"}), THANKS)),
    ("final block", messages(said(THOUGHT), THANKS)),
    ("Expected `thinking`", {"thinking": MANUAL}),
    ("greater than", messages(thinking=MANUAL, max_tokens=1024)),
    ("budget_tokens: 9 is outside", messages(thinking=MANUAL | {"budget_tokens": 9})),
    ("forces tool use", {"thinking": ADAPTIVE, "tool_choice": {"type": "any"}}),
    ("only be set to 1", {"thinking": ADAPTIVE, "temperature": 0}),
]
_RESPONSES = [
    ("max_tokens: Extra", {"max_tokens": 99}),
    ("15 is outside", {"max_output_tokens": 15}),
    ("include_usage: Extra", {"stream_options": {"include_usage": True}}),
    ("input is required", {"input": []}),
    ("'tool_use' is not", items(USE)),
    ("'text' is not", items(user([text("Hi")]))),
    ("'input_text' is not", items(said({"type": "input_text", "text": "Hi"}))),
    ("is_error: Extra", items(MADE, OUTPUT | {"is_error": True})),
    ("call_id: .* pattern", items(MADE | {"call_id": "c" * 65})),
    (r"\.id: .* pattern", items(MADE | {"id": "call_1"}, OUTPUT)),
    ("arguments: invalid type", items(MADE | {"arguments": {}}, OUTPUT)),
    ("call ids must be unique", items(MADE, OUTPUT, MADE, OUTPUT)),
    ("item ids must be unique", items(*[THANKS | {"id": "msg_1"}] * 2)),
    ("without results", items(MADE)),
    ("without results", items(MADE, THANKS, OUTPUT)),
    ("without its call", items(OUTPUT)),
    ("without its call", items(MADE, OUTPUT | {"type": "custom_tool_call_output"})),
    ("name: Field required", {"tools": [chat_tool()]}),
    ("names must be unique", {"tools": [namespace(FUNCTION, FUNCTION)]}),
    ("parameters.type", {"tools": [FUNCTION | {"parameters": {"type": "string"}}]}),
    ("additionalProperties", {"tools": [FUNCTION | {"strict": True}]}),
    ("not in tools", {"tool_choice": {"type": "custom", "name": "bash"}}),
    ("format.name", {"text": {"format": {"type": "json_schema", "schema": SCHEMA}}}),
    ("not be verified", items(REASONING | {"encrypted_content": "made up"}, MADE, OUTPUT)),
    ("not persisted", items(REASONING | {"encrypted_content": None}, MADE, OUTPUT)),
    ("following item", items(REASONING, THANKS)),
]
REFUSED = [
    (path, *case)
    for path, table in ((CHAT, _CHAT), (MESSAGES, _MESSAGES), (RESPONSES, _RESPONSES))
    for case in table
]
ACCEPTED = [
    (CHAT, {"chat_template_kwargs": {"enable_thinking": False}, "max_tokens": None}),
    (CHAT, messages(user([IMAGE]), chat_call("c1"), ANSWER, chat_call("c1"), ANSWER)),
    (MESSAGES, {"thinking": ADAPTIVE}),
    (MESSAGES, messages(said(THOUGHT, USE), user([RESULT]), thinking=MANUAL)),
    (MESSAGES, messages(*STEP, said(text("Done.")), THANKS, thinking=MANUAL)),
    (MESSAGES, messages(*STEP, user([marked("a")] * 4), SYSTEM)),
    (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    (RESPONSES, {"max_output_tokens": 16, "tools": [FUNCTION, namespace(FUNCTION)]}),
    (RESPONSES, items(OUTPUT) | {"previous_response_id": "resp_1"}),
]
REBUFFED = [
    *((path, "refuses_sampling", n, {n: 0.5}) for path in VALID for n in ("temperature", "top_p")),
    (CHAT, "wants_max_completion_tokens", "Use 'max_completion_tokens'", {"max_tokens": 9}),
    (CHAT, "local_template", "at the beginning", messages(SYSTEM)),
    (CHAT, "local_template", "role", {"messages": [SYSTEM | {"role": "developer"}, TASK]}),
    (MESSAGES, "refuses_prefill", "prefill", messages(said(text("It is")))),
]
