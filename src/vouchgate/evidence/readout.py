"""The judge's score: how likely its first token is to be yes."""

from vouchgate.backends.http import Purpose
from vouchgate.conversation.request import Request
from vouchgate.evidence.judges import (
    ask_for_score,
    gives_scores,
    record_of,
    score_text,
    unseen_sources,
)
from vouchgate.evidence.source import Case, Cost, Source, When
from vouchgate.policy.images import with_images
from vouchgate.policy.questions import score_request
from vouchgate.policy.table import Check, Rule, Signals
from vouchgate.trace.trace import Value


class Readout(Source):
    name = "readout"
    question = "The judge's score for the attempt"
    when = When.RULE
    cost = Cost.JUDGE
    starting_weight = 1

    async def obstacle(self, case: Case) -> str | None:
        if not gives_scores(case.plan, self.route):
            return "the judge's format has no scores"
        return await unseen_sources(case, self.route.judge)

    async def gather(self, case: Case) -> float | None:
        async def question(window: int | None) -> Request:
            return with_images(
                score_request(await record_of(case, window)), case.request, case.turn
            )

        return await ask_for_score(case.plan, self.route, Purpose.READOUT, question)

    @classmethod
    def supports(cls, value: Value, rule: Rule | None) -> bool | None:
        if not (rule and isinstance(value, float)):
            return None
        return rule.passes(Check.READOUT, Signals(readout=value))

    @classmethod
    def describe(cls, value: Value, rule: Rule | None) -> str:
        assert rule and isinstance(value, float)
        needs = f" (needs {rule.threshold})" if rule.threshold else ""
        return score_text(value, rule.threshold) + needs
