"""How sure the local model was of its own answer. It needs no call."""

from vouchgate.evidence.source import Case, Source, When
from vouchgate.policy.confidence import confidence
from vouchgate.policy.reasons import Reason
from vouchgate.policy.table import Rule
from vouchgate.trace.trace import Value

_DOUBTFUL = 0.2


class Confidence(Source):
    name = "confidence"
    question = "How sure the model was of the answer's tokens"
    when = When.LISTED
    reason = Reason.UNVERIFIED
    starting_weight = 0.7

    async def gather(self, case: Case) -> float | None:
        return confidence(case.attempt, case.tokens)

    @classmethod
    def supports(cls, value: Value, rule: Rule | None) -> bool | None:
        return value >= _DOUBTFUL if isinstance(value, float) else None
