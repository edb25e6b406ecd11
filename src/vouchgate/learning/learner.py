"""The learned score, and what a request alone foretells. The account's promise rests on neither."""

from operator import mul, sub

from msgspec import Struct
from msgspec.structs import replace

from vouchgate.learning.labels import Tally
from vouchgate.learning.odds import chance_of
from vouchgate.learning.ranking import level_of
from vouchgate.learning.regression import Features, Regression
from vouchgate.learning.requests import Marks, Vector, with_outcome, with_request

REQUEST = "request"  # the feature that holds what its marks foretell
# Features that are no evidence by themselves, and so start with no weight.
CONTEXT = ("length", "answer branch", "agentic branch")
EXPLORING = 0.1  # the share of requests on which each shortcut is not taken

_ENOUGH = 20  # labels, before anything is foretold
_ENOUGH_TO_DROP = 100
_ENOUGH_BAD = 2  # labels. Good ones alone only favour the requests that are familiar.
_LEAST_GAIN = 0.01  # in log loss. A source with an AUROC of 0.6 saves about 0.015.
_NEARLY_CERTAIN = 0.95
_HOPELESS = 0.15
_MOST_WEIGHT = 3  # a heavier label adds more noise than it removes bias
_RANK_STEP = 0.02  # in log-odds. Closer scores are ties.


class Score(Struct, frozen=True):
    chance: float  # that the answer is good
    standing: float  # the same for ranking: see `Learner.drift`
    features: dict[str, float]
    contributions: dict[str, float]
    marks: Marks


class Learner(Struct, frozen=True, omit_defaults=True, gc=False):
    regression: Regression = Regression(terms={})
    shares: Vector = Vector()
    goodness: Vector = Vector()  # log-odds that the answer will be good
    waste: Vector = Vector()  # log-odds that the attempt will be in vain
    bad: int = 0  # labels
    tallies: dict[str, Tally] = {}  # of each source alone
    # How far labels have moved the usual answer's log-odds, and the usual request's `goodness`.
    # A score that sank with those would rank below all the recent ones, whatever its evidence.
    drift: float = 0.0
    goodness_drift: float = 0.0

    def score(self, features: Features, marks: Marks, starting_weights: Features) -> Score:
        foretold = self.goodness.sum_at(marks) - self.goodness_drift
        features = {**features, REQUEST: foretold if self.bad >= _ENOUGH_BAD else 0}
        added = self.regression.knowing(starting_weights).contributions(features)
        log_odds = self.regression.bias + sum(added.values())
        standing = chance_of(round((log_odds - self.drift) / _RANK_STEP) * _RANK_STEP)
        return Score(chance_of(log_odds), standing, features, added, marks)

    def after_attempt(
        self, marks: Marks, features: Features, starting_weights: Features, *, in_vain: bool | None
    ) -> "Learner":
        """Every attempt shows what is usual. It is told before its label."""
        shares = with_request(self.shares, marks)
        return replace(
            self,
            regression=self.regression.knowing(starting_weights).having_seen(features),
            shares=shares,
            waste=self.waste
            if in_vain is None
            else with_outcome(self.waste, shares, marks, in_vain),
        )

    def after_label(
        self, marks: Marks, features: Features, *, good: bool, weight: float = 1
    ) -> "Learner":
        """`weight` is the number of answers that this one stands for."""
        weight, goodness = min(weight, _MOST_WEIGHT), self.goodness
        regression = self.regression.after(features, good, weight)
        if marks:
            goodness = with_outcome(goodness, self.shares, marks, good, weight)
        steps = map(sub, goodness.at(marks), self.goodness.at(marks))
        tallies = {
            name: self.tallies.get(name, Tally()).add(level_of(chance_of(value)), not good)
            for name, value in features.items()
            if name not in CONTEXT
        }
        return replace(
            self,
            regression=regression,
            goodness=goodness,
            bad=self.bad + (not good),
            tallies=self.tallies | tallies,
            drift=self.drift + regression.bias - self.regression.bias,
            goodness_drift=self.goodness_drift + sum(map(mul, steps, self.shares.at(marks))),
        )

    def adds_nothing(self, source: str) -> bool:
        term = self.regression.terms.get(source)
        return term is not None and term.labels >= _ENOUGH_TO_DROP and term.gain < _LEAST_GAIN

    def was_in_vain(self, score: Score, rank: float) -> bool:
        """Was the answer likely bad, and among the worse ones? The budget of the day has no say."""
        return self.bad >= _ENOUGH_BAD and score.chance < (0.5 if rank >= 0.5 else _HOPELESS)

    def is_hard(self, marks: Marks) -> bool:
        chance = chance_of(self.waste.sum_at(marks))
        return self.waste.lessons >= _ENOUGH and chance >= _NEARLY_CERTAIN

    def is_easy(self, marks: Marks, max_loss: float) -> bool:
        """So likely to be good that the account could afford every request like it."""
        if self.goodness.lessons < _ENOUGH or self.waste.sum_at(marks) >= 0:
            return False
        return chance_of(self.goodness.sum_at(marks)) >= 1 - min(max_loss, _HOPELESS)
