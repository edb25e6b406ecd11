"""Chat histories, built briefly."""

import json

from vouchgate.wire import CHAT
from vouchgate.wire.documents import open_envelope

BASH = {
    "type": "function",
    "function": {
        "name": "bash",
        "description": "Run a command.",
        "parameters": {
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        },
    },
}
OK = '{"returncode": 0, "output": "fine"}'
FAILED = '{"returncode": 1, "output": "boom"}'
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def step(name, *results, command=None, narration=None):
    """One assistant message with a call for each result, and the results."""
    ids = [f"call_{name}_{position}" for position in range(len(results))]
    calls = [
        {
            "id": id,
            "type": "function",
            "function": {
                "name": "bash",
                "arguments": json.dumps({"command": command or f"do {id}"}),
            },
        }
        for id in ids
    ]
    return [
        {"role": "assistant", "content": narration, "tool_calls": calls},
        *(
            {"role": "tool", "tool_call_id": id, "content": result}
            for id, result in zip(ids, results, strict=True)
        ),
    ]


def run(*results, task="Fix the bug.", name="s"):
    """A task, and one step for each result."""
    steps = [step(f"{name}{number}", result) for number, result in enumerate(results)]
    return [user(task), *(message for messages in steps for message in messages)]


def decoded(messages, **fields):
    body = json.dumps({"model": "gw", "messages": messages, **fields}).encode()
    return CHAT.decode_request(open_envelope(body).fields)
