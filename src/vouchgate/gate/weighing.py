"""Under `max_loss`: gather the listed evidence that is worth its cost, and score the attempt."""

import math

from vouchgate.evidence import SOURCES
from vouchgate.evidence.source import Case, Cost, Source
from vouchgate.gate.gathering import LATE, gather
from vouchgate.gate.journey import Journey
from vouchgate.learning.account import Refusal
from vouchgate.learning.learner import CONTEXT, REQUEST, Score
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.branch import Branch
from vouchgate.policy.reasons import Reason
from vouchgate.trace.trace import Value, Weighing

STARTING_WEIGHTS = {
    **{name: source.starting_weight for name, source in SOURCES.items() if source.starting_weight},
    REQUEST: 0.5,
    "checks": 4,
    **dict.fromkeys(CONTEXT, 0),
}
_DIGITS = 3
_NEAR = 1.3  # a ratio of odds, by which the cut-off may yet move


async def gather_listed(journey: Journey, case: Case) -> dict[str, str]:
    """Gives the reason for each source that it did not ask."""
    unasked = {}
    for name, source in journey.sources.items():
        if name not in journey.route.listed_evidence:
            continue
        if why := await source.obstacle(case) or _why_not_pay(journey, source):
            unasked[name] = why
        else:
            await gather(journey, case, source)
    return unasked


def is_vouched_for(evidence: dict[str, Value]) -> bool:
    weighed = (name for name in evidence if name in STARTING_WEIGHTS)
    return any(SOURCES[name].vouches(evidence[name]) for name in weighed)


def features_of(evidence: dict[str, Value]) -> dict[str, float]:
    return {
        name: SOURCES[name].strength(value)
        for name, value in evidence.items()
        if name in STARTING_WEIGHTS and value is not None
    }


def settle_score(journey: Journey) -> Score:
    """The score that the decision rests on."""
    journey.score = found = score(journey)
    features, added = (
        {name: round(value, _DIGITS) for name, value in values.items()}
        for values in (found.features, found.contributions)
    )
    journey.trace.weighing = Weighing(round(found.chance, _DIGITS), features, added)
    return found


def score(journey: Journey, supposing: dict[str, Value] | None = None) -> Score:
    """By the evidence so far. Before the attempt, that is the request alone."""
    trace = journey.trace
    assert journey.account
    features = features_of(trace.evidence | (supposing or {}))
    if trace.attempt:
        if journey.route.checker or journey.route.custom_checks:
            features["checks"] = float(journey.approval is Reason.CHECKED)
        features["length"] = math.log10(len(answer_text(trace.attempt)) + 1)
        features["answer branch"] = float(trace.branch is Branch.ANSWER)
        features["agentic branch"] = float(trace.branch is Branch.AGENTIC)
    return journey.account.learner.score(features, journey.marks, STARTING_WEIGHTS)


def _why_not_pay(journey: Journey, source: Source) -> str | None:
    keeper = journey.account
    assert keeper
    if source.cost is Cost.FREE:
        return None
    if journey.plan.is_late():
        return LATE
    if not is_vouched_for(journey.trace.evidence):
        return None
    why = None
    if keeper.learner.adds_nothing(source.name):
        why = "it has lately added nothing to the score"
    elif source.cost is Cost.SAMPLE and not _could_tip(journey, source):
        why = "the cheaper evidence had settled the outcome"
    return None if why and keeper.explores() else why


def _could_tip(journey: Journey, source: Source) -> bool:
    assert journey.account
    low, high = sorted(score(journey, {source.name: said}).standing for said in (False, True))
    outlook = journey.account.preview(high)
    if outlook is None or outlook.refusal is Refusal.LEARNING:
        return True  # the capable answer is about to label it
    if not outlook.cutoff:
        return False
    return _odds(low) / _NEAR <= _odds(outlook.cutoff) <= _odds(high) * _NEAR


def _odds(chance: float) -> float:
    return chance / (1 - chance) if chance < 1 else math.inf
