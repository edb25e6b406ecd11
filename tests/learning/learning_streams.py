"""Seeded answers through the account and its learner together, as the gate puts them."""

import random

from msgspec.structs import replace

from vouchgate.gate.weighing import STARTING_WEIGHTS
from vouchgate.learning import account as moves
from vouchgate.learning.account import Account, Draws, Result
from vouchgate.learning.learner import EXPLORING
from vouchgate.learning.schedule import Terms
from vouchgate.learning.standing import State, state_of


class Stream:
    """`comparable` is the share of escalated attempts that code can label."""

    def __init__(self, seed=0, *, comparable=1.0, is_misled=False):
        self.random = random.Random(seed)
        self.account, self.terms = Account(), Terms()
        self._comparable, self._is_misled = comparable, is_misled

    def marks(self, kind):
        """A dozen that all requests have, one for the kind, and four that come by chance."""
        return tuple({*range(12), 12 + kind, *self.random.sample(range(100, 1024), 4)})

    def answer(self, is_good, features, kind=0):
        """What became of it: skipped, escalated or served."""
        account, learner, marks = self.account, self.account.learner, self.marks(kind)
        is_hard = state_of(account, self.terms) is State.SERVING and learner.is_hard(marks)
        if is_hard and self.random.random() >= EXPLORING:
            self.account = moves.count_answer(account)
            return "skipped"
        score = learner.score(features, marks, STARTING_WEIGHTS)
        draws = Draws(self.random.random(), self.random.random())
        account, outcome = moves.offer(account, self.terms, score.standing, draws, now=0, timeout=1)
        if outcome.audit:
            account = moves.settle(account, outcome.audit, Result.GOOD if is_good else Result.BAD)
        in_vain = learner.was_in_vain(score, outcome.rank)
        learner = learner.after_attempt(marks, score.features, STARTING_WEIGHTS, in_vain=in_vain)
        if outcome.audit or (not outcome.served and self.random.random() < self._comparable):
            good, weight = is_good != self._is_misled, outcome.audit.weight if outcome.audit else 1
            learner = learner.after_label(marks, score.features, good=good, weight=weight)
        self.account = replace(account, learner=learner)
        return "served" if outcome.served else "escalated"
