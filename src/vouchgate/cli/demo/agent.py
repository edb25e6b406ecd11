"""A tiny agent: one tool, which reads the files of a scratch folder."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from vouchgate.cli.demo.config import AGENT_BUDGET_SECONDS, AGENT_ROUTE
from vouchgate.conversation.calls import arguments_of
from vouchgate.conversation.messages import Json, ToolCall
from vouchgate.conversation.reply import Reply

INTRODUCTION = (
    f"The local model's budget for a turn is {AGENT_BUDGET_SECONDS} seconds here, so the capable "
    "model takes over after one step."
)
_TASK = "Read the file build.log, and tell me which test failed."
_MOST_REQUESTS = 4
_READ_FILE = {
    "name": "read_file",
    "description": "Read a text file.",
    "parameters": {
        "type": "object",
        "properties": {"path": {"type": "string", "description": "The file's name."}},
        "required": ["path"],
    },
}

Send = Callable[[str, Json], Awaitable[Reply]]


async def run_agent(send: Send) -> None:
    messages: list[Json] = [{"role": "user", "content": _TASK}]
    request: Json = {"model": AGENT_ROUTE, "tools": [{"type": "function", "function": _READ_FILE}]}
    with TemporaryDirectory() as scratch:
        folder = _with_files(Path(scratch))
        title, choice = _TASK, "required"
        for _ in range(_MOST_REQUESTS):
            reply = await send(title, request | {"messages": messages, "tool_choice": choice})
            if not reply.calls:
                return
            results = [_read_file(folder, call) for call in reply.calls]
            messages += _step(reply, results)
            title, choice = f"The tool returned {sum(map(len, results))} characters.", "auto"


def _with_files(folder: Path) -> Path:
    lines = [f"test_invoice_{number} passed" for number in range(1, 90)]
    (folder / "build.log").write_text("\n".join([*lines, "test_refund failed"]))
    return folder


def _read_file(folder: Path, call: ToolCall) -> str:
    files = {file.name: file for file in folder.iterdir()}
    if file := files.get(Path(str((arguments_of(call) or {}).get("path"))).name):
        return file.read_text()
    return json.dumps({"error": f"No such file. The files are: {', '.join(files)}."})


def _step(reply: Reply, results: list[str]) -> list[Json]:
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }
        for call in reply.calls
    ]
    answers = [
        {"role": "tool", "tool_call_id": call.id, "content": result}
        for call, result in zip(reply.calls, results, strict=True)
    ]
    return [{"role": "assistant", "content": reply.text, "tool_calls": calls}, *answers]
