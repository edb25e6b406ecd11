"""The share of the answer's numbers, names and quotations that its sources have."""

from vouchgate.evidence.source import Case, Source, When
from vouchgate.offload import offload
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.grounding import grounded_share, sources_in
from vouchgate.policy.reasons import Reason
from vouchgate.policy.table import Rule
from vouchgate.trace.trace import Value


class Grounding(Source):
    name = "grounding"
    question = "The share of its numbers, names and quotations that are in the sources"
    when = When.LISTED
    reason = Reason.UNVERIFIED
    starting_weight = 0.7

    async def gather(self, case: Case) -> float | None:
        sources = await offload(sources_in, case.request, case.turn.task)
        if sources is None or case.request.has_media:  # an image cannot be searched
            return None
        return await offload(grounded_share, answer_text(case.attempt), sources, case.turn.task)

    @classmethod
    def supports(cls, value: Value, rule: Rule | None) -> bool | None:
        return value == 1 if isinstance(value, float) else None

    @classmethod
    def strength(cls, value: Value) -> float:
        """One invented number spoils an answer, however many are right."""
        assert isinstance(value, float)
        return 1 if value == 1 else value - 1

    @classmethod
    def vouches(cls, value: Value) -> bool:
        return value == 1
