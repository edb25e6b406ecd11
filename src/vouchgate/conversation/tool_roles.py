"""What the name of a tool says about it, for agents that declare no tools."""

import re

_RUNNER = r"bash|shell|sh|zsh|terminal|console|cmd|command|powershell"
_SHELL = re.compile(rf"(?:\w+_)?(?:{_RUNNER})(?:_command)?|run|exec|execute", re.I)
_ACTING = re.compile(
    r"(?:read|write|edit|replace|apply|insert|create|delete|remove|move|open|view|list|search|find"
    r"|grep|glob|fetch|get|browser?|run|exec|execute|use|call|invoke|access|ask|send|update|switch"
    rf"|lookup|attempt|new|str|web|tool)(?:[_-].+)?|(?:\w+_)?(?:{_RUNNER})|action",
    re.I,
)
_COMPLETION = re.compile(
    r"(?:\w+_)?(?:completion|completed?|finish(?:ed)?|done|respond)(?:_task|_work|_to_user)?"
    r"|final[_ ]?(?:answer|result|response|output)|(?:submit|end)(?:_task|_answer|_result|_turn)?"
    r"|answer|reply|response|terminate|stop|exit|(?:plan|act)_mode_response",
    re.I,
)
_QUESTION = re.compile(r"ask(?:_\w+)?", re.I)
# Formats of answers, and the frames of prompts.
_NO_TOOL = re.compile(
    r"(?:\w+_)?(?:answer|response|reply|output|result|summary|example|document|instruction|format"
    r"|context|rule|step|item)s?|tools|tool_calls|function_calls|functions|actions",
    re.I,
)


def runs_shell(name: str) -> bool:
    return bool(_SHELL.fullmatch(name))


def acts(name: str) -> bool:
    """Does it read as an order, like `read_file` or `bash`?"""
    return bool(_ACTING.fullmatch(name))


def completes(name: str) -> bool:
    return bool(_COMPLETION.fullmatch(name))


def addresses_user(name: str) -> bool:
    return completes(name) or bool(_QUESTION.fullmatch(name))


def is_no_tool(name: str) -> bool:
    return bool(_NO_TOOL.fullmatch(name))
