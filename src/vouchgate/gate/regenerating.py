"""A client that asks again for an answer which was just served locally did not like it."""

import time

from vouchgate.gate.journey import Journey
from vouchgate.policy.reasons import Reason
from vouchgate.state.records import Record
from vouchgate.state.scope import Scope

_RECENT_SECONDS = 600
_ANSWERS = (Reason.VERIFIED, Reason.CHECKED, Reason.REVIEWED, Reason.TRUSTED)


async def escalate_if_regenerated(journey: Journey) -> Reason | None:
    if not journey.route.escalate_on_regenerate or journey.corner:
        return None
    served_at = (await _record(journey)).value
    is_recent = served_at and abs(time.time() - served_at) <= _RECENT_SECONDS
    return Reason.REGENERATED if is_recent else None


async def note_answer(journey: Journey) -> None:
    """Only one that reached the client whole: a retry after a failure is no verdict on it."""
    trace = journey.trace
    if (
        trace.reason in _ANSWERS
        and trace.outcome == "served"
        and journey.route.escalate_on_regenerate
    ):
        await (await _record(journey)).set(time.time())


async def _record(journey: Journey) -> Record[float]:
    trace, request = journey.trace, journey.trace.incoming.request
    assert trace.prints
    scope = Scope(journey.store, _RECENT_SECONDS, trace.route.id, trace.incoming.identity)
    form = [tool.name for tool in request.tools], request.output
    record = scope.record(float, "answered", trace.prints.through(len(request.messages)), form)
    await scope.load(record)
    return record
