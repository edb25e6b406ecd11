"""Hedging, a refusal in prose, repetition, or the wrong language."""

from vouchgate.conversation.messages import text_of
from vouchgate.evidence.source import Case, Source, When
from vouchgate.policy.reasons import Reason
from vouchgate.policy.signs import signs_in
from vouchgate.policy.table import Rule
from vouchgate.trace.trace import Value

_NONE = "none"


class Signs(Source):
    name = "signs"
    question = "Plain signs of a bad answer"
    when = When.LISTED
    reason = Reason.UNVERIFIED
    starting_weight = 1

    async def gather(self, case: Case) -> str:
        leading = [message.text for message in case.request.messages[:2] if message.is_instruction]
        instructions = "\n".join([text_of(case.request.system), *leading])
        return ", ".join(signs_in(case.attempt.text, case.turn.task, instructions)) or _NONE

    @classmethod
    def supports(cls, value: Value, rule: Rule | None) -> bool | None:
        return None if value is None else value == _NONE

    @classmethod
    def strength(cls, value: Value) -> float:
        return 0 if value == _NONE else -2
