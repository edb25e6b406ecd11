"""What an attempt is, before any verifier sees it."""

from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request


def is_unusable(attempt: Reply, request: Request) -> bool:
    """A refusal, an unknown stop reason or an ignored `tool_choice`."""
    if attempt.refused or attempt.stop in (Stop.UNKNOWN, None):
        return True
    choice, calls = request.tool_choice, attempt.calls
    if not calls:
        return choice.mode == "required" or attempt.stop is Stop.TOOL_CALLS
    allowed = (choice.name,) if choice.name else choice.allowed
    return choice.mode == "none" or (
        allowed is not None and any(call.name not in allowed for call in calls)
    )


def answer_text(attempt: Reply) -> str:
    """All that the attempt would say or do."""
    calls = [f"{call.name}({call.arguments})" for call in attempt.calls]
    return "\n".join(filter(None, [attempt.text, *calls]))
