"""Does another sample end on the same answer?"""

from vouchgate import prompts
from vouchgate.backends.http import Purpose
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request
from vouchgate.evidence.judges import ask
from vouchgate.evidence.sampling import sample
from vouchgate.evidence.source import Case, Cost, Source, When
from vouchgate.offload import offload
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.final_answers import same_final_answer
from vouchgate.policy.questions import word_request
from vouchgate.policy.readings import verdict_of
from vouchgate.policy.reasons import Reason
from vouchgate.policy.record import grade_record, record_budget
from vouchgate.trace.trace import Value


class Agreement(Source):
    name = "agreement"
    question = "Does another sample give the same answer?"
    when = When.LISTED
    cost = Cost.SAMPLE
    reason = Reason.UNVERIFIED
    starting_weight = 1

    async def gather(self, case: Case) -> bool | None:
        if not (other := await sample(case, self.route)):
            return None
        if other.refused:
            return False
        same = await offload(same_final_answer, case.turn.task, case.attempt, other)
        same = await self._judges_opinion(case, other) if same is None else same
        # Had it gone on, "4" might have become "42".
        is_cut_sooner = other.stop is Stop.LENGTH and case.attempt.stop is not Stop.LENGTH
        return None if same and is_cut_sooner else same

    async def _judges_opinion(self, case: Case, other: Reply) -> bool | None:
        async def question(window: int | None) -> Request:
            texts = case.turn.task, answer_text(case.attempt), answer_text(other)
            record = await offload(grade_record, *texts, record_budget(window))
            return word_request(record, prompts.COMPARISON)

        reply = await ask(case.plan, self.route.judge, Purpose.COMPARISON, question)
        return verdict_of(reply) if reply else None

    @classmethod
    def strength(cls, value: Value) -> float:
        return 1 if value else -1

    @classmethod
    def vouches(cls, value: Value) -> bool:
        return value is True
