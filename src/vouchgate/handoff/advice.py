"""A review's advice for the local model. Like the note, it keeps its place for the whole turn."""

from collections.abc import Sequence

from msgspec import Struct, structs

from vouchgate import prompts
from vouchgate.conversation.fingerprints import Anchor
from vouchgate.conversation.messages import say
from vouchgate.conversation.redaction import redact
from vouchgate.conversation.request import Request
from vouchgate.handoff.quoting import block

_LONGEST_REVIEW = 3_000
_LONGEST_CLAIM = 1_000


class Advice(Struct, frozen=True, omit_defaults=True):
    results: Anchor  # it follows these
    text: str
    was_stuck: bool = False


def write_advice(review: str, claim: str) -> str:
    pieces = [prompts.ADVICE]
    if claim.strip():
        pieces += (prompts.ADVICE_CLAIM, block(redact(claim), _LONGEST_CLAIM), "The review:")
    return "\n".join([*pieces, block(review or "The work is not done.", _LONGEST_REVIEW)])


def with_advice(request: Request, given: Sequence[Advice]) -> Request:
    """`given` is in the order that it was given, and all of it is on this history."""
    if not given:
        return request
    messages = list(request.messages)
    for advice in reversed(given):
        messages.insert(advice.results.count, say("user", advice.text))
    return structs.replace(request, messages=tuple(messages))
