"""What an account shows of itself: its state, its counts and its estimates."""

from enum import StrEnum

from msgspec import Struct

from vouchgate.learning.account import Account, can_serve
from vouchgate.learning.labels import Origin, Signal
from vouchgate.learning.schedule import Terms, allowance, answers_to_start, most_losses
from vouchgate.learning.steering import RAISED_AT


class State(StrEnum):
    LEARNING = "learning"
    SERVING = "serving"
    CLOSED = "closed"


class Loss(Struct, frozen=True, kw_only=True):
    """A share of answers that were served and would fail an audit."""

    estimate: float | None
    upper: float | None  # at the terms' confidence, with open audits taken as bad


class Standing(Struct, frozen=True, kw_only=True):
    state: State
    answers: int
    answers_to_start: int
    served: int
    audited: int  # settled audits: the good, the bad and the lost
    bad: int  # the lost ones too
    lost: int
    open: int
    audit_rate: float  # the least share of served answers that is audited
    of_answers: Loss
    of_served: Loss
    score: Signal  # from audits and escalations, which between them cover high scores and low
    labels: dict[Origin, Signal]
    sources: dict[str, Signal]  # each alone


def state_of(account: Account, terms: Terms) -> State:
    if not can_serve(account, terms):
        return State.LEARNING
    allowed = allowance(terms.budget(account.answers + 1), account.rate, terms.confidence)
    # Bad audits can use up a young account's allowance long before they add up to the alarm.
    is_stopped = account.steering.alarm > RAISED_AT and allowed - account.bad_under_rate() <= 1
    return State.CLOSED if account.steering.closed or is_stopped else State.SERVING


def standing(account: Account, terms: Terms) -> Standing:
    estimate, upper = _losses(account, terms)

    def share_of(total: int) -> Loss:
        if not total:
            return Loss(estimate=None, upper=None)
        return Loss(estimate=None if estimate is None else estimate / total, upper=upper / total)

    return Standing(
        state=state_of(account, terms),
        answers=account.answers,
        answers_to_start=answers_to_start(terms),
        served=account.served,
        audited=account.good + account.bad,
        bad=account.bad,
        lost=account.lost,
        open=len(account.open),
        audit_rate=account.rate,
        of_answers=share_of(account.answers),
        of_served=share_of(account.served),
        score=account.audit_labels.merge(account.escalation_labels).signal(),
        labels={
            Origin.AUDIT: account.audit_labels.signal(),
            Origin.ESCALATION: account.escalation_labels.signal(),
        },
        sources={name: tally.signal() for name, tally in account.learner.tallies.items()},
    )


def _losses(account: Account, terms: Terms) -> tuple[float | None, float]:
    """The estimated number of losses so far, and its upper bound.

    The estimate weights each audit by the inverse of the rate at which it was drawn. The bound
    uses only the lots under today's rate, which are an even sample of all that was served.
    """
    possible = account.served - account.good
    found = account.bad_under_rate() + account.open_under_rate()
    upper = most_losses(found, possible, account.rate, terms.confidence)
    weight = account.good_weight + account.bad_weight
    if not weight:
        return (None if account.served else 0.0), upper
    estimate = min(possible, max(account.bad, account.served * account.bad_weight / weight))
    return estimate, max(upper, estimate)
