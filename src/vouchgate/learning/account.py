"""The loss account as one frozen value, and the pure functions that change it.

The promise: for any traffic, any score and any number n of answers chosen in advance, the chance
that more than `max_loss * n` of them were served and would fail an audit is at most
`1 - confidence`. Two rules carry it, and both are in `offer`:

1. Serve only while the bad and the open audits whose lot is under today's rate number fewer than
   the allowance.
2. The lot plays no part in the decision to serve, and a lot under the rate is always audited. A
   lost audit is a bad one.

By rule 2 the lots of the bad served answers are independent and uniform. Let B be the budget and p
the rate at answer n, and suppose that bad answer B + 1 was served by then. The rate never rises
and the allowance never falls, so by rule 1 fewer than the allowance of the first B lots are under
p. That count is Binomial(B, p), and the allowance is defined to make this unlikely enough.

The promise is for one set of terms. If they change, the rate still never rises, but the new terms
are applied to the whole past: what is already lost may be beyond a smaller budget, and a larger
one may be spent on the strength of old answers. Open a new account for new terms.
"""

from bisect import bisect_left
from collections.abc import Collection
from enum import StrEnum
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from vouchgate.learning.labels import Tally
from vouchgate.learning.learner import Learner
from vouchgate.learning.ranking import Window, level_of
from vouchgate.learning.schedule import MAX_RATE, MIN_RATE, Terms, allowance, audit_rate
from vouchgate.learning.steering import Steering

MAX_OPEN = 100  # audits; nothing is served while this many are open
LOT_STEPS = 1_000_000  # a lot is rounded down to be short in JSON, which is the safe side


class Result(StrEnum):
    GOOD = "good"
    BAD = "bad"
    LOST = "lost"


class Refusal(StrEnum):
    LEARNING = "learning"  # too few answers for any allowance
    CLOSED = "closed"  # recent audits were bad, and this answer is not a probe
    SPENT = "spent"  # bad audits have used the allowance
    AWAITING_AUDITS = "awaiting_audits"  # open ones hold the rest of it, or are too many
    BELOW_CUTOFF = "below_cutoff"


class Draws(Struct, frozen=True, gc=False):
    """Two independent draws, uniform on [0, 1) and fresh for each answer."""

    tie_break: float
    lot: float

    def __post_init__(self) -> None:
        if not (0 <= self.tie_break < 1 and 0 <= self.lot < 1):
            raise ValueError(f"draws must be at least 0 and below 1, not {self}")


class Audit(Struct, frozen=True, array_like=True, gc=False):
    """An open audit, and the handle by which it is settled."""

    answer: int  # the number of the answer, from 1
    due: float  # after this time it counts as lost
    lot: float
    weight: float  # how many served answers it stands for
    level: int  # the answer's score

    @property
    def identity(self) -> tuple[int, float]:
        return self.answer, self.lot


class Outcome(Struct, frozen=True, gc=False):
    refusal: Refusal | None  # None if the answer is served
    audit: Audit | None
    rank: float  # the share of recent scores that beat this one
    share: float  # an answer is served if its rank is below this
    cutoff: float | None  # about the lowest score being served, or None if none is

    @property
    def served(self) -> bool:
        return self.refusal is None


class Account(Struct, frozen=True, kw_only=True, gc=False):
    format: Literal[1] = 1
    answers: int = 0
    served: int = 0
    good: int = 0
    bad: int = 0  # the lost ones too
    lost: int = 0
    good_weight: float = 0.0
    bad_weight: float = 0.0
    rate: float = MAX_RATE  # the lowest so far
    bad_under_floor: int = 0  # no rate will fall below these lots, so a count is enough
    bad_lots: tuple[float, ...] = ()  # the others that are under the rate, in order
    open: tuple[Audit, ...] = ()
    window: Window = Window()
    steering: Steering = Steering()
    audit_labels: Tally = Tally()
    escalation_labels: Tally = Tally()
    learner: Learner = Learner()

    def bad_under_rate(self) -> int:
        return self.bad_under_floor + len(self.bad_lots)

    def open_under_rate(self) -> int:
        return len([audit for audit in self.open if audit.lot < self.rate])


def can_serve(account: Account, terms: Terms) -> bool:
    """Whether learning is over by the next answer. A closed account can serve: it has to probe."""
    budget = terms.budget(account.answers + 1)
    return allowance(budget, min(account.rate, audit_rate(budget)), terms.confidence) > 0


def count_answer(account: Account) -> Account:
    """Count a final answer that was not offered."""
    return replace(account, answers=account.answers + 1)


def count_reviewed(account: Account) -> Account:
    """Count an answer that passed its audit before it was served. It cannot be a loss."""
    return replace(
        account,
        answers=account.answers + 1,
        served=account.served + 1,
        good=account.good + 1,
        good_weight=account.good_weight + 1,
    )


def note_score(account: Account, score: float) -> Account:
    """Add a score to the ranking window, and count no answer."""
    return replace(account, window=account.window.add(level_of(score)))


def note_label(account: Account, score: float, *, bad: bool) -> Account:
    """Keep an escalated attempt's label. It is no random sample, and changes no decision."""
    return replace(account, escalation_labels=account.escalation_labels.add(level_of(score), bad))


def offer(
    account: Account, terms: Terms, score: float, draws: Draws, *, now: float, timeout: float
) -> tuple[Account, Outcome]:
    """Count an approved answer, and decide whether to serve and to audit it.

    Overdue audits are expired first. A new one is due `timeout` after `now`.
    """
    level = level_of(score)
    answer = account.answers + 1
    budget = terms.budget(answer)
    account = _lower_rate(expire(account, now), audit_rate(budget))
    steering = account.steering.after_offer(answer, terms.max_loss)

    allowed = allowance(budget, account.rate, terms.confidence)
    unspent = allowed - account.bad_under_rate()
    room = unspent - account.open_under_rate()
    safe = room > 0 and len(account.open) < MAX_OPEN  # rule 1
    share = steering.share(terms.max_loss, room, allowed) if safe else 0.0
    rank = account.window.rank(level, draws.tie_break)
    served = share >= 1 or rank < share

    audit = None
    if served:  # rule 2
        rate = account.rate
        if len(account.open) < MAX_OPEN // 2:
            rate = max(rate, steering.audit_rate(terms.max_loss, share, unspent))
        lot = int(draws.lot * LOT_STEPS) / LOT_STEPS
        if lot < rate:
            audit = Audit(answer, now + timeout, lot, round(1 / rate, 3), level)

    refusal = None if served else _refusal(allowed, unspent, safe, steering.closed)
    outcome = Outcome(refusal, audit, rank, share, account.window.cutoff(share) if safe else None)
    return replace(
        account,
        answers=answer,
        served=account.served + served,
        open=account.open if audit is None else (*account.open, audit),
        window=account.window.add(level),
        steering=steering,
    ), outcome


def settle(account: Account, audit: Audit, result: Result) -> Account:
    """Close an audit. If it is not open, the same account is returned."""
    if all(audit.identity != other.identity for other in account.open):
        return account
    bad = result != Result.GOOD
    account = replace(
        account,
        open=tuple([other for other in account.open if other.answer != audit.answer]),
        steering=account.steering.after_audit(bad),
    )
    if result == Result.LOST:  # which says nothing about the score
        account = replace(account, lost=account.lost + 1)
    else:
        account = replace(account, audit_labels=account.audit_labels.add(audit.level, bad))
    if not bad:
        return replace(
            account, good=account.good + 1, good_weight=account.good_weight + audit.weight
        )
    account = replace(account, bad=account.bad + 1, bad_weight=account.bad_weight + audit.weight)
    if audit.lot < MIN_RATE:
        return replace(account, bad_under_floor=account.bad_under_floor + 1)
    if audit.lot < account.rate:
        return replace(account, bad_lots=tuple(sorted((*account.bad_lots, audit.lot))))
    return account


def withdraw(account: Account, outcome: Outcome) -> Account:
    """Take back an answer of which the client got nothing. The lot had no part in that."""
    gone = outcome.audit and outcome.audit.identity
    still_open = tuple([audit for audit in account.open if audit.identity != gone])
    return replace(account, served=account.served - 1, open=still_open)


def renew(account: Account, audits: Collection[Audit], due: float) -> Account:
    """Extend those of `audits` that are open. If none is, the same account is returned."""
    ours = {audit.identity for audit in audits}
    renewed = tuple(replace(a, due=due) if a.identity in ours else a for a in account.open)
    return account if renewed == account.open else replace(account, open=renewed)


def expire(account: Account, now: float) -> Account:
    """Settle overdue audits as lost. If there are none, the same account is returned."""
    for audit in account.open:
        if audit.due < now:
            account = settle(account, audit, Result.LOST)
    return account


def _lower_rate(account: Account, rate: float) -> Account:
    """A higher rate is ignored: lots between the two were not audited when they were drawn."""
    if rate >= account.rate:
        return account
    lots = account.bad_lots
    return replace(account, rate=rate, bad_lots=lots[: bisect_left(lots, rate)])


def _refusal(allowed: int, unspent: int, safe: bool, closed: bool) -> Refusal:
    if not allowed:
        return Refusal.LEARNING
    if closed:
        return Refusal.CLOSED
    if unspent <= 0:
        return Refusal.SPENT
    return Refusal.BELOW_CUTOFF if safe else Refusal.AWAITING_AUDITS
