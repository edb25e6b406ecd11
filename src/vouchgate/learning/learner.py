"""The learned score, and what a request alone foretells. The account's promise rests on neither."""

from msgspec import Struct
from msgspec.structs import replace

from vouchgate.learning.labels import Tally
from vouchgate.learning.odds import chance_of
from vouchgate.learning.ranking import level_of
from vouchgate.learning.regression import Features, Regression
from vouchgate.learning.requests import Marks, RequestModel

REQUEST = "request"  # the feature that holds what its marks foretell
EXPLORING = 0.1  # the share of requests on which each shortcut is not taken

_ENOUGH = 20  # labels, before anything is foretold
_ENOUGH_TO_DROP = 100
_LEAST_GAIN = 0.01  # in log loss. A source with an AUROC of 0.6 saves about 0.015.
_NEARLY_CERTAIN = 0.95
_HOPELESS = 0.15
_MOST_WEIGHT = 3  # a heavier label adds more noise than it removes bias
_RANK_STEP = 0.02  # in log-odds. Closer scores are ties.


class Score(Struct, frozen=True):
    chance: float  # that the answer is good
    # The same without the bias, for ranking. Learning moves the bias, and a score that sank
    # with it would rank below all the recent ones, whatever its evidence.
    standing: float
    features: dict[str, float]
    contributions: dict[str, float]
    marks: Marks


class Learner(Struct, frozen=True, omit_defaults=True, gc=False):
    regression: Regression = Regression(terms={})
    goodness: RequestModel = RequestModel()  # will the answer be good?
    waste: RequestModel = RequestModel()  # will the attempt be in vain?
    tallies: dict[str, Tally] = {}  # of each source alone

    def score(self, features: Features, marks: Marks, starting_weights: Features) -> Score:
        features = dict(features)
        if marks:
            features[REQUEST] = self.goodness.log_odds(marks) - self.goodness.usual
        added = self.regression.knowing(starting_weights).contributions(features)
        total = sum(added.values())
        standing = chance_of(round(total / _RANK_STEP) * _RANK_STEP)
        return Score(chance_of(self.regression.bias + total), standing, features, added, marks)

    def after_label(
        self,
        features: Features,
        marks: Marks,
        starting_weights: Features,
        *,
        good: bool,
        weight: float = 1,
    ) -> "Learner":
        """`weight` is the number of answers that this one stands for."""
        weight = min(weight, _MOST_WEIGHT)
        tallies = {
            name: self.tallies.get(name, Tally()).add(level_of(chance_of(value)), not good)
            for name, value in features.items()
            if starting_weights.get(name)
        }
        return replace(
            self,
            regression=self.regression.knowing(starting_weights).after(features, good, weight),
            goodness=self.goodness.after(marks, good, weight) if marks else self.goodness,
            tallies=self.tallies | tallies,
        )

    def after_attempt(self, marks: Marks, *, was_in_vain: bool) -> "Learner":
        return replace(self, waste=self.waste.after(marks, was_in_vain))

    def adds_nothing(self, source: str) -> bool:
        term = self.regression.terms.get(source)
        return term is not None and term.labels >= _ENOUGH_TO_DROP and term.gain < _LEAST_GAIN

    def is_hopeless(self, score: Score) -> bool:
        return self.goodness.labels >= _ENOUGH and score.chance < _HOPELESS

    def is_hard(self, marks: Marks) -> bool:
        chance = chance_of(self.waste.log_odds(marks))
        return self.waste.labels >= _ENOUGH and chance >= _NEARLY_CERTAIN

    def is_easy(self, marks: Marks, max_loss: float) -> bool:
        """So likely to be good that the account could afford every request like it."""
        if self.goodness.labels < _ENOUGH or self.waste.log_odds(marks) >= 0:
            return False
        return chance_of(self.goodness.log_odds(marks)) >= 1 - min(max_loss, _HOPELESS)
