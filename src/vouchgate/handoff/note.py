"""The note that tells the capable tier what it is taking over."""

from vouchgate import prompts
from vouchgate.conversation.redaction import redact
from vouchgate.handoff.quoting import block

_LONGEST_CLAIM = 2_000


def write_note(rejected_answer: str) -> str:
    if not rejected_answer.strip():
        return prompts.HANDOFF
    return f"{prompts.HANDOFF}\n{prompts.CLAIM}\n{block(redact(rejected_answer), _LONGEST_CLAIM)}"
