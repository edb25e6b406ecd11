"""The requests of the speed benchmark, and the configs that route them."""

import json
import random
import secrets
from dataclasses import dataclass

NONCE = "@nonce@"  # replaced in every request
AGENT = "@agent@"  # replaced by the connection's number, so that no two agents share a step
KEY = f"sk-{secrets.token_hex(32)}"  # every gateway is sent it, and LiteLLM needs one
STEPS = 60
_WORDS = ("self", "order", "total", "fee", "items", "value", "result", "config", "path", "name")


@dataclass(frozen=True)
class Load:
    path: str
    body: bytes
    requests: int  # in one run
    reason: str = "passthrough"  # what vouchgate must answer
    primer: bytes | None = None  # sent once, beforehand
    new_turns: bool = False  # each request has a session of its own, so no label is known


def source_code(size, seed):
    words, lines = random.Random(seed), []
    while size > 0:
        a, b, c = words.choices(_WORDS, k=3)
        lines.append(f'    {a}_{len(lines)} = {b}.get("{c}", {words.randrange(999)})  # {a} {c}')
        size -= len(lines[-1]) + 4
    return "\n".join(lines)


SYSTEM = "Follow the conventions of the repository, and run its tests.\n" * 170
SCHEMA = {
    "type": "object",
    "properties": {
        name: {"type": "string", "description": f"The {name} to use. " * 5}
        for name in ("command", "path", "reason")
    },
    "required": ["command"],
}
TOOLS = [{"name": f"tool_{n}", "description": "Does one job well. " * 45} for n in range(15)]


def steps(count, last=""):
    for n in range(count):
        own = last if n == count - 1 else ""
        result = f"# {AGENT}\n{source_code(3140, n)}{own}"
        arguments = {"command": f"cat src/module_{n}.py"}
        yield f"call_{n}", f"Now I read module {n}. {own[:20]}", arguments, result


def chat_history(model, task="", last="", count=STEPS):
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": f"Fees round down. Fix that. {task}"},
    ]
    for id, narration, arguments, result in steps(count, last):
        function = {"name": "tool_0", "arguments": json.dumps(arguments)}
        call = {"id": id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": narration, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": id, "content": result})
    tools = [{"type": "function", "function": tool | {"parameters": SCHEMA}} for tool in TOOLS]
    return json.dumps({"model": model, "messages": messages, "tools": tools}).encode()


def messages_history(model, task="", last="", count=STEPS):
    messages = [{"role": "user", "content": f"Fees round down. Fix that. {task}"}]
    for id, narration, arguments, result in steps(count, last):
        call = {"type": "tool_use", "id": id, "name": "tool_0", "input": arguments}
        shown = {"type": "tool_result", "tool_use_id": id, "content": result}
        messages.append(
            {"role": "assistant", "content": [{"type": "text", "text": narration}, call]}
        )
        messages.append({"role": "user", "content": [shown]})
    tools = [tool | {"input_schema": SCHEMA} for tool in TOOLS]
    body = {"model": model, "max_tokens": 4096, "system": SYSTEM, "tools": tools}
    return json.dumps(body | {"messages": messages}).encode()


def question(text, **fields):
    messages = [{"role": "user", "content": f"{text} {NONCE}"}]
    return json.dumps({"model": "direct", "messages": messages, **fields}).encode()


CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
USAGE = {"stream": True, "stream_options": {"include_usage": True}}
HISTORY = Load(CHAT, chat_history("direct", last=NONCE), 400)
PASSTHROUGH = {
    "agent history, Chat to Chat": HISTORY,
    "agent history, Messages to Chat": Load(MESSAGES, messages_history("direct", last=NONCE), 400),
    "200-chunk stream": Load(CHAT, question("Tell a story.", **USAGE), 400),
    "200 chunks, 10 ms apart": Load(CHAT, question("Tell a story slowly.", **USAGE), 32),
    "0.4 KB request": Load(CHAT, question("Why is the sky blue? " * 15), 2000),
}
GATED = {
    "a served step": Load(CHAT, chat_history("steps", last=NONCE), 400, "tool_call"),
    "a served step, with the account and the guard": Load(
        CHAT, chat_history("bounded", last=NONCE), 400, "tool_call"
    ),
    "a verified answer": Load(
        CHAT, chat_history("answers", last=NONCE), 400, "verified", new_turns=True
    ),
    "held and compacted": Load(
        CHAT, chat_history("refuses", last=NONCE), 400, "held", chat_history("refuses", count=30)
    ),
}
# The nonce is in the task, so the gateway has decoded none of the steps before.
UNSEEN = {
    "unseen history, Messages to Chat": Load(MESSAGES, messages_history("direct", NONCE), 400),
    "unseen history, a served step": Load(CHAT, chat_history("steps", NONCE), 400, "tool_call"),
    "unseen history, a verified answer": Load(
        CHAT, chat_history("answers", NONCE), 400, "verified"
    ),
}


def passthrough_config(url):
    return f"""schema_version = 1
[llm_clients.far]
format = "openai_chat"
base_url = "{url}/v1"
[targets.cloud]
id = "big"
llm_client = "far"
[routes.direct]
id = "direct"
type = "passthrough"
target = "cloud"
"""


def gated_config(url):
    routes = dict.fromkeys(("steps", "answers", "refuses"), "")
    routes["bounded"] = "max_loss = 0.05\nguard_steps = true"
    return passthrough_config(url) + "".join(
        f"""[llm_clients.{name}]
format = "openai_chat"
base_url = "{url}/{name}/v1"
[targets.{name}]
id = "small"
llm_client = "{name}"
context_window = 131072
[routes.{name}]
id = "{name}"
type = "vgr"
mode = "active"
local_target = "{name}"
cloud_target = "cloud"
agentic_handoff = true
compact_handoff = true
{more}
"""
        for name, more in routes.items()
    )


def litellm_config(url):
    upstream = {"model": "hosted_vllm/big", "api_base": f"{url}/v1", "api_key": "none"}
    models = [{"model_name": "direct", "litellm_params": upstream}]
    return json.dumps({"model_list": models, "general_settings": {"master_key": KEY}})
