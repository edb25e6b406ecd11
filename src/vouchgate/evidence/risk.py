"""The chance that an agent's work has failed, from its record alone."""

from vouchgate.evidence.source import Case, Source, When
from vouchgate.offload import offload
from vouchgate.policy.reasons import Reason
from vouchgate.policy.risk import RISKY, risk_of
from vouchgate.policy.table import Rule
from vouchgate.trace.trace import Value


class Risk(Source):
    name = "risk"
    question = "The chance that the run failed, by its record"
    when = When.LISTED
    reason = Reason.UNVERIFIED
    starting_weight = 1

    async def gather(self, case: Case) -> float | None:
        if not case.turn.has_steps:
            return None
        return await offload(risk_of, case.request, case.turn, case.attempt)

    @classmethod
    def supports(cls, value: Value, rule: Rule | None) -> bool | None:
        return value <= RISKY if isinstance(value, float) else None

    @classmethod
    def strength(cls, value: Value) -> float:
        return -super().strength(value)

    @classmethod
    def vouches(cls, value: Value) -> bool:
        """A clean record may still end in a wrong answer."""
        return False
