"""What an attempt is, before any verifier sees it."""

import msgspec

from vouchgate.conversation.reply import Reply
from vouchgate.conversation.request import Request
from vouchgate.policy.schemas import breaks


def is_unusable(attempt: Reply, request: Request) -> bool:
    """A refusal, a flawed reply or an ignored `tool_choice`."""
    if attempt.refused or attempt.flaw:
        return True
    choice, calls = request.tool_choice, attempt.calls
    if not calls:
        return choice.mode == "required"
    allowed = (choice.name,) if choice.name else choice.allowed
    return choice.mode == "none" or (
        allowed is not None and any(call.name not in allowed for call in calls)
    )


def has_valid_output(attempt: Reply, request: Request) -> bool | None:
    """Is the text the JSON that was asked for? None if none was, or the answer is a call."""
    if request.output is None or attempt.calls:
        return None
    try:
        value = msgspec.json.decode(attempt.text)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return False
    schema = request.output.schema
    return isinstance(value, dict) if schema is None else not breaks(value, schema)


def answer_text(attempt: Reply) -> str:
    """All that the attempt would say or do."""
    calls = [f"{call.name}({call.arguments})" for call in attempt.calls]
    return "\n".join(filter(None, [attempt.text, *calls]))
