"""Tool steps as a digest shows them: the newest in detail, the others on one line."""

from collections.abc import Sequence

from vouchgate.conversation.calls import changes_files, readable_arguments
from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import media_in
from vouchgate.conversation.outputs import bare_output
from vouchgate.conversation.turns import Action, Step
from vouchgate.handoff.quoting import block, inline

_IN_DETAIL = 3
_ARGUMENTS, _RESULT, _NARRATION = 600, 800, 200
_BRIEF_ARGUMENTS, _BRIEF_RESULT, _ALL_BRIEF = 100, 80, 2_500
_NAME = 64


def describe(steps: Sequence[Step]) -> list[str]:
    """One text for each step. It is empty where there was no room."""
    brief = steps[:-_IN_DETAIL]
    detailed = [
        _in_detail(number, step) for number, step in enumerate(steps[len(brief) :], len(brief) + 1)
    ]
    return [*_in_brief(brief), *detailed]


def _in_brief(steps: Sequence[Step]) -> list[str]:
    def worth(index: int) -> tuple[bool, int]:
        matters = any(
            changes_files(action.call) or (action.result and failed(action.result))
            for action in steps[index].actions
        )
        return matters, index

    lines, room = [""] * len(steps), _ALL_BRIEF
    for index in sorted(range(len(steps)), key=worth, reverse=True):
        line = _line(index + 1, steps[index])
        if len(line) >= _ALL_BRIEF:
            line = inline(line, _ALL_BRIEF // 4)  # very many parallel calls
        room -= len(line) + 1
        if room < 0:
            break
        lines[index] = line
    return lines


def _line(number: int, step: Step) -> str:
    actions = [
        f"{inline(action.call.name, _NAME)}"
        f"({inline(readable_arguments(action.call), _BRIEF_ARGUMENTS)})"
        f" -> {_outcome(action)}: {inline(_output(action), _BRIEF_RESULT)}".removesuffix(": ")
        for action in step.actions
    ]
    return f"{number}. {' ; '.join(actions)}"


def _in_detail(number: int, step: Step) -> str:
    lines = [f"Step {number}"]
    if step.narration.strip():
        lines += ("The assistant said:", block(step.narration, _NARRATION))
    for action in step.actions:
        lines += (
            f"Call to {inline(action.call.name, _NAME)}:",
            block(readable_arguments(action.call), _ARGUMENTS),
            f"Result ({_outcome(action)}):",
            block(action.result.text if action.result else "", _RESULT),
        )
    return "\n".join(lines)


def _outcome(action: Action) -> str:
    if action.result is None:
        return "no result"
    kinds = sorted({media.kind for media in media_in(action.result.content)})
    return ", with ".join(["FAILED" if failed(action.result) else "ok", *kinds])


def _output(action: Action) -> str:
    return bare_output(action.result.text) if action.result else ""
