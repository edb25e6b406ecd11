"""Ask one source of evidence, and record what it found."""

from vouchgate.conversation.text_calls import with_text_calls
from vouchgate.evidence.source import Case, Cost, Source, When
from vouchgate.gate.journey import Journey
from vouchgate.policy.reasons import Reason
from vouchgate.trace.trace import Value

SETTLED = "the outcome was settled"
LATE = "the deadline had passed"


def case_of(journey: Journey) -> Case:
    trace, memory, attempt = journey.trace, journey.memory, journey.attempt
    assert memory and attempt
    request = trace.incoming.request
    facts = request, memory.turn, with_text_calls(attempt.reply, request)
    return Case(*facts, journey.plan, memory, journey.local_request, attempt.tokens, trace.branch)


async def gather(journey: Journey, case: Case, source: Source) -> Value:
    if source.name in journey.trace.evidence:
        return journey.trace.evidence[source.name]
    if source.cost is Cost.CLOUD_JUDGE:
        journey.plan.release()  # the local slot would only idle
    started = journey.trace.now()
    value = await source.gather(case)
    journey.trace.add_evidence(source.name, value, started)
    return value


def due(journey: Journey, when: When) -> list[Source]:
    return [source for source in journey.sources.values() if source.when is when]


async def first_objection(journey: Journey, case: Case, sources: list[Source]) -> Reason | None:
    objection = None
    for source in sources:
        if not source.applies(case):
            continue
        if objection:
            journey.trace.skip(source.name, SETTLED)
        elif source.objects(case, await gather(journey, case, source)):
            objection = source.reason
    return objection
