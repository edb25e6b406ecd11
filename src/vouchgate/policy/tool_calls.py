"""Supervise an attempt that calls tools."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

from vouchgate.conversation.calls import (
    arguments_of,
    canonical_arguments,
    script_of,
    simple_commands,
)
from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import ToolCall, media_in
from vouchgate.conversation.outputs import bare_output
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request, Tool
from vouchgate.conversation.text_calls import was_text, with_text_calls, writes_calls_as_text
from vouchgate.conversation.tool_roles import completes
from vouchgate.conversation.turns import Step
from vouchgate.policy.leaks import leaks_call
from vouchgate.policy.schemas import breaks

FINAL_CALLS = (
    "submit",
    "final_answer",
    "attempt_completion",
    "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
)
STUCK_SCORE = 0.5
STUCK_VOTES = 2
_LOOP = 3
_STEPS_BEFORE_JUDGING = 2

# Frameworks that require a call in every reply take the answer through one of these.
_OUTPUT_TOOL = re.compile(
    r"final_?(?:result|answer|output|response)|structured_?output|json$", re.I
)
_FOR_THE_ANSWER = re.compile(r"\bfinal (?:response|answer|result|output)\b", re.I)
_WRAPPING = re.compile(r"""\A(?:[({\s"']|(?:ba|z)?sh -l?c )+""")
_PRINTING = re.compile(r"""(?:echo|printf)\s+(?:-[neE]+\s+|["']?%s(?:\\n)?["']?\s+)*""")
_END_OF_WORDS = re.compile(r"""\s*(?:\Z|\\n|["')>#])""")
_END_OF_COMMAND = re.compile(r"""\Z|["')]|\s++(?!=)""")  # `submit = 1` is a line of some program


def is_malformed(attempt: Reply, request: Request) -> bool:
    attempt = with_text_calls(attempt, request)
    tools = {tool.name: tool for tool in request.tools}
    if tools and leaks_call(attempt.text, request.tools):
        return True
    if attempt.calls and attempt.stop is Stop.LENGTH:
        return True
    return not all(_fits(call, tools.get(call.name)) for call in attempt.calls)


def _fits(call: ToolCall, tool: Tool | None) -> bool:
    if tool is None:
        return was_text(call) and arguments_of(call) is not None
    if tool.freeform:
        return True
    arguments = arguments_of(call)
    return arguments is not None and not (tool.schema and breaks(arguments, tool.schema))


def can_step(request: Request) -> bool:
    """Could the reply be a tool step?"""
    choice = request.tool_choice
    if not request.tools:
        return writes_calls_as_text(request)
    return choice.mode != "none" and choice.name is None


def is_final(attempt: Reply, request: Request, final_calls: Collection[str]) -> bool:
    """Is the attempt an answer to judge, and not a step?"""
    attempt = with_text_calls(attempt, request)
    if not attempt.calls or request.tool_choice.name is not None:
        return True
    is_required = request.tool_choice.mode == "required"
    if is_required and any(_gives_output(call, request.tools) for call in attempt.calls):
        return True
    return any(_ends_work(call, final_calls) for call in attempt.calls)


def _gives_output(call: ToolCall, tools: Sequence[Tool]) -> bool:
    """Where every reply must call a tool, the only one is for the answer, unless it is a shell."""
    described = (tool.description[:200] for tool in tools if tool.name == call.name)
    if _OUTPUT_TOOL.match(call.name) or any(map(_FOR_THE_ANSWER.search, described)):
        return True
    return len(tools) == 1 and not (tools[0].freeform or script_of(call))


def _ends_work(call: ToolCall, final_calls: Collection[str]) -> bool:
    if was_text(call) and completes(call.name):
        return True
    commands = [_WRAPPING.sub("", command) for command in simple_commands(call)]
    return any(
        call.name == name or any(_runs_or_prints(command, name) for command in commands)
        for name in final_calls
    )


def _runs_or_prints(command: str, name: str) -> bool:
    if printing := _PRINTING.match(command):
        words = command[printing.end() :].lstrip("\"'")
        return words.startswith(name) and bool(_END_OF_WORDS.match(words, len(name)))
    return command.startswith(name) and bool(_END_OF_COMMAND.match(command, len(name)))


def is_looping(steps: Sequence[Step]) -> bool:
    last = [step for step in steps[-_LOOP:] if step.results]
    return len(last) == _LOOP and all(
        aspect(step) == aspect(last[0]) for aspect in (_calls, _outcomes) for step in last[1:]
    )


def _calls(step: Step) -> list[object]:
    return [(action.call.name, canonical_arguments(action.call)) for action in step.actions]


def _outcomes(step: Step) -> list[object]:
    return [
        result
        and (failed(result), bare_output(result.text), [m.url for m in media_in(result.content)])
        for result in (action.result for action in step.actions)
    ]


def has_trajectory(steps: Sequence[Step]) -> bool:
    answered = (step for step in steps if step.results)
    return len([*islice(answered, _STEPS_BEFORE_JUDGING)]) == _STEPS_BEFORE_JUDGING
