"""Four ways to route the same questions, compared."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from vouchgate.backends.calls import OK, Call
from vouchgate.config import Target, cost_of
from vouchgate.policy.reasons import Tier
from vouchgate.tuning.evaluation import intervals
from vouchgate.tuning.evaluation.intervals import Estimate
from vouchgate.tuning.evaluation.results import Answer, Result


class Arm(Struct, frozen=True):
    """One way to route. Its figures are means for a question."""

    local_share: float
    accuracy: Estimate
    cost_usd: Estimate | None  # None: a price is unknown
    seconds: Estimate
    capable_tokens: float


class Summary(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    local_model: str
    judge_model: str
    capable_model: str
    questions: int
    confidence: float = intervals.CONFIDENCE
    graded_by: dict[str, int]
    model_labelled: bool
    arms: dict[str, Arm]
    gate_accuracy_minus: dict[str, Estimate]
    gate_cost_minus_capable: Estimate | None
    local_share: Estimate
    harm: Estimate
    served_locally: int
    served_wrong: int
    scored: int
    auroc: Estimate | None
    reasons: dict[str, int]
    cut_off: dict[str, int]
    failed_attempts: int
    failed_verifier_calls: int
    no_verdict: int
    estimated_calls: int
    spent_usd: float | None


class _Outcome(NamedTuple):
    local: float
    correct: float
    cost: float | None
    seconds: float
    capable_tokens: float


def cost(calls: Iterable[Call], targets: Mapping[str, Target]) -> float | None:
    """The calls' cost at today's prices, so that a price added after the run still counts."""
    costs = [
        call.cost_usd if call.priced_by_reply else cost_of(call.usage, targets[call.target].price)
        for call in calls
    ]
    return None if None in costs else sum(filter(None, costs))


def is_served(row: Result) -> bool:
    return row.tier is Tier.LOCAL


def summarise(rows: Sequence[Result], targets: Mapping[str, Target]) -> Summary:
    """Compare the ways to route. `rows` must be graded, and there must be at least one."""
    served = list(map(is_served, rows))
    outcomes = _outcomes(rows, targets)
    right = {name: [bool(one.correct) for one in arm] for name, arm in outcomes.items()}
    scored = [(row.score, row.local_correct) for row in rows if row.score is not None]
    wrong = [row for row in rows if is_served(row) and not row.local_correct]
    methods = Counter(str(row.graded_by) for row in rows)
    verifiers = [c for row in rows for c in row.gate_calls if c.purpose != "attempt"]
    return Summary(
        local_model=rows[0].local_model,
        judge_model=rows[0].judge_model,
        capable_model=rows[0].capable_model,
        questions=len(rows),
        graded_by=dict(methods),
        model_labelled=bool({"model", "agreement"} & methods.keys()),
        arms={name: _arm(arm) for name, arm in outcomes.items()},
        gate_accuracy_minus={
            "capable": intervals.paired_difference(right["gate"], right["capable"]),
            "local": intervals.paired_difference(right["gate"], right["local"]),
            "random": _gain_over_random(served, right["local"], right["capable"]),
        },
        gate_cost_minus_capable=_extra_cost(outcomes["gate"], outcomes["capable"]),
        local_share=intervals.share(served),
        harm=intervals.share([c > g for c, g in zip(right["capable"], right["gate"], strict=True)]),
        served_locally=sum(served),
        served_wrong=len(wrong),
        scored=len(scored),
        auroc=intervals.auroc([s for s, ok in scored if ok], [s for s, ok in scored if not ok]),
        reasons=dict(Counter(row.reason.value for row in rows).most_common()),
        cut_off={
            "local": sum(row.local.cut_off for row in rows),
            "capable": sum(row.capable.cut_off for row in rows),
        },
        failed_attempts=sum(row.local.text is None for row in rows),
        failed_verifier_calls=sum(call.outcome != OK for call in verifiers),
        no_verdict=sum(row.no_verdict for row in rows),
        estimated_calls=sum(call.estimated for row in rows for call in row.calls),
        spent_usd=cost((call for row in rows for call in row.calls), targets),
    )


def threshold_curve(rows: Sequence[Result]) -> list[tuple[float, float]]:
    """Local share and accuracy as one threshold falls. A row with no score keeps its tier."""
    steps: dict[float, list[Result]] = {}
    served = right = 0
    for row in rows:
        if row.score is not None:
            steps.setdefault(row.score, []).append(row)
        stays_local = row.score is None and is_served(row)
        served += stays_local
        right += bool(row.local_correct if stays_local else row.capable_correct)
    points = [(served, right)] if steps else []
    for score in sorted(steps, reverse=True):
        served += len(steps[score])
        right += sum(bool(r.local_correct) - bool(r.capable_correct) for r in steps[score])
        points.append((served, right))
    return [(served / len(rows), right / len(rows)) for served, right in points]


def _outcomes(rows: Sequence[Result], targets: Mapping[str, Target]) -> dict[str, list[_Outcome]]:
    def outcome(row: Result, tier: Tier, calls: tuple[Call, ...], seconds: float) -> _Outcome:
        is_local, capable = tier is Tier.LOCAL, row.capable.calls[-1].target
        correct = row.local_correct if is_local else row.capable_correct
        tokens = sum(c.input_tokens + c.output_tokens for c in calls if c.target == capable)
        return _Outcome(is_local, bool(correct), cost(calls, targets), seconds, tokens)

    def gated(row: Result) -> _Outcome:
        if is_served(row):
            return outcome(row, row.tier, row.gate_calls, row.gate_seconds)
        seconds = row.gate_seconds + _seconds(row.capable)
        return outcome(row, row.tier, row.gate_calls + row.capable.calls, seconds)

    local = [outcome(row, Tier.LOCAL, row.local.calls, _seconds(row.local)) for row in rows]
    capable = [outcome(row, Tier.CAPABLE, row.capable.calls, _seconds(row.capable)) for row in rows]
    share = fmean(map(is_served, rows))
    return {
        "local": local,
        "capable": capable,
        "gate": list(map(gated, rows)),
        "random": [_blend(share, *pair) for pair in zip(local, capable, strict=True)],
    }


def _seconds(answer: Answer) -> float:
    return sum(call.seconds for call in answer.calls)


def _blend(share: float, local: _Outcome, capable: _Outcome) -> _Outcome:
    """The expected outcome of a random split, so that no lucky draw sways the comparison."""

    def mixed(first: float, second: float) -> float:
        return second + share * (first - second)

    return _Outcome(
        share,
        mixed(local.correct, capable.correct),
        None if local.cost is None or capable.cost is None else mixed(local.cost, capable.cost),
        mixed(local.seconds, capable.seconds),
        mixed(local.capable_tokens, capable.capable_tokens),
    )


def _arm(outcomes: Sequence[_Outcome]) -> Arm:
    local, correct, costs, seconds, tokens = zip(*outcomes, strict=True)
    return Arm(
        fmean(local),
        intervals.share(correct),
        None if None in costs else intervals.mean(costs, least=0),
        intervals.mean(seconds, least=0),
        fmean(tokens),
    )


def _gain_over_random(served: list[bool], local: list[bool], capable: list[bool]) -> Estimate:
    """The covariance of being served with gaining by it. This allows for the share's own error."""
    gains = [ours - theirs for ours, theirs in zip(local, capable, strict=True)]
    share, gain = fmean(served), fmean(gains)
    return intervals.mean([(s - share) * (g - gain) for s, g in zip(served, gains, strict=True)])


def _extra_cost(gate: Sequence[_Outcome], capable: Sequence[_Outcome]) -> Estimate | None:
    extra = [
        ours.cost - theirs.cost
        for ours, theirs in zip(gate, capable, strict=True)
        if ours.cost is not None and theirs.cost is not None
    ]
    return intervals.mean(extra) if len(extra) == len(gate) else None
