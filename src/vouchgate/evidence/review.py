"""The capable model's review of a turn's work, from a short record of it."""

from collections.abc import Iterator

from vouchgate import prompts
from vouchgate.backends.http import Purpose
from vouchgate.conversation.request import Request
from vouchgate.evidence.judges import ask
from vouchgate.evidence.source import Case, Cost, Source, When
from vouchgate.offload import offload
from vouchgate.policy.images import with_images
from vouchgate.policy.questions import review_request
from vouchgate.policy.readings import before_verdict, is_whole, verdict_of
from vouchgate.policy.record import record_budget, trajectory_record
from vouchgate.policy.work import work_record
from vouchgate.trace.trace import Value


class Review(Source):
    name = "review"
    question = "The capable model: is the work right and complete?"
    when = When.REVIEW
    cost = Cost.CLOUD_JUDGE

    async def gather(self, case: Case) -> bool | None:
        async def question(window: int | None) -> Request:
            facts = case.request, case.turn, case.attempt
            record = await offload(
                work_record, *facts, record_budget(window), self.route.guarded_tools
            )
            asked = review_request(record, prompts.REVIEW, window)
            return with_images(asked, case.request, case.turn)

        reply = await ask(case.plan, self.route.capable, Purpose.REVIEW, question, thinking=True)
        verdict = verdict_of(reply) if reply else None
        if reply and verdict is False:
            case.critique = before_verdict(reply.text)
        return verdict

    @classmethod
    def remedies(cls, value: Value) -> Iterator[str]:
        yield "A yes from the review would have served it."


async def advice_for_stuck_run(case: Case, capable: str) -> str | None:
    async def question(window: int | None) -> Request:
        record = await offload(trajectory_record, case.turn, record_budget(window))
        return review_request(record, prompts.UNSTICK, window)

    reply = await ask(case.plan, capable, Purpose.REVIEW, question, thinking=True)
    return before_verdict(reply.text) if reply and is_whole(reply) and reply.text.strip() else None
