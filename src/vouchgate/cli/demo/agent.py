"""A tiny agent: one tool, which reads the files of a scratch folder."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from vouchgate.cli.demo.config import AGENT_BUDGET_SECONDS, AGENT_PREFIX, AGENT_ROUTE
from vouchgate.conversation.calls import arguments_of
from vouchgate.conversation.messages import Json, ToolCall
from vouchgate.conversation.reply import Reply

INTRODUCTION = (
    "An agent with one tool, read_file. To bring on a handoff, the local model's budget for the "
    f"turn is {AGENT_BUDGET_SECONDS} seconds, which its first step uses up."
)
NO_HANDOFF = "There was no handoff: that takes a local tool step, and then an escalation."
# A tiny model calls a tool only when it is told to in so many words.
_TASK = "Call the function read_file with the path build.log. Which test failed?"
_MOST_STEPS = 2
_NO_MORE_CALLS = f"{AGENT_PREFIX} No more calls. Say in one sentence which test failed."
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
        title = _TASK
        for _ in range(_MOST_STEPS):
            reply = await send(title, request | {"messages": messages})
            # The token limit may cut a call short, and a server refuses a history that has one.
            calls = [call for call in reply.calls if arguments_of(call) is not None]
            if not calls:
                return
            results = [_read_file(folder, call) for call in calls]
            messages += _step(reply.text, calls, results)
            title = f"The tool returned {sum(map(len, results))} characters."
        messages.append({"role": "user", "content": _NO_MORE_CALLS})
        title += f"\n{_NO_MORE_CALLS}"
        await send(title, request | {"messages": messages, "tool_choice": "none"})


def _with_files(folder: Path) -> Path:
    # Long enough for a digest to be shorter.
    progress = [f"Compiled source part {part} of 30, with no warnings." for part in range(1, 31)]
    lines = ["The build has started.", *progress, "The test that failed is test_refund."]
    (folder / "build.log").write_text("\n".join(lines))
    return folder


def _read_file(folder: Path, call: ToolCall) -> str:
    files = {file.name: file for file in folder.iterdir()}
    if file := files.get(Path(str((arguments_of(call) or {}).get("path"))).name):
        return file.read_text()
    return json.dumps({"error": f"No such file. The files are: {', '.join(files)}."})


def _step(narration: str, calls: list[ToolCall], results: list[str]) -> list[Json]:
    made = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }
        for call in calls
    ]
    answers = [
        {"role": "tool", "tool_call_id": call.id, "content": result}
        for call, result in zip(calls, results, strict=True)
    ]
    return [{"role": "assistant", "content": narration, "tool_calls": made}, *answers]
