"""Does a second sample make the same consequential calls?"""

from vouchgate.conversation.reply import Stop
from vouchgate.evidence.sampling import sample
from vouchgate.evidence.source import Case, Cost, Source, When
from vouchgate.policy.reasons import Reason
from vouchgate.policy.same_call import same_call
from vouchgate.trace.trace import Value


class SameAction(Source):
    name = "same_action"
    question = "Does a second sample make the same call?"
    when = When.ACTION
    cost = Cost.SAMPLE
    reason = Reason.UNVERIFIED_ACTION

    async def gather(self, case: Case) -> bool | None:
        if not (other := await sample(case, self.route)) or other.stop is Stop.LENGTH:
            return None
        unmatched = other.calls
        for call in case.consequential:  # paying twice needs two calls in the sample too
            if not (same := next((one for one in unmatched if same_call(call, one)), None)):
                return False
            unmatched.remove(same)
        return not other.refused

    def objects(self, case: Case, value: Value) -> bool:
        return value is not True
