"""Do a consequential call's identifiers come from the conversation?"""

from vouchgate.evidence.source import Case, Source, When
from vouchgate.offload import offload
from vouchgate.policy.identifiers import ungrounded
from vouchgate.policy.reasons import Reason


class Identifiers(Source):
    name = "identifiers"
    question = "Do the action's identifiers come from the conversation?"
    when = When.ACTION
    reason = Reason.UNVERIFIED_ACTION

    async def gather(self, case: Case) -> bool:
        return not any([await offload(ungrounded, one, case.request) for one in case.consequential])
